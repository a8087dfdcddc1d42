"""Passing a running turn's previews and statuses to its feed and to its chat."""

import time
from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from anyio.abc import TaskGroup

from ....core import Activity, ChannelSettings, Status
from ....core.endings import Ending
from ....core.events import Delta, Event, Reset, ToolDone, ToolUse
from ....core.messages import well_formed
from ....core.text.secret_mask import SecretFilter
from ...outbox import Outbox
from ...outbox.drafts import Draft
from ...outbox.indicators import ChatIndicators
from ..state import TurnState
from .statuses import Statuses


class LiveOutput:
    """Shows one turn's progress. It stores nothing, and shows nothing once the turn has ended."""

    def __init__(self, turn: TurnState, tasks: TaskGroup, outbox: Outbox) -> None:
        self._turn = turn
        self._statuses = Statuses(tasks, self.show)
        self._handlers_preview = ""
        self._handlers_secrets = SecretFilter(turn.config.mask)
        self._is_waiting = False
        self._channel = turn.config.channels.get(turn.message.address.origin)
        self._chat: ChatIndicators | None = None
        if self._channel and turn.queue and turn.message.interactive:
            self._chat = ChatIndicators(
                outbox, self._channel, turn.message, recovered=turn.recovered
            )

    @property
    def seconds(self) -> float:
        """How long ago the message was received."""
        return time.time() - self._turn.message.received_at

    def show(self, event: Event) -> None:
        """Show an event. A delta must have passed a ``SecretFilter``. The rest is masked here."""
        turn = self._turn
        if turn.view.streams and not turn.feed.closed:
            if isinstance(event, Delta):
                self._statuses.flush()
            elif isinstance(event, Status | ToolUse | ToolDone):
                values = [getattr(event, field.name) for field in fields(event)]
                event = type(event)(*turn.config.mask.within(values))
            turn.feed.publish(event)
            if self._chat:
                self._chat.show(event, self.quoted())

    def show_handlers_preview(self, text: str) -> None:
        """Preview what a plugin's handler is writing. It gives the whole text each time."""
        if not text.startswith(self._handlers_preview):
            self.show(Reset())
            self._forget_handlers_preview()
        if more := self._handlers_secrets.feed(text[len(self._handlers_preview) :]):
            self.show(Delta(more))
        self._handlers_preview = text

    def end_handlers_preview(self, said: str) -> None:
        """End the preview, because the handler says something. If that is its text, complete it."""
        if said == self._handlers_preview and (rest := self._handlers_secrets.finish()):
            self.show(Delta(rest))
        self._forget_handlers_preview()

    def _forget_handlers_preview(self) -> None:
        self._handlers_preview, self._handlers_secrets = "", SecretFilter(self._turn.config.mask)

    async def emit(self, kind: str, facts: Mapping[str, Any], *, milestone: bool = False) -> None:
        """Show a status. Nothing is even worded unless somebody would see it."""
        turn = self._turn
        chat = self._chat if self._chat and self._chat.edits else None
        if self._is_waiting and turn.is_model_failing:
            return
        if not (turn.view.streams and (chat or turn.feed.watchers)):
            return
        activity = Activity(kind, turn.config.mask.within(facts), milestone)
        wording = await turn.hooks.first("format_status", turn=turn.view, activity=activity)
        if wording:
            status = Status(kind, well_formed(wording.text), wording.data)
            if chat:
                self._statuses.overwrite(status, wording.polish, chat.status_from)
            else:
                self._statuses.append(status, wording.polish)

    async def emit_state(self, state: str) -> None:
        turn = self._turn
        facts = {"task_id": turn.message.id, "status": state, "steps": turn.view.steps}
        await self.emit("task_status", facts | {"ms": round(self.seconds * 1000)})

    async def emit_ending(self, ending: Ending | None) -> None:
        if self._chat:  # A chat's status is about to be removed.
            return
        if ending and ending.cause:
            await self.emit("reflection", {"failure": ending.cause, "recovery": "/retry"})
        if self._turn.reached_agent and not self._turn.progress.answered:
            await self.emit_state(ending.outcome if ending else "completed")

    def wait_for_model(self) -> None:
        """Show no status while the model is failing, or each failed try would ring the phone."""
        self._is_waiting = True
        self._statuses.flush()
        if self._chat:
            self._chat.clear_status()

    def flush_statuses(self) -> None:
        """Show the pending statuses as they are, because a reply is next."""
        self._statuses.flush()

    def take_preview(self) -> Draft | None:
        """Return the preview that stands in the chat, for the reply that finishes it."""
        return self._chat.take_preview() if self._chat else None

    def end(self, *, silent: bool) -> None:
        """Take the typing sign, the preview and the status out of the chat."""
        self._statuses.close()
        if self._chat:
            self._chat.end(silent=silent)

    def quoted(self) -> str:
        """Return the id of the message that the next reply should quote, if any."""
        message = self._turn.message
        if not self._channel or not isinstance(self._channel.settings, ChannelSettings):
            return ""
        mode = self._channel.settings.reply_to_mode or ("first" if message.group else "off")
        quotes = mode == "all" or (mode == "first" and not self._turn.view.delivered)
        return message.platform_id if quotes else ""
