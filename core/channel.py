"""What a chat platform must provide: translation and transport.

Access, order, splitting, previews, retries and durability are the gateway's job.
"""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Protocol

from .config.channels import ChatSettings
from .language import Phrase
from .messages import Address, Attachment, Quoted


class Undeliverable(Exception):
    """Raised by a channel when trying again cannot help. Any other exception is retried."""


class MarkupRefused(Undeliverable):
    """Raised when the platform rejects a message's formatting. It is sent again as plain text."""


class RateLimited(Exception):
    """Raised when the platform asks for a pause. Nothing is sent to that chat for ``seconds``."""

    def __init__(self, seconds: float) -> None:
        super().__init__(f"rate limited for {seconds:g} s")
        self.seconds = seconds


class Held(Exception):
    """Raised when the platform takes no more until the person writes again. Its text says why.

    The message is tried again when they do, or after ``seconds``, and is never given up on.
    Meanwhile an answer may overtake one that is ``unprompted``.
    """

    def __init__(self, reason: str, seconds: float | None = None) -> None:
        super().__init__(reason)
        self.seconds = seconds


class Misconfigured(Exception):
    """Raised for a fault that only the user can fix, such as a wrong token. Its text says how."""


@dataclass(frozen=True, slots=True)
class Button:
    """A button on a message. Its ``value``, of up to 32 ASCII characters, comes back in a Press."""

    label: str
    value: str


@dataclass(frozen=True, slots=True, kw_only=True)
class OutgoingFile:
    """A file for a channel to send, no larger than its ``max_file_bytes``."""

    to: Address
    key: str
    name: str
    mime_type: str
    data: bytes = field(repr=False)
    unprompted: bool = False
    """Whether it answers nothing that was written in its chat."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Outgoing:
    """One message for a channel to send, already split to fit its ``limit``."""

    to: Address
    text: str
    key: str
    """An idempotency key of 32 hex digits, the same on every try, for platforms that take one."""
    markdown: bool = True
    """Whether the text is Markdown. If not, show it exactly as it is."""
    reply_to: str = ""
    """The platform's id of the message that this one replies to, if any."""
    buttons: tuple[Button, ...] = ()
    draft: bool = False
    """Whether it is a preview or a status, which is going to be edited or deleted."""
    quiet: bool = False
    """Whether it should not ring the phone, as a status should not. It never becomes an answer."""
    awaits_answer: bool = False
    """Whether a turn waits for the answer to it. If it can, an edit says when that has ended."""
    unprompted: bool = False
    """Whether it answers nothing that was written in its chat, as a reminder does not."""
    files: tuple[OutgoingFile, ...] = ()
    """The files that go with it, if the channel ``attaches_files``. Its text may then be empty."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Sender:
    """The person who wrote a message or pressed a button, and the chat in which they did."""

    address: Address
    id: str
    name: str = ""
    group: bool = False
    within: tuple[str, ...] = ()
    """Ids of what contains the chat, innermost first, such as its server."""
    roles: tuple[str, ...] = ()
    """Ids of the sender's roles on the platform, for bindings."""
    owner: bool = False
    """Whether the sender has presented the gateway's own token, which makes them an owner."""
    private_thread: bool = False
    """Whether only some of the group can read the thread, so that it keeps a memory of its own."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Incoming:
    """A person's message as the platform reported it, without the mention that addresses the bot.

    One with no text, file or quote reaches the agent as a note that it could not be read.
    """

    sender: Sender
    id: str
    """The platform's id, unique within the chat."""
    text: str
    addressed: bool = False
    """Whether a group message mentions the bot, replies to it, or is one of its commands."""
    quote: str = ""
    """The text of the message that this one replies to, if ``quoted`` does not give it."""
    quoted: tuple[Quoted, ...] = ()
    """What it replies to or forwards, and the head of its thread."""
    attachments: tuple[Attachment, ...] = ()
    partial: bool = False
    """Whether more may follow at once, as in an album or a long paste that the platform split."""
    edited: bool = False
    """Whether this is the new state of a message that its sender has changed."""


@dataclass(frozen=True, slots=True)
class Press:
    """A press of a button, with that button's ``value``."""

    sender: Sender
    value: str


class Link(Protocol):
    """The gateway, as a running channel sees it."""

    @property
    def commands(self) -> Mapping[str, Phrase]:
        """The chat commands and their descriptions, for the platform's menu."""

    def alive(self) -> None:
        """Report that the platform has really answered, such as to a poll or a heartbeat.

        Call this more often than every ``Channel.patience`` seconds, or ``run`` is restarted.
        """

    async def admits(self, sender: Sender) -> bool:
        """Return whether a sender may talk in their chat.

        ``receive`` checks this itself. It is for a channel that must answer the platform first.
        """

    async def receive(self, incoming: Incoming) -> None:
        """Hand a message to the gateway. A message whose id is already known is ignored.

        Acknowledge it to the platform only after this returns, so that a crash cannot lose it.
        Raises Refused while it cannot be stored. ``/stop`` works even then, so hand that over
        ahead of the refused messages that it would wait behind.
        """

    async def deleted(self, chat: Address, id: str) -> None:
        """Report that a message was deleted. The chat's thread may be left out.

        An unknown id is ignored. Raises Refused while the deletion cannot be stored.
        """

    async def press(self, press: Press) -> str:
        """Hand a button press to the gateway. Return a short note for whoever pressed, or ""."""


def utf16_length(text: str) -> int:
    """Return a text's length in UTF-16 code units, as JavaScript and most platforms count it."""
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


def message_id(channel: "Channel", chat: Address, platform_id: str) -> str:
    """Return the gateway's id for a message in a chat, whichever of its threads that is in."""
    return ":".join(filter(None, (chat.origin, channel.identity, chat.chat, platform_id)))


class Channel(ABC):
    """One bot account on one chat platform.

    Implement ``run`` and ``send``, and override the other methods for whatever else the platform
    can do. Sending must work whether or not ``run`` is running, unless ``needs_connection`` is set.
    """

    name: str
    settings: ChatSettings
    account: str = ""
    """The name that tells several accounts on one platform apart. Empty for the default one."""
    identity: str = ""
    """The bot's public id. Message ids are only compared within one identity."""
    limit: int = 4000
    """The longest message, in the unit of ``measure``."""
    max_buttons: int = 0
    """The most buttons on one message. 0: the platform has none."""
    max_file_bytes: int = 0
    """The largest file that can be sent. 0: the channel sends no files."""
    typing_seconds: float = 0
    """The seconds after which ``typing`` has to be repeated. 0: once is enough."""
    command_prefix: str = "/"
    """What people type in place of the slash, where the platform keeps that for itself."""
    patience: float = 120
    """The liveness timeout, in seconds.

    If ``run`` goes this long without calling ``Link.alive``, the gateway takes the connection for
    dead, cancels ``run`` and starts it again.
    """
    needs_connection: bool = False
    """Whether it can send only while ``run`` is running.

    Everything that posts, edits, deletes or reacts is then called only after ``Link.alive``, on
    the daemon that runs it. ``check`` and ``download`` must still work without ``run``.
    """
    one_message_per_turn: bool = False
    """Whether all that a turn says is sent together when it ends, without progress notes."""
    attaches_files: bool = False
    """Whether a reply's files come in ``Outgoing.files``, up to ``max_file_bytes`` together."""
    downloads_on_arrival: bool = False
    """Whether attachments are fetched once their message is stored, since they may not last."""
    setup_warnings: Mapping[str, str] = MappingProxyType({})
    """What ``check`` has found amiss in the bot's settings, each with its remedy, for doctor."""

    @abstractmethod
    async def run(self, link: Link) -> None:
        """Receive from the platform and pass what arrives to ``link``, until cancelled.

        If this raises or returns, the gateway calls it again, with backoff.
        """

    @abstractmethod
    async def send(self, message: Outgoing) -> str:
        """Post a message and return its id."""

    async def check(self) -> bool:
        """Test the credentials without taking any message, and return True if they work.

        Raise as ``run`` would if they do not. Return False if the channel cannot test them.
        """
        return False

    def measure(self, text: str, markdown: bool) -> int:
        """Return the size of a text once rendered, to compare with ``limit``. Runs in a thread."""
        return utf16_length(text)

    def order_of(self, id: str) -> int:
        """Return a number that is larger for each later message in a chat, or 0 if it is unknown.

        The id is one that ``send`` has just returned, or that of a message just received.
        """
        return 0

    def edit_seconds(self, to: Address) -> float | None:
        """Return the seconds to leave between edits in a chat.

        None means that the channel cannot edit there, so the chat gets no previews.
        """
        return None

    async def edit(self, id: str, message: Outgoing) -> None:
        """Replace a message's text and buttons."""
        raise Undeliverable("this channel cannot edit")

    async def delete(self, to: Address, id: str) -> None:
        """Remove one of the bot's messages."""
        raise Undeliverable("this channel cannot delete")

    async def send_file(self, file: OutgoingFile) -> str | None:
        """Post a file, as a picture if it is one. Return its message's id, if that is known."""
        raise Undeliverable("this channel cannot send files")

    def download(self, attachment: Attachment) -> AsyncIterator[bytes]:
        """Yield the content of an attachment in chunks. This may be called after a restart."""
        raise Undeliverable("this channel cannot fetch files")

    async def typing(self, to: Address, id: str, on: bool) -> None:
        """Show, or stop showing, that the message with this id is being worked on."""
        return

    async def react(self, to: Address, id: str) -> None:
        """Mark a person's message as seen."""
        return

    async def react_queued(self, to: Address, id: str) -> None:
        """Mark a person's message as waiting for its turn. If this raises, a status says so."""
        raise Undeliverable("this channel has no reaction for a queued message")

    async def close(self) -> None:
        """Release connections. Called once, after the last use."""
        return
