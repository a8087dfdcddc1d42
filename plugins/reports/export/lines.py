"""Breaking text into lines for a PDF.

fpdf2 can break either at spaces or anywhere, and Chinese with English in it needs both.
"""

import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import regex

from .fonts import Face, Fonts
from .text import Run

_NEVER_FIRST = frozenset("，。、；：！？）】》〉」』”’…—％,.;:!?)]}% ")
_NEVER_LAST = frozenset("（【《〈「『“‘([{")
_INVISIBLE = regex.compile(r"[\p{Default_Ignorable_Code_Point}\p{Cf}]")
_ODD_SPACE = regex.compile(r"[^\S\n\u3000]")


@dataclass(frozen=True)
class Piece:
    """Text in one font on one line."""

    text: str
    run: Run
    face: Face
    size: float
    width: float


class _Glyph(NamedTuple):
    character: str
    run: Run
    face: Face
    size: float
    width: float


Line = list[Piece]


def wrap(runs: list[Run], size: float, width: float, fonts: Fonts) -> list[Line]:
    """Break runs into lines that are at most ``width`` points wide."""
    lines: list[list[_Glyph]] = [[]]
    used = 0.0
    for word in _words(_glyphs(runs, size, fonts)):
        needed = sum(glyph.width for glyph in word if not glyph.character.isspace())
        if used and needed <= width < used + needed:
            lines.append([])
            used = 0
        for glyph in word:
            too_far = used and used + glyph.width > width + 0.01 and glyph.character != " "
            if too_far or glyph.character == "\n":
                lines.append([])
                used = 0
            if glyph.character != "\n":
                lines[-1].append(glyph)
                used += glyph.width
    return [_pieces(line) for line in lines]


def _glyphs(runs: list[Run], size: float, fonts: Fonts) -> Iterator[_Glyph]:
    for run in runs:
        scaled = size
        if run.is_citation:
            scaled *= 0.75
        elif run.code or run.unsupported:
            scaled *= 0.92
        text = _ODD_SPACE.sub(" ", _INVISIBLE.sub("", unicodedata.normalize("NFC", run.text)))
        for character in text:
            shown = character.replace("\n", " ")
            face = fonts.choose(shown, run.bold, run.italic, run.code)
            yield _Glyph(character, run, face, scaled, face.widths[ord(shown)] * scaled)


def _words(glyphs: Iterator[_Glyph]) -> Iterator[list[_Glyph]]:
    word: list[_Glyph] = []
    for glyph in glyphs:
        if word and _may_break(word[-1], glyph):
            yield word
            word = []
        word.append(glyph)
    yield word


def _may_break(before: _Glyph, after: _Glyph) -> bool:
    left, right = before.character, after.character
    if left == "\n":
        return True
    if after.run.is_citation or right in _NEVER_FIRST or left in _NEVER_LAST:
        return False
    if after.run.unsupported and before.run is after.run:
        return False
    return left in " /-" or any(unicodedata.east_asian_width(c) in "WF" for c in (left, right))


def _pieces(glyphs: list[_Glyph]) -> Line:
    while glyphs and glyphs[-1].character == " ":
        glyphs.pop()
    line = []
    for (run, face, size), group in groupby(glyphs, lambda each: (each.run, each.face, each.size)):
        same = list(group)
        text = "".join(glyph.character for glyph in same)
        line.append(Piece(text, run, face, size, sum(glyph.width for glyph in same)))
    return line
