"""Markdown as Discord's apps read it: no tables, other rules for emphasis, and more to escape."""

import re
from itertools import pairwise
from urllib.parse import quote

import regex

from ...core import Dialect, find_urls

NO_PINGS = {"parse": [], "replied_user": False}
"""The ``allowed_mentions`` value that stops mentions from notifying, on sends and edits."""

_ZERO_WIDTH = "\u200b"
# Unlike re, regex counts combining marks as letters, without which Hindi or Thai would be cut.
_IN_URL = r"[\w/?#@!$&'*+,;=.:%|^{}\N{EN DASH}-]"
_SPECIAL = regex.compile(
    # A backslash would become part of an address, so that is marked off instead.
    rf"(?P<url>https?://\w(?:{_IN_URL}|~(?!~)|\({_IN_URL}*\)|\[{_IN_URL}*\])*(?<![?!',;.:*|]))"
    r"|[\\*_~`|<\[\]]|:(?=//|[\w+-]{1,60}:)"
    r"|^(?P<indent> *)(?P<opener>[>#-])|^(?P<number> *\d+)\.(?= )",
    regex.MULTILINE,
)
_BEYOND_ASCII = re.compile(r"[,;!.:(]?[^\x00-\x7f]")
# Discord shows the markup of a link whose label has escapes or emoji, or looks like an address.
_SIMPLE_LABEL = re.compile(r"(?:[^\W_]|[ ,'’!?&+，、：-]|\.(?![^\W\d]))+")
# Other addresses, such as localhost, are written out, in case an app makes no link of them.
_DOTTED_HOST = re.compile(r"https?://[^/?#]*\.")
# While rendering, each of our own markers has a NUL on both sides.
_MARKER_OR_ESCAPE = re.compile(r"\0[*~`]+\0|\\.")
_TOUCHING = re.compile(r"(?<=([*~`]))\0\0(?=\1)")


def literal(text: str) -> str:
    """Escape text so that Discord shows it exactly as it is."""
    text = text.replace("\0", "\ufffd")
    # Chinese prose that follows an address would be taken for more of it.
    ends = [end for _, end in find_urls(text) if _BEYOND_ASCII.match(text, end)]
    pieces = (text[start:end] for start, end in pairwise([0, *ends, len(text)]))
    return "".join(_SPECIAL.sub(_escaped, piece) for piece in pieces)


def _escaped(found: regex.Match[str]) -> str:
    if found["url"]:
        return f"<{found['url']}>"
    if found["number"]:
        return found["number"] + "\\."
    return f"{found['indent'] or ''}\\{found['opener'] or found[0]}"


class DiscordMarkdown(Dialect):
    """Renders Markdown as Discord's variant of it."""

    def render(self, markdown: str) -> str:
        # Markers that touch would be read as one longer marker.
        return _TOUCHING.sub(_ZERO_WIDTH, super().render(markdown)).replace("\0", "")

    def text(self, text: str) -> str:
        return literal(text)

    def bold(self, inner: str) -> str:
        return _styled("**", inner)

    def italic(self, inner: str) -> str:
        return _styled("*", inner)

    def struck(self, inner: str) -> str:
        return _styled("~~", inner)

    def code(self, text: str) -> str:
        if "`" not in text:
            return f"\0`\0{text}\0`\0"
        return f"\0``\0 {re.sub('`(?=`)', '`' + _ZERO_WIDTH, text)} \0``\0"

    def code_block(self, text: str, language: str) -> str:
        # There is no longer fence, and no escape inside one.
        return f"```{language}\n{re.sub('``(?=`)', '``' + _ZERO_WIDTH, text)}\n```"

    def link(self, inner: str, url: str) -> str:
        if not url.startswith(("http://", "https://")):
            return super().link(inner, url)
        target = f"<{quote(url, safe='%/:?#[]@!$&+,;=')}>"
        if inner == literal(url):
            return target
        if _SIMPLE_LABEL.fullmatch(inner) and _DOTTED_HOST.match(url):
            return f"[{inner}]({target})"
        return f"{inner} ({target})"

    def heading(self, inner: str, level: int) -> str:
        return f"{'#' * level} {inner}" if level <= 3 else self.bold(inner)


def _styled(marker: str, inner: str) -> str:
    """Wrap text in a style marker, or leave it unstyled where Discord would misread the marker.

    Discord looks for the closing marker inside code too.
    """
    if marker in _MARKER_OR_ESCAPE.sub(" ", inner) or inner != inner.strip():
        return inner
    return f"\0{marker}\0{inner}\0{marker}\0"
