"""One pi process that holds many sessions. ``js/host.mjs`` is its other end."""

import json
import logging
from collections.abc import Callable
from itertools import count
from pathlib import Path
from typing import NoReturn

import anyio
from anyio.abc import TaskGroup

from ...core import wire
from ..base.tasks import Signal, side_tasks
from ..base.time_limit import move_on_after_awake
from .errors import (
    AgentCrashed,
    AgentError,
    AgentLost,
    AgentRefused,
    HostReplaced,
    NotShareable,
    StartFailed,
)
from .launch import LaunchSpec
from .process import write_files
from .process_worker import ProcessWorker
from .worker import Worker

log = logging.getLogger(__name__)

_COMMAND = "gateway-host"
_PREFIX = "gateway:"
_HOST = 0
_SHARED_MODULE = "Node would keep one copy of {} for all conversations, state and all"
_STALL_SECONDS = 0.5
_BLOCKED_SECONDS = 5
_FROZEN_SECONDS = 10
_CLOSE_SECONDS = 30
_MAX_UNREAD = 1_000_000
# What a host may take before it is replaced: a base, and more for each session and its history.
_BASE_MEMORY = 512 * 2**20
_SESSION_MEMORY = 2 * 2**20
_MEMORY_PER_HISTORY_BYTE = 8


class SharedHost:
    """Starts a pi, carries its sessions' commands and events, and ends it if it freezes.

    A host that is retired takes no new session, and ends when its last one is closed. When it
    finds that its setup cannot be shared, it calls ``on_unshareable`` with the reason, and retires.
    It calls ``on_change`` when it retires and when it has ended.
    """

    def __init__(
        self,
        tasks: TaskGroup,
        launch: LaunchSpec,
        on_unshareable: Callable[[str], None],
        on_change: Callable[[], object],
    ) -> None:
        self.launch = launch
        self.process = ProcessWorker(tasks, launch.as_host())
        self.is_ready = self.is_retired = self.has_loaded = False
        self.death: str | None = None
        """Why it ended. This is set only once the process can write no more."""
        self.extensions: set[str] = set()
        """The files of the user's extensions that its sessions have loaded."""
        self.workers: dict[int, HostedWorker] = {}
        self.last_used = anyio.current_time()
        self._on_unshareable = on_unshareable
        self._on_change = on_change
        self._failure = StartFailed("pi was ended while it started", by_chance=True)
        self._is_replaced = False
        self._start_over = anyio.Event()
        self._ids = count(_HOST + 1)
        self._unsent: list[tuple[int, wire.Json]] = []
        self._has_unsent = Signal()
        self._has_workers = Signal()
        self._answered = Signal()
        self._stalled_until = 0.0
        tasks.start_soon(self._run)

    async def new_worker(self, launch: LaunchSpec) -> "HostedWorker":
        """Return a worker with nothing loaded, once the host has started.

        Raises StartFailed or HostReplaced.
        """
        if not self.is_ready:
            await self._start_over.wait()
        if self._is_replaced:
            raise HostReplaced("pi was replaced while it started")
        if not self.is_ready or self.is_retired:
            raise StartFailed(str(self._failure), by_chance=self._failure.by_chance)
        worker = HostedWorker(self, id := next(self._ids), launch)
        self.workers[id] = worker
        self.send(id, {"type": "create", "arguments": launch.arguments})
        self._has_workers.notify()
        return worker

    def send(self, session: int, record: wire.Json) -> None:
        """Queue a record. One task does all the writing, so no cancellation leaves half a line."""
        if self.death is not None:
            raise AgentCrashed(self.death)
        self._unsent.append((session, record))
        self._has_unsent.notify()

    def remove(self, id: int) -> None:
        self.workers.pop(id, None)
        self.last_used = anyio.current_time()
        if self.is_retired and not self.workers:
            self.process.end()

    def retire(self) -> None:
        self.is_retired = self._is_replaced = True
        for worker in list(self.workers.values()):
            worker.retire()
        if not self.workers:
            self.process.end()
        self._on_change()

    async def stalled_until(self) -> float:
        """Wait for a sign of life, and return when pi or we last stalled. Raises AgentCrashed."""
        asked_at = anyio.current_time()
        self.send(_HOST, {})
        await self._answered.wait()
        if self.death is not None:
            raise AgentCrashed(self.death)
        now = anyio.current_time()
        return now if now - asked_at > _STALL_SECONDS else self._stalled_until

    def stop_sharing(self, reason: str) -> None:
        self._on_unshareable(reason)
        self.retire()

    async def _run(self) -> None:
        cause = "the gateway is shutting down"
        try:
            await self._start()
            async with side_tasks() as start_soon:
                start_soon(self._write)
                start_soon(self._read)
                start_soon(self._watch)
                await self.process.gone.wait()
                cause = await self.process.exit_reason()
        except StartFailed as error:
            self._failure = error
        except AgentError as error:
            cause = str(error)
            self._failure = StartFailed(cause, by_chance=True)
        finally:
            self.is_retired = True
            await self.process.close()
            self.death = cause
            self._start_over.set()
            self._answered.notify()
            for worker in list(self.workers.values()):
                worker.note_death()
            self._on_change()

    async def _start(self) -> None:
        await self.process.wait_ready()
        # pi would take a command that it does not know for a message to the model.
        if _COMMAND not in await self.process.commands():
            raise StartFailed("pi did not load the host's extension", by_chance=False)
        layers = ", ".join(self.launch.layers) or "none"
        log.info("pi %s hosts sessions; prompt layers: %s", self.process.pid, layers)
        self.is_ready = True
        self._start_over.set()

    async def _write(self) -> None:
        while True:
            if not self._unsent:
                await self._has_unsent.wait()
            batch, self._unsent = self._unsent, []
            await self.process.send("prompt", message=f"/{_COMMAND} {json.dumps(batch)}")

    async def _read(self) -> None:
        while True:
            match self.process.poll():
                case None:
                    await self.process.listen()
                case wire.Notice(text) if text.startswith(_PREFIX):
                    try:
                        self._pass_on(json.loads(text[len(_PREFIX) :]))
                    except (ValueError, RecursionError) as error:
                        raise AgentLost(f"pi's output cannot be read: {error}") from None

    def _pass_on(self, batch: list[tuple[int, wire.Json]]) -> None:
        for session, record in batch:
            if worker := self.workers.get(session):
                worker.receive(record)
            elif session == _HOST:
                self._on_report(record)

    def _on_report(self, report: wire.Json) -> None:
        match report:
            case {"memory": used}:
                self._answered.notify()
                self._check_memory(used)
            case {"fault": fault}:
                self._on_fault(fault["what"], fault.get("file"), fault["detail"])
            case {"sharedModule": file}:
                self.stop_sharing(_SHARED_MODULE.format(file))

    def _check_memory(self, used: int) -> None:
        if used < _BASE_MEMORY or self.is_retired:
            return
        sizes = [each.history_size for each in self.workers.values()]
        needed = _SESSION_MEMORY * len(sizes) + _MEMORY_PER_HISTORY_BYTE * sum(sizes)
        if used > _BASE_MEMORY + needed:
            log.info("pi %s has grown to %d MB, and is replaced", self.process.pid, used >> 20)
            self.retire()

    def _on_fault(self, what: str, file: str | None, detail: str) -> None:
        log.error("something in pi %s %s: %s", self.process.pid, what, detail)
        if file and (file in self.extensions or "/node_modules/" not in file):
            self.stop_sharing(f"the extension {file} {what}")
        else:
            self._blame_extensions(what)
            self.retire()

    def _blame_extensions(self, what: str) -> None:
        if names := ", ".join(sorted(self.extensions)):
            which = "the extension" if len(self.extensions) == 1 else "one of the extensions"
            self.stop_sharing(f"{which} {names} {what}")

    async def _watch(self) -> None:
        """Ask for a sign of life every second, and give the host up when none comes."""
        # Counting rounds instead of reading the clock keeps a machine's sleep from looking like it.
        silent = 0
        while silent < _FROZEN_SECONDS:
            if not self.workers:
                await self._has_workers.wait()
            heard, due = self.process.last_heard, anyio.current_time() + 1
            self.send(_HOST, {})
            await anyio.sleep_until(due)
            if silent or anyio.current_time() > due + _STALL_SECONDS:
                self._stalled_until = anyio.current_time()
            silent = silent + 1 if self.process.last_heard == heard else 0
            # Compiling an extension or parsing a long history may honestly take a while.
            is_loading = any(each.is_loading for each in self.workers.values()) if silent else False
            if silent == (_FROZEN_SECONDS if is_loading else _BLOCKED_SECONDS):
                self._blame_extensions(f"blocked pi for over {silent} s")
        log.error("pi %s has not answered for %d s, and is ended", self.process.pid, silent)
        raise AgentCrashed(f"pi did not answer for {silent} s")


class HostedWorker(Worker):
    """A worker whose session lives in a ``SharedHost``."""

    has_process = False

    def __init__(self, host: SharedHost, id: int, launch: LaunchSpec) -> None:
        super().__init__(launch)
        self.pid = host.process.pid
        self.is_loading = False
        self._host = host
        self._id = id
        self._arrived = Signal()
        self._streamed: list[str] = []
        self._is_closing = False
        self._closed = anyio.Event()

    def receive(self, record: wire.Json) -> None:
        self._restore_text(record)
        if record.get("id") == "close":
            self._end()
        elif record["type"] == "queued":
            self.on_queued(record["isWaiting"])
        elif record["type"] == "shutdown_requested" or len(self._unread) >= _MAX_UNREAD:
            self.retire()
        elif event := self._decoder.event(record):
            self._receive([event])
            self._arrived.notify()

    def _restore_text(self, record: wire.Json) -> None:
        """Give a finished message its text, which the host leaves out if it has streamed it."""
        match record:
            case {"assistantMessageEvent": {"delta": delta}}:
                self._streamed.append(delta)
            case {"type": "message_end", "message": message}:
                if message["content"] is None:
                    message["content"] = "".join(self._streamed)
                self._streamed = []

    def note_death(self) -> None:
        self._end()
        self.retire()

    def _end(self) -> None:
        self._closed.set()
        self._arrived.notify()
        self._host.remove(self._id)

    async def write(self, record: wire.Json) -> None:
        self._host.send(self._id, record)

    async def listen(self) -> None:
        if not self._closed.is_set():
            await self._arrived.wait()
        elif not self._unread:
            raise AgentCrashed(self._host.death or "the session was closed")

    async def switch_to(self, history: Path | None) -> None:
        await write_files(self.launch)
        self.is_loading = True
        try:
            state = await self._request_switch(history)
        finally:
            self.is_loading = False
        if broken := state.get("broken"):
            raise AgentLost(broken)
        if file := state.get("sharedModule"):
            self._stop_sharing(_SHARED_MODULE.format(file))
        if (error := state.get("typeError")) and self._host.has_loaded:
            raise AgentRefused(error)  # The SDK works, so the fault is in this history.
        if error:
            self._stop_sharing(f"this pi cannot host sessions: {error}")
        self._host.has_loaded = True
        self._host.extensions.update(state["extensions"])
        self.has_mcp = state["hasMcp"]
        self._note_state(state, as_default=True)
        self.history = history

    def _stop_sharing(self, reason: str) -> NoReturn:
        self._host.stop_sharing(reason)
        raise NotShareable(reason)

    async def held_up_until(self) -> float:
        return await self._host.stalled_until()

    async def close(self) -> None:
        if not (self._is_closing or self._closed.is_set()):
            self._is_closing = True
            self._host.send(self._id, {"type": "close", "id": "close"})
        with anyio.CancelScope(shield=True):
            with move_on_after_awake(_CLOSE_SECONDS):
                await self._closed.wait()
            if not self._closed.is_set():
                await self._host.process.close()
