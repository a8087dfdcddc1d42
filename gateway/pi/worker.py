"""pi's RPC protocol, spoken with one session."""

import logging
import math
import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any, ClassVar

import anyio

from ...core import Note, wire
from ...core.messages import well_formed
from ...core.pi_commands import PiCommand
from ..base.time_limit import move_on_after_awake
from .errors import AgentLost, AgentRefused, refusal
from .interface import FileVersion
from .launch import LaunchSpec

log = logging.getLogger(__name__)

REQUEST_SECONDS = 60.0
_MAX_UNREAD_WHILE_IDLE = 10_000


class Worker(ABC):
    """A client for one live session, which remembers the history and model that pi has loaded.

    A ``ProcessWorker`` has a pi process to itself, and a ``HostedWorker`` shares one. A worker
    serves one history in its life, so that nothing an extension keeps can reach another.

    Only one task reads from it at a time. Any task may write. Every method raises AgentLost if pi
    has died or stopped answering.
    """

    has_process: ClassVar[bool]

    def __init__(self, launch: LaunchSpec) -> None:
        self.launch = launch
        self.pid: int | None = None
        self.ids = map(str, count(1))
        """Gives each command an id of its own."""
        self.history: Path | None = None
        self.history_version: FileVersion | None = None
        """The version that the history's file had when pi last agreed with it."""
        self.history_size = 0
        self.loaded_at = 0.0
        """When pi last read its templates and extensions, as ``time.time()``."""
        self.notes: tuple[Note, ...] = ()
        """Those that pi holds for the session that it has loaded."""
        self.has_mcp = False
        self.problems: deque[str] = deque(maxlen=20)
        """The latest warnings and errors of its extensions and MCP servers."""
        self.passes_problems_on = False
        """Whether those are events as well, since somebody is waiting to hear of them."""
        self.is_idle = False
        """Whether it waits in the pool, where no turn reads its events."""
        self.intercept: Callable[[wire.PiEvent], bool] = lambda event: False
        """Sees each event as it arrives, and returns whether it has dealt with it."""
        self.is_retired = False
        self.on_retire: Callable[[], object] = lambda: None
        self.on_queued: Callable[[bool], object] = lambda is_waiting: None
        """Called as a load begins and ceases to wait for those of other sessions."""
        self.last_heard = anyio.current_time()
        self.default_model = self.model = ""
        self.context_window = 0
        self.sees_pictures = True
        self._default_thinking = self.thinking = ""
        self._decoder = wire.Decoder()
        self._unread: deque[wire.PiEvent] = deque()

    @abstractmethod
    async def write(self, record: wire.Json) -> None:
        """Send one record whole."""

    @abstractmethod
    async def listen(self) -> None:
        """Wait for more from pi. Cancelling this loses nothing."""

    @abstractmethod
    async def switch_to(self, history: Path | None) -> None:
        """Load a session file, or with None a session that is never saved. Raises AgentRefused."""

    @abstractmethod
    async def held_up_until(self) -> float:
        """Return when its host last stalled, or 0. Raises AgentCrashed if that stays frozen."""

    @abstractmethod
    async def close(self) -> None:
        """End the session, in whatever state. When this returns, it can write no more."""

    def retire(self) -> None:
        """Let it finish what it is doing, but give it nothing new."""
        self.is_retired = True
        self.on_retire()

    async def send(self, command: str, /, **fields: Any) -> str:
        """Send a command and return the id that its response will carry."""
        id = next(self.ids)
        await self.write({"id": id, "type": command, **fields})
        return id

    async def answer(self, dialog_id: str, **fields: Any) -> None:
        """Answer a dialog; with no fields, cancel it."""
        fields = fields or {"cancelled": True}
        await self.write({"type": "extension_ui_response", "id": dialog_id, **fields})

    def poll(self) -> wire.PiEvent | None:
        """Return the next event, if it has been read already."""
        return self._unread.popleft() if self._unread else None

    async def keep_listening(self) -> None:
        """Let events arrive while no turn reads them, until this is cancelled or pi has died."""
        with suppress(AgentLost):
            while len(self._unread) < _MAX_UNREAD_WHILE_IDLE:
                await self.listen()

    async def request(
        self, command: str, *, within: float = REQUEST_SECONDS, **fields: Any
    ) -> wire.Json:
        """Send a command outside a run, and return its response's data. Raises AgentRefused.

        Nobody is there to ask, so dialogs are cancelled meanwhile.
        """
        id = await self.send(command, **fields)
        with move_on_after_awake(within):
            return await self.response_to(id)
        raise AgentLost(f"pi did not answer {command} within {within:g} s")

    async def response_to(self, id: str) -> wire.Json:
        """Do as ``request`` for a command that has been sent. The caller limits the wait."""
        while True:
            match self.poll():
                case None:
                    await self.listen()
                case wire.Dialog() as dialog:
                    await self.answer(dialog.id)
                case wire.Response() as response if response.id == id:
                    if response.error:
                        raise refusal(response.error)
                    return response.data

    async def models(self) -> list[wire.Json]:
        """Return the records of the models that pi has credentials for."""
        return list((await self.request("get_available_models"))["models"])

    async def commands(self) -> dict[str, PiCommand]:
        """Return pi's commands by name. Of two with one name, pi runs the first."""
        found: dict[str, PiCommand] = {}
        for each in (await self.request("get_commands"))["commands"]:
            name, description = str(each["name"]), well_formed(str(each.get("description") or ""))
            command = PiCommand(name, each["source"], description, each["sourceInfo"]["path"])
            found.setdefault(name, command)
        return found

    async def read_state(self) -> None:
        """Learn of a model or a thinking level that an extension has set."""
        self._note_state(await self.request("get_state"))

    def uses(self, model: str | None, thinking: str | None) -> bool:
        """Return whether ``choose`` would have nothing to do."""
        wanted = (model or self.default_model, thinking or self._default_thinking)
        return (self.model, self.thinking) == wanted

    async def choose(self, model: str | None, thinking: str | None) -> None:
        """Set the model and the thinking level, or pi's defaults for None. Raises AgentRefused."""
        model, thinking = model or self.default_model, thinking or self._default_thinking
        if model != self.model:
            provider, _, id = model.partition("/")
            await self.request("set_model", provider=provider, modelId=id)
            await self.read_state()
        if thinking != self.thinking:
            await self.request("set_thinking_level", level=thinking)
            self.thinking = thinking

    async def _request_switch(self, history: Path | None) -> wire.Json:
        self.history = self.history_version = None
        self.loaded_at, self.notes = time.time(), ()
        # The caller limits the wait, which grows with the history.
        path = str(history) if history else None
        response = await self.request("switch_session", within=math.inf, sessionPath=path)
        if response.get("cancelled"):
            raise AgentRefused("a pi extension refused to switch conversations")
        return response

    def _note_state(self, state: wire.Json, *, as_default: bool = False) -> None:
        model = state.get("model") or {}
        self.model = f"{model.get('provider')}/{model.get('id')}"
        self.context_window = wire.context_window(model)
        self.sees_pictures = wire.sees_pictures(model)
        self.thinking = state["thinkingLevel"]
        if as_default:
            self.default_model, self._default_thinking = self.model, self.thinking

    def _receive(self, events: Iterable[wire.PiEvent]) -> None:
        arrived = list(events)
        kept = [event for event in arrived if not self.intercept(event)]
        if kept or not arrived:  # Warming the cache is no sign that a turn is getting anywhere.
            self.last_heard = anyio.current_time()
        for event in kept:
            problem = event.text if isinstance(event, wire.Notice) and event.is_problem else None
            if problem is None or self.passes_problems_on:
                self._unread.append(event)
            if problem is not None and problem not in self.problems:
                self.problems.append(problem)
                log.warning("pi: %s", problem)
