"""Step 4 of a message: give it to pi, and turn what pi writes back into typed events.

The turn's runner calls ``prompt`` and then reads ``events``. Three helpers do the details:
``Worker`` moves JSON lines to and from pi, ``RunState`` decides which command may be sent
and when the run is over, and ``Watchdog`` tells a hung pi from honest long work.
"""

import json
import logging
import math
import re
import time
from collections.abc import AsyncGenerator, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial

import anyio

from ...core import Image, Note, ToolCall, fenced, wire
from ...core.command_run import CommandRun
from ...core.messages import well_formed
from ...core.notes import for_pi
from ...core.pi_commands import CommandCall, PiCommand
from ...core.provider_errors import ProviderError
from ...core.run_state import RunEnded, RunState
from ...core.text.quoting import printable
from ..base.long_text import give_way
from ..base.time_limit import TimeLimit, move_on_after_awake
from .errors import (
    AgentBusy,
    AgentError,
    AgentLost,
    AgentRefused,
    AgentSilent,
    ExtensionChanged,
    HistoryUnreadable,
    ModelFailed,
    refusal,
)
from .interface import (
    AgentOutput,
    AgentRequest,
    BashResult,
    Checkpoint,
    CommandFailed,
    CommandOutput,
    Compacted,
    ExtensionDialog,
    ExtensionNotice,
    ModelChosen,
    SessionEvent,
    SwitchRefused,
    ToolAnswer,
    ToolGate,
    ToolRequest,
)
from .places import Place, Places
from .pool import Pool
from .watchdog import Watchdog
from .worker import Worker

log = logging.getLogger(__name__)

# Our extension carries tool calls as input dialogs with these titles. See js/tools.mjs.
_GATE, _RUN = "gateway:gate", "gateway:run"
_FRAME, _KEPT = "/gateway-frame", "gateway:kept"  # See js/commands.mjs.
_NOTES = "/gateway-notes"  # See js/notes.mjs.
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_ABORT_BASH_SECONDS = 3
_SHORTEST_LOAD_SECONDS = 15
_SECONDS_WITHOUT_PAUSE = 0.005


class PiSession:
    """An ``AgentSession`` that has one of the pool's workers, and a place, until it is closed.

    The worker stays live only if it is known to be idle. After a request that was cut off, or in
    the middle of a run, closing the session closes the worker too.
    """

    def __init__(self, pool: Pool, worker: Worker, places: Places, place: Place) -> None:
        self._pool = pool
        self._worker = worker
        self._places = places
        self._place = place
        self._spec = spec = place.spec
        self._is_idle = True
        self._run: RunState | CommandRun | None = None
        self._watchdog = Watchdog(worker, spec.quiet_seconds, spec.tool_seconds)
        self._listening = anyio.CancelScope()
        self._hang: ProviderError | None = None
        self._dialogs: dict[str, wire.Dialog] = {}
        """The extensions' dialogs that are waiting for an answer."""

    @property
    def model(self) -> str:
        return self._worker.model

    @property
    def context_window(self) -> int:
        return self._worker.context_window

    @property
    def sees_pictures(self) -> bool:
        return self._worker.sees_pictures

    @property
    def default_model(self) -> str:
        return self._worker.default_model

    async def set_notes(self, notes: Sequence[Note]) -> None:
        if (notes := tuple(notes)) != self._worker.notes:
            with self._asking():
                message = f"{_NOTES} {json.dumps(for_pi(notes))}"
                await self._worker.request("prompt", message=message)
            self._worker.notes = notes

    async def prompt(self, text: str, images: Sequence[Image], *, patience: int = 1) -> None:
        await self._start(RunState(self._worker.ids, text, images), patience)

    async def load_command(self, command: PiCommand) -> bool:
        # pi reads a skill's text whenever it is used, and the others when it loads a session.
        is_edited = command.kind != "skill" and await _changed_at(command) > self._worker.loaded_at
        if not is_edited and await self._has(command):
            return True
        if command.kind == "extension" and not command.is_built_in:
            self._is_idle = False  # A process keeps an extension's code for as long as it lives.
            raise ExtensionChanged(f"the session does not have the latest /{command.name}")
        await self.reload()
        return await self._has(command)

    async def _has(self, command: PiCommand) -> bool:
        with self._asking():
            found = (await self._worker.commands()).get(command.name)
        return found is not None and (found.kind, found.path) == (command.kind, command.path)

    async def prompt_command(
        self, call: CommandCall, images: Sequence[Image], *, patience: int = 1
    ) -> None:
        frame = json.dumps({"text": call.text, "before": call.before, "after": call.after})
        with self._asking():  # This also discards the events from before the command.
            await self._worker.request("prompt", message=f"{_FRAME} {frame}")
        if call.command.kind == "extension":
            await self._start(CommandRun(self._worker.ids, call.text), patience)
        else:
            await self.prompt(call.text, images, patience=patience)

    async def _start(self, run: RunState | CommandRun, patience: int) -> None:
        self._is_idle, self._hang, self._run = False, None, run
        self._worker.passes_problems_on = is_command = isinstance(run, CommandRun)
        self._watchdog.reset(patience, is_command=is_command)
        if command := run.next_command():
            await self._worker.write(command)

    async def events(self) -> AsyncGenerator[SessionEvent, None]:
        run, worker = self._run, self._worker
        assert run, "events follow a prompt"
        pause_at = time.monotonic() + _SECONDS_WITHOUT_PAUSE
        while not (ended := run.ended):
            if time.monotonic() > pause_at:  # A long reply that is all here would hold others up.
                await give_way()
                pause_at = time.monotonic() + _SECONDS_WITHOUT_PAUSE
            elif event := worker.poll():
                self._watchdog.saw(event)
                meaning = run.receive(event)
                if isinstance(meaning, AgentOutput):
                    yield meaning
                elif isinstance(meaning, RunEnded):
                    ended = meaning
                    break
                elif isinstance(meaning, wire.Dialog):
                    if request := self._request_in(meaning, run):
                        yield request
                    else:
                        await worker.answer(meaning.id)
                elif isinstance(meaning, wire.Notice) and (shown := _output_in(meaning, run)):
                    yield shown
            elif command := run.next_command():
                await worker.write(command)
            else:
                await self._listen()
                pause_at = time.monotonic() + _SECONDS_WITHOUT_PAUSE
        await self._end_message(run, ended)
        if isinstance(run, CommandRun):
            yield await self._end_command()
        yield ended

    async def _listen(self) -> None:
        """Wait until pi writes, or until ``steer`` or ``abort`` has a command to send."""
        with anyio.CancelScope(deadline=self._watchdog.deadline) as self._listening:
            await self._worker.listen()
        try:
            await self._watchdog.check()
        except AgentSilent as silence:
            if not self._watchdog.is_asking_model:
                raise
            # If pi can still end the run, it was the provider that hung, and the session is sound.
            self._hang = ProviderError.hang(silence.seconds)
            self.abort()

    async def _end_message(self, run: RunState | CommandRun, ended: RunEnded) -> None:
        while self._dialogs:  # The turn that would have asked the person is over.
            id, _ = self._dialogs.popitem()
            self._watchdog.work_ended(id)
            await self._worker.answer(id)
        if ended.steered:
            return
        self._run, self._worker.passes_problems_on = None, False
        with self._asking():
            if run.refusal is not None:
                raise refusal(run.refusal)
            if run.has_leftover:
                await self._worker.request("clear_queue")
            if self._hang and ended.aborted:
                raise ModelFailed(self._hang)

    async def _end_command(self) -> ModelChosen:
        worker = self._worker
        model, thinking = worker.model, worker.thinking
        with self._asking():
            await worker.request("prompt", message=_FRAME)  # It may have gone unused.
            await worker.read_state()
        return ModelChosen(
            worker.model if worker.model != model else None,
            worker.thinking if worker.thinking != thinking else None,
        )

    def steer(self, text: str, images: Sequence[Image]) -> bool:
        if not (self._run and self._run.steer(text, images)):
            return False
        self._listening.cancel()
        return True

    def abort(self) -> None:
        if self._run:
            self._run.abort()
            self._watchdog.expect_stop()
            self._listening.cancel()

    def _request_in(self, dialog: wire.Dialog, run: RunState | CommandRun) -> AgentRequest | None:
        """Return what a dialog asks for, or None if it should be cancelled."""
        if dialog.method != "input" or dialog.title not in (_GATE, _RUN):
            self._dialogs[dialog.id] = dialog
            self._watchdog.work_began(dialog.id)
            return _extension_dialog(dialog)
        return _tool_request(dialog) if run.accepted else None

    async def answer_tool(self, request: ToolGate | ToolRequest, answer: ToolAnswer) -> None:
        fields = {"text": answer.text, "error": answer.error, "final": answer.final}
        await self._worker.answer(request.id, value=json.dumps(fields))

    async def answer_dialog(self, dialog: ExtensionDialog, answer: str | bool | None) -> None:
        if (asked := self._dialogs.pop(dialog.id, None)) is None:
            return
        self._watchdog.work_ended(dialog.id)
        if answer is None:
            await self._worker.answer(dialog.id)
        elif isinstance(answer, bool):
            await self._worker.answer(dialog.id, confirmed=answer)
        else:
            await self._worker.answer(dialog.id, value=_options(asked).get(answer, answer))

    def parked(self, *, for_agent: bool = False) -> AbstractContextManager[None]:
        return self._places.parked(self._place, for_agent=for_agent)

    async def load(self, model: str | None) -> None:
        """Have pi read the history unless it is up to date, and set the model and thinking level.

        The file's version shows whether anything else has changed it, be it pi in a terminal,
        a rewind or another daemon, so nobody has to announce such a change.
        """
        worker, history = self._worker, self._spec.history
        version = history.version()
        worker.history_size = version.size if version else 0
        is_current = (worker.history, worker.history_version) == (history.path, version)
        if is_current and worker.uses(model, self._spec.thinking):
            return
        seconds = max(self._spec.quiet_seconds, _SHORTEST_LOAD_SECONDS)
        with self._asking():
            with move_on_after_awake(seconds) as limit:
                worker.on_queued = partial(_suspend_or_restart, limit, seconds)
                if not is_current:
                    await history.prepare(worker.launch.workspace)
                    try:
                        await worker.switch_to(history.path)
                    except AgentRefused as error:
                        raise HistoryUnreadable(str(error)) from None
                await worker.choose(model, self._spec.thinking)
            if limit.is_exceeded:
                await worker.held_up_until()  # A host that stays frozen makes this a crash.
                raise AgentSilent(seconds)

    async def models(self) -> dict[str, int]:
        with self._asking():
            found = await self._worker.models()
        return {f"{each['provider']}/{each['id']}": wire.context_window(each) for each in found}

    async def use_model(self, name: str) -> None:
        with self._asking():
            await self._worker.choose(name, self._spec.thinking)

    async def thinking_levels(self) -> tuple[str, list[str]]:
        with self._asking():
            offered = await self._worker.request("get_available_thinking_levels")
            state = await self._worker.request("get_state")
        return state["thinkingLevel"], offered["levels"]

    async def compact(self, instructions: str) -> Compacted:
        with self._asking():
            done = await self._worker.request(
                "compact", within=self._spec.tool_seconds, customInstructions=instructions
            )
        after = done.get("estimatedTokensAfter", 0)
        return Compacted(done["tokensBefore"], after, wire.usage_of(done))

    async def bash(self, command: str, seconds: float) -> BashResult:
        with self._asking():
            id = await self._worker.send("bash", command=command)
            try:
                with move_on_after_awake(seconds):
                    return _bash_result(await self._worker.response_to(id))
            except anyio.get_cancelled_exc_class():
                with suppress(AgentError):  # The worker is then closed, which ends it too.
                    await self._abort_bash(id)
                    self._is_idle = True
                raise
            return _bash_result(await self._abort_bash(id))

    async def _abort_bash(self, id: str) -> wire.Json:
        """End a shell command, and wait until pi has put its output so far into the history."""
        with move_on_after_awake(_ABORT_BASH_SECONDS, shield=True):
            await self._worker.send("abort_bash")
            return await self._worker.response_to(id)
        raise AgentLost("pi did not end the command when asked to")

    def checkpoint(self) -> Checkpoint:
        return self._spec.history.checkpoint()

    async def rewind(self, checkpoint: Checkpoint) -> None:
        self._worker.history = None
        await self._spec.history.rewind(checkpoint)
        await self.reload()

    async def reload(self) -> None:
        self._worker.history = None
        await self.load(self.model)

    async def close(self) -> None:
        try:
            self._worker.history_version = self._spec.history.version()
            await self._pool.release(self._worker, is_idle=self._is_idle)
        finally:
            self._places.give_back(self._place)

    @contextmanager
    def _asking(self) -> Iterator[None]:
        """Wrap requests to pi. It is known to be idle afterwards only if it has responded."""
        self._is_idle = False
        try:
            yield
        except AgentRefused as error:
            self._is_idle = not isinstance(error, AgentBusy)
            raise
        self._is_idle = True


def _suspend_or_restart(limit: TimeLimit, seconds: float, is_waiting: bool) -> None:
    limit.seconds_left = math.inf if is_waiting else seconds


async def _changed_at(command: PiCommand) -> float:
    try:
        return (await anyio.Path(command.path).stat()).st_ctime
    except OSError:  # A sandbox of the user's own may have paths of its own.
        return 0


def _output_in(notice: wire.Notice, run: RunState | CommandRun) -> CommandOutput | None:
    """Return what a notice means to whoever typed an extension's command, if anything."""
    if not isinstance(run, CommandRun):
        return None
    if notice.text.startswith("gateway:"):
        return SwitchRefused() if notice.text == _KEPT else None
    text = printable(_COLOUR.sub("", well_formed(notice.text))).strip()
    if notice.ends_command:
        return CommandFailed(text)
    return ExtensionNotice(text, notice.is_problem) if text else None


def _bash_result(data: wire.Json) -> BashResult:
    output, code = well_formed(str(data.get("output") or "")), data.get("exitCode")
    return BashResult(output, code, bool(data.get("truncated")), bool(data.get("cancelled")))


def _tool_request(dialog: wire.Dialog) -> ToolGate | ToolRequest | None:
    try:
        request = json.loads(dialog.fields["placeholder"])
        # Lone surrogates hide in the JSON as escapes, and appear only once it is parsed.
        arguments = json.loads(well_formed(json.dumps(request["input"], ensure_ascii=False)))
        call = ToolCall(request["name"], arguments)
        if dialog.title == _GATE:
            return ToolGate(dialog.id, call, request["cwd"])
        return ToolRequest(dialog.id, call)
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        log.error("a tool call could not be read, and is blocked: %r", error)
        return None


def _extension_dialog(dialog: wire.Dialog) -> ExtensionDialog:
    fields = dialog.fields
    prefill, timeout = fields.get("prefill"), fields.get("timeout")
    parts = [dialog.title, fields.get("message"), fields.get("placeholder")]
    if prefill:
        parts.append(fenced(str(prefill)))
    return ExtensionDialog(
        id=dialog.id,
        text=well_formed("\n".join(str(part) for part in parts if part)) or "?",
        yes_or_no=dialog.method == "confirm",
        options=tuple(_options(dialog)),
        seconds=timeout / 1000 if isinstance(timeout, int | float) else None,
    )


def _options(dialog: wire.Dialog) -> dict[str, object]:
    """Map each option's label to the value that the extension gave for it."""
    given = dialog.fields.get("options")
    return {well_formed(str(each)): each for each in given} if isinstance(given, list) else {}
