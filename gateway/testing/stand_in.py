"""The base of a chat platform's stand-in: what people do there, and what they would see.

A subclass speaks the platform's real protocol on loopback. It refuses what the platform would
refuse, calls ``admit`` before each request that concerns a chat, and records what it accepts.
"""

import socket
import threading
import time
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, Literal, Self

import uvicorn
from starlette.types import ASGIApp

from .harness import Gateway, eventually

Style = Literal["bold", "code", "link"]
Capability = Literal[
    "plain text",
    "unknown kinds",
    "refusals",
    "replies",
    "thread heads",
    "forwards",
    "styles",
    "tables",
    "edits",
    "deletions",
]
Feature = Literal[
    "previews",
    "deleting",
    "typing",
    "reactions",
    "buttons",
    "groups",
    "threads",
    "rate limits",
    "voice",
    "several messages",
]


@dataclass(kw_only=True)
class Shown:
    """A message from the bot, as a person sees it."""

    id: str
    chat: str
    thread: str = ""
    text: str = ""
    """Without the markup that the platform would have turned into styles."""
    styles: list[tuple[Style, str]] = field(default_factory=list)
    """Each with the text that it covers; a link with its URL."""
    buttons: dict[str, str] = field(default_factory=dict)
    """Values by label."""
    file: tuple[str, bytes] | None = None
    reply_to: str = ""
    pings: bool = False
    """It would notify a whole group or role."""
    earlier: list[str] = field(default_factory=list)
    """Its texts before each edit."""
    deleted: bool = False


class ChatLimited(Exception):
    """Answer with the platform's rate-limit error."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds


class ChatBlocked(Exception):
    """Answer with the platform's error for a chat that the bot may not write to."""


class StandIn(ABC):
    """A chat platform played locally, where a test writes as a person and reads the replies."""

    channel: str
    person: str
    """The sender that ``config`` allows."""
    stranger: str
    group: str
    thread: str
    """A thread or topic in the group."""
    is_remote = True
    """False for a channel without strangers, groups, rate limits or a connection to lose."""
    refuses_bad_markup = True
    """False for a platform that accepts any text."""
    names_forwarded_authors = True
    """False for a platform that does not tell a bot who wrote a forwarded message."""
    capabilities: frozenset[Capability] = frozenset()
    """The optional conformance tests to run. Each method below names the one that needs it."""

    lacks: frozenset[Feature] = frozenset()
    """What the platform does not have, so that the tests expect the gateway to do without it.

    Without "several messages", the channel takes one message for each turn. Without "deleting", a
    preview that is withdrawn stays, but loses its text.
    """

    def __init__(self) -> None:
        self.url = ""
        self.messages: list[Shown] = []
        self.typing: dict[str, bool] = {}
        """By chat. Where a new message clears the sign, clear it here too."""
        self.reactions: list[str] = []
        """The ids of messages that carry a lasting reaction from the bot."""
        self.blocked: set[str] = set()
        self.refuse_markup = False
        self.refuse_token = False
        self.refused_word = ""
        """For "refusals": a message or an edit that holds this is refused for good."""
        self.refusals = 0
        """How many requests met a rate limit."""
        self._limits: dict[str, tuple[int, float]] = {}
        self._limited_until: dict[str, float] = {}
        self._server: uvicorn.Server | None = None

    @abstractmethod
    def config(self) -> dict[str, Any]:
        """The channel's block: credentials, this server, ``person``, and ``group`` allowed."""

    @abstractmethod
    def chat_of(self, sender: str) -> str:
        """The id of someone's direct chat with the bot."""

    @abstractmethod
    def say(
        self,
        text: str,
        *,
        sender: str = "",
        group: bool = False,
        mention: bool = False,
        thread: str = "",
        reply_to: Shown | None = None,
        file: tuple[str, bytes] | None = None,
        voice: bool = False,
    ) -> str:
        """Write to the bot, as ``person`` by default, and return the message's id.

        While the gateway is away, keep the message as the platform would.
        """

    @abstractmethod
    def redeliver(self, id: str) -> None:
        """Report a message a second time."""

    @abstractmethod
    def acknowledged(self, id: str) -> bool:
        """Whether the platform would never bring this message again. True if it takes no acks."""

    @abstractmethod
    def press(self, message: Shown, value: str, sender: str = "") -> None:
        """Press a button, and wait until the bot has answered the press."""

    @abstractmethod
    def hang_up(self) -> None:
        """Break the connections that the bot is listening on."""

    def say_unknown_kind(self) -> None:
        """For "unknown kinds": send a service message, then a kind that has yet to be invented."""
        raise NotImplementedError

    def say_in_reply(self, text: str, id: str) -> None:
        """For "replies": mention the bot in ``group``, in reply to a person's message there."""
        raise NotImplementedError

    def say_in_thread(self, text: str, id: str) -> str:
        """For "thread heads": mention the bot in the thread of a message in ``group``.

        Return the thread, as it appears in ``Shown``.
        """
        raise NotImplementedError

    def say_forwards(self, comment: str, lines: list[tuple[str, str]]) -> None:
        """For "forwards": forward messages, each an author's name and a text, with a comment."""
        raise NotImplementedError

    def say_styled(self, struck: str, code: str) -> None:
        """For "styles": write some struck-out words, and then a block of code."""
        raise NotImplementedError

    def say_table(self, text: str, rows: list[list[str]]) -> None:
        """For "tables": paste a table under a text, as the platform's app would send it."""
        raise NotImplementedError

    def edit_said(self, id: str, text: str) -> None:
        """For "edits": change the text of a person's message."""
        raise NotImplementedError

    def delete_said(self, id: str) -> None:
        """For "deletions": delete a person's message."""
        raise NotImplementedError

    def app(self) -> ASGIApp | None:
        """The platform's server, if it has one."""
        return None

    def attach(self, gateway: Gateway) -> None:
        """Called whenever the gateway has started."""
        return

    def shown(self, chat: str = "") -> list[Shown]:
        """What stands in a chat now: ``person``'s by default."""
        chat = chat or self.chat_of(self.person)
        return [each for each in list(self.messages) if each.chat == chat and not each.deleted]

    def texts(self, chat: str = "") -> list[str]:
        return [each.text for each in self.shown(chat) if not each.file]

    def wait_for(self, text: str, chat: str = "", seconds: float = 40) -> Shown:
        """The first message that holds ``text``."""
        try:
            return eventually(
                lambda: next((m for m in self.shown(chat) if text in m.text), None), seconds
            )
        except AssertionError:
            raise AssertionError(
                f"{text!r} is not in {[t[:200] for t in self.texts(chat)]}"
            ) from None

    def limit_rate(self, chat: str, seconds: float, after_messages: int = 0) -> None:
        """Refuse everything in a chat for a time, once it has had so many more messages."""
        self._limits[chat] = (len(self.shown(chat)) + after_messages, seconds)

    def admit(self, chat: str) -> None:
        """Raises ChatLimited or ChatBlocked."""
        if chat in self.blocked:
            raise ChatBlocked
        if chat in self._limits and len(self.shown(chat)) >= self._limits[chat][0]:
            self._limited_until[chat] = time.monotonic() + self._limits.pop(chat)[1]
        if (left := self._limited_until.get(chat, 0) - time.monotonic()) > 0:
            self.refusals += 1
            raise ChatLimited(left)

    def __enter__(self) -> Self:
        if app := self.app():
            listener = socket.create_server(("127.0.0.1", 0))
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
            config = uvicorn.Config(
                app, log_config=None, lifespan="off", timeout_graceful_shutdown=1
            )
            self._server = server = uvicorn.Server(config)
            threading.Thread(target=server.run, args=([listener],), daemon=True).start()
            eventually(lambda: server.started)
        return self

    def __exit__(self, *exception: object) -> None:
        if self._server:
            self._server.should_exit = True
