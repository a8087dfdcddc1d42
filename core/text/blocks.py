"""The parts of a Markdown text that lose their meaning when cut: code fences and tables."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_FENCE = re.compile(r"(?P<indent>[ \t>]*)(?P<marker>`{3,}(?!.*`)|~{3,}+(?!.*~))(?P<info>.*)")
_TABLE_RULE = re.compile(r"(?=.*\|)(?=.*-)[ \t|:-]+")


@dataclass(frozen=True, slots=True)
class Block:
    """The span of a code fence or a table in a text.

    ``text[start:body]`` is its head, which has to be repeated after a cut.
    """

    start: int
    body: int
    end: int
    closer: str
    """The line that closes a fence. Empty for a table."""


def find_blocks(text: str) -> Iterator[Block]:
    """Yield a text's fences and tables in order. A fence that is never closed runs to the end."""
    lines = _LINE.finditer(text)
    previous, line = None, next(lines, None)
    while line:
        content = line[0].rstrip("\r\n")
        if fence := _FENCE.fullmatch(content):
            closing = (each for each in lines if _closes(each[0], fence["marker"]))
            end = next((each.end() for each in closing), len(text))
            yield Block(line.start(), line.end(), end, fence["indent"] + fence["marker"])
            previous, line = None, next(lines, None)
        elif previous and "|" in previous[0] and _TABLE_RULE.fullmatch(content):
            after = next((each for each in lines if "|" not in each[0]), None)
            yield Block(previous.start(), line.end(), after.start() if after else len(text), "")
            previous, line = None, after
        else:
            previous, line = line, next(lines, None)


def _closes(line: str, marker: str) -> bool:
    bare = line.lstrip(" \t>").rstrip()
    return bare.startswith(marker) and not bare.strip(marker[0])
