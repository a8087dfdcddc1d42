"""Inline rules for links, which lose neither their address nor their title.

A link that a chat cannot open, such as one to a local file, becomes the text ``label (address)``.
The others keep their address as it was written in ``meta["address"]``.
"""

import re
from collections.abc import Iterator

from markdown_it.rules_core import StateCore
from markdown_it.rules_inline import StateInline, autolink
from markdown_it.token import Token

from .backslashes import literal_backslashes
from .urls import find_urls

_TARGET = re.compile(
    r"""\(\s*+
    (?: <(?P<bracketed>[^<>\n]++)>
      | (?P<bare>(?:\\[()]|[^\s()]|\((?:[^\s()]|\([^\s()]*+\))*+\))++) )
    (?: \s++ (?:"(?P<title>(?:\\"|[^"\n]){0,500}+)" | '(?P<quoted>[^'\n]{0,500}+)') )?
    \s*+\)""",
    re.VERBOSE,
)
_OPENABLE = re.compile(r"https?://[^/]|mailto:|data:image/|#", re.IGNORECASE)
_WITH_SCHEME = re.compile(r"[a-z][a-z0-9+.-]+://|mailto:|tel:|sms:|data:image/", re.IGNORECASE)
_LOCAL = re.compile(r"#|(?:~|\.\.?)?/|\.{0,2}\\[\w\\]{2}|\.?\w[\w -]*+[./:\\][\w/\\.]")
_NAME_END = re.compile(r"[\w\])]", re.ASCII)
_AUTOLINK = re.compile(r"<(?:https?://|mailto:|[\w.+-]++@[\w-]++\.)", re.IGNORECASE)
_ESCAPED_PUNCTUATION = re.compile(r"\\([!-/:-@\[-`{-~])")


def link_or_image(state: StateInline, silent: bool) -> bool:
    """Read ``[label](address "title")``, but not code that resembles it, as ``calls[name](x)``."""
    start, end = state.pos, state.posMax
    is_image = state.src.startswith("![", start, end)
    if state.src[start + is_image] != "[":
        return False
    label_end = state.md.helpers.parseLinkLabel(state, start + is_image, not is_image)
    if label_end < 0 or not (target := _TARGET.match(state.src, label_end + 1, end)):
        return False
    address = target["bracketed"] or target["bare"]
    if _OPENABLE.match(address) or not literal_backslashes(address):
        address = _ESCAPED_PUNCTUATION.sub(r"\1", address)
    follows_name = address[0] != "#" and _NAME_END.match(state.src[start - 1 : start])
    if not (_WITH_SCHEME.match(address) or (_LOCAL.match(address) and not follows_name)):
        return False
    if not silent:
        label = state.src[start + is_image + 1 : label_end]
        state.pos, state.posMax = start + is_image + 1, label_end
        _push_link(state, label, address, is_image=is_image)
        if (title := target["title"] or target["quoted"]) and title != label:
            _push_text(state, " ({})".format(title.replace('\\"', '"')))
    state.pos, state.posMax = target.end(), end
    return True


def address_in_brackets(state: StateInline, silent: bool) -> bool:
    """Read a web or mail address in angle brackets, but not ``<host:port>`` or ``<std::map>``."""
    start = state.pos
    if not (_AUTOLINK.match(state.src, start, state.posMax) and autolink(state, silent)):
        return False
    if not silent:
        opening, text, _ = state.tokens[-3:]
        opening.meta["address"] = text.content = state.src[start + 1 : state.pos - 1]
    return True


def link_bare_urls(state: StateCore) -> None:
    """In rich HTML, make a link of each address that is not in one."""
    if not state.env.get("rich"):
        return
    for block in state.tokens:
        if block.children:
            block.children = list(_with_links(block.children, state))


def _with_links(tokens: list[Token], state: StateCore) -> Iterator[Token]:
    depth = 0
    for token in tokens:
        if token.type in ("link_open", "link_close", "formula_open", "formula_close"):
            depth += token.nesting
        if depth or token.type != "text":
            yield token
            continue
        text, done = token.content, 0
        for start, end in find_urls(text):
            yield Token("text", "", 0, content=text[done:start])
            yield Token("link_open", "a", 1, {"href": state.md.normalizeLink(text[start:end])})
            yield Token("text", "", 0, content=text[start:end])
            yield Token("link_close", "a", -1)
            done = end
        yield Token("text", "", 0, content=text[done:])


def _push_link(state: StateInline, label: str, address: str, *, is_image: bool) -> None:
    """Add the tokens of a link whose label is what remains to be read."""
    url = state.md.normalizeLink(address)
    if not (_OPENABLE.match(address) and state.md.validateLink(url)):
        _push_label(state, label, address)
        if label.strip("`") not in ("", address):
            _push_text(state, f" ({address})")
    elif is_image:
        children: list[Token] = []
        state.md.inline.parse(label, state.md, state.env, children)
        image = state.push("image", "img", 0)
        image.attrs, image.meta = {"src": url, "alt": ""}, {"address": address}
        image.children, image.content = children, label
    else:
        opening = state.push("link_open", "a", 1)
        opening.attrs, opening.meta = {"href": url}, {"address": address}
        _push_label(state, label, address)
        state.push("link_close", "a", -1)


def _push_label(state: StateInline, label: str, address: str) -> None:
    if label in ("", address):
        _push_text(state, address)
    else:
        state.md.inline.tokenize(state)


def _push_text(state: StateInline, text: str) -> None:
    state.push("text_special", "", 0).content = text
