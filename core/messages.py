"""The vocabulary of a conversation: who wrote, where to answer, and how a turn ended."""

import time
import uuid
from dataclasses import dataclass, field, replace
from typing import Literal, Self

from .language import Language

NO_REPLY = "[NO_REPLY]"
HEARTBEAT_OK = "HEARTBEAT_OK"
API = "api"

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
        """Read the written form; raises ValueError when it is not one."""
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
    """A file that is still with the platform. It is fetched when its turn begins."""

    ref: str = field(repr=False)
    """Whatever the channel needs to download it. It is stored, so it holds no token."""
    name: str
    size: int = 0
    """In bytes, or 0 if the platform does not say."""
    voice: bool = False


@dataclass(frozen=True, slots=True, kw_only=True)
class Background:
    """Marks work that nobody is waiting for. It never streams, and says only its closing reply."""

    label: str
    delivers: bool = True
    reports_failure: bool = True
    for_owner: bool = False
    """An owner wrote its text, so it may delegate as an owner's turn may."""
    seconds: float | None = None
    """A limit on the whole turn."""
    remembered_turns: int | None = None
    """Its history starts afresh after so many."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Message:
    """What a person sent. Its address is fixed here and decides where every reply goes."""

    address: Address
    text: str
    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    sender: str = ""
    sender_name: str = ""
    group: bool = False
    owner: bool = False
    sender_has_token: bool = False
    """The sender is an owner by the gateway's token, which no change to ``owners`` takes away."""
    images: tuple[Image, ...] = ()
    attachments: tuple[Attachment, ...] = ()
    quote: str = ""
    overheard: tuple[str, ...] = ()
    """What was said in the group since the agent was last addressed."""
    within: tuple[str, ...] = ()
    sender_roles: tuple[str, ...] = ()
    agent: str = ""
    """Unset: the bindings decide."""
    role: str = ""
    background: Background | None = None
    delegated_by: tuple[str, ...] = ()
    """The ids of the messages whose turns are waiting for this one, outermost first."""
    platform_id: str = ""
    partial: bool = False
    interactive: bool = False
    """Somebody is there to answer a question."""
    session_key: str = ""
    language: Language | None = None
    """Unset: guessed from the text and the conversation."""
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
    markdown: bool = True
    options: tuple[str, ...] = ()
    """Offered as buttons. Pressing one is like typing it."""
    files: tuple[str, ...] = ()

    def with_text(self, text: str) -> Self:
        """The same reply in other words."""
        return replace(self, text=text)

    def suppress(self, reason: str) -> Self:
        """The same reply, kept in the transcript but not delivered."""
        return replace(self, suppressed=reason)


@dataclass(frozen=True, slots=True)
class Turn:
    """What hooks see of the turn in progress."""

    message: Message
    language: Language = "en"
    replies: tuple[Reply, ...] = ()
    last_sent: Reply | None = None
    """What send_message sent, as long as that is the agent's latest action."""
    workspace: str = ""
    """The name of its workspace, for ``PluginContext.workspace``."""
    role: str = ""
    """The one chosen with /role, or else the message's."""
    streams: bool = False
    """Whether it shows previews and statuses."""
    steps: int = 0
    """How many tools the agent has called."""
    prompted_at: float = 0.0
    """When the agent was given the message, as ``time.time()``. 0 until then."""

    @property
    def delivered(self) -> tuple[Reply, ...]:
        """The replies that went to this turn's own chat. Questions are no replies."""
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
    """How a message ended."""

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


class Refused(Exception):
    """A message was not accepted, and its sender should be told why."""

    def __init__(self, cause: Literal["denied", "full", "unavailable"], explanation: str) -> None:
        super().__init__(explanation)
        self.cause = cause


def well_formed(text: str) -> str:
    """Replace lone surrogates, which JSON can carry and UTF-8 cannot."""
    if text.isascii():
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
