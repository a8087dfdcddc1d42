"""Reading the files, folders and URLs that someone named into passages."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import anyio

from ....core import Language
from ..settings import ReportSettings
from . import phrases, urls
from .blocks import ParsedSource, label, passages_of
from .files import File, FileFinder, contents
from .pages import read_pages
from .parser import Parser, kind_of
from .passage import Passage, Unreadable

MAX_CHARACTERS = 20_000_000
_MAX_URLS = 50
_MAX_SKIPPED_LISTED = 100


@dataclass
class Collected:
    """The passages that were read, and the sources that were skipped."""

    passages: list[Passage]
    skipped: list[str]
    """One line for each skipped source or part of one, in the form "name: reason"."""
    unreadable: list[str]
    """Those of the lines that are about a whole source."""


async def collect(
    named: Sequence[str],
    settings: ReportSettings,
    language: Language,
    may_read: Callable[[Path], bool],
    size: int = 0,
) -> Collected:
    """Read all that can be read, and say why not the rest.

    ``may_read`` is asked in a thread about every file and folder, with symlinks resolved.
    ``size`` is how many characters the report has read already.
    """
    batch = _Batch(language, size)
    finder = FileFinder(may_read)
    links = list(dict.fromkeys(filter(urls.is_web, named)))
    async with Parser() as parser:
        pages = await read_pages(links[:_MAX_URLS], settings.private_hosts, parser) if links else {}
        too_many = Unreadable(phrases.TOO_MANY_PAGES, most=_MAX_URLS)
        for each in dict.fromkeys(named):
            if urls.is_web(each):
                await batch.add(urls.redacted(each), pages.pop(each, too_many), urls.redacted(each))
            elif "://" in each and not each.startswith("/"):
                batch.skip(urls.redacted(each), Unreadable(phrases.BAD_URL))
            else:
                for file in await anyio.to_thread.run_sync(finder.find, each):
                    await batch.add(file.name, batch.refusal or await _read(file, parser))
    return batch.result()


async def _read(file: File, parser: Parser) -> ParsedSource | Unreadable:
    try:
        return file.problem or await parser.read(
            kind_of(file.name), await anyio.to_thread.run_sync(contents, file.path)
        )
    except Unreadable as problem:
        return problem


class _Batch:
    def __init__(self, language: Language, size: int) -> None:
        self.refusal = (
            Unreadable(phrases.FULL, most=MAX_CHARACTERS) if size >= MAX_CHARACTERS else None
        )
        """The error for every further source, once the size limit has been reached."""
        self._language = language
        self._passages: list[Passage] = []
        self._parts_skipped: list[str] = []
        self._unreadable: list[str] = []
        self._size = size

    async def add(self, name: str, parsed: ParsedSource | Unreadable, url: str = "") -> None:
        parsed = self.refusal or parsed
        if isinstance(parsed, Unreadable):
            self.skip(name, parsed)
            return
        source = parsed.title if url and parsed.title else name
        passages = await anyio.to_thread.run_sync(passages_of, parsed, source, url)
        if not passages and not parsed.left_out:
            self.skip(name, Unreadable(phrases.EMPTY))
        for part in parsed.left_out:
            self.skip(name, part, is_whole=not passages)
        self._passages += passages
        self._size += sum(len(passage.text) for passage in passages)
        if self._size >= MAX_CHARACTERS:
            self.refusal = Unreadable(phrases.FULL, most=MAX_CHARACTERS)

    def skip(self, name: str, problem: Unreadable, *, is_whole: bool = True) -> None:
        name = label(name) if is_whole else phrases.IN_PART(self._language, name=label(name))
        line = f"{name}: {problem.why(self._language, **problem.fields)}"
        (self._unreadable if is_whole else self._parts_skipped).append(line)

    def result(self) -> Collected:
        lines = self._unreadable + self._parts_skipped
        skipped = lines[:_MAX_SKIPPED_LISTED]
        if more := len(lines) - len(skipped):
            skipped.append(phrases.AND_MORE(self._language, count=more))
        return Collected(self._passages, skipped, self._unreadable[:_MAX_SKIPPED_LISTED])
