"""A chart as SVG, for HTML, the web chat's page, DOCX and PDF.

It has no styles, which the page's policy would refuse. Text and rules take the colour of the text
around them, and the colours of the series can be seen on light and on dark paper.
"""

import math
import re
from dataclasses import dataclass
from html import escape
from itertools import combinations, groupby

from ..document import Chart
from .text import ems, one_line

_COLOURS = ("#3b78c9", "#d9730d", "#1a9a7a", "#a463c7")
# A circle, a square, a triangle and a diamond, so that colour is not all that tells lines apart.
_MARKERS = (
    "m-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0",
    "m-3.5-3.5h7v7h-7z",
    "m0-5l5 8.5h-10z",
    "m0-5l5 5l-5 5l-5-5z",
)
_SIZE, _LINE, _PLOT_HEIGHT = 12, 15, 200
_PIECE = re.compile(r"[^\s\u2e80-\uffef]+ ?|. ?")


@dataclass(frozen=True)
class Drawing:
    """A chart's SVG, and the same in words for those who cannot see it."""

    svg: str
    description: str
    is_complete: bool
    """Whether it had room for every label and value. If not, a table has to give them."""


def draw(chart: Chart, width: int) -> Drawing:
    """Draw a chart in a width of pixels. Bars lie on their side, which suits long labels."""
    canvas = _Canvas(chart, width)
    canvas.legend()
    if chart.kind == "bar":
        canvas.bars()
    else:
        canvas.lines()
    words, height = _description(chart), math.ceil(canvas.bottom + 4)
    svg = (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" '
        f'height="{height}" role="img" aria-label="{escape(words)}" font-size="{_SIZE}" '
        f'fill="currentColor">{"".join(canvas.shapes)}</svg>'
    )
    return Drawing(svg, words, canvas.is_complete)


def _description(chart: Chart) -> str:
    sentences = [chart.title]
    for series in chart.series:
        pairs = zip(chart.labels, series.written, strict=True)
        values = "; ".join(f"{label}: {written}" for label, written in pairs if written)
        sentences.append(f"{series.name} — {values}" if series.name else values)
    return one_line(". ".join(sentences))


def _pixels(text: str) -> float:
    return ems(text) * _SIZE


def _can_be_scaled(value: float) -> bool:
    return value == 0 or 1e-100 < abs(value) < 1e100


def _ticks(low: float, high: float) -> dict[float, str]:
    """Return round values that span a range, each with its label."""
    if high - low <= abs(high) * 1e-9:
        low, high = min(low, 0), max(high, 0) or float(low == 0)
    power = math.floor(math.log10((high - low) / 5))
    step = next(
        m * 10.0**power for m in (1, 2, 5, 10) if m * 10.0**power * 5 >= (high - low) * 0.999
    )
    form = f",.{max(0, -math.floor(math.log10(step) + 1e-9))}f" if -7 < power < 13 else ".6g"
    steps = range(math.floor(low / step), math.ceil(high / step) + 1)
    return {each * step: format(each * step, form).replace("-", "−") for each in steps}


class _Canvas:
    """The shapes of one chart. Each step draws below ``bottom``, and moves it down."""

    def __init__(self, chart: Chart, width: int) -> None:
        self.shapes: list[str] = []
        self.bottom = 2.0
        self.is_complete = True
        self._chart, self._width = chart, width
        self._values = [
            {at: v for at, v in enumerate(series.values) if v is not None and _can_be_scaled(v)}
            for series in chart.series
        ]
        drawn = [value for values in self._values for value in values.values()]
        self._low, self._high = min(drawn, default=0), max(drawn, default=0)

    def legend(self) -> None:
        names = [one_line(series.name) for series in self._chart.series]
        if len(names) == 1 and names[0] in self._chart.title:
            return
        x = 0.0
        for number, name in enumerate(names):
            [name] = self._wrapped(name, self._width - 18, 1)
            if x and x + 18 + _pixels(name) > self._width:
                x, self.bottom = 0, self.bottom + _LINE + 3
            self._marker(number, x + 6, self.bottom + 7)
            self._text([name], x + 16, self.bottom + 7, "start")
            x += _pixels(name) + 32
        self.bottom += _LINE + 10

    def bars(self) -> None:
        chart, low, high = self._chart, min(self._low, 0), max(self._high, 0)
        labels = [self._wrapped(label, self._width * 0.32, 3) for label in chart.labels]
        left = max((_pixels(line) for lines in labels for line in lines), default=0) + 8
        # Every value stands to the right of its bar or of the zero line.
        written = [
            [self._written(n, at) for at in range(len(labels))] for n in range(len(chart.series))
        ]
        room = max((_pixels(text) for texts in written for text in texts), default=0) + 8
        scale = (self._width - left - room) / (high - low or 1)
        zero, top = left - low * scale, self.bottom
        thickness = 20 if len(chart.series) == 1 else 14
        for at, lines in enumerate(labels):
            height = max(thickness * len(chart.series), _LINE * len(lines)) + 9
            middle = self.bottom + height / 2
            self._text(lines, left - 8, middle, "end")
            for number, values in enumerate(self._values):
                y = middle + (number - len(chart.series) / 2) * thickness
                length = values.get(at, 0) * scale
                if length:
                    self.shapes.append(
                        f'<rect x="{zero + min(length, 0):.1f}" y="{y + 1:.1f}" '
                        f'width="{abs(length):.1f}" height="{thickness - 2}" '
                        f'fill="{_COLOURS[number % 4]}"/>'
                    )
                end = zero + max(length, 0) + 5
                self._text([written[number][at]], end, y + thickness / 2, "start")
            self.bottom += height
        self._rule(f"M{zero:.1f} {top}V{self.bottom}", 0.55)

    def lines(self) -> None:
        # An axis that starts above zero is kept for values that would otherwise look level.
        is_level = self._high - self._low < max(self._high, -self._low) / 3
        low, high = (self._low, self._high) if is_level else (min(self._low, 0), max(self._high, 0))
        ticks = _ticks(low, high)
        left, top = max(map(_pixels, ticks.values())) + 8, self.bottom + 20
        step = (self._width - left) / max(len(self._chart.labels), 1)

        def y_of(value: float) -> float:
            return top + _PLOT_HEIGHT * (max(ticks) - value) / (max(ticks) - min(ticks))

        for value, label in ticks.items():
            self._rule(f"M{left:.1f} {y_of(value):.1f}H{self._width}", 0.14 if value else 0.55)
            self._text([label], left - 6, y_of(value), "end")
        points = [
            {at: (left + (at + 0.5) * step, y_of(value)) for at, value in values.items()}
            for values in self._values
        ]
        for number, line in enumerate(points):
            moves = (
                f"{'L' if at - 1 in line else 'M'}{x:.1f} {y:.1f}" for at, (x, y) in line.items()
            )
            self.shapes.append(
                f'<path d="{"".join(moves)}" fill="none" stroke="{_COLOURS[number % 4]}" '
                'stroke-width="2" stroke-linejoin="round"/>'
            )
            for x, y in line.values():
                self._marker(number, x, y)
        self._point_values(points, step)
        self.bottom = top + _PLOT_HEIGHT + 20
        self._axis_labels(left, step)

    def _point_values(self, points: list[dict[int, tuple[float, float]]], step: float) -> None:
        """Write each value by its point, if none would run into another."""
        values = sorted(
            (at, y, x, self._written(number, at), number)
            for number, line in enumerate(points)
            for at, (x, y) in line.items()
        )
        columns = (
            [y for _, y, *_ in column] for _, column in groupby(values, lambda each: each[0])
        )
        is_crowded = any(b - a < 2 * _LINE for ys in columns for a, b in combinations(ys, 2))
        if is_crowded or any(_pixels(each[3]) > step - 4 for each in values):
            self.is_complete = False
            return
        for at, y, x, text, number in values:
            beside = [
                points[number][each][1] for each in (at - 1, at + 1) if each in points[number]
            ]
            is_dip = len(points) == 1 and sum(beside) < y * len(beside)
            self._text([text], x, y + (14 if is_dip else -14), "middle")
        for series, line in zip(self._chart.series, points, strict=True):
            if any(text and at not in line for at, text in enumerate(series.written)):
                self.is_complete = False

    def _axis_labels(self, left: float, step: float) -> None:
        """Write the labels under a line's points, or every few of them if they need the room."""
        labels = self._chart.labels
        pieces = (piece.strip() for label in labels for piece in _PIECE.findall(label))
        needed = max([*map(_pixels, pieces), *(_pixels(label) / 2.5 for label in labels), 1])
        every = math.ceil((min(needed, 70) + 4) / step)
        self.is_complete &= every == 1
        wrapped = [self._wrapped(label, step * every - 4, 3) for label in labels[::every]]
        for number, lines in enumerate(wrapped):
            half = max(map(_pixels, lines)) / 2
            x = min(max(left + (number * every + 0.5) * step, half), self._width - half)
            self._text(lines, x, self.bottom + _LINE * len(lines) / 2, "middle")
        self.bottom += _LINE * max(map(len, wrapped), default=0)

    def _written(self, number: int, at: int) -> str:
        """Return a value as it was written, or "" if it is too long. A part could mislead."""
        text = one_line(self._chart.series[number].written[at]) or "–"
        if _pixels(text) > self._width * 0.36:
            self.is_complete = False
            return ""
        return text

    def _wrapped(self, text: str, room: float, most: int) -> list[str]:
        lines = [""]
        for word in _PIECE.findall(one_line(text)):
            for piece in [word] if _pixels(word.strip()) <= room else word:
                if lines[-1] and _pixels(lines[-1] + piece.strip()) > room:
                    lines.append("")
                lines[-1] += piece
        if len(lines) > most:
            self.is_complete = False
            lines[most - 1 :] = [lines[most - 1][:-2].rstrip() + "…"]
        return [line.strip() for line in lines]

    def _text(self, lines: list[str], x: float, middle: float, anchor: str) -> None:
        for number, line in enumerate(lines):
            y = middle + (number - (len(lines) - 1) / 2) * _LINE + _SIZE * 0.35
            self.shapes.append(
                f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{escape(line)}</text>'
            )

    def _marker(self, number: int, x: float, y: float) -> None:
        shape = _MARKERS[number % 4] if self._chart.kind == "line" else "m-5-5h10v10h-10z"
        self.shapes.append(f'<path d="M{x:.1f} {y:.1f}{shape}" fill="{_COLOURS[number % 4]}"/>')

    def _rule(self, path: str, opacity: float) -> None:
        self.shapes.append(f'<path d="{path}" stroke="currentColor" opacity="{opacity}"/>')
