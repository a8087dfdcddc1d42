"""Writing Markdown for WeCom so that text stays text and mentions nobody."""

import re
from urllib.parse import quote

from ...core import Dialect

_INVISIBLE = "\u200b"
# WeCom looks for mentions and for a model's <think> block itself, so a backslash would not do.
_WECOM_TAG = re.compile(r"<(?=@|/?think)", re.IGNORECASE)
_EVERYONE = re.compile(r"@(?=all\b|所有人)", re.IGNORECASE)
_BLOCK_START = re.compile(r"^(?= {0,3}(?:[-+#>=]|\d+[.)](?:\s|$))| {4}| {0,3}\t)", re.MULTILINE)
_MARK = re.compile(
    r"[`*\[\]~|]|<(?=[A-Za-z/!?])|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])"
    r"|\\(?![^\W_])|\\(?=https?://)"  # Before a letter, as in a path, a backslash is no mark.
)
_URL_OR_MARK = re.compile(rf"(?P<url>https?://(?a:[\w!#$%&+,./:;=?@~-])+)|{_MARK.pattern}")
_BACKTICKS = re.compile(r"`+")


def rendered(text: str, markdown: bool) -> str:
    """Return a message's content as it is sent. This can be slow, so call it in a thread."""
    dialect = _WeComMarkdown()
    content = dialect.render(text) if markdown else dialect.text(text)
    return _EVERYONE.sub(f"@{_INVISIBLE}", _WECOM_TAG.sub(f"<{_INVISIBLE}", content))


class _WeComMarkdown(Dialect):
    """Pictures become links, so that no reader's app fetches an address that the model wrote."""

    def text(self, text: str) -> str:
        return _BLOCK_START.sub(_INVISIBLE, _URL_OR_MARK.sub(_escaped, text))

    def bold(self, inner: str) -> str:
        return _between("**", inner)

    def italic(self, inner: str) -> str:
        return _between("*", inner)

    def struck(self, inner: str) -> str:
        return _between("~~", inner)

    def code(self, text: str) -> str:
        ticks, space = _more_backticks_than(text, 1), " " if "`" in text else ""
        return f"{ticks}{space}{text}{space}{ticks}"

    def code_block(self, text: str, language: str) -> str:
        fence = _more_backticks_than(text, 3)
        return f"{fence}{language}\n{text}\n{fence}"

    def link(self, inner: str, url: str) -> str:
        # After an exclamation mark, the bracket would open a picture.
        return f"{_INVISIBLE}[{inner}]({quote(url, safe='%/:?#@!$&+,;=')})"

    def heading(self, inner: str, level: int) -> str:
        return f"{'#' * level} {inner}"

    def marker(self, number: int | None) -> str:
        return "- " if number is None else f"{number}. "

    def table(self, rows: list[list[str]]) -> str:
        cells = ([re.sub(r"(?<!\\)\|", r"\\|", cell) for cell in row] for row in rows)
        head, *body = (f"| {' | '.join(row)} |" for row in cells)
        return "\n".join([head, "|" + " --- |" * len(rows[0]), *body])


def _escaped(found: re.Match[str]) -> str:
    if url := found["url"]:  # A backslash could become part of the address.
        return f"<{url}>" if _MARK.search(url) else url
    return f"\\{found[0]}"


def _between(mark: str, inner: str) -> str:
    """Wrap text in a mark, which Markdown ignores between punctuation and a Chinese character."""
    before, after = ("" if edge.isalnum() else _INVISIBLE for edge in (inner[:1], inner[-1:]))
    return f"{mark}{before}{inner}{after}{mark}"


def _more_backticks_than(text: str, least: int) -> str:
    return "`" * max(least, 1 + max(map(len, _BACKTICKS.findall(text)), default=0))
