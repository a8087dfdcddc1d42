"""Closing a question's message in its chat, also when the daemon that asked it has died."""

import logging
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import anyio

from ...core import Address, Channel, Language, Outgoing, Phrase, Refused, Undeliverable
from ..base.errors import StoreDamaged
from ..store import OutboxItem, Store
from ..store.records import dump, load
from .delivery import Delivery
from .drafts import BestEffortAction
from .outbox import Outbox
from .rendering import edit_seconds, or_plain

log = logging.getLogger(__name__)

_SPACE = "posted-questions"
_TRIES = 5
_RESTARTED = Phrase("closed by a restart", "因重启而关闭")
_RESTART_NOTICE = Phrase(
    "The gateway has restarted, so its last question is closed.", "网关已重启，上一个问题已关闭。"
)


@dataclass(frozen=True, slots=True)
class PostedQuestion:
    """A question's message, stored for as long as it looks open. Its field names are stored."""

    node: str
    """The daemon that is to close it."""
    item: str
    """The key of its item in the outbox."""
    to: Address
    language: Language
    shown: tuple[str, Outgoing] | None = None
    """Its last part with the platform's id for that, once it has arrived."""
    outcome: str = ""
    """What takes the place of its buttons, once it is closed."""

    @property
    def value(self) -> tuple[str, str, str]:
        """The space, key and value that store it."""
        return _SPACE, f"{self.node}/{self.item}", dump(self)


class CloseQuestion(BestEffortAction):
    """Takes a question's buttons away, leaves its outcome in their place, and forgets it."""

    def __init__(
        self, posted: PostedQuestion, store: Store, outbox: Outbox, delivery: Delivery | None = None
    ) -> None:
        super().__init__(posted.to)
        self._posted = posted
        self._store = store
        self._outbox = outbox
        self._delivery = delivery
        """It may still be on its way now, but is settled or held before any action is performed."""
        self._failures = 0

    async def perform(self, channel: Channel) -> None:
        if self._delivery and self._delivery.is_held:  # It could arrive days after it was closed.
            self._outbox.cancel(self._delivery)
        posted, is_edited = self._posted, False
        shown = self._delivery.last if self._delivery else posted.shown
        edits = edit_seconds(channel, self.to) is not None
        if shown and (edits or shown[1].buttons) and self._failures < _TRIES:
            id, message = shown
            text = f"{message.text}\n\n→ {posted.outcome or _RESTARTED(posted.language)}"
            fits = await anyio.to_thread.run_sync(channel.measure, text, True) <= channel.limit
            text = text if fits else message.text
            closed = replace(message, text=text, buttons=(), awaits_answer=False)
            with suppress(Undeliverable):  # It has been deleted, or is too old to edit.
                await or_plain(partial(channel.edit, id), closed)
                is_edited = True
        if not (is_edited or posted.outcome):
            with suppress(Refused):
                await self._outbox.post(self.to, _RESTART_NOTICE(posted.language), kind="notice")
        await self._store.remove(*posted.value[:2])
        self.done = True

    def failed(self) -> None:
        self._failures += 1
        # Just after a start, the channel may not be ready. Otherwise the next start tries again.
        self.done = self._delivery is not None or self._failures > _TRIES
        self.due = anyio.current_time() + 2**self._failures


async def close_left_questions(
    store: Store, outbox: Outbox, node: str, living: Collection[str] = ()
) -> None:
    """Close the questions of daemons that have ended, which is all but ``living``.

    Call it before the outbox takes up what they left, so that such a question is never sent.
    """
    for key, text in (await store.scan(_SPACE)).items():
        if key.partition("/")[0] in living:
            continue
        try:
            posted = replace(load(PostedQuestion, str(text)), node=node)
        except StoreDamaged as damage:
            log.error("%s", damage)
            await store.remove(_SPACE, key)
            continue
        await store.settle(OutboxItem(posted.to, "", key=posted.item), None)
        if await store.remove(_SPACE, key):
            await store.put(*posted.value)
            outbox.add(CloseQuestion(posted, store, outbox))
