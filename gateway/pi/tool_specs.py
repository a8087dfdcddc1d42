"""The gateway's tools as the model is told of them."""

from collections.abc import Container, Iterable, Sequence
from typing import Any

from pydantic import BaseModel, Field

from ...core import AgentTool
from ...core.config.agents import AgentEntry
from .guard import FILE_TOOLS

SEND_MESSAGE = "send_message"
SEND_MEDIA = "send_media"
DELEGATE = "delegate"
SENDING_TOOLS = frozenset({SEND_MESSAGE, SEND_MEDIA})
RESERVED_TOOLS = frozenset({*SENDING_TOOLS, DELEGATE, "bash", *FILE_TOOLS})


class SendMessage(BaseModel):
    """The arguments of ``send_message``."""

    text: str = Field(description="The message, in Markdown.")
    to: str = Field("", description="Leave out to write to this chat.")
    final: bool = Field(False, description="End your turn with this message.")


class SendMedia(BaseModel):
    """The arguments of ``send_media``."""

    path: str = Field(pattern=r"^[^\r\n]+$", description="A file inside your working folder.")
    caption: str = Field("", description="Markdown to send just before it.")
    to: str = Field("", description="As for send_message.")


class Delegate(BaseModel):
    """The arguments of ``delegate``."""

    agent: str
    task: str = Field(min_length=1, description="Everything that the agent needs to know.")
    seconds: float | None = Field(None, gt=0, description="How long to wait, if not the usual.")


def describe_tools(
    tools: Iterable[AgentTool[Any]],
    send_to: Sequence[str],
    colleagues: Sequence[AgentEntry],
    *,
    media: bool,
    giving_way: Container[str],
) -> list[dict[str, Any]]:
    """Return the name, description and JSON Schema of each tool that the gateway gives pi.

    pi leaves out one that is ``giving_way`` if an extension of the user's has a tool of that name.
    """
    sending = "Send a message to the person now, without waiting for the end of your turn."
    if send_to:
        sending += f" With `to`, it can go to one of these chats instead: {', '.join(send_to)}."
    listed = "; ".join(f"{each.id} {each.description}".strip() for each in colleagues)
    specs = [_own_spec(SEND_MESSAGE, sending, SendMessage)]
    if media:
        specs.append(
            _own_spec(SEND_MEDIA, "Send a picture or any other file to the person.", SendMedia)
        )
    if listed:
        specs.append(_own_spec(DELEGATE, f"Hand a task to one of these agents: {listed}", Delegate))
    for tool in tools:
        spec = _spec(tool.name, tool.description, tool.arguments)
        specs.append(spec | {"givesWay": True} if tool.name in giving_way else spec)
    return specs


def _own_spec(name: str, description: str, arguments: type[BaseModel]) -> dict[str, Any]:
    spec = _spec(name, description, arguments)
    del spec["parameters"]["description"]  # The class's docstring is not meant for the model.
    return spec


def _spec(name: str, description: str, arguments: type[BaseModel]) -> dict[str, Any]:
    return {"name": name, "description": description, "parameters": arguments.model_json_schema()}
