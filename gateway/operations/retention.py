"""Clearing out what is older than the config wants kept."""

import logging
import re
import shutil
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

import anyio

from ...core.config.schema import GatewayConfig
from ..access.sign_in_codes import USED_CODES
from ..base.home import Home
from ..config.snapshot import ConfigSnapshot
from ..conversations.service import ConversationService
from ..media.downloads import prune_received
from ..outbox.undeliverable import prune_discarded
from ..pi.guests import guest_workspaces
from ..store import Store
from ..store.protocol import REPAIRED
from ..turns import refusals
from .paths import workspaces

log = logging.getLogger(__name__)

_DAY = 86_400
_FIRST_SECONDS = 5  # Start-up goes first, but a daemon that is often restarted must get here too.
_REPAIRS_SHOWN_DAYS = 7
_PAUSE_SECONDS = _DAY / 4
# The names that media.incoming gives its folders. Anything else in uploads/ is left alone.
_UPLOAD = re.compile(r"\d{4}-\d\d-\d\d-[0-9a-f]{8}")


async def run_retention(
    config: Callable[[], ConfigSnapshot],
    home: Home,
    store: Store,
    conversations: ConversationService,
) -> None:
    """Clear out old things soon after the start, and then every six hours."""
    await anyio.sleep(_FIRST_SECONDS)
    while True:
        await _sweep(config().settings, home, store, conversations)
        await anyio.sleep(_PAUSE_SECONDS)


async def _sweep(
    settings: GatewayConfig, home: Home, store: Store, conversations: ConversationService
) -> None:
    now, keep, in_thread = time.time(), settings.retention, anyio.to_thread.run_sync

    def cutoff(days: int | None) -> float:
        return now - days * _DAY if days else 0

    folders = [*workspaces(settings, home).values(), *map(Path, await store.projects())]
    folders += await in_thread(sorted, guest_workspaces(settings.guests, home).glob("*/"))
    removed = {
        "rows": await _rows(store, cutoff(keep.inbox_days), cutoff(keep.transcript_days)),
        "sign-in codes": await _codes(store, now),
        "discarded messages": await prune_discarded(store),
        "downloads": await prune_received(store),
        "uploads": await in_thread(_uploads, folders, cutoff(keep.upload_days)),
        "logs": await in_thread(_logs, home.log, cutoff(settings.logging.retention_days)),
    }
    if keep.history_days:
        removed["histories"] = await conversations.remove_unused_histories(
            cutoff(keep.history_days)
        )
    await refusals.prune(store)
    for key, when in (await store.scan(REPAIRED)).items():
        if not isinstance(when, float) or when < cutoff(_REPAIRS_SHOWN_DAYS):
            await store.put(REPAIRED, key, None)
    if counts := [f"{name}: {count}" for name, count in removed.items() if count]:
        log.info("cleared out old %s", ", ".join(counts))


async def _rows(store: Store, inbox: float, transcripts: float) -> int:
    total = 0
    # The inbox holds the same words, so it may not outlast the transcripts.
    while count := await store.prune(max(inbox, transcripts), transcripts):
        total += count
        await anyio.lowlevel.checkpoint()
    if total and transcripts:
        await store.search.purge()
    return total


async def _codes(store: Store, now: float) -> int:
    expired = await store.scan(USED_CODES, before=str(int(now)))  # A code opens with its expiry.
    for code in expired:
        await store.put(USED_CODES, code, None)
    return len(expired)


def _uploads(folders: Iterable[Path], before: float) -> int:
    count = 0
    for uploads in {folder / "uploads" for folder in folders}:
        # The agent can make links, and what they lead to is not ours to delete.
        for upload in () if uploads.is_symlink() else _older(uploads, "*", before):
            if not _UPLOAD.fullmatch(upload.name) or upload.is_symlink():
                continue
            try:
                if all(each.lstat().st_mtime < before for each in upload.rglob("*")):
                    shutil.rmtree(upload)
                    count += 1
            except OSError as error:
                log.warning("cannot remove the old upload %s: %s", upload, error.strerror)
    return count


def _logs(current: Path, before: float) -> int:
    old = _older(current.parent, f"{current.name}.[0-9]*", before)
    for path in old:
        path.unlink(missing_ok=True)
    return len(old)


def _older(folder: Path, pattern: str, before: float) -> list[Path]:
    return [path for path in folder.glob(pattern) if _is_older(path, before)] if before else []


def _is_older(path: Path, before: float) -> bool:
    with suppress(OSError):
        return path.lstat().st_mtime < before
    return False
