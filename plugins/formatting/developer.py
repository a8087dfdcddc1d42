"""Developer mode: every fact, exactly, except secrets."""

import json
import re
from collections.abc import Mapping
from typing import Any

from ...core import Activity, Wording

MASK = "********"
MAX_VALUE_LENGTH = 2000

_MAX_DEPTH = 12
_TITLES = {"llm_call": "LLM Call"}
_NAME = (
    r"(?:token|secret|passw(?:or)?d|_pass|_pwd|authorization|cookie"
    r"|(?:api|access|secret|private)[_-]?key)"
)
_SECRET_KEY = re.compile(rf"{_NAME}$", re.IGNORECASE)
# The gateway has already redacted the secrets that it knows. This matches text that looks like one.
_SECRET_TEXT = re.compile(
    rf"""(\b(?:Bearer|Basic) |{_NAME}["']? ?[=:] ?(?!Bearer |Basic )|--{_NAME} """
    r"""|://[^/:@\s]{1,99}:(?=[^/\s]+@)| (?:-u|--user) [^\s:]{1,99}:)"""
    r"""(?:"[^"]*"|'[^']*'|[^\s"'&@]+)|\b(?:sk-|gh[pousr]_|xox[abp]-)[\w-]{16,}""",
    re.IGNORECASE,
)
_SILENCE = re.compile(r"\[?no\\?_reply\]?", re.IGNORECASE)


def format_activity(activity: Activity) -> Wording:
    """Format an activity as one line with all its facts, masking secrets."""
    data = _masked(activity.facts, 0)
    title = _TITLES.get(activity.kind) or activity.kind.replace("_", " ").title()
    fields = (f"{key}={json.dumps(value, ensure_ascii=False)}" for key, value in data.items())
    return Wording(" ".join([f"[{title}]", *fields]), data)


def masked_text(text: str) -> str:
    """Return text cut to a bounded length, with secrets and the silence token masked."""
    shown = _SECRET_TEXT.sub(lambda match: (match[1] or "") + MASK, text[:MAX_VALUE_LENGTH])
    more = len(text) - MAX_VALUE_LENGTH
    return _SILENCE.sub("(silence)", shown) + (f"… (+{more})" if more > 0 else "")


def _masked(value: Any, depth: int) -> Any:
    if isinstance(value, str):
        return masked_text(value)
    if depth > _MAX_DEPTH:
        return "…"
    if isinstance(value, Mapping):
        return {
            k: MASK if _SECRET_KEY.search(k) else _masked(v, depth + 1) for k, v in value.items()
        }
    return [_masked(item, depth + 1) for item in value] if isinstance(value, list) else value
