"""Markdown as a card reads it: CommonMark, with tags of Feishu's own that must stay text."""

import re
from collections.abc import Iterator
from itertools import chain, pairwise
from urllib.parse import urlsplit

from ...core import Dialect, find_urls

# The documentation allows four, and Feishu's own plugin has seen the fourth refused.
_MAX_TABLES = 3

_SPECIAL = re.compile(
    r"""[<*~`\[\]\\|$\ufdd0-\ufdd2]
    | &(?=\#?\w+;) | :(?=[A-Za-z]\w*:)              # an entity; an emoji such as :DONE:
    | (?<![^\W_])_ | _(?![^\W_])                    # not the one in snake_case
    | !\Z                                           # before a link, it would make a picture
    | ^[-+=>\#] | (?<=\d)[.)](?=\s|\Z)              # what could open a block
    | ^\s(?=\s|[-+=>\#])                            # or indent one
    """,
    re.VERBOSE | re.MULTILINE,
)
_AT_TAG = re.compile(r"<(?=at\b)", re.IGNORECASE)
_BREAK_IN_CELL = re.compile(r"(?<=.)&#60;br ?/?>(?=.)", re.IGNORECASE)

_PLAIN_URL = re.compile(r"(?:[\w!#$%&'*+,./:;=?@~-]|\([\w%,.-]*\))+", re.ASCII)
_LINKED_URL = re.compile(r"\[(https?://[^\[\]]*)\]\(https?://[^()]*\)")

# Noncharacters, which mark the ends of an emphasis, and a list item, until their neighbours are
# known.
_OPEN, _CLOSE, _ITEM = "\ufdd0", "\ufdd1", "\ufdd2"
_ITEM_START = re.compile(rf"^((?:> )?)( *){_ITEM}(\d{{1,9}}\.|-)", re.MULTILINE)
_LINE = re.compile(r"((?:> )?)( *)(.*)")
_FENCE = re.compile(r"(`{3,})[^`]*")
_NEEDS_SPACE = re.compile(
    rf"(?<=\w){_OPEN}(?![*~]+\w)|(?<![\w*~])([*~]+){_CLOSE}(?=\w)|{_CLOSE}(?={_OPEN})"
)


def card_markdown(markdown: str) -> str:
    """Render Markdown for a card. This is slow, so call it in a thread."""
    # CommonMark does not see the bold in **标题：**正文 unless a space follows it.
    spaced = _NEEDS_SPACE.sub(r"\1 ", _CardDialect().render(markdown))
    listed = _with_numbers_kept("\n".join(_with_lists_resumed(spaced)))
    text = re.sub(f"[{_OPEN}{_CLOSE}{_ITEM}]", "", listed)
    # Any tag that is left is in code, where nothing can be escaped. It should be inert there, but
    # whether everyone is pinged must not hang on Feishu's parser agreeing with ours.
    return _AT_TAG.sub("<\u200b", text).strip("\n")


def code_span(text: str) -> str:
    ticks = _ticks(text, 1)
    pad = " " if text.strip() and {text[0], text[-1]} & {"`", " "} else ""
    return f"{ticks}{pad}{text}{pad}{ticks}"


def code_block(text: str, language: str) -> str:
    ticks = _ticks(text, 3)
    return f"{ticks}{language}\n{text}\n{ticks}"


class _CardDialect(Dialect):
    def __init__(self) -> None:
        self._tables = 0

    def text(self, text: str) -> str:
        edges = [0, *chain.from_iterable(find_urls(text)), len(text)]
        pieces = (text[start:end] for start, end in pairwise(edges))
        return "".join(
            _bare_url(each) if n % 2 else _escaped(each) for n, each in enumerate(pieces)
        )

    def bold(self, inner: str) -> str:
        return _emphasis("**", inner)

    def italic(self, inner: str) -> str:
        return _emphasis("*", inner)

    def struck(self, inner: str) -> str:
        return _emphasis("~~", inner)

    def code(self, text: str) -> str:
        return code_span(text)

    def code_block(self, text: str, language: str) -> str:
        return code_block(text, language)

    def link(self, inner: str, url: str) -> str:
        if not _is_public(url):
            return super().link(inner, url)
        return _link(_LINKED_URL.sub(r"\1", inner), url)

    def heading(self, inner: str, level: int) -> str:
        # The first three sizes are too large for a phone.
        return f"{'#' * min(level + 3, 6)} {inner}"

    def marker(self, number: int | None) -> str:
        return _ITEM + ("- " if number is None else f"{number}. ")

    def table(self, rows: list[list[str]]) -> str | None:
        self._tables += 1
        if self._tables > _MAX_TABLES:
            return None
        cells = [[_cell(each) for each in row] for row in rows]
        cells.insert(1, ["---"] * len(rows[0]))
        # The blank lines keep a list around it from being read as more rows.
        return "\n" + "".join(f"| {' | '.join(row)} |\n" for row in cells)


def _escaped(text: str) -> str:
    return _SPECIAL.sub(lambda found: f"&#{ord(found[0])};", text)


def _cell(text: str) -> str:
    # Markdown has no other way to break a line in a cell, so models write the tag.
    return _BREAK_IN_CELL.sub("<br>", text).replace("|", r"\|")


def _link(label: str, url: str) -> str:
    return f"[{label}]({url.replace('(', '%28').replace(')', '%29')})"


def _bare_url(url: str) -> str:
    """Make a link of an address that Feishu, left to find it, would cut at a sign of markup."""
    closing = ")" * (url.endswith(")") and url.count(")") > url.count("("))
    address = url.removesuffix(closing)
    if re.search("[_*~$]", address) and _PLAIN_URL.fullmatch(address) and _is_public(address):
        return _link(_escaped(address), address) + closing
    return _escaped(url)


def _is_public(url: str) -> bool:
    """Return whether a card can link to an address, and a phone could open it."""
    try:
        host = urlsplit(url).hostname or ""
    except ValueError:
        return False
    return "." in host and not host.startswith(("127.", "0."))


def _with_lists_resumed(text: str) -> Iterator[str]:
    """Yield the lines, with what is left of a list after a block in it moved to the margin.

    Code, tables, quotes and headings stand at the margin, where a card needs them, so they end the
    list. Whatever stayed indented after one would be drawn as code.
    """
    fence = last_quote = last_words = ""
    margin: int | None = None  # The indent of the open list's outermost items, if one is open.
    for line in text.split("\n"):
        quote, indent, words = _LINE.findall(line)[0]
        if fence:
            fence = "" if words == fence and not indent else fence
        elif opening := _FENCE.fullmatch(words):
            fence, margin = opening[1], None
        elif words.startswith(("#", "|")) or not words:
            margin = None
        else:
            margin = margin if quote == last_quote else None
            is_item = words.startswith(_ITEM)
            if margin is None and last_words and (is_item or indent):
                yield quote if quote == last_quote else ""  # Or it would join the text above.
            if is_item:
                margin = len(indent) if margin is None else min(margin, len(indent))
            line = quote + ("" if margin is None else indent[margin:]) + words
        last_quote, last_words = quote, words
        yield line


def _with_numbers_kept(text: str) -> str:
    """Keep a card from counting a list's items itself, which would show "3. 7." as "3. 4."."""
    last: dict[str, tuple[int, str]] = {}

    def item(found: re.Match[str]) -> str:
        # Three spaces are too few to put an item under "10. ".
        lead = found[1] + " " * (len(found[2]) // 3 * 4)
        if found[3] == "-":
            return f"{lead}-"
        number = int(found[3][:-1])
        before, mark = last.get(lead, (number - 1, "."))
        if number != before + 1:  # Another mark starts another list, at its own number.
            mark = ")" if mark == "." else "."
        last[lead] = number, mark
        return f"{lead}{number}{mark}"

    return _ITEM_START.sub(item, text)


def _emphasis(mark: str, inner: str) -> str:
    return f"{_OPEN}{mark}{inner.strip()}{mark}{_CLOSE}" if inner.strip() else inner


def _ticks(code: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", code))])
