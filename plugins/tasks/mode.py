"""The state machine that chats and the terminal share."""

import time
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any, Literal
from zoneinfo import ZoneInfo

import anyio
from pydantic import TypeAdapter

from ...core import (
    NO,
    YES,
    Message,
    Outcome,
    Phrase,
    PluginContext,
    TaskFailed,
    TaskType,
    ToAgent,
    Turn,
    chosen_option,
)
from . import fast_format, phrases
from .built_in import POST, SEND, QueuedNote
from .classifier import Task, Unclassified, classify, is_in_own_words
from .settings import TaskSettings

MAX_REENTRIES = 5

_TERMINAL = "terminal"
_WHY = {
    "unclear": phrases.UNCLEAR,
    "unusable": phrases.UNUSABLE,
    "unreachable": phrases.UNREACHABLE,
}


@dataclass(frozen=True, slots=True)
class TaskState:
    """Where one person is in task mode. The field names are stored as JSON."""

    mode: Literal["menu", "fast", "smart"] = "menu"
    reentries: int = 0
    """How many inputs in a row could not be classified."""
    unconfirmed: Task | None = None
    in_terminal: bool = False


@dataclass(frozen=True, slots=True)
class _Saved:
    """The stored state, and the one before it in case a crash makes ``message_id`` run again."""

    state: TaskState
    before: TaskState
    message_id: str
    at: float


@dataclass(frozen=True, slots=True)
class _Step:
    state: TaskState
    answer: str | ToAgent
    options: tuple[Phrase, ...] = ()


class TaskMode:
    """Takes a person through the menu, their tasks and any confirmations.

    The state lives only in storage, one record for each chat and sender, and task mode is on while
    that record exists. A message that runs again after a crash starts from the same state as it did
    the first time.
    """

    def __init__(self, context: PluginContext, settings: TaskSettings) -> None:
        self._context = context
        self._settings = settings

    async def is_on(self, message: Message) -> bool:
        return await self._load(message) is not None

    async def command(self, turn: Turn, argument: str) -> str | ToAgent | None:
        saved, word = await self._load(turn.message), argument.strip().lower()
        if word in phrases.EXIT_WORDS:
            await self._save(turn.message, None)
            return phrases.LEFT(turn.language)
        state = TaskState(in_terminal=word == _TERMINAL or bool(saved and saved.state.in_terminal))
        step = _choose(turn, state, word)
        if step.state.mode == "menu" and word not in ("", _TERMINAL):
            step = _menu(turn, state, f"{phrases.NOT_A_MODE(turn.language)}\n\n")
        return await self._finish(turn, state, step)

    async def handle_message(self, turn: Turn) -> str | ToAgent | None:
        """Advance task mode by one message, or pass it to the agent if the mode has expired."""
        message = turn.message
        if (saved := await self._load(message)) is None:
            return ToAgent(message.text)
        state = saved.before if saved.message_id == message.id else saved.state
        idle = (message.received_at - saved.at) * 1000 > self._settings.idle_timeout_ms
        if idle and not state.in_terminal:
            await self._save(message, None)
            await self._context.say(turn, phrases.IDLED(turn.language))
            return ToAgent(message.text)
        text, files = await self._context.workspace(turn.workspace).receive(turn)
        if files or not text.strip():
            return _with_status(turn, phrases.TEXT_ONLY(turn.language), phrases.FAILED)
        turn = replace(turn, message=replace(message, text=text))
        return await self._finish(turn, state, await self._advance(turn, state))

    async def _finish(self, turn: Turn, before: TaskState, step: _Step) -> ToAgent | None:
        await self._save(turn.message, _Saved(step.state, before, turn.message.id, time.time()))
        if isinstance(step.answer, ToAgent):
            return step.answer
        options = [option(turn.language) for option in step.options]
        await self._context.say(turn, step.answer, options=options)
        return None

    async def _advance(self, turn: Turn, state: TaskState) -> _Step:
        text = turn.message.text
        if state.mode == "menu":
            return _choose(turn, state, text)
        if task := state.unconfirmed:
            state = replace(state, unconfirmed=None)
            answer = chosen_option(text, (YES.en, NO.en))
            if answer == YES.en:
                return await self._run(turn, state, task)
            cancelled = _with_status(turn, phrases.NOT_DONE(turn.language), phrases.CANCELLED)
            if answer:
                return _Step(state, cancelled)
            await self._context.say(turn, cancelled)  # Anything else is the next task.
        if state.mode == "fast" and (parsed := fast_format.parse(text, self._settings.contact)):
            target, words = parsed
            if fast_format.folded(target) in fast_format.FEED_NAMES:
                return await self._run(turn, state, Task(type=POST, arguments={"text": words}))
            arguments = {"contact": target, "message": words}
            return await self._run(turn, state, Task(type=SEND, arguments=arguments))
        return await self._interpret(turn, state, fast_format.without_prefix(text))

    async def _interpret(self, turn: Turn, state: TaskState, text: str) -> _Step:
        types, session_key = self._types(), turn.message.session_key
        task = await classify(
            self._context.completions, types, text, self._settings.model, session_key, self._now()
        )
        if isinstance(task, Unclassified):
            return _after_failure(turn, state, task)
        kind, state = types[task.type], replace(state, reentries=0)
        arguments = kind.arguments.model_validate(task.arguments)
        if is_in_own_words(kind, arguments, text):
            return await self._run(turn, state, task)
        try:
            what = await anyio.to_thread.run_sync(kind.describe, arguments, turn.language)
        except TaskFailed as failure:
            return _Step(state, _with_status(turn, f"❌ {failure}", phrases.FAILED))
        question = phrases.CONFIRM(turn.language, what=what)
        return _Step(replace(state, unconfirmed=task), question, (YES, NO))

    async def _run(self, turn: Turn, state: TaskState, task: Task) -> _Step:
        def afterword(outcome: Outcome) -> str:
            endings = {
                "answered": phrases.COMPLETED,
                "silent": phrases.COMPLETED,
                "failed": phrases.FAILED,
            }
            return _with_status(turn, "", endings.get(outcome, phrases.CANCELLED))

        try:
            if (kind := self._types().get(task.type)) is None:
                raise TaskFailed(phrases.GONE(turn.language))
            done = await kind.run(turn, kind.arguments.model_validate(task.arguments))
        except TaskFailed as failure:
            return _Step(state, _with_status(turn, f"❌ {failure}", phrases.FAILED))
        if isinstance(done, ToAgent):
            return _Step(state, replace(done, afterword=afterword))
        status = phrases.NOT_SENT_YET if isinstance(done, QueuedNote) else phrases.COMPLETED
        return _Step(state, _with_status(turn, done, status))

    def _now(self) -> datetime:
        """Return the time in the zone in which a reminder's time will be read."""
        zone = next(iter(self._context.services(ZoneInfo)), None)
        return datetime.fromtimestamp(self._context.clock.now(), UTC).astimezone(zone)

    def _types(self) -> dict[str, TaskType[Any]]:
        return {each.name: each for each in self._context.services(TaskType)}

    async def _load(self, message: Message) -> _Saved | None:
        record = await self._context.storage.get(_key(message))
        return TypeAdapter(_Saved).validate_python(record) if record else None

    async def _save(self, message: Message, saved: _Saved | None) -> None:
        record = TypeAdapter(_Saved).dump_python(saved, mode="json") if saved else None
        await self._context.storage.put(_key(message), record)


def _key(message: Message) -> str:
    """Return the storage key. It names the sender, so each owner in a group has their own mode."""
    return f"{message.address} {message.sender}"


def _choose(turn: Turn, state: TaskState, text: str) -> _Step:
    language = turn.language
    choice = chosen_option(text, ("fast", "smart")) or fast_format.folded(text).removesuffix("模式")
    if choice in ("fast", "快速"):
        return _Step(replace(state, mode="fast"), phrases.FAST(language))
    if choice in ("smart", "智能"):
        return _Step(replace(state, mode="smart"), phrases.SMART(language))
    return _menu(turn, state)


def _menu(turn: Turn, state: TaskState, above: str = "") -> _Step:
    leave = (phrases.LEAVE_TERMINAL if state.in_terminal else phrases.LEAVE_CHAT)(turn.language)
    text = above + phrases.MENU(turn.language, leave=leave)
    return _Step(
        TaskState(in_terminal=state.in_terminal), text, (phrases.FAST_BUTTON, phrases.SMART_BUTTON)
    )


def _after_failure(turn: Turn, state: TaskState, failure: Unclassified) -> _Step:
    language, count = turn.language, state.reentries + 1
    explained = _with_status(
        turn, _WHY[failure.why](language, cause=failure.detail), phrases.FAILED
    )
    if state.mode == "smart" and count <= MAX_REENTRIES:
        again = phrases.TRY_AGAIN(language, count=count, most=MAX_REENTRIES)
        return _Step(replace(state, reentries=count), f"{explained}\n\n{again}")
    return _menu(turn, state, f"{explained}\n\n{phrases.BACK_TO_MENU(language)}\n\n")


def _with_status(turn: Turn, text: str, status: Phrase) -> str:
    """Append the closing line that gives a task's status and duration."""
    seconds = max(time.time() - turn.message.received_at, 0)
    outcome = phrases.OUTCOME(turn.language, status=status(turn.language), seconds=seconds)
    return f"{text}\n{outcome}".strip()
