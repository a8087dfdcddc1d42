"""One item on its way, a part at a time."""

import mimetypes
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import anyio

from ...core import Channel, Outgoing, OutgoingFile, Undeliverable
from ...core.channel import message_id
from ...core.messages import DeliveryState
from ...core.text.splitting import Splitter
from ..base.retry import retry_while_unavailable
from ..store import OUTBOX_FILES, OutboxItem, Store
from .drafts import Draft
from .rendering import or_plain, splitter_for

RECEIPT_SECONDS = 10

_TEXT_SECONDS = 60
_FILE_SECONDS = 600


class Delivery:
    """One item on its way to a chat. It is settled once: when it has arrived, or never will."""

    def __init__(
        self,
        item: OutboxItem,
        preview: Draft | None = None,
        on_settled: Callable[[], object] = lambda: None,
        *,
        is_stored: bool = True,
    ) -> None:
        self.item = item
        self.is_stored = is_stored
        self.is_cancelled = False
        """No further part of it is to be sent."""
        self.is_held = False
        """It waits for the person to write again."""
        self.is_set_aside = False
        """The store knows that later items may go ahead of it."""
        self.error: str | None = None
        self.last: tuple[str, Outgoing] | None = None
        """The latest part to arrive, with the platform's id for it."""
        self.sent_as = ""
        """The gateway's id for that part, or for the file, by which a reply finds its agent."""
        self._on_settled = on_settled
        self._preview = preview
        self._splitting: tuple[Channel, Splitter] | None = None
        self._settled = anyio.Event()
        self._has_receipt = anyio.Event()

    @property
    def arrived(self) -> bool:
        return self._settled.is_set() and not self.error

    def settle(self, error: str | None) -> "Delivery":
        self.error = error
        self._settled.set()
        self._has_receipt.set()
        self._on_settled()
        self._drop_preview()
        return self

    def hold(self) -> None:
        self.is_held = True
        self._has_receipt.set()
        self._drop_preview()

    async def settled(self) -> None:
        await self._settled.wait()

    async def receipt(self) -> DeliveryState:
        """Wait up to ten seconds for it to settle or be held, and return how it stands."""
        with anyio.move_on_after(RECEIPT_SECONDS):
            await self._has_receipt.wait()
        if not self._settled.is_set():
            return "queued"
        return "failed" if self.error else "delivered"

    async def advance(self, channel: Channel, store: Store) -> bool:
        """Send the next part, and return whether it was the last. Raises as the channel does."""
        item = self.item
        if item.is_file:
            file = await self._file(store, item.key, item.text)
            with anyio.fail_after(_FILE_SECONDS):
                self._note_id(channel, await channel.send_file(file))
            return True
        if not self._splitting or self._splitting[0] is not channel:
            prepare = partial(splitter_for, channel, item.text, markdown=item.markdown)
            self._splitting = channel, await anyio.to_thread.run_sync(prepare)
        part = await anyio.to_thread.run_sync(self._splitting[1].part_at, item.sent)
        is_last = part.end == len(item.text)
        files = [await self._file(store, *each) for each in item.attached if is_last]
        message = Outgoing(
            to=item.to,
            text=part.text,
            key=item.channel_key,
            markdown=item.markdown,
            reply_to="" if item.sent else item.reply_to,
            buttons=item.buttons if is_last else (),
            quiet=item.quiet,
            awaits_answer=item.is_question and is_last,
            unprompted=item.unprompted,
        )
        if part.text.strip() or files:
            with anyio.fail_after(_FILE_SECONDS if files else _TEXT_SECONDS):
                id = await self._put(channel, replace(message, files=tuple(files)))
            self.last = id, message
            self._note_id(channel, id)
        if not is_last:
            self.item = replace(item, sent=part.end)
            if self.is_stored:
                await retry_while_unavailable(store.save_progress, self.item, self.sent_as)
        return is_last

    def _note_id(self, channel: Channel, id: str | None) -> None:
        self.sent_as = message_id(channel, self.item.to, str(id)) if id else ""

    async def _put(self, channel: Channel, message: Outgoing) -> str:
        if self._preview and (id := self._preview.id):
            try:
                await or_plain(partial(channel.edit, id), message)
                if await retry_while_unavailable(self._preview.forget):
                    self._drop_preview()
                    return id
            except Undeliverable:
                pass  # The preview was deleted, or has had all the edits it may have.
        self._drop_preview()
        return await or_plain(channel.send, message)

    def _drop_preview(self) -> None:
        if self._preview:
            self._preview.end()
            self._preview = None

    async def _file(self, store: Store, key: str, name: str) -> OutgoingFile:
        data = await retry_while_unavailable(store.get_bytes, OUTBOX_FILES, key)
        kind, encoding = await anyio.to_thread.run_sync(mimetypes.guess_type, name)
        return OutgoingFile(
            to=self.item.to,
            key=key,
            name=name,
            mime_type=kind if kind and not encoding else "application/octet-stream",
            data=data or b"",
            unprompted=self.item.unprompted,
        )
