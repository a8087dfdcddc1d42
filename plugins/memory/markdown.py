"""Notes as a Markdown file: writing ours, and reading one from here or from another gateway."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, tzinfo
from itertools import groupby
from typing import TYPE_CHECKING

from .notebook import LONGEST_NOTE, SavedNote, one_line

if TYPE_CHECKING:
    from markdown_it.tree import SyntaxTreeNode

_PROJECT = "Project: "
_EXPORTED = re.compile(r"\[(\d{4}-\d\d-\d\d), ([^\[\]]{1,80})\] (.+)")
_FRONT_MATTER = re.compile(r"\A---\n(?:[\w-]+:.*\n(?:[ -].*\n)*?)+---\n")
_SEPARATOR = re.compile(r"^ *§ *$", re.MULTILINE)  # Some gateways put this between their notes.
_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)
_BOLD = re.compile(r"(?<![\w/*])\*\*(?=\w)([^*\n]{1,200})\*\*")
_LONGEST_CONTEXT = 60
_COLONS = (":", "：")

_Context = tuple[str, ...]


def to_markdown(notes: Sequence[SavedNote], zone: tzinfo | None) -> str:
    """Return notes as a list, with a section for each project."""
    parts = ["# Memory"]
    for project, own in groupby(sorted(notes, key=lambda n: n.project), lambda n: n.project):
        parts += [f"## {_PROJECT}{project}"] if project else []
        parts.append("\n".join(f"- {each.line(zone)}" for each in own))
    return "\n\n".join(parts) + "\n"


def from_markdown(text: str, like: SavedNote, zone: tzinfo | None) -> list[SavedNote]:
    """Return a note for each list item, paragraph, table row and code block. This may take long.

    A note begins with the heading or the item that it stands under, and a long one is split. It has
    the time and the source of ``like``, unless it is a line that ``to_markdown`` wrote.
    """
    from markdown_it import MarkdownIt
    from markdown_it.tree import SyntaxTreeNode

    text = "\n".join(text.removeprefix("\ufeff").splitlines()) + "\n"
    text = _SEPARATOR.sub("", _FRONT_MATTER.sub("", text))
    tree = SyntaxTreeNode(MarkdownIt("js-default").parse(text))
    titles = [each for each in tree.children if each.tag == "h1"]
    notes, heading, project = list[SavedNote](), "", ""
    for block in tree.children:
        if block.type == "heading":
            heading = "" if titles == [block] else block.children[0].content
            project = heading.removeprefix(_PROJECT) if heading.startswith(f"{_PROJECT}/") else ""
            continue
        for context, words in _statements(block, () if project else (heading,)):
            notes += _notes_of(context, words, replace(like, project=project), zone)
    return notes


def _statements(block: "SyntaxTreeNode", context: _Context) -> Iterator[tuple[_Context, str]]:
    """Yield each piece of text in a block, with the words that it stands under."""
    if lead_in := _lead_in(block):
        context = (*context, lead_in)
    if block.type in ("inline", "fence", "code_block"):
        yield context, block.content
    elif block.type == "table":
        rows = [row for part in block.children for row in part.children]
        names, *values = ([cell.children[0].content for cell in row.children] for row in rows)
        for row in values:
            yield context, "; ".join(f"{n}: {v}" for n, v in zip(names, row, strict=True) if v)
    else:
        for child in block.children:
            yield from _statements(child, context)


def _lead_in(block: "SyntaxTreeNode") -> str:
    """Return the paragraph that introduces a block: one with a colon, or its parent item's."""
    before = block.previous_sibling
    if not (before and block.parent and before.type == "paragraph"):
        return ""
    words = before.children[0].content
    is_nested = block.parent.type == "list_item" and block.type.endswith("_list")
    return words if is_nested or _plain(words).endswith(_COLONS) else ""


def _notes_of(
    context: _Context, words: str, like: SavedNote, zone: tzinfo | None
) -> list[SavedNote]:
    if exported := _EXPORTED.fullmatch(words):
        with suppress(ValueError, OverflowError):
            day = datetime.fromisoformat(f"{exported[1]}T12:00").replace(tzinfo=zone).timestamp()
            like = replace(like, time=min(max(day, 0), like.time), source=one_line(exported[2]))
        context, words = (), one_line(words)
    elif (words := _plain(words)).endswith(_COLONS) and len(words) <= _LONGEST_CONTEXT:
        return []  # It is a form's empty field, or else it goes with what it introduces.
    labels = (_plain(each[: 2 * _LONGEST_CONTEXT]).rstrip(":：") for each in context[-3:])
    prefix = "".join(f"{each[:_LONGEST_CONTEXT]}: " for each in labels if each)
    pieces = textwrap.wrap(words, LONGEST_NOTE - len(prefix), break_on_hyphens=False)
    return [replace(like, text=prefix + piece) for piece in pieces]


def _plain(markdown: str) -> str:
    return one_line(_BOLD.sub(r"\1", _COMMENT.sub("", markdown)))
