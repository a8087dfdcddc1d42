"""Markdown as rich text blocks, and Slack's own markup as plain text.

Slack's mrkdwn needs a space on both sides of a style, which Chinese does not have, and cannot
escape an asterisk. In rich text the styles sit beside the words, and no text can become a mention.
"""

import html
import re
from collections.abc import Iterator, Mapping

from ...core import Dialect
from .api import Json

_TOKEN = re.compile(r"<(?P<closing>/?)(?P<tag>\w+) ?(?P<value>[^>]*)>|(?P<text>[^<]+)")
_STYLES = ("bold", "italic", "strike", "code")
_BARE_URL = re.compile(r"(https?://[A-Za-z0-9](?:[\w\-.~:/?#@!$&*+,;=%]|\(\w*\))*)", re.ASCII)
_CONTROL = re.compile(r"<([^<>|]*)(?:\|([^<>]*))?>")
# chat.update refuses a `text` of over 4000, and counts bytes where its manual says characters.
_MAX_SUMMARY_BYTES = 4000


class _Tagged(Dialect):
    """Renders Markdown as an intermediate tagged string, which only ``_runs`` reads."""

    def text(self, text: str) -> str:
        return escaped(text)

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
        return f"<link {escaped(url)}>{inner}</link>"

    def quote(self, inner: str) -> str:
        return f"<quote>{inner}</quote>"


def rich_text(text: str, markdown: bool) -> Json:
    """Return one rich text block with the whole text. This is slow, so call it in a thread."""
    parts = _parts(_Tagged().render(text)) if markdown else []
    literal = {"type": "rich_text_section", "elements": [{"type": "text", "text": text}]}
    return {"type": "rich_text", "elements": parts or [literal]}


def _parts(tagged: str) -> list[Json]:
    """Split tagged text into sections, quotes and code blocks, which Slack cannot nest."""
    parts: list[Json] = []
    for text, tags in _runs(tagged):
        kind = next((each for each in ("preformatted", "quote") if each in tags), "section")
        if not parts or parts[-1]["type"] != f"rich_text_{kind}":
            parts.append({"type": f"rich_text_{kind}", "elements": []})
        parts[-1]["elements"] += _elements(text, tags)
    for part in parts:
        if part["type"] != "rich_text_preformatted":
            # Each part starts a line by itself.
            first, last = part["elements"][0], part["elements"][-1]
            first["text"] = first["text"].lstrip("\n")
            last["text"] = last["text"].rstrip("\n")
        # Slack refuses a whole message for one empty text.
        part["elements"] = [each for each in part["elements"] if each["text"]]
    return [part for part in parts if part["elements"]]


def _runs(tagged: str) -> Iterator[tuple[str, Mapping[str, str]]]:
    """Yield each stretch of text, with the tags that are open around it."""
    stack: list[tuple[str, str]] = []
    for token in _TOKEN.finditer(tagged):
        if token["text"]:
            yield _unescaped(token["text"]), dict(stack)
        elif token["closing"]:
            stack.pop()
        else:
            stack.append((token["tag"], _unescaped(token["value"])))


def _elements(text: str, tags: Mapping[str, str]) -> Iterator[Json]:
    styles = {name: True for name in _STYLES if name in tags}
    is_prose = not tags.keys() & {"link", "code", "preformatted"}
    for piece, url in _with_links(text) if is_prose else [(text, tags.get("link", ""))]:
        element: Json = {"type": "link", "url": url} if url else {"type": "text"}
        yield element | {"text": piece} | ({"style": styles} if styles else {})


def _with_links(text: str) -> Iterator[tuple[str, str]]:
    """Yield (text, URL) pairs that mark bare URLs as links, which rich text may not do itself."""
    start = 0
    for match in _BARE_URL.finditer(text):
        url = match[0].rstrip(".,;:!?*")
        yield text[start : match.start()], ""
        yield url, url
        start = match.start() + len(url)
    yield text[start:], ""


def visible(block: Json) -> str:
    """Return the text of a rich text block, without its styles."""
    return "\n".join("".join(run["text"] for run in part["elements"]) for part in block["elements"])


def summary(block: Json) -> str:
    """Return the start of a message, for notifications and screen readers."""
    cut = escaped(visible(block)).encode()[:_MAX_SUMMARY_BYTES].decode(errors="ignore")
    return re.sub(r"&\w*\Z", "", cut)


def escaped(text: str) -> str:
    """Escape ``<``, ``>`` and ``&``, so that text cannot become ``<!channel>`` or the like."""
    return html.escape(text, quote=False)


def _unescaped(text: str) -> str:
    """Undo the only three escapes that Slack makes. Any other, such as ``&copy;``, was typed."""
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def mentioned(text: str) -> list[str]:
    """Return the ids of the users that a message from Slack mentions."""
    return [target[1:] for target, _ in _CONTROL.findall(text) if target.startswith("@")]


def readable(text: str, names: Mapping[str, str]) -> str:
    """Return a message from Slack as its writer saw it. A user whose name is empty is left out."""

    def spelled_out(match: re.Match[str]) -> str:
        target, label = match[1], match[2]
        sign, id = target[:1], target[1:]
        if sign == "@":
            name = names.get(id, label or id)
            return name and f"@{escaped(name)}"
        if sign == "#":
            return f"#{label or id}"
        if sign == "!":
            return label or f"@{id}"
        # Slack makes a link of whatever looks like an address, such as setup.py.
        if label and re.sub(r"^\w+:(//)?", "", target) == label:
            return label
        return f"{label} ({target})" if label and label != target else target

    return _unescaped(_CONTROL.sub(spelled_out, text)).strip()
