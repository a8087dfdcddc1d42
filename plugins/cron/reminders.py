"""Sending a job's own words when the agent does not answer in time.

Only the model can tell a reminder from a request for work, so every job goes to the agent first.
"""

from collections.abc import Awaitable, Callable
from typing import Any

import anyio
from pydantic import BaseModel

from ...core import Address, PluginContext, Reply, Result, Turn, escaped, language_of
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


class WatchedRun(BaseModel):
    """A run whose chat is still owed an answer. The field names are stored as JSON."""

    job_id: str
    chat: str
    words: str
    does_work: bool
    """The job is not taken for a reminder, so the agent may take its time."""
    reminded: bool
    """Its words have been sent."""


def words_of(job: Job) -> str:
    """Return what a job says if it has to do without the agent. Empty if it is no reminder."""
    text = job.payload.text.removeprefix(REMIND).strip()
    return text if job.route.mode == "announce" and len(text) <= _LONGEST_REMINDER else ""


class Reminders:
    """Watches the runs that may be reminders, and reports their failures.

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

    # In the run's turn

    async def note_tool(self, turn: Turn, name: str) -> None:
        if await self._run_of(turn):
            await self._note_begun(turn, "answer" if name == _SENDING_TOOL else "work")

    async def review(self, turn: Turn, reply: Reply) -> Reply | None:
        """Drop the agent's late wording of a reminder that has been sent already."""
        if (run := await self._run_of(turn)) is None or reply.to != turn.message.address:
            return None
        has_worked = await self._note_begun(turn, "answer") == "work"
        if run.reminded and not has_worked and _only_reminds(reply.text, run.words):
            return reply.suppress("repeat")
        return None

    async def _note_begun(self, turn: Turn, what: str) -> str:
        key = _BEGUN + turn.message.id
        if (known := await self._storage.get(key)) in (what, "work"):
            return str(known)
        await self._storage.put(key, what)
        return what

    async def _run_of(self, turn: Turn) -> WatchedRun | None:
        return await self._run(turn.message.id) if turn.message.background else None

    async def _run(self, message_id: str) -> WatchedRun | None:
        found = await self._storage.get(_RUNS + message_id)
        return WatchedRun.model_validate(found) if found else None

    # On one daemon at a time

    async def watch(self, note_work: Callable[[str, bool], Awaitable[None]]) -> None:
        """Watch until cancelled. ``note_work`` learns whether a job that was done needed tools."""
        deadlines: dict[str, float] = {}
        while True:
            self._news = anyio.Event()
            stored, now = await self._storage.scan(_RUNS), anyio.current_time()
            deadlines = {key: deadlines.get(key, now + _PATIENCE_SECONDS) for key in stored}
            for key, value in stored.items():
                id, run = key.removeprefix(_RUNS), WatchedRun.model_validate(value)
                with anyio.CancelScope(shield=True):  # A reload must not have it sent twice.
                    if not await self._context.is_open(id):
                        await self._conclude(id, run, note_work)
                    elif now >= deadlines[key] and not (run.does_work or run.reminded):
                        await self._remind_unless_begun(id, run)
            with anyio.move_on_after(_LOOK_SECONDS if stored else _IDLE_SECONDS):
                await self._news.wait()

    async def _remind_unless_begun(self, id: str, run: WatchedRun) -> None:
        if not await self._storage.get(_BEGUN + id):
            await self.send(Address.parse(run.chat), run.words)
            await self._storage.put(_RUNS + id, run.model_dump() | {"reminded": True})

    async def _conclude(
        self, id: str, run: WatchedRun, note_work: Callable[[str, bool], Awaitable[None]]
    ) -> None:
        result = await self._context.result(id)
        if result and result.outcome in ("answered", "silent"):
            await note_work(run.job_id, await self._storage.get(_BEGUN + id) == "work")
        elif result:
            await self._context.send(Address.parse(run.chat), _failure(run, result), wait=False)
        await self._storage.put(_RUNS + id, None)
        await self._storage.put(_BEGUN + id, None)


def _reminder(words: str) -> str:
    return f"{MARK} {escaped(words)}"


def _failure(run: WatchedRun, result: Result) -> str:
    """Return the notice of a run that did not finish, under the job's words if they are owed."""
    cause = result.error or result.outcome
    notice = phrases.UNFINISHED(language_of(run.words), id=run.job_id, cause=cause)
    if run.reminded or result.messages or result.outcome == "stopped":
        return notice
    return f"{_reminder(run.words)}\n\n{notice}"


def _only_reminds(text: str, words: str) -> bool:
    """Return whether a reply is a reminder and no more. In doubt, it is an answer."""
    repeats = words.casefold() in text.casefold() and len(text) <= len(words) + _LONGEST_LEAD_IN
    return repeats or text.lstrip().startswith(MARK)
