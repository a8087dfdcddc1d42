"""Fetching an attachment from its platform: when its turn begins, or on arrival if it must be."""

import hashlib
import logging
import time
from collections.abc import Callable

import anyio
from anyio.abc import TaskGroup

from ...core import Attachment, Channel, Language, Message, RateLimited, Undeliverable
from ..base.errors import StoreUnavailable, exits_as_errors, explain
from ..base.retry import retry_while_unavailable
from ..config.snapshot import ConfigSnapshot
from ..store import Store
from . import phrases
from .workspace import FileProblem

log = logging.getLogger(__name__)

_SPACE = "received"
"""Holds each file that was fetched on arrival, and under the same key its message and time."""
_KEPT_SECONDS = 86_400
_AT_ONCE = 4
_DOWNLOAD_SECONDS = 300
_PAUSES = (1, 3, 10, 0)  # The seconds to wait after each try. Nothing follows the last.
_LONGEST_PAUSE = 60


class Downloads:
    """Fetches attachments, and keeps in the store those that may be gone before their turn."""

    def __init__(
        self, tasks: TaskGroup, config: Callable[[], ConfigSnapshot], store: Store
    ) -> None:
        self._tasks = tasks
        self.config = config
        self._store = store
        self._places = anyio.Semaphore(_AT_ONCE)
        self._under_way: dict[str, anyio.Event] = {}

    def note_arrival(self, message: Message) -> None:
        """Begin to fetch an accepted message's files, if its channel asks for that."""
        origin = message.address.origin
        if not self._are_kept(origin):
            return
        for file in (*message.attachments, *(f for q in message.quoted for f in q.attachments)):
            if (key := _key(origin, file)) not in self._under_way:
                self._under_way[key] = anyio.Event()
                self._tasks.start_soon(self._keep, message, file, key)

    async def content(self, origin: str, file: Attachment, language: Language) -> bytes:
        """Return a file's content, from the store or else the platform. Raises FileProblem."""
        if self._are_kept(origin):
            if ended := self._under_way.get(key := _key(origin, file)):
                await ended.wait()
            kept = await retry_while_unavailable(self._store.get_bytes, _SPACE, key)
            if kept is not None:
                return kept
        return await self._fetch(origin, file, language)

    def _are_kept(self, origin: str) -> bool:
        channel = self.config().channels.get(origin)
        return channel is not None and channel.downloads_on_arrival

    async def _keep(self, message: Message, file: Attachment, key: str) -> None:
        try:
            async with self._places:
                data = await self._fetch(message.address.origin, file, "en")
                # The record goes first, so that no file is left that pruning does not know of.
                await self._store.put(_SPACE, key, [message.id, time.time()])
                await self._store.put_bytes(_SPACE, key, data)
        except (FileProblem, StoreUnavailable) as problem:
            # Its turn tries again, and tells the person if that fails too.
            log.info("a file from %s was not fetched on arrival: %s", message.address, problem)
        finally:
            self._under_way.pop(key).set()

    async def _fetch(self, origin: str, file: Attachment, language: Language) -> bytes:
        for pause in _PAUSES:
            try:
                # Looked up for every try, since a reload closes the channel that it replaces.
                if (channel := self.config().channels.get(origin)) is None:
                    raise FileProblem("the channel is not enabled")
                with exits_as_errors(), anyio.fail_after(_DOWNLOAD_SECONDS):
                    return await _download(channel, file, language)
            except (FileProblem, Undeliverable) as error:
                raise FileProblem(explain(error)) from None
            except Exception as error:
                cause = explain(error)
                asked = error.seconds if isinstance(error, RateLimited) else 0
                await anyio.sleep(min(max(pause, asked), _LONGEST_PAUSE) if pause else 0)
        raise FileProblem(cause)


async def prune_received(store: Store) -> int:
    """Delete the files that were fetched over a day ago and whose turn has ended. Count them."""
    count = 0
    for key, record in (await store.scan(_SPACE)).items():
        match record:
            case [_, float(fetched)] if fetched > time.time() - _KEPT_SECONDS:
                continue
            case [str(id), _] if await store.message(id) and not await store.result(id):
                continue
        await store.put_bytes(_SPACE, key, None)
        await store.put(_SPACE, key, None)
        count += 1
    return count


def _key(origin: str, file: Attachment) -> str:
    return hashlib.sha256(f"{origin} {file.ref}".encode(errors="replace")).hexdigest()


async def _download(channel: Channel, file: Attachment, language: Language) -> bytes:
    mb = channel.settings.media_max_mb
    too_large = FileProblem(phrases.TOO_LARGE(language, mb=mb))
    if file.size > mb * 2**20:
        raise too_large
    data, chunks = bytearray(), channel.download(file)
    try:
        async for chunk in chunks:
            data += chunk
            if len(data) > mb * 2**20:
                raise too_large
    finally:
        if close := getattr(chunks, "aclose", None):
            await close()
    return bytes(data)
