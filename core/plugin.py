"""What a plugin declares, what it can register, and how it reaches the gateway."""

from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar

from pydantic import BaseModel, JsonValue

from .activity import Activity
from .clock import Clock
from .completion import Completions
from .config.fields import PluginSettings
from .events import Event
from .language import Phrase
from .messages import Address, DeliveryState, Message, Outcome, Result, Turn

S = TypeVar("S", bound=PluginSettings)
T = TypeVar("T")
Arguments = TypeVar("Arguments", bound=BaseModel)


class Storage(Protocol):
    """A plugin's own durable keys and JSON values."""

    async def get(self, key: str) -> JsonValue:
        """The value, or None."""

    async def put(self, key: str, value: JsonValue) -> None:
        """Store a value; None removes the key. It is on disk when this returns."""

    async def scan(self, prefix: str, *, last: int = -1, before: str = "") -> dict[str, JsonValue]:
        """The keys that start with ``prefix``, in order: all, or the ``last`` few before a key."""

    async def get_bytes(self, key: str) -> bytes | None:
        """The content of a file, or None. Files have keys of their own."""

    async def put_bytes(self, key: str, data: bytes | None) -> None:
        """Store a file; None removes it."""


class Workspace(Protocol):
    """The agent's working folder."""

    @property
    def root(self) -> Path:
        """Where it is."""

    def is_private(self, path: Path) -> bool:
        """Whether a path, anywhere, is one of the gateway's own files. This blocks."""

    async def save(self, relative: str, data: bytes) -> Path:
        """Write a file. Raises OSError, also if a symlink would lead it outside."""

    async def receive(self, turn: Turn) -> tuple[str, list[Path]]:
        """A message's text, voice notes included, and its files. The person is told of failures."""


class PluginContext(Protocol):
    """The running gateway, as a plugin sees it."""

    @property
    def storage(self) -> Storage:
        """This plugin's storage."""

    @property
    def completions(self) -> Completions:
        """Plain model calls."""

    @property
    def clock(self) -> Clock:
        """For anything that is scheduled."""

    @property
    def agents(self) -> Sequence[str]:
        """The agents' ids, the default one first."""

    def workspace(self, name: str = "") -> Workspace:
        """By an agent's id or a turn's ``workspace``. Unset: the default agent's."""

    async def owner_chat(self) -> Address | None:
        """The direct chat of the first owner who has one with a channel that is on."""

    def reaches(self, chat: Address) -> bool:
        """Whether the chat's channel is on."""

    async def within_budget(self, chat: Address | None = None) -> bool:
        """Whether a model may be called. If not, the owner is told once a day, or else ``chat``."""

    async def result(self, id: str) -> Result | None:
        """How a message ended, if it has."""

    async def is_open(self, id: str) -> bool:
        """Whether a message is waiting or running."""

    def services(self, kind: type[T]) -> list[T]:
        """What the plugins that are on have registered of a type."""

    def is_token(self, offered: str) -> bool:
        """Whether this would be let through the HTTP API's door."""

    def stream(self, message: Message) -> AsyncGenerator[Event, None]:
        """Submit a message and watch its turn up to the Result. Closing this does not stop it."""

    async def stop(self, id: str) -> bool:
        """Stop a message's turn, waiting or running. False if it is not open."""

    async def alone(self, name: str, work: Callable[[], Awaitable[T]]) -> T:
        """Run ``work`` on one daemon of the gateway at a time, and again if it is cut off.

        From the moment it is cut off, neither it nor its tasks can write to ``storage``.
        """

    async def locked(self, name: str, work: Callable[[], Awaitable[T]]) -> T:
        """The same for a short change to ``storage``, which also keeps this daemon's tasks apart.

        Raises Refused if it is not done in 30 seconds.
        """

    def tell_peers(self, news: JsonValue) -> None:
        """Pass news to this plugin on the gateway's other daemons, if any. It may be lost."""

    def hearing_peers(self, hear: Callable[[Any], object]) -> AbstractContextManager[None]:
        """Have ``hear`` called with their news, on the event loop, during the block.

        It gets None after a lost connection, when some may have been missed.
        """

    async def next_message(self, turn: Turn) -> None:
        """Return once another message is waiting behind this turn."""

    def preview(self, turn: Turn, text: str) -> None:
        """Show the text so far of what a handler is going to ``say`` next."""

    async def emit(self, turn: Turn, activity: Activity) -> None:
        """Show a status in a turn that is still open."""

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
        """Deliver text as part of a turn, past the reply hooks, and only once if it runs again.

        ``files`` must be in the workspace. Only with ``to`` does this wait for the delivery.
        """

    async def submit(
        self, message: Message, storing: Mapping[str, JsonValue] | None = None
    ) -> bool:
        """Put a message in the inbox, and values in ``storage``, in one write. Raises Refused.

        If the id is known, nothing is written and the answer is False.
        """

    async def send(
        self, to: Address, text: str, *, markdown: bool = True, wait: bool = True
    ) -> DeliveryState:
        """Deliver text through the outbox, by default waiting ten seconds to see it arrive."""


@dataclass(frozen=True, kw_only=True)
class Plugin(Generic[S]):
    """The light description that the gateway finds. Import any SDK inside ``create``."""

    id: str
    create: Callable[[PluginContext, S], object]
    """Builds the object that carries the hooks. Runs again whenever the settings change."""
    settings: type[S]
    config_key: str = ""
    """Where the settings sit in the file, if not at ``plugins.config.<id>``."""
    needs_config: bool = False
    """Stay off until the file has a block for this plugin."""
    extra: str = ""
    """What has to be installed for it to be on, such as ``my-package[sdk]``."""
    switch: Phrase | None = None
    """A description, which gives the plugin an on-off switch on the status page."""
    ignored_keys: Mapping[str, str] = field(default_factory=dict)
    """Keys that only draw a warning, each with advice."""
    refused_keys: Mapping[str, str] = field(default_factory=dict)
    """Restrictions that it cannot enforce, each with advice. An error if it restricts."""

    @property
    def key(self) -> tuple[str, ...]:
        """The path of this plugin's block in the config."""
        if self.config_key:
            return tuple(self.config_key.split("."))
        return ("plugins", "config", self.id)


@dataclass(frozen=True, slots=True)
class ToAgent:
    """A handler's way of passing its turn on to the agent."""

    text: str
    afterword: Callable[[Outcome], str] | None = None
    """Words for the gateway to add when the agent is done."""


Handler = Callable[[Turn], Awaitable[str | ToAgent | None]]


@dataclass(frozen=True, kw_only=True)
class ChatCommand:
    """``/name argument`` in any chat. The text that ``run`` returns is the answer."""

    name: str
    help: str | Phrase
    run: Callable[[Turn, str], Awaitable[str | ToAgent | None] | str | None]
    owner_only: bool = False
    immediate: bool = False
    """Run at once, instead of after the messages that are waiting."""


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
    """Serve it to anyone. Under /api/, the token is needed all the same."""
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
    """For the OpenAPI document. Unset: the first line of the handler's docstring."""
    in_openapi: bool = True
    """Whether the OpenAPI document lists it."""


@dataclass(frozen=True, slots=True)
class ToolCall:
    """A call that the agent is about to make."""

    name: str
    arguments: Mapping[str, Any]


class PreviewFilter(Protocol):
    """Follows one message as it streams. Runs on the event loop, so it must be quick."""

    def feed(self, text: str) -> str:
        """Take more text and return whatever may be shown now."""
