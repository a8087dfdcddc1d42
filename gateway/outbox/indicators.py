"""What a chat sees of a turn that waits or runs: typing, a preview, a status, a reaction."""

import logging
import math
from collections.abc import Sequence

import anyio

from ...core import Address, Channel, Message, RateLimited, Undeliverable
from ...core.events import Delta, Event, Reset, Status
from ...core.text.quoting import fenced
from .drafts import BestEffortAction, Draft, OneOffAction, Typing
from .outbox import Outbox
from .rendering import edit_seconds

log = logging.getLogger(__name__)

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


class QueuedIndicator(BestEffortAction):
    """Shows one chat that its messages are queued.

    A reaction adds nothing to the chat, and stays. Where none can be made, there is one quiet
    status instead, which does not outlast ``end``.
    """

    def __init__(self, outbox: Outbox, to: Address) -> None:
        super().__init__(to)
        self.due = math.inf
        self._outbox = outbox
        self._waiting: Sequence[Message] = ()
        self._text = ""
        self._status: Draft | None = None
        outbox.add(self)

    def show(self, waiting: Sequence[Message], text: str) -> None:
        """Show what is waiting now. Of the messages that are new, only the last gets a reaction."""
        is_new = waiting[-1].id not in {each.id for each in self._waiting}
        has_other_text, self._waiting, self._text = text != self._text, waiting, text
        if self._status and has_other_text:
            self._status.clear()
            self._status.extend(text)
        elif is_new and not self._status:
            self._schedule(0.0)

    def end(self) -> None:
        self.done = True
        self.wake()
        if self._status:
            self._status.end()

    async def perform(self, channel: Channel) -> None:
        self.due, last = math.inf, self._waiting[-1]
        if id := last.platform_id:  # The press of a button leaves no message to react to.
            try:
                await channel.react_queued(self.to, id)
                return
            except RateLimited:
                self.due = 0.0
                raise
            except Undeliverable as error:
                log.debug("no reaction marks a queued message in %s: %s", self.to, error)
        if edit_seconds(channel, self.to) is None:  # A status could never be removed.
            if id:
                await channel.react(self.to, id)
        elif not (self.done or self._status):
            self._status = self._outbox.draft(self.to, last.agent, quiet=True)
            self._status.extend(self._text)

    def failed(self) -> None:
        """Stay, since the next message may be marked all the same."""
