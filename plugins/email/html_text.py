"""HTML mail as text, in which a quotation and a signature look as they do in plain mail.

The converters that build a tree take minutes over a long list, and a forward can hold anything.
"""

import re
from html.parser import HTMLParser

_HIDDEN = ("style", "script", "title")
_PARAGRAPHS = ("p", "table", "ul", "ol", "h1", "h2", "h3", "h4", "h5", "h6", "hr")
_LINES = ("div", "tr", "li", "dt", "dd", "center", "section")
_STRUCK = ("s", "del", "strike")
_SIGNATURE = re.compile(r"signature|ntes-pcmail-sign", re.IGNORECASE)
_SPACES = re.compile(r"[ \t\r\n\f]+")
_DEEPEST_QUOTE = 10


def html_text(page: str) -> str:
    reader = _Reader()
    # The tag makes it give up the last text. On older Pythons, close() can take quadratic time.
    reader.feed(f"{page}<p>")
    return "\n".join(reader.lines).replace("\xa0", " ")


class _Reader(HTMLParser):
    """Writes lines as it goes, with marks for lists, cells and struck-out words."""

    def __init__(self) -> None:
        super().__init__()
        self.lines: list[str] = []
        self._line: list[str] = []
        self._depth = 0
        self._hidden_by = ""
        self._is_code = False
        self._link = ""
        self._numbers: list[int | None] = []
        """For each open list, how many items it has had, or None if they are not numbered."""

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        given = {name: value or "" for name, value in attrs}
        self._at_edge_of(tag)
        if tag in _HIDDEN:
            self._hidden_by = tag
        elif tag == "br":
            self._end_line(even_if_empty=True)
        elif tag == "blockquote":
            self._depth += 1
        elif tag == "pre":
            self._is_code = True
        elif tag in ("ul", "ol"):
            self._numbers.append(0 if tag == "ol" else None)
        elif tag == "li":
            self._line.append(self._next_marker())
        elif tag in ("td", "th") and self._line:
            self._line.append(" | ")
        elif tag == "img" and given.get("alt"):
            self._line.append(f"(picture: {given['alt']})")
        elif tag == "a" and given.get("href", "").startswith("http"):
            self._link = given["href"]
        elif tag == "div" and _SIGNATURE.search(given.get("id", "") + given.get("class", "")):
            self.lines += [] if self._depth else ["-- "]

    def handle_endtag(self, tag: str) -> None:
        self._at_edge_of(tag)
        if tag == self._hidden_by:
            self._hidden_by = ""
        elif tag == "blockquote":
            self._depth = max(self._depth - 1, 0)
        elif tag == "pre":
            self._is_code = False
        elif tag in ("ul", "ol"):
            del self._numbers[-1:]
        elif tag == "a" and self._link:
            # A client links an address that was typed, which must stay as it was in a command.
            shown = self._line[-1].strip().rstrip("/") if self._line else ""
            is_shown = shown and self._link.rstrip("/").endswith(f"/{shown.split('//')[-1]}")
            self._line += [] if is_shown else [f" ({self._link})"]
            self._link = ""

    def handle_data(self, data: str) -> None:
        if self._hidden_by:
            return
        first, *rest = data.split("\n") if self._is_code else [_SPACES.sub(" ", data)]
        self._line += [first] if self._line or self._is_code or first.strip(" ") else []
        for line in rest:
            self._end_line(even_if_empty=True)
            self._line.append(line)

    def parse_marked_section(self, i: int, report: bool = True) -> int:
        # Outlook writes <![if ...]>, and older Pythons raise for a word that they do not know.
        end = self.rawdata.find(">", i)
        return end + 1 if end >= 0 else -1

    def _at_edge_of(self, tag: str) -> None:
        if tag in _STRUCK:
            self._line.append("~~")
        elif tag in (*_PARAGRAPHS, *_LINES, "blockquote", "pre"):
            self._end_line()
        if tag in _PARAGRAPHS and self.lines and self.lines[-1].strip("> "):
            self._end_line(even_if_empty=True)

    def _next_marker(self) -> str:
        if not self._numbers or (count := self._numbers[-1]) is None:
            return "- "
        self._numbers[-1] = count + 1
        return f"{count + 1}. "

    def _end_line(self, *, even_if_empty: bool = False) -> None:
        text, self._line = "".join(self._line), []
        if text.strip() or even_if_empty:
            marks = "> " * min(self._depth, _DEEPEST_QUOTE)
            self.lines.append(marks + (text if self._is_code else text.strip(" ")))
