"""Talking to one pi. Whoever holds the worker reads its events; nothing reads in between."""

from collections import deque
from itertools import count
from pathlib import Path
from typing import Any

import anyio

from ...core import wire
from ...core.conversation import Conversation
from . import history
from .launch import LaunchSpec
from .process import PiProcess

REQUEST_SECONDS = 60.0


class WorkerLost(Exception):
    """pi died, never started or stopped answering. The worker cannot be used again."""


class PiRefused(Exception):
    """pi turned a command down, and is otherwise fine."""


class Worker:
    def __init__(self, process: PiProcess, profile: LaunchSpec) -> None:
        self.profile = profile
        self.pid = process.pid
        self.history: Path | None = None
        """The session file that pi has loaded, as long as nobody else has changed it since."""
        self.last_heard = anyio.current_time()
        self.default_model = self.model = ""
        self._default_thinking = self._thinking = ""
        self._process = process
        self._decoder = wire.Decoder()
        self._unread: deque[wire.PiEvent] = deque()
        self._ids = count(1)
        self._sending = anyio.Lock(fast_acquire=True)

    async def wait_ready(self) -> None:
        """Wait until pi has started."""
        await self._read_state()
        self.default_model, self._default_thinking = self.model, self._thinking

    async def send(self, command: str, **fields: Any) -> str:
        """Send a command and return the id that its response will carry."""
        id = str(next(self._ids))
        await self._write({"id": id, "type": command, **fields})
        return id

    async def answer(self, dialog: wire.Dialog, **fields: Any) -> None:
        """Answer a dialog; with no fields, cancel it."""
        fields = fields or {"cancelled": True}
        await self._write({"type": "extension_ui_response", "id": dialog.id, **fields})

    def poll(self) -> wire.PiEvent | None:
        """The next event, if it has been read already."""
        return self._unread.popleft() if self._unread else None

    async def listen(self) -> None:
        """Read more from pi. Cancelling this loses nothing."""
        try:
            self._unread.extend(self._decoder.feed(await self._process.stream.receive(2**18)))
        except wire.ProtocolError as error:
            raise WorkerLost(str(error)) from None
        except (anyio.EndOfStream, anyio.BrokenResourceError, anyio.ClosedResourceError):
            raise WorkerLost(await self._process.cause_of_death()) from None
        self.last_heard = anyio.current_time()

    async def request(
        self, command: str, *, within: float = REQUEST_SECONDS, **fields: Any
    ) -> wire.Json:
        """A command outside a run. Nobody is there to ask, so dialogs are cancelled."""
        id = await self.send(command, **fields)
        with anyio.move_on_after(within):
            while True:
                match self.poll():
                    case None:
                        await self.listen()
                    case wire.Dialog() as dialog:
                        await self.answer(dialog)
                    case wire.Response() as response if response.id == id:
                        if response.error:
                            raise PiRefused(response.error)
                        return response.data
        raise WorkerLost(f"pi did not answer {command} within {within:g} s")

    async def models(self) -> list[wire.Json]:
        """Those that pi has credentials for."""
        return list((await self.request("get_available_models"))["models"])

    def has_open(self, path: Path, conversation: Conversation) -> bool:
        return (self.history, self.model, self._thinking) == (
            path,
            conversation.model or self.default_model,
            conversation.thinking or self._default_thinking,
        )

    async def open(self, path: Path, conversation: Conversation) -> None:
        """Load a conversation's history, with its model and thinking level."""
        if self.history != path:
            self.history = None
            await anyio.to_thread.run_sync(history.prepare, path, self.profile.workspace)
            await self.request("switch_session", sessionPath=str(path))
            # After a switch that was vetoed, the previous conversation is still loaded.
            if (await self._read_state()).get("sessionFile") != str(path):
                raise PiRefused("a pi extension refused to switch conversations")
            self.history = path
        if (model := conversation.model or self.default_model) != self.model:
            provider, _, id = model.partition("/")
            await self.request("set_model", provider=provider, modelId=id)
            await self._read_state()
        if (thinking := conversation.thinking or self._default_thinking) != self._thinking:
            await self.request("set_thinking_level", level=thinking)
            self._thinking = thinking

    async def _read_state(self) -> wire.Json:
        state = await self.request("get_state")
        model = state.get("model") or {}
        self.model = f"{model.get('provider')}/{model.get('id')}"
        self._thinking = state["thinkingLevel"]
        return state

    async def _write(self, record: wire.Json) -> None:
        try:
            with anyio.fail_after(REQUEST_SECONDS):
                async with self._sending:
                    await self._process.stream.send(wire.encode(record))
        except TimeoutError:
            raise WorkerLost("pi stopped reading its input") from None
        except (anyio.BrokenResourceError, anyio.ClosedResourceError):
            raise WorkerLost(await self._process.cause_of_death()) from None
