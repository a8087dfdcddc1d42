"""What goes with a chart's drawing: its caption, its values as a table, and its HTML."""

from ..document import Chart
from .drawing import draw
from .markup import run_html, table_html
from .tables import Table
from .text import Anchors, Run, one_line

WIDE, NARROW = 640, 340
"""The widths of the drawings in pixels. A wide one would be too small to read on a phone."""


def caption_runs(chart: Chart, anchors: Anchors) -> list[Run]:
    return [Run(one_line(chart.title)), *map(anchors.citation, chart.references)]


def values_table(chart: Chart) -> Table:
    """Return a chart's values as they were written, with a row for each label."""
    rows = [[[], *([Run(one_line(series.name), bold=True)] for series in chart.series)]]
    for index, label in enumerate(chart.labels):
        values = ([Run(one_line(series.written[index]) or "–")] for series in chart.series)
        rows.append([[Run(one_line(label))], *values])
    return Table(rows, ["left", *["number"] * len(chart.series)], has_header=True)


def figure_html(chart: Chart, anchors: Anchors) -> str:
    """Return a chart in both widths, of which ``charts.css`` shows the one that fits."""
    html = f"<figcaption>{''.join(map(run_html, caption_runs(chart, anchors)))}</figcaption>"
    for name, width in (("wide", WIDE), ("narrow", NARROW)):
        drawing = draw(chart, width)
        values = "" if drawing.is_complete else table_html(values_table(chart))
        html += f'<div class="{name}">{drawing.svg}{values}</div>'
    return f'<figure class="chart">{html}</figure>\n'
