"""Placing a report on pages. Blocks become strips one line high, and strips fill pages."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from . import blocks
from .blocks import INDENT, MARGIN, STYLES, TEXT_WIDTH, Block, Paragraph, Table
from .fonts import Fonts
from .lines import Line, wrap
from .text import Run

_PADDING = 5.0
_TABLE_SIZE = 9.5
_MAX_KEPT_TOGETHER = 14
"""The most strips that move to the next page together. A longer series is split."""


@dataclass(frozen=True)
class Text:
    """A line of text in a strip, ``x`` points from the left margin."""

    x: float
    line: Line
    colour: str = blocks.INK


@dataclass(frozen=True)
class Fill:
    """A coloured rectangle as high as its strip, ``x`` points from the left margin."""

    x: float
    width: float
    colour: str


@dataclass
class Strip:
    """A horizontal slice of a page that is never split: a line of text, a rule or blank space."""

    height: float
    fills: list[Fill] = field(default_factory=list)
    texts: list[Text] = field(default_factory=list)
    keep: bool = False
    """Whether it must stay on the same page as the next strip."""
    opens: Paragraph | None = None
    header: list["Strip"] = field(default_factory=list)
    """The table header to repeat above it if it is first on its page."""


Page = list[tuple[float, Strip]]


def width_of(line: Line) -> float:
    return sum(piece.width for piece in line)


def paginate(content: Iterable[Block], fonts: Fonts, leading: float) -> list[Page]:
    pages: list[Page] = [[]]
    y, bottom = MARGIN, blocks.PAGE_HEIGHT - MARGIN
    for group in _kept_together(_strips(content, fonts, leading)):
        if pages[-1] and y + sum(strip.height for strip in group) > bottom:
            pages.append([])
            y, group = MARGIN, group[0].header + group
        for strip in group:
            if pages[-1] or strip.fills or strip.texts:
                pages[-1].append((y, strip))
                y += strip.height
    return pages


def _kept_together(strips: Iterable[Strip]) -> Iterator[list[Strip]]:
    group: list[Strip] = []
    for strip in strips:
        group.append(strip)
        if not strip.keep or len(group) == _MAX_KEPT_TOGETHER:
            yield group
            group = []
    if group:
        yield group


def _strips(content: Iterable[Block], fonts: Fonts, leading: float) -> Iterator[Strip]:
    space = 0.0
    for block in content:
        if isinstance(block, Table):
            yield Strip(max(space, 7), keep=True)
            yield from _table(block, fonts, leading)
            space = 11
        else:
            style = STYLES[block.kind]
            yield Strip(max(space, style.before), keep=True)
            yield from _paragraph(block, fonts, 1.35 if style.bold else leading)
            space = block.space_after


def _paragraph(block: Paragraph, fonts: Fonts, leading: float) -> list[Strip]:
    if block.kind == "rule":
        return [Strip(1, [Fill(0, TEXT_WIDTH, blocks.ACCENT)])]
    style = STYLES[block.kind]
    left = style.indent + INDENT * min(block.depth, 8)
    fills = [Fill(left, TEXT_WIDTH - left, style.fill)] if style.fill else []
    fills += [Fill(left, 2.25, style.bar)] if style.bar else []
    x = left + (10 if fills else 0)
    spare = 8 if style.fill else 0
    if block.kind == "entry":
        spare = 30  # Room for the page number.
    runs = [replace(run, bold=True) for run in block.runs] if style.bold else block.runs
    strips = [
        Strip(style.size * leading, fills, [Text(x, line, style.colour)], keep=style.bold)
        for line in wrap(runs, style.size, TEXT_WIDTH - x - spare, fonts)
    ]
    strips[0].opens = block
    if block.marker:
        marker = wrap([Run(block.marker)], style.size, TEXT_WIDTH, fonts)[0]
        strips[0].texts.insert(0, Text(left - width_of(marker) - 6, marker, blocks.MUTED))
    if len(strips) > 1:  # No line is left alone at the top or the bottom of a page.
        strips[0].keep = strips[-2].keep = True
    if block.kind in ("reference", "address"):
        strips[-1].keep = True
    if style.fill:
        strips[-1].keep = True
        return [Strip(_PADDING, fills, keep=True), *strips, Strip(_PADDING, fills)]
    return strips


def _table(table: Table, fonts: Fonts, leading: float) -> Iterator[Strip]:
    widths = blocks.column_widths(table)
    header: list[Strip] = []
    for index, row in enumerate(table.rows):
        is_header = table.has_header and index == 0
        fills = [Fill(0, TEXT_WIDTH, blocks.SHADE)] if is_header else []
        strips: list[Strip] = []
        left = 0.0
        for runs, width, side in zip(row, widths, table.alignments, strict=True):
            room = width - 2 * _PADDING
            for number, line in enumerate(wrap(runs, _TABLE_SIZE, room, fonts)):
                if number == len(strips):
                    strips.append(Strip(_TABLE_SIZE * leading, fills))
                shift = (room - width_of(line)) * {"left": 0, "center": 0.5, "right": 1}[side]
                strips[number].texts.append(Text(left + _PADDING + shift, line))
            left += width
        rule = Strip(0.5, [Fill(0, TEXT_WIDTH, blocks.RULE)])
        strips = [Strip(3, fills), *strips, Strip(3, fills), rule]
        for strip in strips:
            strip.keep, strip.header = is_header or strip is not rule, header
        if is_header and len(strips) < _MAX_KEPT_TOGETHER:
            header = strips
        yield from strips
