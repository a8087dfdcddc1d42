"""Markdown as the HTML that Telegram accepts."""

import html
import re

from ...core import Dialect

_TAG = re.compile(r"<[^>]*>")
_WEB_ADDRESS = re.compile(
    r"https?://(?:[a-z0-9-]+\.)+[a-z0-9-]+(?::(?P<port>\d{1,5}))?(?=[/?#]|$)", re.IGNORECASE
)


class TelegramHtml(Dialect):
    """Renders Markdown as the subset of HTML that the Bot API accepts."""

    def text(self, text: str) -> str:
        return html.escape(text, quote=False)

    def bold(self, inner: str) -> str:
        return f"<b>{inner}</b>"

    def italic(self, inner: str) -> str:
        return f"<i>{inner}</i>"

    def struck(self, inner: str) -> str:
        return f"<s>{inner}</s>"

    def code(self, text: str) -> str:
        return f"<code>{html.escape(text, quote=False)}</code>"

    def code_block(self, text: str, language: str) -> str:
        marked = f' class="language-{language}"' if language else ""
        return f"<pre><code{marked}>{html.escape(text, quote=False)}</code></pre>"

    def link(self, inner: str, url: str) -> str:
        if not can_link(url):
            return super().link(inner, url)
        return f'<a href="{html.escape(url)}">{inner}</a>'

    def quote(self, inner: str) -> str:
        return f"<blockquote>{inner}</blockquote>"


def can_link(url: str) -> bool:
    """Return whether Telegram keeps a link to this address as it is.

    Without an error, it drops one whose host has no dot, and takes a mail address for a web site.
    """
    address = _WEB_ADDRESS.match(url)
    return address is not None and 0 < int(address["port"] or 80) < 2**16


def visible(markup: str) -> str:
    """Return the text without its tags, which is what Telegram counts toward the length limit."""
    return html.unescape(_TAG.sub("", markup))


def entity_count(markup: str) -> int:
    return markup.count("</")
