"""The report as a PDF: its blocks become plain data, which ``static/report.typ`` lays out."""

from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ..document import Document
from . import blocks, tables
from .blocks import Block, Figure, Paragraph
from .charts import WIDE
from .drawing import draw
from .maths import formula_of
from .tables import Table, fitted, is_long
from .text import Run
from .typesetter import Typesetter

Data = dict[str, Any]

_TEMPLATE = Path(__file__).parent / "static/report.typ"


def as_pdf(document: Document, font: Path | None) -> bytes:
    typesetter = Typesetter(font, document.language)
    writer = _Writer(typesetter)
    content = [each for block in blocks.blocks_of(document) for each in writer.block(block)]
    typesetter.require("".join(_strings(content)))
    main, chinese = typesetter.families[0], typesetter.chinese
    data = {
        "title": document.title,
        "language": document.language,
        "blocks": content,
        "fonts": {"text": typesetter.families, "mono": typesetter.mono, "chinese": chinese},
        "has-bold": {"text": main in typesetter.bold, "chinese": chinese in typesetter.bold},
        "has-italic": main in typesetter.italic,
        "styles": {kind: asdict(style) for kind, style in blocks.STYLES.items()},
        "colours": {
            name: getattr(blocks, name.upper())
            for name in ("ink", "muted", "accent", "rule", "shade")
        },
        "marks": blocks.MARK_COLOURS,
        "margin": blocks.MARGIN,
        "indent": blocks.INDENT,
        "padding": tables.PADDING,
        "longest-word": tables.LONGEST_WORD,
    }
    return typesetter.pdf(_TEMPLATE.read_bytes(), data)


def _strings(value: object) -> Iterator[str]:
    """Yield all the text of some blocks that is printed."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for each in value:
            yield from _strings(each)
    elif isinstance(value, dict):
        yield from _strings([each for key, each in value.items() if key != "url"])


class _Writer:
    """Turns blocks into the template's data. Anchors become numbers, each with one target."""

    def __init__(self, typesetter: Typesetter) -> None:
        self._typesetter = typesetter
        self._numbers: dict[str, int] = {}
        self._placed: set[str] = set()

    def block(self, block: Block) -> Iterator[Data]:
        if isinstance(block, Paragraph):
            yield {
                "kind": block.kind,
                "runs": [self._run(run) for run in block.runs],
                "depth": min(block.depth, 8),
                "marker": block.marker,
                "after": block.space_after,
                "label": self._label(block.anchor),
            }
        elif isinstance(block, Figure):
            drawing = draw(block.chart, WIDE)
            svg = self._typesetter.styled(drawing.svg)
            yield {"kind": "chart", "svg": svg, "description": drawing.description}
            if not drawing.is_complete:
                yield from self._tables(block.values)
        else:
            yield from self._tables(block)

    def _tables(self, whole: Table) -> Iterator[Data]:
        for part in fitted(whole, blocks.TEXT_WIDTH):
            rows = [
                {
                    "cells": [[self._run(run) for run in cell] for cell in row],
                    "is-long": is_long(row),
                    "label": self._label(whole.anchors[number] if whole.anchors else None),
                }
                for number, row in enumerate(part.table.rows)
            ]
            layout = {"size": part.size, "widths": part.widths, "sides": part.table.alignments}
            yield {"kind": "table", "rows": rows, "has-header": whole.has_header} | layout

    def _run(self, run: Run) -> Data:
        data: Data = {"text": run.text}
        styles = ("bold", "italic", "struck", "code", "standing", "is_citation")
        data |= {name: value for name in styles if (value := getattr(run, name))}
        if run.formula and (formula := formula_of(run.text)):
            data |= {"formula": asdict(formula.tree), "is_display": formula.is_display}
        elif run.formula:
            data["code"] = True
        if run.link.startswith("#"):
            data["target"] = self._number(run.link[1:])
        elif run.link and len(run.link.encode()) < 8000:  # Typst refuses a longer address.
            data["url"] = run.link
        return data

    def _number(self, anchor: str) -> str:
        return str(self._numbers.setdefault(anchor, len(self._numbers)))

    def _label(self, anchor: str | None) -> str | None:
        if anchor is None or anchor in self._placed:
            return None
        self._placed.add(anchor)
        return self._number(anchor)
