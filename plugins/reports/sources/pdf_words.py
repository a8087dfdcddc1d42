"""The words and the ruled lines of a PDF page, with their places, and joining words into text.

Coordinates are in points. They grow to the right and downward, as the text is read.
"""

import ctypes
import math
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from string import ascii_letters, digits
from typing import Any, NamedTuple

import pypdfium2.raw as raw

from .superscripts import raised

# Fonts often map to ligatures, and to radicals that only look like Chinese characters.
_LOOK_ALIKES = re.compile(r"[\u2f00-\u2fd5\ufb00-\ufb06]")
_RIGHT_TO_LEFT = re.compile(r"[\u0590-\u08ff]")
_THIN = 2.5
_MOST_SEGMENTS = 2000
# In units of the font's size.
_WORD_GAP = 0.2
_COLUMN_GAP = 0.85
_SUPERSCRIPT_SIZE, _SUPERSCRIPT_RISE = 0.65, 0.35
# How high a character's lowest point has to be for it to be a font's own superscript.
_HIGH_INK = dict.fromkeys(f"{digits}{ascii_letters}(),+", 0.25) | dict.fromkeys("-−–", 0.42)


@dataclass(slots=True)
class Word:
    """A word, or several that stand together on a line. ``order`` is its place in the file."""

    text: str
    left: float
    right: float
    baseline: float
    size: float
    order: int

    @property
    def middle(self) -> float:
        return (self.left + self.right) / 2


class Rule(NamedTuple):
    """A straight line along one axis: ``at`` is its place on the other."""

    at: float
    start: float
    end: float


@dataclass
class PageContent:
    """What is drawn on a page. ``turned`` is the text that runs across the rest."""

    words: list[Word]
    turned: str
    horizontal: list[Rule]
    vertical: list[Rule]


def page_content(page: Any) -> PageContent:
    """Read a page's words, apart from those that are struck out, and its lines."""
    by_turn = _characters(page)
    turn = max(by_turn, key=lambda each: len(by_turn[each]), default=0)
    characters = by_turn.pop(turn, [])
    horizontal, vertical = _rules(page, turn) if characters else ([], [])
    struck, strokes = _struck(characters, [*horizontal, *_strike_outs(page, turn)])
    for each in characters if struck else ():
        # It keeps its place, or the hole would pass for a gap between columns.
        each.text = "" if each.order in struck else each.text
    words = _words(characters)
    turned = " ".join(word.text for others in by_turn.values() for word in _words(others))
    return PageContent(
        words, turned, [each for each in horizontal if each not in strokes], vertical
    )


def phrases_of(words: Iterable[Word]) -> list[Word]:
    """Join the words that no wide gap parts, marking those that are raised, in the file's order."""
    groups: list[list[Word]] = []
    by_line: dict[int, list[list[Word]]] = defaultdict(list)
    for word in sorted(words, key=lambda each: each.left):
        line, reach = round(word.baseline / 4), min(math.ceil(word.size / 4), 20)
        near = (g for n in range(line - reach, line + reach + 1) for g in by_line.get(n, [])[-2:])
        fitting = [group for group in near if _goes_on(group, word)]
        if fitting:
            min(fitting, key=lambda g: abs(_anchor(g).baseline - word.baseline)).append(word)
        else:
            groups.append([word])
            by_line[line].append(groups[-1])
    return sorted((each for each in map(_joined, groups) if each.text), key=lambda w: w.order)


def _anchor(group: list[Word]) -> Word:
    return max(reversed(group[-3:]), key=lambda each: round(each.size, 1))


def _goes_on(group: list[Word], word: Word) -> bool:
    anchor = _anchor(group)
    size = max(anchor.size, word.size)
    slack = 0.62 if min(anchor.size, word.size) < 0.95 * size else 0.45
    gap = word.left - group[-1].right
    return (
        abs(anchor.baseline - word.baseline) < slack * size and -size / 2 < gap < _COLUMN_GAP * size
    )


def _joined(group: list[Word]) -> Word:
    if any(_RIGHT_TO_LEFT.match(word.text) for word in group):
        texts = [word.text + " " for word in sorted(group, key=lambda each: each.order)]
    else:
        texts = []
        for at, word in enumerate(group):
            is_apart = at and word.left - group[at - 1].right > 0.12 * word.size
            base = max(group[max(at - 3, 0) : at + 2], key=lambda w: (round(w.size), w.baseline))
            is_raised = base.baseline - word.baseline > 0.18 * base.size and len(word.text) < 12
            texts.append(" " * is_apart + (raised(word.text) if is_raised else word.text))
    text = _LOOK_ALIKES.sub(lambda found: unicodedata.normalize("NFKC", found[0]), "".join(texts))
    sizes = Counter[tuple[float, float]]()
    for word in group:
        sizes[word.size, word.baseline] += len(word.text) * round(word.size) ** 3
    size, baseline = max(sizes, key=sizes.__getitem__)
    order = min(word.order for word in group)
    return Word(text.strip(), group[0].left, group[-1].right, baseline, size, order)


def _turned(x: float, y: float, turn: int) -> tuple[float, float]:
    return ((x, -y), (y, x), (-x, y), (-y, -x))[turn]


def _characters(page: Any) -> dict[int, list[Word]]:
    """Return a page's characters by how many quarter turns they are set at."""
    text_page = page.get_textpage()
    handle, (left, bottom, right, top) = text_page.raw, page.get_bbox()
    box, matrix, x, y = raw.FS_RECTF(), raw.FS_MATRIX(), ctypes.c_double(), ctypes.c_double()
    found: dict[int, list[Word]] = defaultdict(list)
    order, is_in_figure = 0, False
    for at in range(text_page.count_chars()):
        code = raw.FPDFText_GetUnicode(handle, at)
        # pdfium gives 2 for the hyphen of a word that goes on in the next line.
        text = "\xad" if code == 2 else chr(min(code, 0x10FFFF))
        order += 1
        if text.isspace() or not code:
            is_in_figure = False
            continue
        raw.FPDFText_GetCharOrigin(handle, at, x, y)
        if not (left - 1 <= x.value <= right and bottom - 1 <= y.value <= top):
            continue
        raw.FPDFText_GetLooseCharBox(handle, at, box)
        raw.FPDFText_GetMatrix(handle, at, matrix)
        turn = round(math.atan2(matrix.b, matrix.a) / math.pi * 2) % 4
        size = abs(raw.FPDFText_GetFontSize(handle, at)) * math.hypot(matrix.c, matrix.d) or 1
        start, end = _turned(box.left, box.top, turn)[0], _turned(box.right, box.bottom, turn)[0]
        baseline = _turned(x.value, y.value, turn)[1]
        # A font's own superscripts have the size and baseline of the text around them. Their
        # outlines are slow to get, so they are looked at only where they could change a figure.
        is_in_figure = text in _HIGH_INK and (is_in_figure or not text.isalpha())
        if is_in_figure and baseline - _lowest_point(handle, at, turn) > _HIGH_INK[text] * size:
            baseline, size = baseline - _SUPERSCRIPT_RISE * size, _SUPERSCRIPT_SIZE * size
        found[turn].append(Word(text, min(start, end), max(start, end), baseline, size, order))
    text_page.close()
    return found


def _lowest_point(text_page: Any, at: int, turn: int) -> float:
    left, right, bottom, top = (ctypes.c_double() for _ in range(4))
    raw.FPDFText_GetCharBox(text_page, at, left, right, bottom, top)
    corners = ((left.value, bottom.value), (right.value, top.value))
    return max(_turned(x, y, turn)[1] for x, y in corners)


def _words(characters: Iterable[Word]) -> list[Word]:
    words: list[Word] = []
    latest = -1
    for each in characters:
        word = words[-1] if words else None
        if (
            word
            and each.order == latest + 1
            and abs(each.baseline - word.baseline) < 0.1 * word.size
            and max(each.left - word.right, word.left - each.right) < _WORD_GAP * word.size
        ):
            word.text += each.text
            word.left, word.right = min(word.left, each.left), max(word.right, each.right)
        else:
            words.append(each)
        latest = each.order
    for word in words:  # pdfium gives a character beyond the first 65,536 as two halves.
        if not word.text.isascii():
            word.text = word.text.encode("utf-16", "surrogatepass").decode("utf-16", "ignore")
    return words


def _struck(characters: list[Word], rules: list[Rule]) -> tuple[set[int], set[Rule]]:
    """Return the characters that a line runs through, and those lines."""
    by_line: dict[int, list[Word]] = defaultdict(list)
    for each in characters if rules else ():
        by_line[round(each.baseline - 0.32 * each.size)].append(each)
    struck, strokes = set[int](), set[Rule]()
    for rule in rules:
        near = (each for n in range(-4, 5) for each in by_line.get(round(rule.at) + n, ()))
        crossed = [
            each
            for each in near
            if rule.start < each.middle < rule.end
            and 0.17 < (each.baseline - rule.at) / each.size < 0.5
        ]
        # The grid line of a chart also runs through text, but mostly through empty space.
        if sum(each.right - each.left for each in crossed) > 0.65 * (rule.end - rule.start):
            struck.update(each.order for each in crossed)
            strokes.add(rule)
    return struck, strokes


def _strike_outs(page: Any, turn: int) -> Iterator[Rule]:
    """Yield the lines that someone drew through text as a comment."""
    for number in range(raw.FPDFPage_GetAnnotCount(page)):
        note, quad = raw.FPDFPage_GetAnnot(page, number), raw.FS_QUADPOINTSF()
        if raw.FPDFAnnot_GetSubtype(note) == raw.FPDF_ANNOT_STRIKEOUT:
            for at in range(raw.FPDFAnnot_CountAttachmentPoints(note)):
                raw.FPDFAnnot_GetAttachmentPoints(note, at, quad)
                corners = ((quad.x1, quad.y1), (quad.x2, quad.y2), (quad.x3, quad.y3))
                xs, ys = zip(*(_turned(x, y, turn) for x, y in corners), strict=True)
                yield Rule((min(ys) + max(ys)) / 2, min(xs), max(xs))
        raw.FPDFPage_CloseAnnot(note)


def _rules(page: Any, turn: int) -> tuple[list[Rule], list[Rule]]:
    horizontal, vertical = set[Rule](), set[Rule]()
    for points, is_stroked in _outlines(page):
        xs, ys = zip(*(points := [_turned(x, y, turn) for x, y in points]), strict=True)
        # A filled shape is a line only if it is thin. Word draws all its borders so.
        diagonal = [((min(xs), min(ys)), (max(xs), max(ys)))]
        for (x1, y1), (x2, y2) in pairwise(points) if is_stroked else diagonal:
            if abs(y2 - y1) < _THIN < abs(x2 - x1):
                horizontal.add(Rule((y1 + y2) / 2, min(x1, x2), max(x1, x2)))
            elif abs(x2 - x1) < _THIN < abs(y2 - y1):
                vertical.add(Rule((x1 + x2) / 2, min(y1, y2), max(y1, y2)))
    return sorted(horizontal), sorted(vertical)


def _outlines(page: Any) -> Iterator[tuple[list[tuple[float, float]], bool]]:
    """Yield the corners of each shape that is drawn, and whether its outline is."""
    x, y, fill, stroke = ctypes.c_float(), ctypes.c_float(), ctypes.c_int(), ctypes.c_int()
    for path in page.get_objects([raw.FPDF_PAGEOBJ_PATH]):
        if (count := raw.FPDFPath_CountSegments(path)) > _MOST_SEGMENTS:
            continue
        matrix, owner = path.get_matrix(), path
        while owner := owner.container:
            matrix = matrix.multiply(owner.get_matrix())
        raw.FPDFPath_GetDrawMode(path, fill, stroke)
        shapes: list[list[tuple[float, float]]] = []
        for at in range(count):
            segment = raw.FPDFPath_GetPathSegment(path, at)
            raw.FPDFPathSegment_GetPoint(segment, x, y)
            if not shapes or raw.FPDFPathSegment_GetType(segment) == raw.FPDF_SEGMENT_MOVETO:
                shapes.append([])
            shapes[-1].append(matrix.on_point(x.value, y.value))
        yield from ((shape, bool(stroke.value)) for shape in shapes)
