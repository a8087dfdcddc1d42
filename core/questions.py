"""Reading a typed answer to a question."""

import re
import unicodedata
from collections.abc import Sequence

from .language import Phrase

YES = Phrase("Yes", "是")
NO = Phrase("No", "否")
FOR_SESSION = Phrase("For this session", "本次会话")
ALWAYS = Phrase("Always", "总是")

APPROVAL_ANSWERS = (YES, NO, FOR_SESSION, ALWAYS)
"""In the order of their numbers. People and programs rely on 1 being yes and 2 being no."""
APPROVAL_MARK = "🔐"
"""What an approval's text opens with."""

_WORDS = (
    {"yes", "y", "allow", "approve", "once", "是", "是的", "允许", "同意", "确认", "仅此一次"},
    {"no", "n", "deny", "否", "不", "不要", "拒绝", "取消"},
    {"for this session", "this session", "session", "本次会话", "本会话", "会话"},
    {"always", "always allow", "allow always", "总是", "总是允许", "始终", "始终允许"},
)
_NO_AND_REASON = re.compile(r"(?:no|deny|否|不|拒绝) ?[,:]")
_OBJECTION = re.compile(
    r"(?:no|nope|deny|否|不)(?![\w'’])|[n2][,:;]"
    r"|(?:nah|refuse|reject|don['’]?t|do not|never|stop|cancel)(?![a-z])"
    r"|不[要行用可准许同允]|别[^的人]|拒绝|取消"
)
_VAGUE_YES = re.compile(
    r"(?:ok|okay|k|sure|yep|yeah|yup|yes|please|go|go ahead|do it|fine|[ ,]"
    r"|好|好的|好吧|行|可以|嗯|对|👍|👌|✅)+|\d{1,4}"
)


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
    if is_yes_or_no(options):
        pairs = zip(options, _WORDS, strict=False)
        return next((option for option, words in pairs if typed in words), None)
    return None


def is_yes_or_no(options: Sequence[str]) -> bool:
    """Return whether the options are yes and no, alone or with an approval's further answers."""
    labels = [each.en for each in APPROVAL_ANSWERS], [each.zh for each in APPROVAL_ANSWERS]
    return any(list(options) in (each, each[:2]) for each in labels)


def is_no_with_reason(text: str) -> bool:
    """Return whether a text has the form that approvals teach, as "no, use pnpm instead" has."""
    return bool(_NO_AND_REASON.match(_folded(text)))


def is_refusal(text: str) -> bool:
    """Return whether a text refuses if it is an answer at all, as "don't push yet" does."""
    return bool(_OBJECTION.match(_folded(text)))


def is_vague_answer(text: str) -> bool:
    """Return whether a text is only an attempt at an answer, such as "ok" or a number."""
    typed = _folded(text)
    is_known = any(typed in words for words in _WORDS)
    return is_known or (len(typed) < 30 and bool(_VAGUE_YES.fullmatch(typed)))


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text[:500]).strip().rstrip(".。!").casefold()
