"""Writing text for WeChat, whose app reads every message as Markdown and knows no escapes."""

import re

from ...core import Dialect

_WORD = re.compile(r"[!-~]+")
_READ_AS_MARKUP = re.compile(r"[*_`]|~~|\]\(|<[A-Za-z/!]|&#?\w+;|\\\W")
_BACKTICKS = re.compile(r"`+")
_CODE_EDGE = "\0"  # Marks both ends of inline code until two that touch have been kept apart.


def rendered(text: str, markdown: bool) -> str:
    """Return a text as it is to be sent. This can be slow, so call it in a thread."""
    dialect, text = _WeChatMarkdown(), text.replace(_CODE_EDGE, "")
    marked = dialect.render(text) if markdown else dialect.text(text)
    return marked.replace(_CODE_EDGE * 2, " ").replace(_CODE_EDGE, "")


class _WeChatMarkdown(Dialect):
    """What Tencent's client lets through, without italics, which the app cannot draw in Chinese.

    The app drops the address of a link, so that is written out.
    """

    def text(self, text: str) -> str:
        """Put each word that the app would take characters from, such as a_b_c, in inline code."""
        return _WORD.sub(lambda w: self.code(w[0]) if _READ_AS_MARKUP.search(w[0]) else w[0], text)

    def bold(self, inner: str) -> str:
        return f"**{inner}**"

    def struck(self, inner: str) -> str:
        return f"~~{inner}~~"

    def code(self, text: str) -> str:
        fence, space = _fence(text, 1), " " if "`" in text else ""
        return f"{_CODE_EDGE}{fence}{space}{text}{space}{fence}{_CODE_EDGE}"

    def code_block(self, text: str, language: str) -> str:
        return f"{_fence(text, 3)}{language}\n{text}\n{_fence(text, 3)}"

    def heading(self, inner: str, level: int) -> str:
        return f"{'#' * level} {inner}" if level <= 4 else self.bold(inner)

    def table(self, rows: list[list[str]]) -> str | None:
        if any("|" in cell for row in rows for cell in row):
            return None
        lines = [rows[0], ["---"] * len(rows[0]), *rows[1:]]
        return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _fence(code: str, shortest: int) -> str:
    return "`" * max([shortest, *(len(run) + 1 for run in _BACKTICKS.findall(code))])
