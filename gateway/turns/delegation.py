"""Handing a task to another agent, as a turn of its own through the inbox."""

import uuid
from contextlib import suppress
from dataclasses import replace

import anyio

from ...core import Address, Delta, Message, Refused, Said
from ...core.agents import colleagues_for
from ...core.messages import API
from ...core.wire import Json
from ..pi.tool_specs import Delegate
from ..store import StoreUnavailable
from .feed import Feed
from .turn import ActiveTurn


class Delegator:
    """Serves one turn."""

    def __init__(self, turn: ActiveTurn) -> None:
        self._turn = turn
        self._places: anyio.Semaphore | None = None

    async def delegate(self, request: Delegate) -> Json:
        turn, limits = self._turn, self._turn.persona.delegation
        allowed = colleagues_for(turn.setup.settings, replace(turn.message, role=turn.view.role))
        if request.agent not in allowed:
            return {"error": f"the agents that you may ask here: {', '.join(allowed) or 'none'}"}
        if len(turn.message.delegated_by) >= limits.max_depth:
            return {"error": "this task has been handed on as often as it may be; do it yourself"}
        seconds = min(request.seconds or limits.timeout_ms / 1000, limits.max_timeout_ms / 1000)
        self._places = self._places or anyio.Semaphore(limits.max_concurrent)
        async with self._places:
            message = self._message(request)
            try:
                feed = await turn.runtime.inbox.accept(message)
                with (
                    turn.pool.parked(turn.worker, for_agent=True),
                    turn.aside(),
                    anyio.move_on_after(seconds),
                ):
                    await feed.ended()
            except Refused as refusal:
                return {"error": str(refusal)}
            finally:
                with anyio.CancelScope(shield=True), suppress(StoreUnavailable):
                    await turn.runtime.inbox.stop(message.id)
        if result := feed.result:
            return (
                {"error": result.error}
                if result.error
                else {"text": "\n\n".join(result.messages) or "(it said nothing)"}
            )
        partial = _so_far(feed) if limits.on_timeout == "return-partial" else ""
        late = f"{request.agent} did not finish within {seconds:g} s"
        return {"text": f"{late}. So far:\n{partial}"} if partial else {"error": late}

    def _message(self, request: Delegate) -> Message:
        parent = self._turn.message
        # A conversation of its own, so that two agents can never wait in each other's line.
        key = f"agent:{request.agent}:delegated:{uuid.uuid4().hex[:12]}"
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
