"""Telling exponents from note marks, so that neither fuses with the number before it.

A reader wraps raised text with ``raised``. Once a paragraph or cell is whole, ``written_out``
turns that, and Unicode's superscripts, into ``10^6``, ``m²`` or ``250 [note 1]``.
"""

import re

NOTE = re.compile(r" ?\[note ([^\[\]]{1,20})\]")

# They are printable, because the HTML extractor drops characters that are not.
_OPEN, _CLOSE = "⸢", "⸣"
_SUPERSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁽⁾ⁿ"
_LOWERED = str.maketrans(_SUPERSCRIPTS + "−–，", "0123456789+-()n--,")
_RAISED = re.compile(
    rf"{_OPEN}([^{_OPEN}{_CLOSE}]*){_CLOSE}"
    rf"|[{_SUPERSCRIPTS}]+(?:(?<=[⁰¹²³⁴-⁹])[,˒][⁰¹²³⁴-⁹]+)*"
)
_CONTEXT = 40
_MARK = r"(?:\d{1,3}(?:-\d{1,3})?|[a-z]|[ivx]{2,4}|[*†‡§¶#]{1,3}|[①-⑳])"
_MARKS = re.compile(rf"{_MARK}(?:[, ]+{_MARK})*")
_BRACKETS = re.compile(r"[\[\]()（）〔〕【】]|^(?:注|note)")
_UNIT = re.compile(r"(?:(?<![A-Za-z])(?:[kcdmnμµN]?m|ft|yd|mi|hm)|/s|\d ?in|米)$")
_MONEY = re.compile(r"(?:[$€£¥]|USD|EUR|GBP|RMB) ?[\d.,]+ ?m$")
_TEN = re.compile(r"(?<![\d.,$€£¥])(?<![Tt]op )(?<!前)10$")
_TIMES_TEN = re.compile(r"[×x*·] ?10$")
_TWO = re.compile(r"(?<![\dA-Za-z.,$€£¥])2$")
_VARIABLE = re.compile(r"(?:(?<![A-Za-z'’.&\d])(?:[a-zRI]|mc)|\d[xyzn]|[α-ωΑ-Ω])$")
_FORMULA = re.compile(r"(?:\([^()]*\w ?[-+−×*/] ?\w[^()]*\)|[=+×] ?[\d.]+)$")
_WORDS = re.compile(r"[A-Za-z]{3}|[\u4e00-\u9fff]")


def raised(text: str) -> str:
    """Mark text as standing above the line, for ``written_out`` to judge."""
    return f"{_OPEN}{text}{_CLOSE}" if text.strip() else text


def note_mark(name: str) -> str:
    """Return the mark of what is known to be a note, to follow the text that it belongs to."""
    return f" [note {_BRACKETS.sub('', name).strip()[:20]}]"


def written_out(text: str) -> str:
    """Write every superscript as an exponent, a unit, a note mark or ordinary text."""
    if text.isascii():
        return text
    # Word cuts a run anywhere, even between the sign and the digit of an exponent.
    text = _RAISED.sub(_written, text.replace(_CLOSE + _OPEN, ""))
    return text.replace(_OPEN, "").replace(_CLOSE, "").replace("  [note ", " [note ")


def _written(found: re.Match[str]) -> str:
    inside = found[0] if found[1] is None else found[1]
    before = found.string[max(0, found.start() - _CONTEXT) : found.start()]
    after = found.string[found.end() : found.end() + 3]
    text = _meaning(before, inside.strip().translate(_LOWERED).replace("˒", ","), after)
    text = text if found.start() else text.lstrip()
    runs_on = text.endswith("]") and after[:1].isalnum() and (after[0].isascii() or not before)
    return text + " " if runs_on or inside.endswith(" ") else text


def _meaning(before: str, text: str, after: str) -> str:
    if text in ("2", "3") and _UNIT.search(before) and not _MONEY.search(before):
        return "²" if text == "2" else "³"
    if text in ("st", "nd", "rd", "th", "er", "®", "©", "™", "°", "%", "+", "-", ","):
        return text
    if text == "o" and before[-1:].isdigit():
        return "°"
    if text.isdigit() and after.startswith("⁄"):
        return f" {text}"
    is_isotope = text.isdigit() and re.match(r"[A-Z](?![A-Za-z ])", after) and before[-1:] == " "
    if is_isotope or _is_exponent(before, text, after):
        return f"^{text}" if re.fullmatch(r"[-+]?[\w.]+[-+]?|\(.*\)", text) else f"^({text})"
    if _MARKS.fullmatch(bare := _BRACKETS.sub(" ", text).strip(" ,")):
        return "".join(map(note_mark, re.split("[, ]+", bare)))
    return f" {text}"


def _is_exponent(before: str, text: str, after: str) -> bool:
    if not before[-1:].strip() or _WORDS.search(text):
        return False
    if re.fullmatch(r"[-+][\w.]+|\d[-+]|\d+\.\d+|\d+/\d+|[a-z] ?[-+] ?\d", text):
        return True
    if not re.fullmatch(r"\d+|[nkxt]|\d[nkxt]", text):
        return False
    if text == "1":  # Nobody raises to the power of one, outside scientific notation.
        return bool(_TIMES_TEN.search(before))
    formula = _FORMULA.search(before)
    return bool(
        any(base.search(before) for base in (_TEN, _TWO, _VARIABLE))
        or (formula and not _WORDS.search(formula[0]))
        or (before[-1].isdigit() and re.match(r" ?[=+×]", after))
    )
