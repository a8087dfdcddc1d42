"""Rendering Markdown as the HTML that the page is given."""

import threading
from collections import OrderedDict
from html import escape

from ...core import as_html

LONGEST_RENDERED = 100_000
"""In characters."""
_CACHE_BYTES = 2 * 2**20


class _RecentHtml:
    """The HTML of the texts that were last asked for, within a size. Any thread may use it."""

    def __init__(self) -> None:
        self._html: OrderedDict[str, str] = OrderedDict()
        self._bytes = 0
        self._lock = threading.Lock()

    def get(self, markdown: str) -> str | None:
        with self._lock:
            if (html := self._html.get(markdown)) is not None:
                self._html.move_to_end(markdown)
            return html

    def put(self, markdown: str, html: str) -> None:
        with self._lock:
            if markdown not in self._html:
                self._html[markdown] = html
                self._bytes += _size(markdown, html)
            while self._bytes > _CACHE_BYTES:
                self._bytes -= _size(*self._html.popitem(last=False))


def _size(markdown: str, html: str) -> int:
    # Four bytes are the most that a character takes, and the rest is for the entry itself.
    return 4 * (len(markdown) + len(html)) + 200


_recent = _RecentHtml()


def html_of(markdown: str) -> str:
    """Return Markdown as the page's HTML, or as preformatted text if it is very long. This blocks.

    The page itself colours the code and typesets the formulas.
    """
    if len(markdown) > LONGEST_RENDERED:
        return f'<pre class="plain">{escape(markdown)}</pre>\n'
    if (html := _recent.get(markdown)) is None:
        # The page's policy forbids inline styles. A writer's quotes are escaped, and cannot match.
        html = as_html(markdown, rich=True).replace(' style="text-align:', ' class="align-')
        _recent.put(markdown, html)
    return html
