"""Reading one HTML table, from a page or from Markdown. It needs no library."""

import re
from html.parser import HTMLParser

from .tables import Span, Table, laid_out

# The limits that HTML sets.
_MOST_COLUMNS = 1000
_MOST_ROWS = 65534
_BREAKS = {"br", "p", "div", "li", "dd", "dt", "table"}
_GROUPS = ("thead", "tbody", "tfoot")


def html_table(markup: str, heading: str = "") -> Table:
    """Parse a ``<table>`` whose hidden text is gone and whose superscripts are marked."""
    parser = _TableParser()
    parser.feed(markup)
    parser.close()
    parser.end_cell()
    # A span ends with its group of rows, and the foot is shown last wherever it is written.
    groups = sorted(parser.groups, key=lambda group: group[0] == "tfoot")
    rows = [row for _, group in groups for row in laid_out(group)]
    marked = parser.are_header.index(False) if False in parser.are_header else 0
    return Table(rows, heading, caption=parser.caption, header_rows=sum(map(any, rows[:marked])))


class _TableParser(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.caption = ""
        self.groups: list[tuple[str, list[list[Span]]]] = [("", [])]
        self.are_header: list[bool] = []
        self._open: tuple[str, dict[str, str | None]] | None = None
        self._text: list[str] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag in _BREAKS:
            self._text.append("\n")
        elif tag in (*_GROUPS, "tr", "td", "th", "caption"):
            self.end_cell()
            if tag in _GROUPS:
                self.groups.append((tag, []))
            elif tag == "tr" or (tag != "caption" and not self.groups[-1][1]):
                self.groups[-1][1].append([])
                self.are_header.append(True)
            if tag in ("td", "th", "caption"):
                self._open = tag, dict(attrs)

    def handle_endtag(self, tag: str) -> None:
        if tag in ("td", "th", "caption", "tr"):
            self.end_cell()
        elif tag in _BREAKS:
            self._text.append("\n")

    def handle_data(self, data: str) -> None:
        self._text.append(data)

    def end_cell(self) -> None:
        opened, text = self._open, "".join(self._text).strip()
        self._open, self._text = None, []
        if opened and opened[0] == "caption":
            self.caption = text
        elif opened:
            tag, attributes = opened
            columns = min(_number(attributes.get("colspan")) or 1, _MOST_COLUMNS)
            rows = _number(attributes.get("rowspan")) or _MOST_ROWS
            group, table = self.groups[-1]
            table[-1].append(Span(text, columns, rows))
            if tag == "td" and text and group != "thead":
                self.are_header[-1] = False


def _number(value: str | None) -> int:
    found = re.match(r"\s*(\d{1,9})", value or "")
    return int(found[1]) if found else 1
