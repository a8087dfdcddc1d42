"""Parsing fast mode's format, ``contact:message``."""

import re
import unicodedata
from collections.abc import Callable

FEED_NAMES = ("朋友圈", "pyq", "post")

_MAX_NAME_LENGTH = 40
_PREFIX = re.compile(r"\s*ss\s*[:：]", re.IGNORECASE)
_COLON = re.compile(r"[:：]")
_URL_SCHEMES = ("mailto", "tel", "magnet")


def folded(text: str) -> str:
    """Normalize letter case, width and spacing, none of which tells two names apart."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def without_prefix(text: str) -> str:
    prefix = _PREFIX.match(text)
    return text[prefix.end() :] if prefix else text


def parse(text: str, is_contact: Callable[[str], object]) -> tuple[str, str] | None:
    """Return the target and the message, or None if the text is not in this format."""
    found = _split(without_prefix(text), is_contact)
    return found or (_split(text, is_contact) if is_contact("ss") else None)


def _split(text: str, is_contact: Callable[[str], object]) -> tuple[str, str] | None:
    if (colon := _COLON.search(text)) is None:
        return None
    before, after = text[: colon.start()], text[colon.end() :]
    name, message = before.strip(), after.lstrip(" \u3000")
    if not name or not message.strip():
        return None
    if not is_contact(name):
        is_url = after.startswith(("//", "\\")) or name.lower() in _URL_SCHEMES
        is_time_or_port = after[:2].isdigit() and (
            before[-1].isdigit() or "." in name or name == "localhost"
        )
        if is_url or is_time_or_port or len(name) > _MAX_NAME_LENGTH or "\n" in name:
            return None
    return name, message
