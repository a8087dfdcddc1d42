"""Sending a job's own words when the agent does not answer in time.

Only the model can tell a reminder from a request for work, so every job goes to the agent first.
"""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Literal, get_args

import anyio
from pydantic import BaseModel

from ...core import (
    HEARTBEAT_OK,
    Address,
    Language,
    PluginContext,
    Reply,
    Result,
    Turn,
    escaped,
    language_of,
)
from . import phrases
from .settings import Job

MARK = "⏰"
"""Begins a reminder, be it ours or the agent's. The prompt asks the agent for it."""
REMIND = "Remind the person: "

_PATIENCE_SECONDS = 15
_LOOK_SECONDS = 0.25
_IDLE_SECONDS = 60  # In case another daemon's message was lost.
_LONGEST_REMINDER = 2000
_LONGEST_LEAD_IN = 30
_SENDING_TOOL = "send_message"
_RUNS, _BEGUN = "reminder/", "begun/"
_SILENCE_TOKENS = ("NO_REPLY", HEARTBEAT_OK)

_Deed = Literal["answer", "reminder", "repeat", "work"]
"""What the agent has done in a run. Each outranks those before it."""


class WatchedRun(BaseModel):
    """A run whose chat is still owed an answer. The field names are stored as JSON."""

    job_id: str
    chat: str
    words: str
    does_work: bool
    """The job is not taken for a reminder, so its words are never sent."""
    reminded: bool
    """Its words have been sent."""
    language: Language | None = None
    is_last: bool = False
    """The job will not be due again."""


@dataclass(frozen=True, slots=True)
class Findings:
    """What a run that has ended shows of its job."""

    job_id: str
    message_id: str
    is_work: bool | None
    """None if the run does not tell."""
    was_silent: bool
    is_done: bool
    """The agent finished the job, or else its words were sent."""


_Learn = Callable[[Findings], Awaitable[None]]


def words_of(job: Job) -> str:
    """Return what a job says if it has to do without the agent. Empty if it is no reminder."""
    text = job.payload.text.removeprefix(REMIND).strip()
    if any(token in text.upper() for token in _SILENCE_TOKENS):
        return ""
    return text if job.route.mode == "announce" and len(text) <= _LONGEST_REMINDER else ""


class Reminders:
    """Watches the runs that may be reminders or are a job's last, and reports their failures.

    A run's record is stored with its message, and removed once the run has ended and its chat has
    been told. Only ``watch`` changes it. The turn may be on another daemon, so that the agent has
    begun is noted under a key of its own.
    """

    def __init__(self, context: PluginContext) -> None:
        self._context = context
        self._storage = context.storage
        self._news = anyio.Event()

    def record(self, message_id: str, run: WatchedRun) -> dict[str, Any]:
        """Return the value to store with a run's message. Call ``wake`` afterwards."""
        return {_RUNS + message_id: run.model_dump()}

    def wake(self) -> None:
        self._news.set()

    async def send(self, chat: Address, words: str) -> None:
        await self._context.send(chat, _reminder(words), wait=False)

    async def is_stuck(self, message_id: str) -> bool:
        """Return whether a run's words had to be sent, and the agent has still not begun."""
        run = await self._run(message_id)
        return bool(run and run.reminded and not await self._storage.get(_BEGUN + message_id))

    async def has_worked(self, message_id: str) -> bool:
        """Return whether a run that is still being watched has started a tool."""
        return await self._storage.get(_BEGUN + message_id) == "work"

    # In the run's turn

    async def note_tool(self, turn: Turn, name: str) -> None:
        if await self._run_of(turn):
            await self._note_begun(turn, "answer" if name == _SENDING_TOOL else "work")

    async def review(self, turn: Turn, reply: Reply) -> Reply | None:
        """Drop the agent's late wording of a reminder that has been sent already."""
        if (run := await self._run_of(turn)) is None or reply.to != turn.message.address:
            return None
        if not _only_reminds(reply.text, run.words):
            await self._note_begun(turn, "answer")
        elif await self._note_begun(turn, "repeat" if run.reminded else "reminder") == "repeat":
            return reply.suppress("repeat")
        return None

    async def _note_begun(self, turn: Turn, deed: _Deed) -> str:
        """Record what the agent has done, and return the highest of its deeds in this run."""
        key, ranks = _BEGUN + turn.message.id, get_args(_Deed)
        if (known := await self._storage.get(key)) in ranks[ranks.index(deed) :]:
            return str(known)
        await self._storage.put(key, deed)
        return deed

    async def _run_of(self, turn: Turn) -> WatchedRun | None:
        return await self._run(turn.message.id) if turn.message.background else None

    async def _run(self, message_id: str) -> WatchedRun | None:
        found = await self._storage.get(_RUNS + message_id)
        return WatchedRun.model_validate(found) if found else None

    # On one daemon at a time

    async def watch(self, learn: _Learn) -> None:
        """Watch until cancelled. ``learn`` is told what each run has shown when it ends."""
        deadlines: dict[str, float] = {}
        while True:
            self._news = anyio.Event()
            stored, now = await self._storage.scan(_RUNS), anyio.current_time()
            deadlines = {key: deadlines.get(key, now + _PATIENCE_SECONDS) for key in stored}
            for key, value in stored.items():
                id, run = key.removeprefix(_RUNS), WatchedRun.model_validate(value)
                with anyio.CancelScope(shield=True):  # A reload must not have it sent twice.
                    if not await self._context.is_open(id):
                        await self._conclude(id, run, learn)
                    elif now >= deadlines[key] and not (run.does_work or run.reminded):
                        await self._remind_unless_begun(id, run)
            with anyio.move_on_after(_LOOK_SECONDS if stored else _IDLE_SECONDS):
                await self._news.wait()

    async def _remind_unless_begun(self, id: str, run: WatchedRun) -> None:
        if not await self._storage.get(_BEGUN + id):
            await self.send(Address.parse(run.chat), run.words)
            await self._storage.put(_RUNS + id, run.model_dump() | {"reminded": True})

    async def _conclude(self, id: str, run: WatchedRun, learn: _Learn) -> None:
        if result := await self._context.result(id):
            deed = await self._storage.get(_BEGUN + id)
            has_worked = deed == "work" or (result.started_tool and not deed)
            has_failed = result.outcome not in ("answered", "silent")
            may_remind = not (run.does_work or has_worked or result.outcome == "stopped")
            owes_words = may_remind and not (run.reminded or result.messages)
            is_done = not has_failed or owes_words or (may_remind and run.reminded)
            findings = Findings(
                job_id=run.job_id,
                message_id=id,
                is_work=has_worked if has_worked or deed in ("reminder", "repeat") else None,
                # A repeat that we dropped was not the agent's own silence.
                was_silent=result.outcome == "silent" and deed != "repeat",
                is_done=is_done,
            )
            await learn(findings)
            if has_failed:
                text = _failure(run, result, with_words=owes_words, is_done=is_done)
                await self._context.send(Address.parse(run.chat), text, wait=False)
        await self._storage.put(_RUNS + id, None)
        await self._storage.put(_BEGUN + id, None)


def _reminder(words: str) -> str:
    return f"{MARK} {escaped(words)}"


def _failure(run: WatchedRun, result: Result, *, with_words: bool, is_done: bool) -> str:
    """Return the notice of a run that did not finish, under the job's words if they are owed."""
    language = run.language or language_of(run.words)
    notice = phrases.UNFINISHED(language, id=run.job_id, cause=result.error or result.outcome)
    if run.is_last and not is_done:
        notice += f"\n{phrases.KEPT(language, id=run.job_id)}"
    return f"{_reminder(run.words)}\n\n{notice}" if with_words else notice


def _only_reminds(text: str, words: str) -> bool:
    """Return whether a reply is a reminder and no more. In doubt, it is an answer."""
    repeats = words.casefold() in text.casefold() and len(text) <= len(words) + _LONGEST_LEAD_IN
    return bool(words and repeats) or text.lstrip().startswith(MARK)
