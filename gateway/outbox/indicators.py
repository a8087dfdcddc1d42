"""What a chat sees of a turn in progress: typing, a preview, a status, a mark for silence."""

import anyio

from ...core import Channel, Message
from ...core.events import Delta, Event, Reset, Status
from ...core.text.quoting import fenced
from .drafts import Draft, OneOffAction, Typing
from .outbox import Outbox
from .rendering import edit_seconds

_STATUS_AFTER_SECONDS = 2


class ChatIndicators:
    """One turn's typing sign, preview and status in its chat. None of them outlasts ``end``."""

    def __init__(
        self, outbox: Outbox, channel: Channel, message: Message, *, recovered: bool
    ) -> None:
        self._outbox = outbox
        self._message = message
        self.edits = edit_seconds(channel, message.address) is not None
        self._previews = self.edits and channel.settings.stream_mode != "off"
        self.status_from = anyio.current_time() + _STATUS_AFTER_SECONDS
        self._preview: Draft | None = None
        self._status: Draft | None = None
        # Where typing is a reaction, the one from before a crash is still there.
        self._typing = Typing(message.address, message.platform_id, shown=recovered)
        if message.platform_id:
            outbox.add(self._typing)

    def show(self, event: Event, reply_to: str) -> None:
        to, agent = self._message.address, self._message.agent
        match event:
            case Delta(text) if self._previews:
                self._preview = self._preview or self._outbox.draft(to, agent, reply_to)
                self._preview.extend(text)
                if self._status and not self._status.id:  # The preview shows progress enough.
                    self._status.clear()
            case Reset() if self._preview:
                self._preview.clear()
            case Status(_, text, data) if self.edits:
                self._status = self._status or self._outbox.draft(to, agent, quiet=True)
                self._status.clear()
                self._status.extend(text if data is None else fenced(text), self.status_from)

    def clear_status(self) -> None:
        if self._status:
            self._status.clear()

    def take_preview(self) -> Draft | None:
        """Return the preview so far, for the reply that finishes it."""
        preview, self._preview = self._preview, None
        if preview:
            preview.freeze()
        return preview

    def end(self, *, silent: bool) -> None:
        for action in (self._typing, self._preview, self._status):
            if action:
                action.end()
        to, id = self._message.address, self._message.platform_id
        if silent and id and not self._message.group:
            self._outbox.add(OneOffAction(to, lambda channel: channel.react(to, id)))
