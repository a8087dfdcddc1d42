"""What the key of a message from the page says about how it was written.

It travels in the key so that it is stored with the message, and outlasts a crash.
"""

import re
from dataclasses import dataclass

_KEY = re.compile(r"(?:edit(\d{1,15})-)?(?:saw(\d{1,17})-)?(zh-)?[0-9a-f]{16}", re.ASCII)


@dataclass(frozen=True)
class MessageKey:
    """The parts of a key. Other programs' keys have none of them."""

    replaces: int = 0
    """The number of the entry that the message is an edit of."""
    saw: int = 0
    """The time in the id of the last question that its writer had been shown, or 1 for none."""
    is_chinese: bool = False
    """Whether the page was in Chinese."""


def read_key(key: str) -> MessageKey:
    if found := _KEY.fullmatch(key):
        return MessageKey(int(found[1] or 0), int(found[2] or 0), bool(found[3]))
    return MessageKey()
