"""One agent's heartbeat: when it is due, whether it is worth a model call, and when to give up."""

import logging
import math
from functools import partial
from typing import Any

import anyio
from pydantic import BaseModel

from ...core import (
    API,
    Address,
    Background,
    Message,
    Phrase,
    PluginContext,
    Refused,
    language_of,
    seconds_in,
)
from .checklist import read_checklist
from .settings import AgentHeartbeatSettings

log = logging.getLogger(__name__)

MAX_NOTES = 50
REMEMBERED_TURNS = 4

_POLL_SECONDS = 60  # For a renewed budget, and in case another daemon's message was lost.

_PAUSED = Phrase(
    "⚠️ The heartbeat of `{agent}` has failed {count} times in a row and is paused: {cause}\n"
    "/heartbeat resume starts it again.",
    "⚠️ `{agent}` 的心跳连续失败 {count} 次，已暂停：{cause}\n发送 /heartbeat resume 可以恢复。",
)


class HeartbeatState(BaseModel):
    """The stored state of one agent's heartbeat. The field names are stored as JSON."""

    due: float = 0
    forced: bool = False
    """Whether someone asked for a heartbeat now, which ignores the active hours."""
    notes: list[str] = []
    """Texts from ``/api/wake`` that go into the next heartbeat's message."""
    awaited: str = ""
    """The id of the latest heartbeat's message, until its result has been counted."""
    failures: int = 0
    paused: bool = False
    chinese: bool = False
    """Whether the latest heartbeat was in Chinese, which decides the language of alerts."""


class HeartbeatScheduler:
    """Submits one agent's heartbeat when it is due, and pauses it after repeated failures.

    The state lives only in storage and changes only under the agent's lock. One daemon at a time
    runs the loop. A heartbeat never starts while the last one is open, and notes are cleared only
    together with storing the message that carries them.
    """

    def __init__(
        self, context: PluginContext, agent: str, settings: AgentHeartbeatSettings
    ) -> None:
        self.session_key = f"agent:{agent}:heartbeat"
        self._context = context
        self._agent = agent
        self._settings = settings
        self._sleep_scope = anyio.CancelScope()

    async def state(self) -> HeartbeatState:
        return HeartbeatState.model_validate(await self._context.storage.get(self._agent) or {})

    def wake(self) -> None:
        """Make the loop check the state now, on whichever daemon runs it."""
        self._sleep_scope.cancel()
        self._context.tell_peers(None)

    async def request(self, note: str = "", *, now: bool = False, resume: bool = False) -> None:
        """Add a note to the next heartbeat, start one now, or resume after a pause.

        Raise Refused if too many notes are waiting.
        """
        await self._context.locked(self._agent, partial(self._save_request, note, now, resume))
        self.wake()

    async def _save_request(self, note: str, now: bool, resume: bool) -> None:
        state = await self.state()
        if note and len(state.notes) >= MAX_NOTES:
            raise Refused("full", f"{MAX_NOTES} notes are waiting for the next heartbeat")
        if note:
            state.notes.append(note)
        state.forced = state.forced or now
        if resume:
            state.paused, state.failures = False, 0
        await self._context.storage.put(self._agent, state.model_dump())

    async def run(self) -> None:
        """Submit heartbeats as they fall due, until cancelled.

        Only one daemon does so at a time.
        """
        if (to := self._settings.to) and not self._context.reaches(Address.parse(to)):
            log.error("heartbeat.to: the channel of %s is not on, so the owner gets its alerts", to)
        with self._context.hearing_peers(lambda payload: self._sleep_scope.cancel()):
            await self._context.alone(self._agent, self._run_loop)

    async def _run_loop(self) -> None:
        while True:
            with anyio.CancelScope() as self._sleep_scope:
                with anyio.CancelScope(shield=True):
                    wake_at = await self._context.locked(self._agent, self._run_if_due)
                await self._context.clock.sleep_until(wake_at)

    async def _run_if_due(self) -> float:
        """Submit a heartbeat if one is due, and return the time at which to check again."""
        state = await self.state()
        now = self._context.clock.now()
        every = seconds_in(self._settings.every)
        hours = self._settings.active_hours
        before = state.model_dump()
        await self._count_failure(state)
        due = state.due = min(state.due or math.inf, now + every)
        is_due = due <= now
        if is_due:
            state.due = now + every
            if hours and not hours.include(now):
                is_due = False
                # Otherwise a daily heartbeat could miss the active hours every day.
                state.due = min(state.due, hours.opening_after(now))
        if not state.awaited and not state.paused and (is_due or state.forced):
            if await self._context.within_budget(await self._chat()):
                await self._submit(state, now if state.forced else due)
            else:
                state.due = due  # It stays due, and keeps its notes.
        if state.model_dump() != before:
            await self._context.storage.put(self._agent, state.model_dump())
        return min(state.due if state.due > now else math.inf, now + _POLL_SECONDS)

    async def _count_failure(self, state: HeartbeatState) -> None:
        """Count the result of the last heartbeat once it has ended, and pause at the limit."""
        if not state.awaited or await self._context.is_open(state.awaited):
            return
        result, state.awaited = await self._context.result(state.awaited), ""
        failed = result is not None and result.outcome in ("failed", "interrupted")
        if failed and not await self._context.within_budget(await self._chat()):
            return  # The budget renews at midnight, whereas a pause would last.
        state.failures = state.failures + 1 if failed else 0
        if result and state.failures >= self._settings.max_failures:
            state.paused = True
            fields = {
                "agent": self._agent,
                "count": state.failures,
                "cause": result.error or result.outcome,
            }
            log.error("%s", _PAUSED("en", **fields))
            await self._context.send(
                await self._chat(), _PAUSED("zh" if state.chinese else "en", **fields), wait=False
            )

    async def _submit(self, state: HeartbeatState, due: float) -> None:
        """Submit a heartbeat's message, unless there is no prompt, checklist or note to send."""
        checklist = await anyio.to_thread.run_sync(
            read_checklist, self._context.workspace(self._agent)
        )
        text = "\n\n".join(filter(None, [self._settings.prompt, checklist, *state.notes]))
        state.forced = False
        if not text:
            return
        message = Message(
            id=f"heartbeat:{self._agent}:{due:.3f}",
            address=await self._chat(),
            text=f"[HEARTBEAT]\n{text}",
            sender_name="scheduler",
            session_key=self.session_key,
            agent=self._agent,
            background=Background(
                label="heartbeat",
                reports_failure=False,
                seconds=self._settings.message_timeout_ms / 1000,
                remembered_turns=REMEMBERED_TURNS,
            ),
        )
        started: dict[str, Any] = {
            "notes": [],
            "awaited": message.id,
            "chinese": language_of(text) == "zh",
        }
        try:
            await self._context.submit(message, {self._agent: state.model_dump() | started})
        except Refused as refusal:
            log.warning("a heartbeat was skipped: %s", refusal)
        else:
            vars(state).update(started)

    async def _chat(self) -> Address:
        if self._settings.to and self._context.reaches(chosen := Address.parse(self._settings.to)):
            return chosen
        return await self._context.owner_chat() or Address(API, self.session_key)
