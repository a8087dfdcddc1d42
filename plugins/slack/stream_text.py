"""A preview as the Markdown that Slack's streams take, which can only be added to.

Slack parses this text itself, so every mark that is meant literally is escaped. Mentions and
addresses have no escape, and are broken up with an invisible character. None of this is left in the
finished answer, which replaces the streamed text with blocks.
"""

import re
from string import ascii_letters, digits, punctuation, whitespace

from ...core import Dialect

_JOINER = "\u2060"
_ESCAPABLE = re.compile(r"[\\`*_{}\[\]()#+\-.!&]")
# Where a mention, an address, an emoji's name or an entity would go on.
_SPECIAL = re.compile(r"[<@.:&]")
# These are marks at the start of a line, and Slack documents no escape for them.
_NO_ESCAPE = re.compile(r"[|>=](?<![^\n][|>=])")
_MAY_OPEN = re.compile(r"\\[*_`\[]|\\!\\\[|~")
_UNSUITED = "\0"  # The parser lets no such character through.


def settled_markdown(text: str) -> str | None:
    """Return as much of a preview as more text is unlikely to change. This is slow.

    Return None if it holds something that a stream cannot show safely, such as a table.
    """
    # The last word may be half written, and the marks before it may be waiting for their words.
    text = text.rstrip(ascii_letters + digits + punctuation).rstrip(punctuation + whitespace)
    written = _StreamMarkdown().render(text)
    if _UNSUITED in written:
        return None
    if written.endswith("\n```"):
        return written.removesuffix("\n```")
    lines, newline, last = written.rpartition("\n")
    # A mark that is literal so far may yet be closed, and a line with a bar may be a table's.
    last = "" if last.startswith(f"{_JOINER}|") else _MAY_OPEN.split(last, maxsplit=1)[0]
    return (lines + newline + last).rstrip()


class _StreamMarkdown(Dialect):
    def text(self, text: str) -> str:
        text = _NO_ESCAPE.sub(rf"{_JOINER}\g<0>", _broken_up(text))
        # A tilde has no escape either, but is no mark between spaces, however thin.
        return _ESCAPABLE.sub(r"\\\g<0>", text).replace("~", "\u200a~\u200a")

    def bold(self, inner: str) -> str:
        return _marked(inner, "**")

    def italic(self, inner: str) -> str:
        return _marked(inner, "*")

    def struck(self, inner: str) -> str:
        return _marked(inner, "~~")

    def code(self, text: str) -> str:
        return _UNSUITED if "`" in text else f"`{_broken_up(text)}`"

    def code_block(self, text: str, language: str) -> str:
        return _UNSUITED if "```" in text else f"```{language}\n{_broken_up(text)}\n```"

    def heading(self, inner: str, level: int) -> str:
        return f"{'#' * level} {inner}"

    def table(self, rows: list[list[str]]) -> str:
        return _UNSUITED


def _broken_up(text: str) -> str:
    return _SPECIAL.sub(rf"\g<0>{_JOINER}", text)


def _marked(inner: str, mark: str) -> str:
    """Put marks around each line. The joiners let them work beside punctuation, as in Chinese."""
    return re.sub(r".+", lambda line: f"{mark}{_JOINER}{line[0]}{_JOINER}{mark}", inner)
