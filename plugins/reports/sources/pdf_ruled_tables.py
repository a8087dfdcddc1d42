"""Finding the tables of a PDF page by their borders."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any

from pdfplumber import table as plumber

from .headers import filled
from .pdf_tables import Found, cell_text, holds_figure, holds_year
from .pdf_words import PageContent, Rule, Word, phrases_of
from .tables import Row

_Edge = dict[str, Any]

_SNAP = 3
_MOST_RULES = 400


def ruled_tables(content: PageContent) -> Iterator[Found]:
    """Yield the tables that have a border between all their cells."""
    edges = [*_edges(content.horizontal, "h"), *_edges(content.vertical, "v")]
    edges = _merged(edges) if content.vertical else []
    if len(edges) > _MOST_RULES:  # A map or a chart, whose crossings would take minutes.
        return
    edges = _merged([*edges, *_outer_borders(edges)])
    cells = plumber.intersections_to_cells(plumber.edges_to_intersections(edges, _SNAP, _SNAP))
    for boxes in plumber.cells_to_tables(cells):
        xs = sorted({x for left, _, right, _ in boxes for x in (left, right)})
        ys = sorted({y for _, top, _, bottom in boxes for y in (top, bottom)})
        inside: dict[tuple[int, int], list[Word]] = defaultdict(list)
        for word in content.words:
            row = bisect_right(ys, word.baseline - 0.3 * word.size) - 1
            inside[row, bisect_right(xs, word.middle) - 1].append(word)
        rows: list[Row] = [[""] * (len(xs) - 1) for _ in ys[1:]]
        taken: list[Word] = []
        crowded = 0
        for left, top, right, bottom in boxes:
            across = range(bisect_left(xs, left), bisect_left(xs, right))
            down = range(bisect_left(ys, top), bisect_left(ys, bottom))
            words = [word for row in down for at in across for word in inside.pop((row, at), [])]
            parts = phrases_of(words)
            crowded += sum(holds_figure(part) for part in parts) > 1 and not _is_wrapped(
                parts, right
            )
            taken += words
            for row in down:
                rows[row][across[0] : across[-1] + 1] = [
                    cell_text(parts),
                    *[None] * (len(across) - 1),
                ]
        # Several figures in one box, or figures below a boxed header: only alignment can tell.
        is_only_header = len(rows) < 3 and not any(
            holds_figure(w) and not holds_year(w) for w in taken
        )
        is_only_header = is_only_header and any(
            ys[-1] < word.baseline < ys[-1] + 2 * word.size
            and word.left > xs[1]
            and holds_figure(word)
            for word in content.words
        )
        if any(len(filled(row)) > 1 for row in rows) and crowded < 2 and not is_only_header:
            yield Found(rows, list(pairwise(xs)), taken)


def _merged(edges: list[_Edge]) -> list[_Edge]:
    return plumber.merge_edges(edges, _SNAP, _SNAP, _SNAP, _SNAP)


def _edges(rules: Iterable[Rule], orientation: str) -> Iterator[_Edge]:
    for at, start, end in rules:
        x0, x1, top, bottom = (start, end, at, at) if orientation == "h" else (at, at, start, end)
        box = {"x0": x0, "x1": x1, "top": top, "bottom": bottom, "doctop": top}
        size = {"width": x1 - x0, "height": bottom - top}
        yield {**box, **size, "orientation": orientation, "object_type": "line"}


def _outer_borders(edges: list[_Edge]) -> Iterator[_Edge]:
    """Yield the frames of tables, whose sides Chinese reports and LaTeX leave open."""
    across = [edge for edge in edges if edge["orientation"] == "h"]
    for edge in (each for each in edges if each["orientation"] == "v"):
        ends = (edge["top"], edge["bottom"])
        met = [
            each
            for each in across
            if each["x0"] + _SNAP < edge["x0"] < each["x1"] - _SNAP
            and ends[0] - _SNAP <= each["top"] <= ends[1] + _SNAP
        ]
        if met:
            usual = sorted(met, key=lambda each: each["width"])[len(met) * 2 // 3]
            sides = (usual["x0"], usual["x1"])
            open_ends = (y for y in ends if all(abs(each["top"] - y) > _SNAP for each in met))
            yield from _edges((Rule(x, *ends) for x in sides), "v")
            yield from _edges((Rule(y, *sides) for y in open_ends), "h")


def _is_wrapped(parts: list[Word], right: float) -> bool:
    """Return whether the lines of a cell are one long number that did not fit its width."""
    return (
        len(parts) == 2 and len(parts[0].text) > 8 and right - parts[0].right < 1.5 * parts[0].size
    )
