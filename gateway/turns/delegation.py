"""Handing a task to another agent, as a turn of its own through the inbox."""

import uuid
from contextlib import suppress
from dataclasses import replace

import anyio

from ...core import Address, Delta, Message, Refused, Result, Said
from ...core.agents import colleagues_for
from ...core.messages import API
from ...core.routing import delegated_from
from ..pi.interface import AgentSession, ToolAnswer
from ..pi.tool_specs import Delegate
from ..queue.feed import Feed
from ..queue.inbox import Inbox
from ..store import StoreUnavailable
from .state import TurnState


class Delegator:
    """Serves one turn's ``delegate`` calls. A delegated turn never outlasts the call."""

    def __init__(self, turn: TurnState, session: AgentSession, inbox: Inbox) -> None:
        self._turn = turn
        self._session = session
        self._inbox = inbox
        self._places: anyio.Semaphore | None = None

    async def delegate(self, request: Delegate) -> ToolAnswer:
        turn, limits = self._turn, self._turn.agent.delegation
        asker = replace(turn.message, role=turn.view.role)
        if request.agent not in (allowed := colleagues_for(turn.config.settings, asker)):
            listed = ", ".join(allowed) or "none"
            return ToolAnswer(error=f"the agents that you may ask here: {listed}")
        if len(turn.message.delegated_by) >= limits.max_depth:
            return ToolAnswer(
                error="this task has been handed on as often as it may be; do it yourself"
            )
        seconds = min(request.seconds or limits.timeout_ms / 1000, limits.max_timeout_ms / 1000)
        self._places = self._places or anyio.Semaphore(limits.max_concurrent)
        try:
            async with self._places:
                result, so_far = await self._run(self._message(request), seconds)
        except Refused as refusal:
            return ToolAnswer(error=str(refusal))
        if result:
            error = None if result.truncated else result.error  # Its text says that it is cut off.
            return ToolAnswer("\n\n".join(result.messages) or "(it said nothing)", error)
        partial = so_far if limits.on_timeout == "return-partial" else ""
        late = f"{request.agent} did not finish within {seconds:g} s"
        return ToolAnswer(f"{late}. So far:\n{partial}") if partial else ToolAnswer(error=late)

    async def _run(self, message: Message, seconds: float) -> tuple[Result | None, str]:
        """Return the turn's result, or else what it had said when its time was up."""
        try:
            feed = await self._inbox.accept(message)
            with (
                self._session.parked(for_agent=True),
                self._turn.control.external_wait(),
                anyio.move_on_after(seconds),
            ):
                await feed.ended()
            return feed.result, _so_far(feed)  # Stopping it will take its preview back.
        finally:
            with anyio.CancelScope(shield=True), suppress(StoreUnavailable):
                await self._inbox.stop(message.id)

    def _message(self, request: Delegate) -> Message:
        parent = self._turn.message
        # A conversation of its own, so that two agents can never wait in each other's queue.
        key = f"agent:{request.agent}{delegated_from(parent.session_key)}{uuid.uuid4().hex[:12]}"
        return Message(
            address=Address(API, key),
            text=f"The agent {parent.agent} asks: {request.task}",
            sender=parent.sender,
            owner=parent.owner,
            session_key=key,
            agent=request.agent,
            background=parent.background
            and replace(parent.background, delivers=True, seconds=None),
            delegated_by=(*parent.delegated_by, parent.id),
        )


def _so_far(feed: Feed) -> str:
    said = [event.text for event in feed.events if isinstance(event, Said)]
    start = max(
        (n for n, event in enumerate(feed.events) if not isinstance(event, Delta)), default=-1
    )
    streaming = "".join(
        event.text for event in feed.events[start + 1 :] if isinstance(event, Delta)
    )
    return "\n\n".join(filter(None, [*said, streaming]))
