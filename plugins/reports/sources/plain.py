"""Readers for Markdown, text and CSV."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice, zip_longest

from . import phrases
from .blocks import MAX_CHARACTERS, Block, ParsedSource, bounded, one_line
from .passage import Unreadable

_WIDE = ["utf_16", "utf_16_le", "utf_16_be", "utf_32"]
_CHINESE = ["gb18030", "cp950"]
# Four such bytes in a row are two Chinese characters, and hardly ever four accented letters.
_CHINESE_WORD = re.compile(rb"[\xa1-\xfe]{4}")
_HEADING = re.compile(r" {0,3}#{1,6}[ \t]+(.*)")
_CLOSING_MARKS = re.compile(r" #+$")
_UNDERLINE = re.compile(r" {0,3}(={3,}|-{3,})")
_FENCE = re.compile(r"\s*(`{3,}(?!.*`)|~{3,})")
_OWN_LINE = re.compile(r"\s*([-*+•>]\s|\d+[.)]\s|\d+、|\|)")
_DECLARED_DELIMITER = re.compile(r"sep=(.)\n")
_SAMPLE_ROWS = 50
_STRAY_NULS = 3
_WIDEST_CHARACTER = 4


def decode(data: bytes) -> str:
    """Decode text of any supported encoding, with Unix line ends.

    Raise Unreadable if it is binary.
    """
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        text = _detect(data)
    if _is_binary(text):  # UTF-16 without a byte order mark can be valid UTF-8 too.
        text = _detect(data)
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def _is_binary(text: str) -> bool:
    return text.count("\0") > _STRAY_NULS


def _detect(data: bytes) -> str:
    from charset_normalizer import from_bytes

    if data.count(0) > _STRAY_NULS or data.startswith((b"\xff\xfe", b"\xfe\xff")):
        candidates = _WIDE
    elif not _CHINESE_WORD.search(data):
        candidates = [*_CHINESE, "cp1252"]
    else:
        # A few words are too little for statistics, but Big5 seldom passes for everyday GB2312.
        with suppress(UnicodeDecodeError):
            data.decode("gb2312")
            return data.decode("gb18030")
        candidates = _CHINESE
    best = from_bytes(data, cp_isolation=candidates).best()
    if best is None or _is_binary(str(best)):
        raise Unreadable(phrases.NOT_TEXT)
    return str(best)


def _within_limit(data: bytes) -> str:
    """Decode text, or raise Unreadable if it is too long.

    This comes before splitting it into lines, which take many times its size in memory.
    """
    could_fit = len(data) <= _WIDEST_CHARACTER * (MAX_CHARACTERS + 1)
    if not could_fit or len(text := decode(data)) > MAX_CHARACTERS:
        raise Unreadable(phrases.TOO_MUCH_TEXT, most=MAX_CHARACTERS)
    return text


def read_text(data: bytes) -> ParsedSource:
    """Parse Markdown or plain text. Headings are recognised the same way in both."""
    return ParsedSource(bounded(text_blocks(_within_limit(data))))


def text_blocks(text: str) -> Iterator[Block]:
    heading = ""
    paragraph: list[str] = []
    lines = (line.rstrip() for line in io.StringIO(text + "\n\n"))
    for line in lines:
        if len(paragraph) == 1 and _UNDERLINE.fullmatch(line):
            heading = one_line(paragraph.pop())
            yield Block(heading, heading)
            continue
        titled, fence = _HEADING.match(line), _FENCE.match(line)
        if paragraph and (titled or fence or not line or _OWN_LINE.match(line)):
            yield Block(one_line("\n".join(paragraph)), heading)
            paragraph = []
        if titled:
            heading = _CLOSING_MARKS.sub("", one_line(titled[1]))
            yield Block(heading, heading)
        elif fence:
            yield Block("\n".join(_code(lines, fence[1])), heading)
        elif line:
            paragraph.append(line)


def _code(lines: Iterator[str], fence: str) -> Iterator[str]:
    for line in lines:
        if line.lstrip().startswith(fence):
            return
        yield line


def read_csv(data: bytes) -> ParsedSource:
    """Parse a table, giving each value its column's name so that a row can be quoted alone."""
    text = _within_limit(data)
    if declared := _DECLARED_DELIMITER.match(text):
        text, delimiter = text[declared.end() :], declared[1]
    else:
        delimiter = max(",\t;|", key=lambda each: _shape(text, each))
    return ParsedSource(bounded(_table(_rows(text, delimiter), _shape(text, delimiter)[1])))


def _rows(text: str, delimiter: str) -> Iterator[list[str]]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    try:
        yield from (cells for row in reader if any(cells := [one_line(cell) for cell in row]))
    except csv.Error:
        raise Unreadable(phrases.BAD_TABLE, line=reader.line_num) from None


def _shape(text: str, delimiter: str) -> tuple[int, int]:
    """Return how many of the first rows agree on a width above one, and that width."""
    widths = Counter(map(len, islice(_rows(text[:100_000], delimiter), _SAMPLE_ROWS)))
    return max(((rows, width) for width, rows in widths.items() if width > 1), default=(0, 1))


def _table(rows: Iterator[list[str]], width: int) -> Iterator[Block]:
    names: list[str] = []
    has_data = False
    for row in rows:
        if names and not has_data and _completes(names, row):
            names = [" ".join(pair).strip() for pair in zip(names, row, strict=True)]
        elif names:
            has_data = True
            yield Block(named_row(names, row))
        elif sum(map(bool, row)) * 2 > width or (width == len(row) == 2 and not row[0]):
            names = row
        else:  # A title above the column names.
            yield Block(named_row([], row))


def _completes(names: list[str], row: list[str]) -> bool:
    """Return whether a row is a second header row, below names that each span several columns."""
    is_wordy = all(cell[:1].isalpha() for cell in row)
    return len(row) == len(names) and not all(names[1:]) and is_wordy


def named_row(names: list[str], cells: list[str]) -> str:
    """Format a row as "name: value; name: value", leaving out empty cells."""
    pairs = zip_longest(names[: len(cells)], cells, fillvalue="")
    return "; ".join(f"{name}: {cell}" if name else cell for name, cell in pairs if cell)
