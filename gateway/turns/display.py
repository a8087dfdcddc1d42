"""What can be seen of a turn while it runs. All of it may be dropped."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from ...core import Activity, ChannelSettings, Status, Wording
from ...core.events import Delta, Event, Reset
from ...core.messages import well_formed
from ..outbox.indicators import ChatIndicators
from .statuses import Statuses

if TYPE_CHECKING:
    from .turn import ActiveTurn, Ending


class Display:
    def __init__(self, turn: "ActiveTurn") -> None:
        self.presence: ChatIndicators | None = None
        self.statuses = Statuses(turn.runtime.tasks, self.show)
        self._turn = turn
        self._own_preview = ""

    def begin(self) -> None:
        turn, runtime = self._turn, self._turn.runtime
        channel = turn.setup.channels.get(turn.message.address.origin)
        if channel and turn.in_line and turn.message.interactive:
            self.presence = ChatIndicators(
                runtime.outbox, channel, turn.message, recovered=turn.recovered
            )

    def show(self, event: Event) -> None:
        turn = self._turn
        if turn.view.streams and not turn.feed.closed:
            if isinstance(event, Delta):
                self.statuses.flush()
            turn.feed.publish(event)
            if self.presence:
                self.presence.show(event, self.quoted())

    def preview_own(self, text: str) -> None:
        """For a plugin's handler, which gives the whole text each time."""
        if not text.startswith(self._own_preview):
            self.show(Reset())
            self._own_preview = ""
        if more := text[len(self._own_preview) :]:
            self.show(Delta(more))
        self._own_preview = text

    def end_own_preview(self) -> None:
        self._own_preview = ""

    async def emit(self, kind: str, facts: Mapping[str, Any], *, milestone: bool = False) -> None:
        """Show a status. Nothing is even worded unless somebody would see it."""
        turn = self._turn
        chat = self.presence if self.presence and self.presence.edits else None
        if not (turn.view.streams and (chat or turn.feed.watchers)):
            return
        activity = Activity(kind, turn.setup.redact.within(facts), milestone)
        wording = await turn.hooks.first("format_status", turn=turn.view, activity=activity)
        if isinstance(wording, Wording):
            status = Status(kind, well_formed(wording.text), wording.data)
            if chat:
                self.statuses.overwrite(status, wording.polish, chat.status_from)
            else:
                self.statuses.append(status, wording.polish)

    async def emit_state(self, state: str) -> None:
        turn = self._turn
        facts = {"task_id": turn.message.id, "status": state, "steps": turn.view.steps}
        await self.emit("task_status", facts | {"ms": round(turn.seconds * 1000)})

    async def emit_ending(self, ending: "Ending | None") -> None:
        if self.presence:  # A chat's status is about to be removed.
            return
        if ending and ending.cause:
            await self.emit("reflection", {"failure": ending.cause, "recovery": "/retry"})
        if self._turn.worker and not self._turn.progress.answered:
            await self.emit_state(ending.outcome if ending else "completed")

    def quoted(self) -> str:
        """The id of the message that the next reply should quote, if any."""
        turn, message = self._turn, self._turn.message
        channel = turn.setup.channels.get(message.address.origin)
        if not channel or not isinstance(channel.settings, ChannelSettings):
            return ""
        mode = channel.settings.reply_to_mode or ("first" if message.group else "off")
        quotes = mode == "all" or (mode == "first" and not turn.view.delivered)
        return message.platform_id if quotes else ""
