"""The reader for Markdown and text."""

import io
import re
from collections.abc import Iterator
from itertools import chain

from .blocks import Block, ParsedSource, one_line
from .decoding import decode_within_limit
from .flow import Item, blocks_of
from .html_tables import html_table
from .metadata import AUTHOR_KEYS, DATE_KEYS, byline, plain_key
from .superscripts import note_mark, raised
from .tables import Row, Table

_HEADING = re.compile(r" {0,3}#{1,6}[ \t]+(.*)")
_CLOSING_MARKS = re.compile(r" #+$")
_UNDERLINE = re.compile(r" {0,3}(={3,}|-{3,})")
_FENCE = re.compile(r"\s*(`{3,}(?!.*`)|~{3,})")
_OWN_LINE = re.compile(r"\s*([-*+•>]\s|\d+[.)]\s|\d+、|\||\[\^[^\]]+\]:)")
_FRONT_MATTER = re.compile(
    r"(---|\+\+\+)\n((?:[\w-]+ ?[:=].*\n(?:[ -] .*\n)*){1,100})(?:\1|\.\.\.)\n"
)
_FIELD = re.compile(r"^([\w-]+) ?[:=](.*(?:\n[ -] .*)*)", re.MULTILINE)
_RULE_CELL = re.compile(r":?-+:?")
_PIPE = re.compile(r"(?<!\\)\|")
_EMPHASIS = re.compile(r"(\*\*|__)(\S[^*_]*)\1")
# Each pattern stops at the next opening mark, so that marks without an end cost no more time.
_INLINE = re.compile(
    r"`[^`]+`"
    r"|(?P<unshown>(?<!~)~~(?![\s~])[^~]+(?<!\s)~~(?!~)"
    r"|<(?P<tag>del|s|strike)>(?:(?!<(?P=tag)>).)*?</(?P=tag)>)"
    r"|<sup>(?P<raised>[^<]*)</sup>|</?sub>|(?<=\w)\^(?P<caret>-?\w{1,4})\^"
    r"|(?<![^\s])\[\^(?P<defined>[\w-]{1,20})\]:|\[\^(?P<note>[\w-]{1,20})\](?![+*])",
    re.DOTALL,
)


def read(data: bytes) -> ParsedSource:
    """Parse Markdown or plain text. Headings and tables are recognised the same way in both."""
    text = decode_within_limit(data)
    fields: dict[str, str] = {}
    if front := _FRONT_MATTER.match(text):
        for key, value in _FIELD.findall(front[2]):
            values = re.split(r"\n *- ", re.sub(r"""^\s*\[|\]\s*$|"|(?<!\w)'|'(?!\w)""", "", value))
            fields[key] = ", ".join(filter(None, map(str.strip, values)))
        about = (key for key in fields if plain_key(key) not in (*AUTHOR_KEYS, *DATE_KEYS))
        text = "".join(f"{key}: {fields[key]}\n\n" for key in about) + text[front.end() :]
    return ParsedSource(blocks_of(text_items(text)), "", *byline(fields))


def text_items(text: str) -> Iterator[Item]:
    """Yield the headings, paragraphs, code and tables of Markdown."""
    heading = ""
    paragraph: list[str] = []
    lines = (line.rstrip() for line in io.StringIO(text + "\n\n"))
    pending: str | None = None
    while (line := next(lines, None) if pending is None else pending) is not None:
        pending = None
        if paragraph and "|" in paragraph[-1] and _is_rule(line):
            rows = [_cells(paragraph.pop())]
            yield Block(_joined(paragraph), heading)
            paragraph = []
            while "|" in (pending := next(lines, "")):
                rows.append(_cells(pending))
            yield Table(rows, heading, header_rows=int(any(rows[0])))
            continue
        if len(paragraph) == 1 and _UNDERLINE.fullmatch(line):
            heading = _joined([paragraph.pop()])
            yield Block(heading, heading)
            continue
        titled, fence = _HEADING.match(line), _FENCE.match(line)
        is_html = line.lstrip().startswith(("<table", "<html><body><table", "<!--"))
        if paragraph and (titled or fence or is_html or not line or _OWN_LINE.match(line)):
            yield Block(_joined(paragraph), heading)
            paragraph = []
        if titled:
            heading = _CLOSING_MARKS.sub("", _joined([titled[1]]))
            yield Block(heading, heading)
        elif fence:
            yield Block("\n".join(_code(lines, fence[1])), heading)
        elif is_html and line.lstrip().startswith("<!--"):
            _, pending = _through("-->", chain([line], lines))
        elif is_html:
            markup, pending = _through("</table>", chain([line], lines))
            yield html_table(_inline(markup), heading)
            pending = pending.removeprefix("</body></html>")
        elif line:
            paragraph.append(line)


def _joined(lines: list[str]) -> str:
    return one_line(_inline("\n".join(lines)))


def _inline(text: str) -> str:
    """Drop struck-out text and comments, and mark superscripts and footnotes, outside code."""
    if "<!--" in text:
        text = re.sub(r"(?<!`)<!--(?:(?!<!--).)*?-->", "", text, flags=re.DOTALL)
    return _INLINE.sub(_shown, text)


def _shown(found: re.Match[str]) -> str:
    if name := found["note"] or found["defined"]:
        return note_mark(name)
    return found[0] if found[0][0] == "`" else raised(found["raised"] or found["caret"] or "")


def _is_rule(line: str) -> bool:
    cells = line.strip().strip("|").split("|")
    return "|" in line and all(_RULE_CELL.fullmatch(cell.strip()) for cell in cells)


def _cells(line: str) -> Row:
    cells = _PIPE.split(line.strip().removeprefix("|"))
    texts = (re.sub(r"<br ?/?>", " ", cell).replace("\\|", "|") for cell in cells)
    row: Row = [_EMPHASIS.sub(r"\2", _inline(text)).strip() for text in texts]
    return row if cells[-1] else row[:-1]


def _code(lines: Iterator[str], fence: str) -> Iterator[str]:
    for line in lines:
        if line.lstrip().startswith(fence):
            return
        yield line


def _through(end: str, lines: Iterator[str]) -> tuple[str, str]:
    """Return the text up to ``end``, and the rest of the line that it stands in."""
    taken = []
    for line in lines:
        before, found, after = line.partition(end)
        taken.append(before)
        if found:
            return "\n".join(taken), after
    return "\n".join(taken), ""
