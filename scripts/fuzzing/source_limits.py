"""The limits on what a report reads."""

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import anyio

from pi_gateway.plugins.reports.settings import ReportSettings
from pi_gateway.plugins.reports.sources.collecting import Collected, collect

from .limits import MB


@contextmanager
def _folder() -> Iterator[Path]:
    with TemporaryDirectory() as folder:
        yield Path(folder)


def _read(path: Path) -> Collected:
    return anyio.run(collect, [str(path)], ReportSettings(), "en", lambda path: True)


def source_of_100_mb() -> None:
    with _folder() as folder:
        for name in ("a.txt", "b.csv"):
            (path := folder / name).write_bytes(b"a,b\n" * 25 * MB)
            assert "10,000,000 characters" in _read(path).skipped[0]
            with path.open("ab") as file:
                file.write(b"a")
            assert "larger than 100 MB" in _read(path).skipped[0]


def source_of_a_million_short_lines() -> None:
    with _folder() as folder:
        for name, line in (("a.txt", "word\n"), ("b.md", "- word\n"), ("c.csv", "one,two\n")):
            (path := folder / name).write_text("left,right\n" + line * 10**6)
            assert len(_read(path).skipped) == (name == "c.csv")  # Its rows grow by their names.


def sources_of_10_and_20_million_characters() -> None:
    with _folder() as folder:
        for name, extra in (("a.txt", "x"), ("b.txt", ""), ("c.txt", ""), ("d.txt", "")):
            (folder / name).write_text("好" * 10**7 + extra)
        too_long, too_late = _read(folder).skipped
        assert "10,000,000" in too_long and too_late.startswith("d.txt") and "20,0" in too_late


def docx_that_unpacks_past_200_mb() -> None:
    with _folder() as folder:
        with zipfile.ZipFile(folder / "a.docx", "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("word/document.xml", bytes(200 * MB + 1))
        assert "200 MB" in _read(folder).skipped[0]


def folder_of_20000_files() -> None:
    with _folder() as folder:
        for number in range(19_999):
            (folder / f"{number}.txt").write_text("Words.")
        assert not _read(folder).skipped
        (folder / "last.txt").write_text("Words.")
        assert "first 20,000" in _read(folder).skipped[0]


TRIALS = (
    source_of_100_mb,
    source_of_a_million_short_lines,
    sources_of_10_and_20_million_characters,
    docx_that_unpacks_past_200_mb,
    folder_of_20000_files,
)
