"""pi's RPC protocol over one process's stdio."""

from collections import deque
from itertools import count
from pathlib import Path
from typing import Any

import anyio

from ...core import wire
from .errors import AgentLost, AgentRefused, refusal
from .interface import FileVersion
from .launch import LaunchSpec
from .process import PiProcess

REQUEST_SECONDS = 60.0


class Worker:
    """A client for one pi process, which remembers the history and model that pi has loaded.

    Only one task reads from it at a time, and nothing reads while it is idle in the pool. Any task
    may write. Every method raises AgentLost if pi has died or stopped answering.
    """

    def __init__(self, process: PiProcess, launch: LaunchSpec) -> None:
        self.launch = launch
        self.pid = process.pid
        self.ids = map(str, count(1))
        """Gives each command an id of its own."""
        self.history: Path | None = None
        self.history_version: FileVersion | None = None
        """The version that the history's file had when pi last agreed with it."""
        self.last_heard = anyio.current_time()
        self.default_model = self.model = ""
        self._default_thinking = self._thinking = ""
        self._process = process
        self._decoder = wire.Decoder()
        self._unread: deque[wire.PiEvent] = deque()
        self._sending = anyio.Lock(fast_acquire=True)

    async def wait_ready(self) -> None:
        """Wait until pi has started, and learn its defaults."""
        await self._read_state()
        self.default_model, self._default_thinking = self.model, self._thinking

    async def send(self, command: str, **fields: Any) -> str:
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

    async def listen(self) -> None:
        """Read more from pi. Cancelling this loses nothing."""
        try:
            self._unread.extend(self._decoder.feed(await self._process.stream.receive(2**18)))
        except wire.ProtocolError as error:
            raise AgentLost(str(error)) from None
        except (anyio.EndOfStream, anyio.BrokenResourceError, anyio.ClosedResourceError):
            raise AgentLost(await self._process.exit_reason()) from None
        self.last_heard = anyio.current_time()

    async def request(
        self, command: str, *, within: float = REQUEST_SECONDS, **fields: Any
    ) -> wire.Json:
        """Send a command outside a run, and return its response's data. Raises AgentRefused.

        Nobody is there to ask, so dialogs are cancelled meanwhile.
        """
        id = await self.send(command, **fields)
        with anyio.move_on_after(within):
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
        raise AgentLost(f"pi did not answer {command} within {within:g} s")

    async def models(self) -> list[wire.Json]:
        """Return the records of the models that pi has credentials for."""
        return list((await self.request("get_available_models"))["models"])

    async def switch_to(self, history: Path) -> None:
        """Load a session file. Raises AgentRefused."""
        self.history = self.history_version = None
        await self.request("switch_session", sessionPath=str(history))
        # After a switch that was vetoed, the previous conversation is still loaded.
        if (await self._read_state()).get("sessionFile") != str(history):
            raise AgentRefused("a pi extension refused to switch conversations")
        self.history = history

    def uses(self, model: str | None, thinking: str | None) -> bool:
        """Return whether ``choose`` would have nothing to do."""
        wanted = (model or self.default_model, thinking or self._default_thinking)
        return (self.model, self._thinking) == wanted

    async def choose(self, model: str | None, thinking: str | None) -> None:
        """Set the model and the thinking level, or pi's defaults for None. Raises AgentRefused."""
        model, thinking = model or self.default_model, thinking or self._default_thinking
        if model != self.model:
            provider, _, id = model.partition("/")
            await self.request("set_model", provider=provider, modelId=id)
            await self._read_state()
        if thinking != self._thinking:
            await self.request("set_thinking_level", level=thinking)
            self._thinking = thinking

    async def _read_state(self) -> wire.Json:
        state = await self.request("get_state")
        model = state.get("model") or {}
        self.model = f"{model.get('provider')}/{model.get('id')}"
        self._thinking = state["thinkingLevel"]
        return state

    async def write(self, record: wire.Json) -> None:
        """Send one record whole."""
        try:
            with anyio.fail_after(REQUEST_SECONDS):
                async with self._sending:
                    await self._process.stream.send(wire.encode(record))
        except TimeoutError:
            raise AgentLost("pi stopped reading its input") from None
        except (anyio.BrokenResourceError, anyio.ClosedResourceError):
            raise AgentLost(await self._process.exit_reason()) from None
