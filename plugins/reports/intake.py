"""Reading the paths, URLs and uploads that a report was given, at its start or later."""

import secrets
import shutil
import tempfile
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path

import anyio

from ...core import Language, Storage, escaped, safe_name
from . import phrases
from .context import ReportContext
from .sources.blocks import label
from .sources.collecting import Collected
from .sources.phrases import IN_PART
from .state import Report, Upload

MAX_NAMED = 30


@dataclass(frozen=True)
class Reading:
    """What came of reading some sources."""

    added: bool = False
    """Whether any of them could be read."""
    skipped: list[str] = field(default_factory=list)
    """One line for each that could not, in the form "name: reason"."""

    def describe(self, language: Language) -> str:
        """Say in Markdown whether sources were added, and which could not be read."""
        said = [phrases.SOURCES_ADDED(language)] if self.added else []
        if self.skipped:
            lines = (f"- {escaped(each)}" for each in self.skipped[:MAX_NAMED])
            said += [phrases.NOT_READ(language), "\n".join(lines)]
        return "\n\n".join(said)


@asynccontextmanager
async def stored_uploads(
    storage: Storage, id: str, files: Iterable[tuple[str, bytes]]
) -> AsyncIterator[list[Upload]]:
    """Store files where any daemon can read them, and remove them again if the block fails."""
    uploads: list[Upload] = []
    try:
        for name, data in files:
            uploads.append(Upload(name=safe_name(name), key=f"upload/{id}/{secrets.token_hex(8)}"))
            await storage.put_bytes(uploads[-1].key, data)
        yield uploads
    except Exception:
        await delete_uploads(storage, uploads)
        raise


async def delete_uploads(storage: Storage, uploads: Iterable[Upload]) -> None:
    for each in uploads:
        await storage.put_bytes(each.key, None)


class SourceIntake:
    """Moves one report's unread sources into its source store, one batch at a time.

    An upload is kept only until its passages are stored. ``latest`` is the last batch's result.
    """

    def __init__(self, storage: Storage, report: Report) -> None:
        self.latest = Reading()
        self.lock = anyio.Lock()
        """Held during ``read``, and while the report is deleted."""
        self._storage = storage
        self._report = report

    async def read(self, ctx: ReportContext) -> Reading:
        """Read what is unread, and set ``awaits_sources`` if the person has to decide.

        The caller holds ``lock``.
        """
        report = self._report
        named, uploads = list(report.unread), list(report.uploads)
        if not (named or uploads):
            return Reading()
        ctx.note_progress(phrases.READING, count=len(named) + len(uploads))
        doing = phrases.READING_SHORT(report.language)
        ctx.event_log.activity("tool_selection", milestone=True, name="sources", label=doing)
        found = await self._collect(ctx, named, uploads)
        is_news = self._record(found)
        is_empty = not await ctx.sources.size()
        was_asked_for = uploads or set(named) - set(map(str, ctx.settings.folders))
        if is_news and was_asked_for and not report.sections and (is_empty or report.interactive):
            report.awaits_sources = True
        elif found.passages:
            report.awaits_sources = False
        # If nothing could be read, the names stay, so that going on tries them once more.
        if not (report.awaits_sources and is_empty):
            del report.unread[: len(named)]
        del report.uploads[: len(uploads)]
        for each in found.skipped[:MAX_NAMED]:
            ctx.note_progress(phrases.SKIPPED, what=each)
        self.latest = Reading(bool(found.passages), found.skipped)
        with anyio.CancelScope(shield=True):
            await ctx.save()
            await delete_uploads(self._storage, uploads)
        return self.latest

    def _record(self, found: Collected) -> bool:
        """Note what was read and skipped. Return whether a source is newly found unreadable."""
        report = self._report
        is_news = not set(found.unreadable) <= set(report.skipped)
        names = {label(each.url or each.source) for each in found.passages}
        names |= {IN_PART(report.language, name=each) for each in names}
        read = tuple(f"{each}: " for each in names)
        still_skipped = [each for each in report.skipped if not each.startswith(read)]
        report.skipped = list(dict.fromkeys(still_skipped + found.skipped))
        if found.passages:
            for section in report.sections:
                section.search_again = True
        return is_news

    async def _collect(
        self, ctx: ReportContext, named: list[str], uploads: list[Upload]
    ) -> Collected:
        if not uploads:
            return await ctx.sources.read(named)
        folder = await anyio.to_thread.run_sync(lambda: Path(tempfile.mkdtemp()).resolve())
        try:
            paths = []
            for number, each in enumerate(uploads, 1):
                # A folder for each, since two may have one name.
                path = anyio.Path(folder, str(number), each.name)
                await path.parent.mkdir()
                await path.write_bytes(await self._storage.get_bytes(each.key) or b"")
                paths.append(str(path))
            return await ctx.sources.read([*named, *paths], uploaded=folder)
        finally:
            with anyio.CancelScope(shield=True):
                await anyio.to_thread.run_sync(shutil.rmtree, folder)
