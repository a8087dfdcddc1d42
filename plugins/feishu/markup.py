"""Markdown as a card reads it: CommonMark, with tags of Feishu's own that must stay text."""

import re

from ...core import Dialect

# The documentation allows four, and Feishu's own plugin has seen the fourth refused.
_MAX_TABLES = 3

_SPECIAL = re.compile(
    r"""[<*~`\[\]\\|$\ufdd0\ufdd1]
    | &(?=\#?\w+;) | :(?=[A-Za-z]\w*:)              # an entity; an emoji such as :DONE:
    | (?<![^\W_])_ | _(?![^\W_])                    # not the one in snake_case
    | !\Z                                           # before a link, it would make a picture
    | ^[-+=>\#] | (?<=\d)[.)](?=\s|\Z)              # what could open a block
    | ^\s(?=\s|[-+=>\#])                            # or indent one
    """,
    re.VERBOSE | re.MULTILINE,
)
_AT_TAG = re.compile(r"<(?=at\b)", re.IGNORECASE)

# Noncharacters, which mark the ends of an emphasis until its neighbours are known.
_OPEN, _CLOSE = "\ufdd0", "\ufdd1"
_NEEDS_SPACE = re.compile(
    rf"(?<=\w){_OPEN}(?![*~]+\w)|(?<![\w*~])([*~]+){_CLOSE}(?=\w)|{_CLOSE}(?={_OPEN})"
)


def card_markdown(markdown: str) -> str:
    """Render Markdown for a card. This is slow, so call it in a thread."""
    # CommonMark does not see the bold in **标题：**正文 unless a space follows it.
    spaced = _NEEDS_SPACE.sub(r"\1 ", _CardDialect().render(markdown))
    text = spaced.replace(_OPEN, "").replace(_CLOSE, "")
    # Any tag that is left is in code, where nothing can be escaped. It should be inert there, but
    # whether everyone is pinged must not hang on Feishu's parser agreeing with ours.
    return _AT_TAG.sub("<\u200b", text).strip("\n")


class _CardDialect(Dialect):
    def __init__(self) -> None:
        self._tables = 0

    def text(self, text: str) -> str:
        return _SPECIAL.sub(lambda found: f"&#{ord(found[0])};", text)

    def bold(self, inner: str) -> str:
        return _emphasis("**", inner)

    def italic(self, inner: str) -> str:
        return _emphasis("*", inner)

    def struck(self, inner: str) -> str:
        return _emphasis("~~", inner)

    def code(self, text: str) -> str:
        ticks = _ticks(text, 1)
        pad = " " if text.strip() and {text[0], text[-1]} & {"`", " "} else ""
        return f"{ticks}{pad}{text}{pad}{ticks}"

    def code_block(self, text: str, language: str) -> str:
        ticks = _ticks(text, 3)
        return f"{ticks}{language}\n{text}\n{ticks}"

    def link(self, inner: str, url: str) -> str:
        if url.lower().startswith("mailto:"):
            return super().link(inner, url)
        return f"[{inner}]({url.replace('(', '%28').replace(')', '%29')})"

    def heading(self, inner: str, level: int) -> str:
        # The first three sizes are too large for a phone.
        return f"{'#' * min(level + 3, 6)} {inner}"

    def marker(self, number: int | None) -> str:
        return "- " if number is None else f"{number}. "

    def table(self, rows: list[list[str]]) -> str | None:
        self._tables += 1
        if self._tables > _MAX_TABLES:
            return None
        cells = [[cell.replace("|", r"\|") for cell in row] for row in rows]
        cells.insert(1, ["---"] * len(rows[0]))
        # The blank lines keep a list around it from being read as more rows.
        return "\n" + "".join(f"| {' | '.join(row)} |\n" for row in cells)


def _emphasis(mark: str, inner: str) -> str:
    return f"{_OPEN}{mark}{inner.strip()}{mark}{_CLOSE}" if inner.strip() else inner


def _ticks(code: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", code))])
