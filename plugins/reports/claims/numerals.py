"""Numbers as people write them: in digits, in English words and in Chinese numerals."""

import re
from decimal import Decimal

_ONES = (
    "one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen "
    "sixteen seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_ENGLISH = {word: n for n, word in enumerate(_ONES.split(), 1)}
_ENGLISH |= {word: 10 * n for n, word in enumerate(_TENS.split(), 2)}
_CHINESE = {digit: n for n, digit in enumerate("零一二三四五六七八九")} | {"两": 2}
_PLACES = {"十": 10, "百": 100, "千": 10**3, "万": 10**4, "亿": 10**8}

_WORD = "|".join(sorted(_ENGLISH, key=len, reverse=True))
BELOW_HUNDRED = rf"(?:{_WORD})(?:-(?:{_WORD}))?"
DIGITS = (
    r"\d{1,3}(?:\.\d{3}){1,5},\d{1,2}(?!\d)"  # 1.234,5
    r"|\d{1,3}(?:,\d{2,3}){0,5},\d{3}(?!\d)(?:\.\d{1,15})?"  # 1,234.5 and 1,00,000
    r"|\d{1,3}(?: \d{3}){0,3} 0\d\d(?: \d{3}){0,4}(?!\d)"  # 1 500 000, but not 100 120
    r"|(?<!\d )\d{1,2} \d{3}(?! ?\d|[.,]\d{3}|-)(?:,\d\d?(?!\d))?"  # 1 200
    r"|\d{1,3}(?:['’\u00a0]\d{3}){1,5}(?!\d)"  # 1'234
    r"|(?<!\d,)\d{1,3},\d{1,2}(?!,?\d)"  # 3,5
    r"|\d{1,30}(?:\.\d{1,15}){0,5}|(?<![\w.])\.\d{1,15}"
)
WORDS = (
    rf"(?ai:\b(?:(?:a|{_WORD}) hundred(?:(?: and)? {BELOW_HUNDRED})?|{BELOW_HUNDRED}"
    r"|a(?= (?:thousand|[mb]illion|trillion|dozen)))\b)"
    r"|[一二两三四五六七八九十](?:[零一二两三四五六七八九十百万亿]|千(?![米克瓦卡])){0,15}"
    r"(?:点[零一二三四五六七八九]{1,4}(?![十点刻]))?"
)


def values_of(written: str) -> list[Decimal]:
    """Return what a match of ``DIGITS`` or ``WORDS`` can mean: nothing for a version like 1.2.3.

    ``1.250`` has two values, since much of Europe groups thousands with a full stop.
    """
    if not written[-1].isdecimal():
        whole, _, decimals = written.lower().partition("点")
        fraction = "".join(str(_CHINESE[digit]) for digit in decimals)
        return [Decimal(f"{parse_number_words(whole)}.{fraction}")]
    digits = re.sub(r"[\s'’]", "", written)
    if re.search(r",\d{1,2}\Z", digits):
        return [Decimal(digits.replace(".", "").replace(",", "."))]
    plain = [digits.replace(",", "")] if digits.count(".") < 2 else []
    grouped = [digits.replace(".", "")] if re.fullmatch(r"[1-9]\d{0,2}(\.\d{3})+", digits) else []
    return [Decimal(each) for each in plain + grouped]


def parse_number_words(words: str) -> int:
    """Parse a number in Chinese numerals, or one below a thousand in English words."""
    if words.isascii():
        total = 0
        for word in re.findall("[a-z]+", words.replace(" and ", " ")):
            total = total * 100 if word == "hundred" else total + _ENGLISH.get(word, 1)
        return total
    for place, size in reversed(_PLACES.items()):
        if place in words:
            above, _, below = words.rpartition(place)
            # 三万五 is short for 三万五千.
            scale = size // 10 if below in _CHINESE else 1
            return (parse_number_words(above) or 1) * size + parse_number_words(below) * scale
    return _CHINESE.get(words[-1], 0)
