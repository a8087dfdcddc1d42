"""Markdown as the HTML that Telegram accepts."""

import html
import re

from ...core import Dialect

_TAG = re.compile(r"<[^>]*>")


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
        return f'<a href="{html.escape(url)}">{inner}</a>'

    def quote(self, inner: str) -> str:
        return f"<blockquote>{inner}</blockquote>"


def visible(markup: str) -> str:
    """Return the text without its tags, which is what Telegram counts toward the length limit."""
    return html.unescape(_TAG.sub("", markup))


def entity_count(markup: str) -> int:
    return markup.count("</")
