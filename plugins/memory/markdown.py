"""Notes as a Markdown file: writing ours, and reading one from here or from another gateway."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, tzinfo
from itertools import groupby

from ...core import Phrase
from . import phrases
from .notebook import LONGEST_NOTE, MOST_NOTES, SavedNote, one_line

_PROJECT = "Project: "
_EXPORTED = re.compile(r"\[(\d{4}-\d\d-\d\d), ([^\[\]]{1,80})\] (.+)")
_SEPARATOR = re.compile(r"^ *§ *$", re.MULTILINE)  # Some gateways put this between their notes.
_COMMENT = re.compile(r"<!--(?:(?!<!--).)*?-->", re.DOTALL)
_BOLD = re.compile(r"(?<![\w/*])\*\*(?=\w)([^*\n]{1,200})\*\*")
_BULLET = re.compile(r"\s*(?:[•·●◦]|\d{1,3}[、）])\s*")
_FIELD = re.compile(r"[\w-]+[:：](?: |$)")
_COLONS = (":", "：")
_WRAPPED_AT = 60
_LONGEST_LABEL = 60
_MOST_LABELS = 4
_LONGEST_TITLE_BYTES = 16
_MOST_LINES = 5 * MOST_NOTES
_DEEPEST = 22  # A list within a list is two levels.
_ITEMS = 7
"""Added to the level of whatever is no heading, which puts it below all six kinds of those."""


class TooMuch(Exception):
    """A text is past a limit."""

    def __init__(self, reason: Phrase) -> None:
        self.reason = reason


@dataclass(frozen=True, slots=True)
class _Statement:
    """A piece of text. Those that follow it at a greater depth stand under it."""

    depth: int
    text: str


def to_markdown(notes: Sequence[SavedNote], zone: tzinfo | None) -> str:
    """Return notes as a list, with a section for each project."""
    parts = ["# Memory"]
    for project, own in groupby(sorted(notes, key=lambda n: n.project), lambda n: n.project):
        parts += [f"## {_PROJECT}{project}"] if project else []
        parts.append("\n".join(f"- {each.line(zone)}" for each in own))
    return "\n\n".join(parts) + "\n"


def from_markdown(text: str, like: SavedNote, zone: tzinfo | None) -> list[SavedNote]:
    """Return a note for each list item, paragraph, table row and code block. Raises TooMuch.

    A note begins with the headings and items that it stands under, and a long one is split. It has
    the time and the source of ``like``, unless it is a line that ``to_markdown`` wrote.
    """
    statements = list(_statements(text))
    if [each.depth for each in statements].count(1) == 1 and statements[0].depth == 1:
        del statements[0]  # It is the file's title.
    notes, above = list[SavedNote](), list[_Statement]()
    for at, each in enumerate(statements):
        above = [other for other in above if other.depth < each.depth]
        has_children = any(other.depth > each.depth for other in statements[at + 1 : at + 2])
        if not _is_only_label(each, has_children):
            notes += _notes_of(each.text, [other.text for other in above], like, zone)
        if len(notes) > MOST_NOTES:
            raise TooMuch(phrases.TOO_MANY)
        # A paragraph at the top introduces the list after it only if it has a colon.
        if each.depth != _ITEMS + 1 or _plain(each.text).endswith(_COLONS):
            above.append(each)
    return notes


def _statements(text: str) -> Iterator[_Statement]:
    from markdown_it import MarkdownIt

    lines = _SEPARATOR.sub("", text.removeprefix("\ufeff").replace("\r\n", "\n")).splitlines()
    if sum(bool(line.strip()) for line in lines) > _MOST_LINES or len(lines) > 4 * _MOST_LINES:
        raise TooMuch(phrases.TOO_MANY)
    # People put --- between notes, and a link's definition is a note like any other.
    parser = MarkdownIt("js-default").disable(["inline", "lheading", "reference"])
    tokens = parser.parse("\n".join(lines))
    cells, names = list[str](), list[str]()
    for at, token in enumerate(tokens):
        opener, depth = tokens[at - 1], _ITEMS + token.level
        if token.level > _DEEPEST:
            raise TooMuch(phrases.TOO_DEEP)
        if token.type in ("fence", "code_block"):
            yield _Statement(depth + 2, " ⏎ ".join(token.content.strip().splitlines()))
        elif token.type == "tr_close" and tokens[at + 1].type == "thead_close":
            names, cells = cells, []
        elif token.type == "tr_close":
            row = (f"{name}: {cell}" for name, cell in zip(names, cells, strict=True) if cell)
            yield _Statement(depth, "; ".join(row))
            cells = []
        elif token.type != "inline":
            continue
        elif opener.type == "heading_open":
            yield _Statement(int(opener.tag[1]), token.content)
        elif opener.type != "paragraph_open":
            cells.append(token.content)
        else:
            yield from (_Statement(depth, each) for each in _facts_in(token.content))


def _facts_in(paragraph: str) -> list[str]:
    """Split a paragraph whose lines are a list of their own. A wrapped one stays whole."""
    if _EXPORTED.fullmatch(paragraph):
        return [paragraph]
    facts, last = list[list[str]](), ""
    for line in _COMMENT.sub("", paragraph).splitlines():
        bullet = _BULLET.match(line)
        is_wrapped = len(last) >= _WRAPPED_AT or line.strip()[:1].islower()
        if bullet or _FIELD.match(line) or not (facts and is_wrapped):
            facts.append([])
        facts[-1].append(last := line[bullet.end() :] if bullet else line)
    return [" ".join(each) for each in facts]


def _is_only_label(statement: _Statement, has_children: bool) -> bool:
    """Return whether a statement says nothing by itself, as a heading or a form's empty field."""
    words = _plain(statement.text)
    if len(words) > _LONGEST_LABEL or _EXPORTED.fullmatch(statement.text):
        return statement.text.startswith(f"{_PROJECT}/")
    if statement.depth < _ITEMS:
        return has_children or len(words.encode()) <= _LONGEST_TITLE_BYTES
    return words.endswith(_COLONS)


def _notes_of(
    words: str, above: list[str], like: SavedNote, zone: tzinfo | None
) -> list[SavedNote]:
    if section := next((each for each in above if each.startswith(f"{_PROJECT}/")), None):
        like, above = replace(like, project=section.removeprefix(_PROJECT)), []
    if exported := _EXPORTED.fullmatch(words):
        with suppress(ValueError, OverflowError):
            day = datetime.fromisoformat(f"{exported[1]}T12:00").replace(tzinfo=zone).timestamp()
            like = replace(like, time=min(max(day, 0), like.time), source=one_line(exported[2]))
        words, above = one_line(words), []
    else:
        words = _plain(words)
    labels = (_plain(each[: 2 * _LONGEST_LABEL]).rstrip(":：") for each in above[-_MOST_LABELS:])
    prefix = "".join(f"{each[:_LONGEST_LABEL]}: " for each in labels if each)
    pieces = textwrap.wrap(words, LONGEST_NOTE - len(prefix), break_on_hyphens=False)
    return [replace(like, text=prefix + piece) for piece in pieces]


def _plain(markdown: str) -> str:
    return one_line(_BOLD.sub(r"\1", markdown))
