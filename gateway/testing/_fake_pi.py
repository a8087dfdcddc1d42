"""An ``AgentHost`` that starts no process: pi's agent loop in a few lines, on a scripted model.

One contract suite runs against this and against real pi. Of pi's own tools it has ``bash``,
``read`` and ``write``. It loads no extension, has no sandbox, does not check a tool's arguments
against their schema, and compacts only when it is asked to. Its only commands are the templates
in the user's ``prompts`` folder, in which it replaces ``$@``. All notes go with the latest message.
"""

import json
import os
import signal
import subprocess
from collections.abc import AsyncGenerator, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

import anyio

from ...core import Image, Note, ToolCall, wire
from ...core.config.schema import PoolSettings
from ...core.notes import for_pi
from ...core.pi_commands import CommandCall, PiCommand
from ...core.provider_errors import ProviderError
from ...core.run_state import RunEnded
from ..base.tasks import Signal
from ..demo.scripted_model import ScriptedModel
from ..pi.errors import (
    AgentLost,
    AgentRefused,
    AgentSilent,
    CallFailed,
    ModelFailed,
    NothingToCompact,
    refusal,
)
from ..pi.interface import (
    AgentSession,
    BashResult,
    Checkpoint,
    Compacted,
    CompletionCall,
    ExtensionDialog,
    SessionEvent,
    SessionSpec,
    ToolAnswer,
    ToolGate,
    ToolRequest,
)
from ..pi.launch import LaunchSpec
from ..pi.places import Limits, Place, Places
from ..pi.sandbox import settings_folder
from ._fake_history import FakeHistory, content_of
from ._fake_model import ModelStream, Setup, tokens_in

_RETRY_PAUSES = (0.02, 0.04, 0.08)
_TOKENS_KEPT = 20_000
_THINKING_LEVELS = ["off", "minimal", "low", "medium", "high"]


class FakeHost:
    """Gives out places as the real host does, and keeps no session live."""

    def __init__(self, script: ScriptedModel) -> None:
        self.default_model: str | None = None
        self.completions_pid: int | None = None
        self._script = script
        self._places = Places(lambda launch: False)
        self.most_turns = 0
        self._open: list[FakeSession] = []

    def configure(self, settings: PoolSettings, launches: Sequence[LaunchSpec]) -> None:
        self._places.configure(Limits.of(settings, launches))
        self.most_turns = self._places.most(launches[0])
        if not launches[0].names_model:
            self.default_model = Setup.of(launches[0]).default_model

    async def open(self, spec: SessionSpec) -> AgentSession:
        setup = Setup.of(spec.launch)
        session = FakeSession(self._script, setup, self._places, await self._places.take(spec))
        self._open = [*(each for each in self._open if not each.is_closed), session]
        try:
            await session.load()
            if spec.model:
                await session.use_model(spec.model)
        except BaseException:
            await session.close()
            raise
        return session

    async def forget(self, history: Path) -> None:
        """No session outlives its turn."""

    async def problems(self, launch: LaunchSpec) -> list[str]:
        return []

    async def commands(self, launch: LaunchSpec) -> list[PiCommand]:
        return _templates(launch)

    async def models(self, launch: LaunchSpec) -> list[wire.Json]:
        return list(Setup.of(launch).models.values())

    async def try_launch(self, launch: LaunchSpec) -> tuple[str, list[wire.Json]]:
        return Setup.of(launch).default_model, await self.models(launch)

    async def complete(
        self,
        launch: LaunchSpec,
        call: CompletionCall,
        idle_seconds: float,
    ) -> wire.AssistantMessage:
        try:
            prompt, setup = call.prompt, Setup.of(launch)
        except AgentLost as error:
            raise CallFailed(str(error)) from None
        if not (model := setup.models.get(prompt.model or setup.default_model)):
            raise CallFailed(f"pi knows no model {prompt.model or 'to use'}", lasting=True)
        messages = [
            {"role": "system", "content": prompt.system},
            {"role": "user", "content": prompt.text},
        ]
        stream = ModelStream(self._script, model, {"messages": messages})
        try:
            while True:
                with anyio.fail_after(call.quiet_seconds):
                    if (delta := await stream.next_delta()) is None:
                        return stream.message()
                if call.on_text:
                    call.on_text(delta)
        except TimeoutError:
            raise ModelFailed(ProviderError.hang(call.quiet_seconds or 0)) from None
        finally:
            with anyio.CancelScope(shield=True):
                if call.on_usage:
                    await call.on_usage(stream.name, stream.message().usage)

    def describe(self) -> dict[str, Any]:
        busy = [each.spec.launch for each in self._open if not each.is_closed]
        host = {"pid": None, "state": "busy", "sessions": len(busy), "turns": len(busy)}
        workers = [host | {"layers": busy[0].layers}] if busy else []
        limits = {"max": self.most_turns, "waiting": self._places.waiting}
        return {"workers": workers, **limits, "isolation": "shared", "reasons": []}


class _Aborted(Exception):
    """Unwinds a run from whatever it was waiting for."""


class FakeSession:
    """A session whose run only moves while its events are read, so it needs no task of its own."""

    def __init__(self, script: ScriptedModel, setup: Setup, places: Places, place: Place) -> None:
        self._setup = setup
        self.spec = place.spec
        self.model = self.default_model = setup.default_model
        self.is_closed = False
        self._script = script
        self._places = places
        self._place = place
        self._history = FakeHistory(self.spec.history.path)
        self._patience = 1
        self._notes: Sequence[Note] = ()
        self._run: AsyncGenerator[SessionEvent, None] | None = None
        self._steering: wire.Json | None = None
        self._is_aborted = False
        self._waiting = anyio.CancelScope()
        self._answers: dict[str, ToolAnswer] = {}
        self._answered = Signal()
        self._ids = map(str, count(1))

    # A run

    async def set_notes(self, notes: Sequence[Note]) -> None:
        self._notes = notes

    async def prompt(self, text: str, images: Sequence[Image], *, patience: int = 1) -> None:
        self._steering, self._is_aborted, self._patience = None, False, patience
        self._run = self._agent_loop(_from_user(text, images if self.sees_pictures else ()))

    async def load_command(self, command: PiCommand) -> bool:
        return command in _templates(self.spec.launch)

    async def prompt_command(
        self, call: CommandCall, images: Sequence[Image], *, patience: int = 1
    ) -> None:
        words = (await anyio.Path(call.command.path).read_text()).replace("$@", call.argument)
        text = "\n".join(filter(None, [call.before, words, call.after]))
        await self.prompt(text, images, patience=patience)

    async def events(self) -> AsyncGenerator[SessionEvent, None]:
        assert self._run, "events follow a prompt"
        try:
            async for event in self._run:
                yield event
                if isinstance(event, RunEnded):
                    return
        except _Aborted:
            pass
        except ModelFailed:
            self._run = None
            raise
        self._run = None
        yield RunEnded(aborted=self._is_aborted)

    def steer(self, text: str, images: Sequence[Image]) -> bool:
        if not self._run or self._steering or self._is_aborted:
            return False
        self._steering = _from_user(text, images)
        return True

    def abort(self) -> None:
        self._is_aborted = True
        self._waiting.cancel()

    async def answer_tool(self, request: ToolGate | ToolRequest, answer: ToolAnswer) -> None:
        self._answers[request.id] = answer
        self._answered.notify()

    async def answer_dialog(self, dialog: ExtensionDialog, answer: str | bool | None) -> None:
        """No extension is loaded, so no dialog is ever open."""

    async def _agent_loop(self, prompt: wire.Json) -> AsyncGenerator[SessionEvent, None]:
        if self.model not in self._setup.models:
            raise refusal("No API key found for the selected model.")
        self._add(prompt)
        goes_on, is_first, failures = True, True, 0
        while goes_on or (self._steering and not self._is_aborted):
            yield wire.ModelCall()
            if self._steering and not (is_first or self._is_aborted):
                self._add(self._steering)
                self._steering = None
                yield RunEnded(steered=True)
            is_first = False
            messages = _with_notes(self._history.context(), self._notes)
            stream = self._ask(self._setup.system, messages, self._setup.tools)
            try:
                while (delta := await self._next_delta(stream)) is not None:
                    yield wire.TextDelta(delta)
            except _Aborted:
                yield stream.message(aborted=True)
                raise
            message = stream.message()
            if not message.failed:
                self._add(_from_model(message, stream.calls))
            yield message
            failures = failures + 1 if stream.may_retry else 0
            goes_on = 0 < failures <= len(_RETRY_PAUSES)
            if goes_on:
                pause = _RETRY_PAUSES[failures - 1]
                yield wire.Retry(failures, len(_RETRY_PAUSES), pause, message.error)
                with self._waiting_up_to(None):
                    await anyio.sleep(pause)
            elif stream.calls:
                results: list[ToolAnswer] = []
                async for event in self._use_tools(stream.calls, results):
                    yield event
                goes_on = not all(each.final for each in results)

    def _ask(self, system: str, messages: list[wire.Json], tools: Sequence[str]) -> ModelStream:
        body: wire.Json = {"messages": [{"role": "system", "content": system}, *messages]}
        if tools:
            body["tools"] = [{"type": "function", "function": {"name": name}} for name in tools]
        if self._thinking != "off":
            body["reasoning_effort"] = self._thinking
        return ModelStream(self._script, self._setup.models[self.model], body)

    async def _next_delta(self, stream: ModelStream) -> str | None:
        try:
            with self._waiting_up_to(self.spec.quiet_seconds * self._patience):
                return await stream.next_delta()
        except AgentSilent as silence:
            raise ModelFailed(ProviderError.hang(silence.seconds)) from None

    @contextmanager
    def _waiting_up_to(self, seconds: float | None) -> Iterator[None]:
        """Wrap a wait that an abort ends. Raises AgentSilent if it takes too long."""
        with anyio.move_on_after(seconds) as limit, anyio.CancelScope() as self._waiting:
            if self._is_aborted:
                raise _Aborted
            yield
        if self._is_aborted:
            raise _Aborted
        if seconds and limit.cancelled_caught:
            raise AgentSilent(seconds)

    # Tools

    async def _use_tools(
        self, calls: list[wire.Json], results: list[ToolAnswer]
    ) -> AsyncGenerator[SessionEvent, None]:
        """Pass the calls through the gate one by one, and then let the gateway's run together."""
        work: list[ToolAnswer | ToolRequest | ToolCall] = []
        for each in calls:
            call = ToolCall(each["name"], each["arguments"])
            yield wire.ToolStart(each["id"], call.name, call.arguments)
            if call.name not in self._setup.tools:
                work.append(ToolAnswer(error=f"Tool {call.name} not found"))
                continue
            yield (gate := ToolGate(next(self._ids), call, str(self.spec.launch.workspace)))
            if (verdict := await self._result_of(gate)).error:
                work.append(verdict)
            elif call.name in self._setup.gateway_tools:
                work.append(ToolRequest(next(self._ids), call))
            else:
                work.append(call)
        for request in work:
            if isinstance(request, ToolRequest):
                yield request
        for each, step in zip(calls, work, strict=True):
            result = step if isinstance(step, ToolAnswer) else await self._result_of(step)
            results.append(result)
            text = result.error or result.text
            self._add({"role": "toolResult", "toolCallId": each["id"], "content": content_of(text)})
            yield wire.ToolEnd(each["id"], each["name"], bool(result.error), hash(text), text)

    async def _result_of(self, step: ToolGate | ToolRequest | ToolCall) -> ToolAnswer:
        try:
            with self._waiting_up_to(max(self.spec.tool_seconds, self.spec.quiet_seconds)):
                if isinstance(step, ToolCall):
                    return await _run_built_in(step, self.spec.launch)
                while step.id not in self._answers:
                    await self._answered.wait()
                return self._answers.pop(step.id)
        except _Aborted:
            return ToolAnswer(error="Operation aborted")

    # Between runs

    def parked(self, *, for_agent: bool = False) -> AbstractContextManager[None]:
        return self._places.parked(self._place, for_agent=for_agent)

    @property
    def context_window(self) -> int:
        return wire.context_window(self._setup.models.get(self.model, {}))

    @property
    def sees_pictures(self) -> bool:
        return wire.sees_pictures(self._setup.models.get(self.model, {}))

    async def models(self) -> dict[str, int]:
        return {name: wire.context_window(each) for name, each in self._setup.models.items()}

    async def use_model(self, name: str) -> None:
        if name not in self._setup.models:
            raise AgentRefused(f"Model not found: {name}")
        self.model = name

    @property
    def _levels(self) -> list[str]:
        reasons = self._setup.models.get(self.model, {}).get("reasoning")
        return _THINKING_LEVELS if reasons else ["off"]

    @property
    def _thinking(self) -> str:
        wanted = self.spec.thinking or self._setup.default_thinking
        return wanted if wanted in self._levels else self._levels[-1]

    async def thinking_levels(self) -> tuple[str, list[str]]:
        return self._thinking, self._levels

    async def compact(self, instructions: str) -> Compacted:
        messages = self._history.context()
        starts = [index for index, each in enumerate(messages) if each["role"] == "user"]
        cut = max((at for at in starts if tokens_in(messages[at:]) >= _TOKENS_KEPT), default=0)
        if not any(each["role"] == "assistant" for each in messages[:cut]):
            raise NothingToCompact("Nothing to compact (session too small)")
        self._is_aborted = False
        request = {"role": "user", "content": f"{json.dumps(messages[:cut])}\n\n{instructions}"}
        stream = self._ask("Summarise this conversation.", [request], ())
        with self._waiting_up_to(self.spec.tool_seconds):
            while await stream.next_delta() is not None:
                pass
        if (summary := stream.message()).failed:
            raise refusal(f"Summarization failed: {summary.error}")
        self._history.add_summary(summary.text, kept=len(messages) - cut)
        return Compacted(tokens_in(messages), tokens_in(self._history.context()), summary.usage)

    async def bash(self, command: str, seconds: float) -> BashResult:
        result = BashResult("", None, timed_out=True)
        try:
            with anyio.move_on_after(seconds):
                result = await _run_command(command, self.spec.launch)
        finally:
            self._add({"role": "bashExecution", "command": command, "output": result.output})
        return result

    def checkpoint(self) -> Checkpoint:
        return self.spec.history.checkpoint()

    async def rewind(self, checkpoint: Checkpoint) -> None:
        await self.spec.history.rewind(checkpoint)
        await self.load()

    async def reload(self) -> None:
        await self.load()

    async def close(self) -> None:
        self.is_closed = True
        self.abort()
        self._places.give_back(self._place)

    # The history

    async def load(self) -> None:
        await self.spec.history.prepare(self.spec.launch.workspace)
        self._history.load()

    def _add(self, message: wire.Json) -> None:
        if not self.is_closed:
            self._history.add_message(message)


def _templates(launch: LaunchSpec) -> list[PiCommand]:
    files = sorted(settings_folder(dict(launch.environment)).glob("prompts/*.md"))
    return [PiCommand(f.stem, "prompt", f.read_text().partition("\n")[0], str(f)) for f in files]


def _with_notes(messages: list[wire.Json], notes: Sequence[Note]) -> list[wire.Json]:
    if notes:
        given = for_pi(notes)
        block = [each for each in messages if each["role"] == "user"][-1]["content"][0]
        header, _, words = block["text"].partition("\n")
        lines = (text for text, _ in given["lines"])
        block["text"] = "\n".join([header, given["title"], *lines, "", words])
    return messages


def _from_user(text: str, images: Sequence[Image] = ()) -> wire.Json:
    return {"role": "user", "content": content_of(text, images)}


def _from_model(message: wire.AssistantMessage, calls: list[wire.Json]) -> wire.Json:
    content = [*content_of(message.text), *({"type": "toolCall"} | each for each in calls)]
    used = {"usage": {"totalTokens": message.usage.tokens}, "stopReason": message.stop_reason}
    return {"role": "assistant", "content": content, **used}


async def _run_built_in(call: ToolCall, launch: LaunchSpec) -> ToolAnswer:
    if call.name == "bash":
        result = await _run_command(call.arguments["command"], launch)
        text, code = result.output or "(no output)", result.exit_code
        return ToolAnswer(text, f"{text}\n\nCommand exited with code {code}" if code else None)
    try:
        path = launch.workspace / call.arguments["path"]
        if call.name == "read":
            return ToolAnswer(path.read_text())
        assert call.name == "write", f"the {call.name} tool needs real pi"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(call.arguments["content"])
        return ToolAnswer(f"Successfully wrote to {call.arguments['path']}")
    except OSError as error:
        return ToolAnswer(error=str(error))


async def _run_command(command: str, launch: LaunchSpec) -> BashResult:
    with anyio.CancelScope(shield=True):  # Or a cancellation could lose hold of the process.
        process = await anyio.open_process(
            ["sh", "-c", command],
            stdin=subprocess.DEVNULL,
            stderr=subprocess.STDOUT,
            cwd=launch.workspace,
            env=dict(launch.environment),
            start_new_session=True,
        )
    async with process:
        assert process.stdout
        try:
            output = b"".join([chunk async for chunk in process.stdout])
            code = await process.wait()
        except BaseException:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            with anyio.CancelScope(shield=True):
                await process.wait()
            raise
    return BashResult(output.decode(errors="replace"), code)
