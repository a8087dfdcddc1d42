"""Markdown as Slack's blocks.

Prose is sent as rich text, where the styles sit beside the words, so that Slack has nothing to
parse and no text can become a mention. Slack's own Markdown reader would take the stars in
``2*3*4`` for emphasis. It is given only headings and code, and only those that it cannot misread.
"""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby
from urllib.parse import quote

from ...core import Dialect, find_urls
from .api import Json
from .mrkdwn import escaped, unescaped

_TOKEN = re.compile(r"<(?P<closing>/?)(?P<tag>\w+) ?(?P<value>[^>]*)>|(?P<text>[^<]+)")
_STYLES = ("bold", "italic", "strike", "code")
_RISK_IN_HEADING = re.compile(r"[\\`*_~\[\]<>&@#\n]|[.:][A-Za-z/]|:\S+:")
_RISK_IN_CODE = re.compile(r"```|<[!@#]|<\w+:|://|&#?\w+;|@(here|channel|everyone)")
_LONGEST_HEADING = 150
_MAX_ROWS = 100
_MAX_COLUMNS = 20
_MAX_BLOCKS = 49  # Buttons take the fiftieth.
# chat.update refuses a `text` of over 4000, and counts bytes where its manual says characters.
_MAX_SUMMARY_BYTES = 4000


@dataclass(frozen=True)
class Rendered:
    """A message's blocks, and the words that they show."""

    blocks: list[Json]
    text: str
    has_links: bool = False

    @property
    def is_rich_text(self) -> bool:
        """Whether it has only the kind of block that every workspace takes."""
        return all(block["type"] == "rich_text" for block in self.blocks)

    @property
    def summary(self) -> str:
        """The start of the message, for notifications and screen readers."""
        cut = escaped(self.text).encode()[:_MAX_SUMMARY_BYTES].decode(errors="ignore")
        return re.sub(r"&\w*\Z", "", cut)


def render(text: str, markdown: bool, *, native: bool = False, links: bool = True) -> Rendered:
    """Return a text as blocks. This is slow, so call it in a thread.

    ``native`` allows table and Markdown blocks. Without ``links``, addresses are only text.
    """
    tagged = (_Native if native else _Tagged)(links).render(text) if markdown else ""
    blocks: list[Json] = []
    for is_rich_text, group in groupby(_parts(tagged), lambda each: "elements" in each):
        parts = list(group)
        blocks += [_rich_text(parts)] if is_rich_text else parts
    if not blocks:
        return Rendered([_rich_text([_section([{"type": "text", "text": text}])])], text)
    if len(blocks) > _MAX_BLOCKS:
        return render(text, markdown, links=links)
    return Rendered(blocks, "".join(words for words, _ in _runs(tagged)), "<link " in tagged)


class _Tagged(Dialect):
    """Renders Markdown as an intermediate tagged string, which only ``_runs`` reads."""

    def __init__(self, links: bool) -> None:
        self._links = links

    def text(self, text: str) -> str:
        """Mark bare URLs as links, which rich text may not do itself."""
        pieces = _with_links(text) if self._links else [(text, "")]
        return "".join(
            self.link(escaped(each), url) if url else escaped(each) for each, url in pieces
        )

    def bold(self, inner: str) -> str:
        return f"<bold>{inner}</bold>"

    def italic(self, inner: str) -> str:
        return f"<italic>{inner}</italic>"

    def struck(self, inner: str) -> str:
        return f"<strike>{inner}</strike>"

    def code(self, text: str) -> str:
        return f"<code>{escaped(text)}</code>"

    def code_block(self, text: str, language: str) -> str:
        return f"<preformatted>{escaped(text)}</preformatted>"

    def link(self, inner: str, url: str) -> str:
        return f"<link {escaped(url)}>{inner}</link>" if self._links else super().link(inner, url)

    def quote(self, inner: str) -> str:
        return f"<quote>{inner}</quote>"


class _Native(_Tagged):
    """Also tags what can be a block of its own. The tag holds the block, around its words."""

    _has_table = False

    def heading(self, inner: str, level: int) -> str:
        if len(inner) > _LONGEST_HEADING or _RISK_IN_HEADING.search(inner):
            return self.bold(inner)
        return _own_block({"type": "markdown", "text": f"{'#' * level} {inner}"}, self.bold(inner))

    def code_block(self, text: str, language: str) -> str:
        tagged = super().code_block(text, language)
        if not language or _RISK_IN_CODE.search(text):
            return tagged
        return _own_block({"type": "markdown", "text": f"```{language}\n{text}\n```"}, tagged)

    def table(self, rows: list[list[str]]) -> str | None:
        if self._has_table or len(rows) > _MAX_ROWS or len(rows[0]) > _MAX_COLUMNS:
            return None
        self._has_table = True  # Slack takes one in a message.
        block = {
            "type": "table",
            "rows": [[_cell(cell) for cell in row] for row in rows],
            "column_settings": [{"is_wrapped": True}] * len(rows[0]),
        }
        return _own_block(block, "\n".join(" | ".join(row) for row in rows) or " ")


def _own_block(block: Json, words: str) -> str:
    return f"<block {escaped(json.dumps(block))}>{words}</block>"


def _cell(tagged: str) -> Json:
    if "<" not in tagged:
        return {"type": "raw_text", "text": unescaped(tagged) or " "}  # An empty one is refused.
    return _rich_text([_section([_element(*run) for run in _runs(tagged)])])


def _rich_text(parts: list[Json]) -> Json:
    return {"type": "rich_text", "elements": parts}


def _section(elements: list[Json]) -> Json:
    return {"type": "rich_text_section", "elements": elements}


def _parts(tagged: str) -> Iterator[Json]:
    """Split tagged text into sections, quotes, code and whole blocks, which Slack cannot nest."""
    for (kind, block), runs in groupby(_runs(tagged), lambda run: _place(run[1])):
        if block:
            yield json.loads(block)
            continue
        elements = [_element(*run) for run in runs]
        if kind != "preformatted":  # Each part starts a line by itself.
            elements[0]["text"] = elements[0]["text"].lstrip("\n")
            elements[-1]["text"] = elements[-1]["text"].rstrip("\n")
        # Slack refuses a whole message for one empty text.
        if elements := [each for each in elements if each["text"]]:
            yield {"type": f"rich_text_{kind}", "elements": elements}


def _place(tags: Mapping[str, str]) -> tuple[str, str]:
    """Return the kind of part that a run belongs in, and the block that replaces it, if any."""
    kind = next((each for each in ("preformatted", "quote") if each in tags), "section")
    return kind, "" if "quote" in tags else tags.get("block", "")


def _runs(tagged: str) -> Iterator[tuple[str, Mapping[str, str]]]:
    """Yield each stretch of text, with the tags that are open around it. The outermost counts."""
    stack: list[tuple[str, str]] = []
    for token in _TOKEN.finditer(tagged):
        if token["text"]:
            yield unescaped(token["text"]), dict(reversed(stack))
        elif token["closing"]:
            stack.pop()
        else:
            stack.append((token["tag"], unescaped(token["value"])))


def _element(text: str, tags: Mapping[str, str]) -> Json:
    styles = {name: True for name in _STYLES if name in tags}
    element: Json = {"type": "link", "url": tags["link"]} if "link" in tags else {"type": "text"}
    return element | {"text": text} | ({"style": styles} if styles else {})


def _with_links(text: str) -> Iterator[tuple[str, str]]:
    """Yield (text, URL) pairs, where the URL is empty for text that is no bare address."""
    done = 0
    for start, end in find_urls(text):
        yield text[done:start], ""
        yield text[start:end], quote(text[start:end], safe="%/:?#[]@!$&'()*+,;=")
        done = end
    yield text[done:], ""
