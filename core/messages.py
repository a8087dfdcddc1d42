"""The vocabulary of a conversation: who wrote, where to answer, and how a turn ended."""

import time
import uuid
from dataclasses import dataclass, field, replace
from typing import Literal, Self

from .language import Language

NO_REPLY = "[NO_REPLY]"
HEARTBEAT_OK = "HEARTBEAT_OK"
API = "api"
OPTION_PREFIX = "say:"
"""Begins the value of an option's button, and its channel's id for the message of a press."""

Outcome = Literal["answered", "silent", "stopped", "interrupted", "failed"]
ReplyKind = Literal["narration", "closing", "sent", "notice", "question"]
ResponseMode = Literal["user", "developer"]
DeliveryState = Literal["delivered", "queued", "failed"]


@dataclass(frozen=True, slots=True)
class Address:
    """A place to deliver to, written ``channel[@account]:chat[:thread:id]``."""

    channel: str
    chat: str
    account: str = ""
    thread: str = ""

    @classmethod
    def parse(cls, text: str) -> Self:
        """Parse an address from its written form. Raises ValueError if the text is not one."""
        origin, _, place = text.strip().partition(":")
        channel, _, account = origin.partition("@")
        channel = channel.lower()
        chat, _, thread = (place, "", "") if channel == API else place.partition(":thread:")
        if not channel or not chat:
            raise ValueError("expected channel:chat, such as api:inbox")
        return cls(channel, chat, account, thread)

    @property
    def origin(self) -> str:
        """The channel and account, without the chat."""
        return f"{self.channel}@{self.account}" if self.account else self.channel

    def __str__(self) -> str:
        return f"{self.origin}:{self.chat}" + (f":thread:{self.thread}" if self.thread else "")


@dataclass(frozen=True, slots=True)
class Image:
    """A picture for the model, as base64."""

    data: str = field(repr=False)
    mime_type: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Attachment:
    """A file that is still with the platform. It is fetched by the time its turn begins."""

    ref: str = field(repr=False)
    """Whatever the channel needs to download it. This is stored, so it must hold no token.

    A key that opens only this file may be part of it.
    """
    name: str
    size: int = 0
    """The size in bytes, or 0 if the platform does not say."""
    voice: bool = False


@dataclass(frozen=True, slots=True, kw_only=True)
class Quoted:
    """Another message that a message points at. The agent is shown it as background."""

    kind: Literal["reply", "forward", "thread", "overheard"] = "reply"
    """It is replied to, forwarded or at the head of the thread. The last kind is the gateway's."""
    id: str = ""
    """The platform's id for it, if it stands in the same chat."""
    author: str = ""
    """The name of whoever wrote it. Empty for the bot's own, or if the platform does not tell."""
    text: str = ""
    attachments: tuple[Attachment, ...] = ()


@dataclass(frozen=True, slots=True, kw_only=True)
class Background:
    """Marks a message as work that nobody is waiting for, such as a scheduled job.

    Its turn never streams, and delivers only its closing reply.
    """

    label: str
    delivers: bool = True
    reports_failure: bool = True
    for_owner: bool = False
    """Whether an owner wrote its text, so that it may delegate as an owner's turn may."""
    seconds: float | None = None
    """The time limit for the whole turn."""
    remembered_turns: int | None = None
    """The number of turns after which the conversation's history starts afresh."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Message:
    """A message for the gateway to answer. Its ``address`` decides where the replies go."""

    address: Address
    text: str
    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    sender: str = ""
    sender_name: str = ""
    group: bool = False
    private_thread: bool = False
    """Whether only some of the group can read its thread."""
    owner: bool = False
    guest: bool = False
    """Whether the sender is a guest, who has a workspace of their own and no shell."""
    sender_has_token: bool = False
    """Whether the sender is an owner by the gateway's token, whatever ``owners`` lists."""
    images: tuple[Image, ...] = ()
    attachments: tuple[Attachment, ...] = ()
    quote: str = ""
    """The words of the messages that it points at."""
    quoted: tuple[Quoted, ...] = ()
    """Those messages, with their authors and files."""
    overheard: tuple[str, ...] = ()
    """What was said in the group since the agent was last addressed."""
    within: tuple[str, ...] = ()
    """The ids of what contains the chat, innermost first, such as its server."""
    sender_roles: tuple[str, ...] = ()
    agent: str = ""
    """The id of the agent that answers. Unset: the bindings decide."""
    role: str = ""
    background: Background | None = None
    delegated_by: tuple[str, ...] = ()
    """The ids of the messages whose turns are waiting for this one, outermost first."""
    platform_id: str = ""
    """The chat platform's own id for the message, if it came from one."""
    partial: bool = False
    """Whether more may follow at once, as in an album or a long paste that the platform split."""
    interactive: bool = False
    """Whether somebody is there to answer a question."""
    session_key: str = ""
    """The key of its conversation. Unset: derived from the address, the sender and the agent."""
    language: Language | None = None
    """The language of the gateway's own words. Unset: guessed from the text and conversation."""
    response_mode: ResponseMode | None = None
    received_at: float = field(default_factory=time.time)


@dataclass(frozen=True, slots=True)
class Reply:
    """Text on its way to a chat.

    ``narration`` is what the model wrote before a tool call, ``closing`` what it ended with,
    ``sent`` what it gave to send_message, and ``notice`` and ``question`` the gateway's own words.
    """

    kind: ReplyKind
    text: str
    to: Address
    suppressed: str | None = None
    """The reason why it is not delivered, or None if it is."""
    markdown: bool = True
    options: tuple[str, ...] = ()
    """Answers to offer as buttons. Pressing one is like typing it."""
    files: tuple[str, ...] = ()

    def with_text(self, text: str) -> Self:
        """Return a copy of the reply with another text."""
        return replace(self, text=text)

    def suppress(self, reason: str) -> Self:
        """Return a copy of the reply that is kept in the transcript but not delivered."""
        return replace(self, suppressed=reason)


@dataclass(frozen=True, slots=True)
class Turn:
    """A read-only snapshot of a running turn, as hooks, commands and tools are given it."""

    message: Message
    language: Language = "en"
    replies: tuple[Reply, ...] = ()
    last_sent: Reply | None = None
    """What send_message sent, as long as that is the agent's latest action."""
    workspace: str = ""
    """The name of its workspace, for ``PluginContext.workspace``."""
    role: str = ""
    """The role chosen with /role, or else the message's role."""
    streams: bool = False
    """Whether it shows previews and statuses."""
    steps: int = 0
    """How many tools the agent has called."""
    prompted_at: float = 0.0
    """When the agent was given the message, as ``time.time()``. 0 until then."""
    project: str = ""
    """The folder of its project. Empty in the agent's own workspace, or a guest's."""

    @property
    def delivered(self) -> tuple[Reply, ...]:
        """The replies that went to this turn's own chat, without suppressed ones and questions."""
        here = (r for r in self.replies if r.to == self.message.address)
        return tuple(r for r in here if not r.suppressed and r.kind != "question")


@dataclass(frozen=True, slots=True)
class Usage:
    """Tokens spent, and their price in US dollars as pi reports it."""

    input: int = 0
    output: int = 0
    cached: int = 0
    cost: float = 0.0

    @property
    def tokens(self) -> int:
        return self.input + self.output + self.cached

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.input + other.input,
            self.output + other.output,
            self.cached + other.cached,
            self.cost + other.cost,
        )


@dataclass(frozen=True, slots=True)
class Result:
    """How a message's turn ended, with the texts that were sent in answer."""

    id: str
    session_key: str
    outcome: Outcome
    messages: tuple[str, ...]
    seconds: float
    error: str | None = None
    usage: Usage = Usage()
    """What the agent spent on this turn."""
    started_tool: bool = False
    """Whether the turn may have had effects, so that repeating it unasked is not safe."""
    truncated: bool = False
    """Whether it was ``interrupted`` because its answer was cut off at the model's output limit."""


class Refused(Exception):
    """Raised when a message is not accepted. Its text is an explanation for the sender."""

    def __init__(self, cause: Literal["denied", "full", "unavailable"], explanation: str) -> None:
        super().__init__(explanation)
        self.cause = cause


def well_formed(text: str) -> str:
    """Replace lone surrogates, which JSON can carry and UTF-8 cannot."""
    if text.isascii():
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
