"""The shapes of OpenAI's responses, as far as the gateway fills them."""

from typing import Literal

from typing_extensions import TypedDict

FinishReason = Literal["stop", "length"]


class ModelCard(TypedDict):
    """The agent, described as a model."""

    id: str
    object: Literal["model"]
    created: int
    owned_by: str


class ModelList(TypedDict):
    """A list whose only model is the agent."""

    object: Literal["list"]
    data: list[ModelCard]


class CompletionUsage(TypedDict):
    """The tokens of all the model calls in a turn."""

    prompt_tokens: int
    completion_tokens: int
    total_tokens: int
    prompt_tokens_details: dict[str, int]


class AssistantText(TypedDict, total=False):
    """The agent's words, or in a stream the next part of them."""

    role: Literal["assistant"]
    content: str


class CompletionHead(TypedDict):
    """The fields that a completion and each of its chunks have."""

    id: str
    created: int
    model: str


class CompletionChoice(TypedDict):
    """The only choice of a completion."""

    index: int
    message: AssistantText
    finish_reason: FinishReason


class ChatCompletion(CompletionHead):
    """A turn's messages, joined by blank lines."""

    object: Literal["chat.completion"]
    choices: list[CompletionChoice]
    usage: CompletionUsage


class ChunkChoice(TypedDict):
    """The only choice of a chunk."""

    index: int
    delta: AssistantText
    finish_reason: FinishReason | None


class ChatCompletionChunk(CompletionHead):
    """One event of a streamed completion."""

    object: Literal["chat.completion.chunk"]
    choices: list[ChunkChoice]


class UsageChunk(ChatCompletionChunk):
    """The last chunk, without choices, of a stream that was asked to include the usage."""

    usage: CompletionUsage


class StreamError(TypedDict):
    """The event that ends the stream of a turn that failed."""

    error: dict[str, str | None]


StreamEvent = ChatCompletionChunk | UsageChunk | StreamError | Literal["[DONE]"]
