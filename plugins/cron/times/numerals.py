"""Numbers below a hundred in English and Chinese words, and any number in digits."""

import re

_ONES = "one two three four five six seven eight nine"
_TEENS = "ten eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_ENGLISH = {
    "a": 1,
    "an": 1,
    **{word: value for value, word in enumerate(f"{_ONES} {_TEENS}".split(), 1)},
    **{word: 10 * value for value, word in enumerate(_TENS.split(), 2)},
}
_CHINESE = str.maketrans("零〇一二两三四五六七八九", "001223456789")


def _any_of(words: str) -> str:
    return f"(?:{words.replace(' ', '|')})"


ENGLISH = rf"(?:{_any_of(_TENS)}(?:[ -]{_any_of(_ONES)})?|{_any_of(_TEENS)}|{_any_of(_ONES)})\b"
"""A pattern for a number in English words."""
CHINESE = r"(?:[一二三四五六七八九]?十[一二三四五六七八九]?|[零〇]?[零〇一二两三四五六七八九])"
"""A pattern for a number in Chinese characters."""


def value_of(numeral: str) -> float:
    """Return the value of digits, of "a" or "an", or of what one of the patterns has matched."""
    if numeral[0].isascii() and numeral[0].isalpha():
        return sum(_ENGLISH[word] for word in re.split("[ -]", numeral.lower()))
    tens, ten, ones = numeral.translate(_CHINESE).partition("十")
    return 10 * int(tens or 1) + int(ones or 0) if ten else float(tens)
