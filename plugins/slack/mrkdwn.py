"""Slack's own markup for text: escaping it, and reading it as its writer saw it."""

import html
import re
from collections.abc import Callable

Names = Callable[[str], str]
"""Gives the name for a user's id. A user whose name is empty is left out."""

_CONTROL = re.compile(r"<([^<>|]*)(?:\|([^<>]*))?>")
_STRUCK = re.compile(r"`[^`]*`|(?<![\w~/=])~(?P<words>[^\s~](?:[^~\n]*[^\s~])?)~(?![\w~/])")


def escaped(text: str) -> str:
    """Escape ``<``, ``>`` and ``&``, so that text cannot become ``<!channel>`` or the like."""
    return html.escape(text, quote=False)


def unescaped(text: str) -> str:
    """Undo the only three escapes that Slack makes. Any other, such as ``&copy;``, was typed."""
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def readable(text: str, names: Names) -> str:
    """Return text from Slack with its mentions and links spelled out."""

    def spelled_out(match: re.Match[str]) -> str:
        target, label = match[1], match[2]
        sign, id = target[:1], target[1:]
        if sign == "@":
            return escaped(mention(id, names))
        if sign == "#":
            return f"#{label or id}"
        if sign == "!":
            return label or f"@{id}"
        return link(target, label)

    return unescaped(_CONTROL.sub(spelled_out, text)).strip()


def as_markdown(text: str, names: Names) -> str:
    """Return mrkdwn as Markdown, in which striking out takes two tildes."""
    doubled = _STRUCK.sub(lambda found: f"~{found[0]}~" if found["words"] else found[0], text)
    return readable(doubled, names)


def mention(user: str, names: Names) -> str:
    return f"@{name}" if (name := names(user)) else ""


def link(url: str, label: str | None) -> str:
    """Return a link's words, with its address unless they are the address."""
    # Slack makes a link of whatever looks like an address, such as setup.py.
    if label and re.sub(r"^\w+:(//)?", "", url) == label:
        return label
    return f"{label} ({url})" if label and label != url else url


def labels_in(text: str) -> dict[str, str]:
    """Return the names that a text gives for channels and user groups, by their ids."""
    return {
        target.removeprefix("#").removeprefix("!subteam^"): unescaped(label).removeprefix("@")
        for target, label in _CONTROL.findall(text)
        if label and target.startswith(("#", "!subteam^"))
    }
