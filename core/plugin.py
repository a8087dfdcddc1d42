"""What a plugin declares, what it can register, and how it reaches the gateway."""

from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar, cast

from pydantic import BaseModel, JsonValue

from .activity import Activity
from .clock import Clock
from .completion import Completions
from .config.fields import PluginSettings
from .events import Event
from .language import Phrase
from .login import Login, LoginTerminal
from .messages import Address, DeliveryState, Message, Outcome, Result, Turn

S = TypeVar("S", bound=PluginSettings)
T = TypeVar("T")
Arguments = TypeVar("Arguments", bound=BaseModel)


class Storage(Protocol):
    """A plugin's private, durable store of JSON values and files, shared by all daemons."""

    async def get(self, key: str) -> JsonValue:
        """Return the value under a key, or None if there is none."""

    async def put(self, key: str, value: JsonValue) -> None:
        """Store a value; None removes the key. It is on disk when this returns."""

    async def scan(self, prefix: str, *, last: int = -1, before: str = "") -> dict[str, JsonValue]:
        """Return the keys that start with ``prefix`` and their values, in the order of the keys.

        ``before`` leaves out that key and all later ones. ``last`` keeps only so many from the end.
        """

    async def get_bytes(self, key: str) -> bytes | None:
        """Return a stored file, or None. The keys of files are separate from those of values."""

    async def put_bytes(self, key: str, data: bytes | None) -> None:
        """Store a file under a key, or remove it if ``data`` is None."""


class Workspace(Protocol):
    """An agent's working folder, as a plugin may use it."""

    @property
    def root(self) -> Path:
        """The path of the folder."""

    def is_private(self, path: Path) -> bool:
        """Return whether any path is one of the gateway's own files. This does blocking I/O."""

    def holds_private(self, folder: Path) -> bool:
        """Return whether a folder is private or has anything private in it. This blocks too."""

    async def save(self, relative: str, data: bytes) -> Path:
        """Write a file in the workspace and return its full path.

        Raises OSError if that fails, or if the path or a symlink on it leads out of the workspace.
        """

    async def receive(self, turn: Turn) -> tuple[str, list[Path]]:
        """Download a turn's attachments into the workspace, and return its text and their paths.

        That includes the files of what it forwards or replies to. Voice notes are transcribed and
        added to the text, and forwarded words are added as a quotation. An attachment that fails is
        left out, and the person is told why.
        """


class PluginContext(Protocol):
    """The running gateway, as a plugin sees it."""

    @property
    def storage(self) -> Storage:
        """This plugin's own durable store."""

    @property
    def state_folder(self) -> Path:
        """This machine's private state folder. Keep files in a subfolder named after the plugin."""

    @property
    def completions(self) -> Completions:
        """The service for plain model calls, which have no tools and no history."""

    @property
    def clock(self) -> Clock:
        """The clock to schedule by. A test can replace it."""

    @property
    def agents(self) -> Sequence[str]:
        """The agents' ids, the default one first."""

    def workspace(self, name: str = "") -> Workspace:
        """Return the workspace named by an agent's id or by ``Turn.workspace``.

        An empty or unknown name gives the default agent's.
        """

    async def owner_chat(self) -> Address | None:
        """Return the direct chat of the first owner who has one on an enabled channel, or None."""

    def reaches(self, chat: Address) -> bool:
        """Return whether a chat's channel is on, so that messages can be sent there."""

    async def within_budget(self, chat: Address | None = None) -> bool:
        """Return whether today's budget allows another model call.

        If it does not, the owner is told, once a day. If no owner has a chat, ``chat`` is told.
        """

    async def result(self, id: str) -> Result | None:
        """Return how the message with this id ended, or None if it is unknown or unfinished."""

    async def is_open(self, id: str) -> bool:
        """Return whether the message with this id is waiting or running."""

    def services(self, kind: type[T]) -> list[T]:
        """Return the objects of a type that enabled plugins gave to ``register_services``.

        ``Conversations``, ``Transcripts``, ``Sessions``, ``History`` and ``Search`` each give a
        list of one: the gateway's own service. ``AudioSettings`` gives ``media.audio``, if set.
        """

    def is_token(self, offered: str) -> bool:
        """Return whether ``offered`` is the token or a browser's, or authentication is off."""

    async def masked(self, text: str) -> str:
        """Return a text with the gateway's secrets masked, as it must be to be sent as a file."""

    def stream(self, message: Message) -> AsyncGenerator[Event, None]:
        """Submit a message and yield the events of its turn, ending with its Result.

        Closing the generator does not stop the turn. Raises Refused if the message is not accepted.
        """

    async def stop(self, id: str) -> bool:
        """Stop the turn of a waiting or running message. Return False if there is no such turn."""

    async def alone(self, name: str, work: Callable[[], Awaitable[T]]) -> T:
        """Run ``work`` under a lock that one daemon holds at a time, and return its result.

        Use it for work that a cluster must not do twice, such as a scheduler. The call waits for
        the lock, whose ``name`` is private to this plugin. If the daemon loses the lock, ``work``
        is cancelled, and is started again once the lock is regained. From the moment of the loss,
        neither it nor its tasks can write to ``storage``.

        On SQLite there is only one daemon, so this simply calls ``work``. To keep one daemon's own
        tasks apart, use ``locked``.
        """

    async def locked(self, name: str, work: Callable[[], Awaitable[T]]) -> T:
        """Run a short change to ``storage`` under a named lock, and return its result.

        The lock excludes this daemon's other tasks as well as other daemons. As with ``alone``,
        ``work`` starts again if the lock is lost. Raises Refused if it is not done in 30 seconds.
        """

    def tell_peers(self, news: JsonValue) -> None:
        """Publish a JSON value to this plugin on the cluster's other daemons, if there are any.

        They receive it through ``hearing_peers``, and this daemon does not. It may be lost, so keep
        whatever matters in ``storage``.
        """

    def hearing_peers(self, hear: Callable[[Any], object]) -> AbstractContextManager[None]:
        """Subscribe, during the block, to what this plugin gives ``tell_peers`` on other daemons.

        ``hear`` is called with each value on the event loop, so it must not block. It is called
        with None after a lost connection, when values may have been missed.
        """

    async def next_message(self, turn: Turn) -> None:
        """Wait until another message is queued in this turn's conversation."""

    def preview(self, turn: Turn, text: str) -> None:
        """Show a live preview of a handler's next ``say``. ``text`` is all of it so far."""

    async def emit(self, turn: Turn, activity: Activity) -> None:
        """Show an activity as a status of a turn. This does nothing once the turn has ended."""

    async def say(
        self,
        turn: Turn,
        text: str,
        *,
        to: Address | None = None,
        markdown: bool = True,
        options: Sequence[str] = (),
        files: Sequence[Path] = (),
    ) -> DeliveryState:
        """Deliver text as part of a running turn, by default to the turn's own chat.

        The text does not go through ``review_reply``, and is not sent twice if the turn runs again
        after a crash. ``options`` are offered as buttons, and ``files`` must be in the workspace.

        Returns the state of the delivery, which it waits for only if ``to`` is given. That is
        ``failed`` if the turn has ended, the text is blank or the channel of ``to`` is off.
        """

    async def submit(
        self, message: Message, storing: Mapping[str, JsonValue] | None = None
    ) -> bool:
        """Store and queue a message. Return False, writing nothing, if its id is already known.

        The values in ``storing`` are put in ``storage`` in the same transaction. Raises Refused if
        the message is not accepted.
        """

    async def send(
        self, to: Address, text: str, *, markdown: bool = True, wait: bool = True
    ) -> DeliveryState:
        """Deliver text to a chat outside any turn, and return the state of the delivery.

        With ``wait``, this waits up to ten seconds for it to arrive. ``queued`` means that the text
        is stored and the gateway keeps trying.
        """


@dataclass(frozen=True, kw_only=True)
class Plugin(Generic[S]):
    """A plugin's declaration: its id, its settings and how to create it.

    The gateway imports this even when the plugin is off, so import any SDK inside ``create``.
    """

    id: str
    create: Callable[[PluginContext, S], object]
    """Builds the object that carries the hooks. Runs again whenever the settings change."""
    settings: type[S] = cast(type[S], PluginSettings)  # noqa: RUF009
    """The model of its block in the config. Unset: it has only ``enabled``."""
    config_key: str = ""
    """Where the settings sit in the file, if not at ``plugins.config.<id>``."""
    needs_config: bool = False
    """Whether the plugin stays off until the config has a block for it."""
    extra: str = ""
    """What has to be installed for it to be on, such as ``my-package[sdk]``."""
    switch: Phrase | None = None
    """A description, which gives the plugin an on-off switch on the status page."""
    ignored_keys: Mapping[str, str] = field(default_factory=dict)
    """Config keys that have no effect, each with the advice that its warning gives."""
    refused_keys: Mapping[str, str] = field(default_factory=dict)
    """Config keys for restrictions that the plugin cannot enforce, each with advice.

    Such a key is an error if its value restricts anything, and otherwise a warning.
    """

    log_in: Callable[[LoginTerminal, S], Awaitable[Login]] | None = None
    """Signs a channel in, for `pi-gateway channel login` and `init`. Raises Misconfigured.

    It is given the block as it stands, or an empty one, read with ``enabled`` set to false.
    """

    @property
    def key(self) -> tuple[str, ...]:
        """The path of this plugin's block in the config."""
        if self.config_key:
            return tuple(self.config_key.split("."))
        return ("plugins", "config", self.id)


@dataclass(frozen=True, slots=True)
class ToAgent:
    """A result by which a handler or a command passes its turn to the agent, with this text."""

    text: str
    afterword: Callable[[Outcome], str] | None = None
    """Takes the agent's outcome, and returns text for the gateway to send after it."""


Handler = Callable[[Turn], Awaitable[str | ToAgent | None]]
"""Answers a claimed message. It returns the answer, a ``ToAgent``, or None to add nothing."""


@dataclass(frozen=True, kw_only=True)
class ChatCommand:
    """A command that people type as ``/name argument`` in any chat.

    ``run`` takes the turn and the argument. It returns the answer, a ``ToAgent`` or None.
    """

    name: str
    help: str | Phrase
    run: Callable[[Turn, str], Awaitable[str | ToAgent | None] | str | None]
    owner_only: bool = False
    immediate: bool = False
    """Whether it runs at once, instead of after the messages that are waiting."""


@dataclass(frozen=True, kw_only=True)
class AgentTool(Generic[Arguments]):
    """A tool for the model that runs in the gateway. An exception becomes its error result."""

    name: str
    description: str
    arguments: type[Arguments]
    run: Callable[[Turn, Arguments], Awaitable[str] | str]


@dataclass(frozen=True, kw_only=True)
class Route:
    """A route on the gateway's port. Unless it says otherwise, it needs the gateway's token.

    ``handle`` takes a Starlette request and returns a Starlette response. It also gets the keyword
    arguments ``body`` and ``query`` if the route has models for them. ``request.auth`` is the
    bearer token that the client sent, or an empty string.
    """

    path: str
    handle: Callable[..., Awaitable[Any]]
    method: str = "GET"
    """An HTTP method, or ``WEBSOCKET``, whose handler takes a Starlette WebSocket."""
    public: bool = False
    """Whether it is served without the token. Under /api/, the token is needed all the same."""
    check_access: Callable[[Any], Awaitable[None]] | None = None
    """Checks a request's credentials in place of the token, and raises HTTPException to refuse.

    It runs before the body is read. Under /api/, the token is needed as well.
    """
    body: type[BaseModel] | None = None
    """The model of the JSON body. A body that does not fit is answered with 400."""
    query: type[BaseModel] | None = None
    """The model of the query string. A query that does not fit is answered with 400."""
    response: Any = None
    """The type of a successful answer, for OpenAPI. The handler may then return such a value."""
    events: Any = None
    """The type of its server-sent events. The handler may then return an async iterator of them."""
    max_body_bytes: int = 2**20
    """A longer body is answered with 413, so the handler can simply read all of it."""
    summary: str = ""
    """Its summary in the OpenAPI document. Unset: the first line of the handler's docstring."""
    in_openapi: bool = True
    """Whether the OpenAPI document lists it."""


@dataclass(frozen=True, slots=True)
class ToolCall:
    """A tool call that the agent is about to make."""

    name: str
    arguments: Mapping[str, Any]


class PreviewFilter(Protocol):
    """Decides what a preview shows of one streaming message.

    It runs on the event loop, so it must be quick.
    """

    def feed(self, text: str) -> str:
        """Take the next piece of the message, and return the text to add to the preview now."""
