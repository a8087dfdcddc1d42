"""Styled text and tables as HTML."""

from html import escape

from .maths import formula_of
from .tables import Cell, Table, text_of
from .text import Run, ems

_LONG_CELL_EMS = 10


def run_html(run: Run) -> str:
    html = escape(run.text).replace("\n", "<br>")
    if run.formula and (formula := formula_of(run.text)):
        kind = "display" if formula.is_display else "inline"
        html = f'<span class="formula {kind}">{formula.mathml}</span>'
    elif run.formula or run.code:
        html = f"<code>{html}</code>"
    tags = {"strong": run.bold, "em": run.italic, "s": run.struck}
    for tag in filter(tags.get, tags):
        html = f"<{tag}>{html}</{tag}>"
    if run.link:
        html = f'<a href="{escape(run.link)}">{html}</a>'
    if run.standing:
        return f'<span class="mark {run.standing}">{html}</span>'
    return f"<sup>{html}</sup>" if run.is_citation else html


def table_html(table: Table) -> str:
    """Return a table in a box that scrolls sideways."""
    rows = []
    for number, row in enumerate(table.rows):
        tag = "th" if table.has_header and not number else "td"
        cells = (_cell(tag, *each) for each in zip(row, table.alignments, strict=True))
        anchor = f' id="{table.anchors[number]}"' if table.anchors else ""
        rows.append(f"<tr{anchor}>{''.join(cells)}</tr>\n")
    head = f"<thead>{rows.pop(0)}</thead>" if table.has_header else ""
    return f'<div class="scroll"><table>{head}<tbody>{"".join(rows)}</tbody></table></div>\n'


def _cell(tag: str, cell: Cell, side: str) -> str:
    if tag == "th" and not cell:
        tag = "td"

    size = "long" if ems(text_of(cell)) > _LONG_CELL_EMS else "short"
    return f'<{tag} class="{side} {size}">{"".join(map(run_html, cell))}</{tag}>'
