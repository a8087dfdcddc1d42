"""Reading a typed answer to a question."""

import unicodedata
from collections.abc import Sequence

from .language import Phrase

YES = Phrase("Yes", "是")
NO = Phrase("No", "否")

_AGREEING = {"yes", "y", "allow", "approve", "是", "是的", "允许", "同意", "确认"}
_REFUSING = {"no", "n", "deny", "否", "不", "不要", "拒绝", "取消"}


def chosen_option(text: str, options: Sequence[str]) -> str | None:
    """Return the option whose number or label is the whole of a text, or None.

    For a yes-or-no question, words such as "allow" and "deny" count too.
    """
    typed = _folded(text)
    for option in options:
        if typed == _folded(option):
            return option
    if typed.isdecimal() and len(typed) < 5 and 1 <= int(typed) <= len(options):
        return options[int(typed) - 1]
    if tuple(options) in ((YES.en, NO.en), (YES.zh, NO.zh)):
        if typed in _AGREEING:
            return options[0]
        if typed in _REFUSING:
            return options[1]
    return None


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text[:500]).strip().rstrip(".。!").casefold()
