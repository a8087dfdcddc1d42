"""Showing a spreadsheet's value as its number format does, such as 0.125 as 12.5%."""

import re
from datetime import date, datetime, time, timedelta
from decimal import ROUND_HALF_UP, Context, Decimal
from functools import lru_cache

_TOKEN = re.compile(
    r'"[^"]*"|\[[^\]]*\]|[\\_*!].|General|G/通用格式|[eE][-+]0+|.', re.I | re.DOTALL
)
_CONDITION = re.compile(r"\[(<=|>=|<>|<|>|=)(-?\d+\.?\d*)\]")
_DIGITS = ("0", "#", "?")
_EXACT = Context(prec=400, rounding=ROUND_HALF_UP)


def shown(value: object, number_format: str) -> str:
    """Return a cell's text. Dates are written year first, whatever the order of their format."""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        # Excel keeps 15 digits, which hides the noise of binary fractions.
        return _number(Decimal(value if isinstance(value, int) else f"{value:.15g}"), number_format)
    if isinstance(value, date):
        return _date(value, number_format)
    if isinstance(value, timedelta):
        minutes, seconds = divmod(round(abs(value.total_seconds())), 60)
        return f"{'-' * (value.days < 0)}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    if isinstance(value, time):
        return value.isoformat("seconds" if value.second else "minutes")
    return "" if value is None else str(value)


def _date(value: date, number_format: str) -> str:
    letters = {token.lower() for token in _sections(number_format)[0]}
    day = value.isoformat()[:10]
    if isinstance(value, datetime) and "h" in letters and value.time() != time():
        return f"{day} {shown(value.time(), '')}"
    if "y" in letters and "d" not in letters:
        return day[:7] if "m" in letters else day[:4]
    return day


@lru_cache(1000)
def _sections(number_format: str) -> list[list[str]]:
    sections: list[list[str]] = [[]]
    for token in _TOKEN.findall(number_format):
        sections.append([]) if token == ";" else sections[-1].append(token)
    return sections


def _number(value: Decimal, number_format: str) -> str:
    if not value.is_finite():
        return str(value)
    tokens, has_sign = _section_for(value, _sections(number_format))
    if "@" in tokens or _is_fraction(tokens):
        return _general(value)
    places = [at for at, token in enumerate(tokens) if token in _DIGITS]
    size = abs(value).scaleb(2 * tokens.count("%"))
    if not places:
        text = "".join(_general(size) if _is_general(t) else _literal(t) for t in tokens)
    else:
        start = places[0] - (tokens[places[0] - 1 : places[0]] == ["."])
        end = places[-1] + 1
        while tokens[end : end + 1] and (tokens[end] in ",." or _is_exponent(tokens[end])):
            end += 1
        before, after = ("".join(map(_literal, part)) for part in (tokens[:start], tokens[end:]))
        text = before + _digits(size, tokens[start:end]) + after
    is_negative = value < 0 and has_sign and any(each in "123456789" for each in text)
    return "-" * is_negative + " ".join(text.split())


def _section_for(value: Decimal, sections: list[list[str]]) -> tuple[list[str], bool]:
    """Return the part of a format that applies, and whether it leaves the minus sign to us."""
    conditions = [next(filter(None, map(_CONDITION.fullmatch, each)), None) for each in sections]
    if any(conditions):
        for section, found in zip(sections, conditions, strict=True):
            relation = found and "=><"[int(value.compare(Decimal(found[2])))]
            if not found or (relation and relation in found[1]):
                return section, not {"-", "(", "\\-", "\\("} & set(section)
        return ["General"], True
    if value < 0 and len(sections) > 1:
        # A loss that only its colour shows would pass for a gain.
        positive, negative = (set("".join(map(_literal, each))) for each in sections[:2])
        return sections[1], not negative - positive - set(" #0?.,")
    return sections[2 if value == 0 and len(sections) > 2 else 0], True


def _digits(size: Decimal, tokens: list[str]) -> str:
    whole, _, decimals = "".join(t for t in tokens if t in (*_DIGITS, ".", ",")).partition(".")
    thousands = sum(len(part) - len(part.rstrip(",")) for part in (whole, decimals))
    whole, decimals = whole.rstrip(","), decimals.replace(",", "").replace(".", "")
    if any(map(_is_exponent, tokens)):
        return f"{float(size):.{len(decimals)}E}"
    rounded = _EXACT.quantize(size.scaleb(-3 * thousands), Decimal(1).scaleb(-len(decimals)))
    left, _, right = format(rounded, ",f" if "," in whole else "f").partition(".")
    left = "" if not rounded and "0" not in whole else left.zfill(whole.count("0"))
    right = right.rstrip("0").ljust(decimals.count("0"), "0")
    # Signs among the digits: the dashes of a telephone number, or the point of 0!.0,"万".
    behind = 0
    for token in reversed(tokens[: tokens.index(".")] if "." in tokens else tokens):
        if token in _DIGITS:
            behind += 1
        elif token != "," and (sign := _literal(token)):
            at = max(len(left) - behind, 0)
            left, behind = left[:at] + sign + left[at:], behind + len(sign)
    return f"{left}.{right}" if right else left


def _literal(token: str) -> str:
    if token.startswith("[$"):
        return token[2:-1].partition("-")[0]
    if token[0] in "[_*" and len(token) > 1:
        return ""
    return token[1:-1] if token[0] == '"' else token[-1]


def _general(value: Decimal) -> str:
    return format(_EXACT.normalize(value), "f") if abs(value.adjusted()) < 21 else str(value)


def _is_general(token: str) -> bool:
    return token.lower() in ("general", "g/通用格式")


def _is_exponent(token: str) -> bool:
    return token[:2].lower() in ("e+", "e-")


def _is_fraction(tokens: list[str]) -> bool:
    return "?/" in "".join(tokens) or "#/#" in "".join(tokens)
