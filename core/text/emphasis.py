"""Telling emphasis from the stars, underscores and tildes of sums, names and patterns.

Where a mark could be either, it stays: a stray star is ugly, but a missing one changes the answer.
"""

import re
import unicodedata

from markdown_it.rules_inline import StateInline, emphasis, strikethrough

_RUN = re.compile(r"\*+|_+|~+")
_NAME = re.compile(
    r"""(?: __[A-Za-z0-9]\w{0,80}(?<=[A-Za-z0-9]__)     # __init__
          | _[A-Za-z0-9]++_\w{1,80}                     # _private_name_
          | \*args\b(?!\*) | \*\*kwargs\b(?!\*)
        )(?!\w)""",
    re.VERBOSE | re.ASCII,
)
_LETTERS = r"[^\W\d_]{1,20}"
_EDGE = r"\s，。！？；：、“”「」（）"
# One end of these touches the rest of its word: "**A**pple", "habl**o**" and "这是*重点*。".
_STYLED_START = re.compile(rf"(?<![^{_EDGE}(\"])(\*\*?){_LETTERS}\1\Z")
_STYLED_END = re.compile(rf"(\*\*?){_LETTERS}\1(?=[{_EDGE}]|[.,;:!?)](?!\w)|\Z)")
_NEVER_FIRST = re.compile(r"[)\]},;:?!=|^\\]|\.(?!\.)|/")
_ENDS_PHRASE = ",;:!?)，。；：！？、）」』】》”"
_REST_OF_FIELD = re.compile(r"\w{1,10}[，；\n]\w{1,6}：")
_OLD_PRICE = re.compile(r"[$¥￥€£]?\d[\d.,]*[元円块원]?~~")
_INSIDE_NAME = re.compile(r"[.@/\\-]\w|[(/\\]")
_STAR_IN_PATTERN = re.compile(r"[/\\(]\*|,\*\.\w|.\*(?:\(|\\\S)")
_NEAR = 30
_MOST_NESTED_MARKS = 60


def emphasis_marks(state: StateInline, silent: bool) -> bool:
    """Read a run of stars, underscores or tildes, noting whether it may open or close a style."""
    start, known = state.pos, len(state.delimiters)
    if silent or not (run := _RUN.match(state.src, start, state.posMax)):
        return False
    name = _NAME.match(state.src, start, state.posMax)
    if name and not _is_word(state.src[start - 1 : start]):
        run, opens, closes = name, False, False
    else:
        before = state.src[max(start - _NEAR, 0) : start].rjust(2)
        after = state.src[run.end() : min(run.end() + _NEAR, state.posMax)].ljust(2)
        opens, closes = _roles(before, run[0], after)
        closes = closes and _has_opener(state, run[0])
    if not (opens or closes):
        state.push("text_special", "", 0).content = run[0]
        state.pos = run.end()
        return True
    (strikethrough if run[0][0] == "~" else emphasis).tokenize(state, silent)
    for delimiter in state.delimiters[known:]:
        delimiter.open, delimiter.close = opens, closes
    return True


def unpair_lookalikes(state: StateInline) -> None:
    """Take back the pairs of stars that their content shows to be a glob or two powers."""
    nested = (meta["delimiters"] for meta in state.tokens_meta if meta and "delimiters" in meta)
    for delimiters in (state.delimiters, *nested):
        is_lookalike = False
        for index in reversed(range(len(delimiters))):
            opener = delimiters[index]
            if opener.end < 0 or opener.marker != ord("*"):
                continue
            closer = delimiters[opener.end].token
            first, last = (state.tokens[at].content for at in (opener.token + 1, closer - 1))
            if first != "*":  # Otherwise this is the outer pair of "**", and follows the inner.
                rest = "".join(token.content[:1] for token in state.tokens[closer : closer + 3])
                is_lookalike = (first[:1] == last[-1:] == "/") or (
                    first[:1].isdigit() and rest[:2] == "**" and rest[2:].isdigit()
                )
            if is_lookalike:
                opener.end = -1


def _has_opener(state: StateInline, run: str) -> bool:
    """Return whether enough marks are open for a run, unlike for the one in "**A* search**"."""
    if run not in ("*", "**"):
        return True
    closed = 0
    for earlier in reversed(state.delimiters[-_MOST_NESTED_MARKS:]):
        if earlier.marker == ord("*") and earlier.length in (len(run), 3):
            if earlier.open and (earlier.close or not closed):
                return True
            closed += 1 if earlier.close else -1
    return len(state.delimiters) > _MOST_NESTED_MARKS


def _roles(before: str, run: str, after: str) -> tuple[bool, bool]:
    """Return whether a run may open a style, and whether it may close one."""
    left, right = before[-1], after[0]
    if len(run) > 3 or (run[0] == "~" and len(run) != 2) or (left == right and left in "\"'/^-"):
        return False, False
    if run[0] == "_":
        opens = _may_open_alone(before, after)
        closes = not _is_word(right) and not _INSIDE_NAME.match(after)
    elif len(run) == 1:
        is_unspaced = _is_prose_letter(left) and _is_prose_letter(right)
        opens = _may_open_alone(before, after) or (is_unspaced and _ends_word(run, after))
        is_pattern = bool(_STAR_IN_PATTERN.match(left + run + after))
        closes = not (_is_word(right) or is_pattern) or (is_unspaced and _starts_word(before, run))
    elif _is_prose_letter(left) or _is_prose_letter(right) or _is_wide(left) or _is_wide(right):
        # Stars also mask names and addresses, as in "张**，" and "北京**路，电话：138**".
        is_mask = right in _ENDS_PHRASE or (_is_word(left) and _REST_OF_FIELD.match(after))
        opens, closes = not is_mask, True
    else:
        opens, closes = (
            _may_open_doubled(before, run, after),
            _may_close_doubled(before, run, after),
        )
    if run == "~~" and _is_word(left):  # Tildes after a word draw it out, as in "你好呀~~".
        opens = opens and bool(_OLD_PRICE.match(after))
    return opens and not right.isspace(), closes and not left.isspace()


def _may_open_alone(before: str, after: str) -> bool:
    """Return whether a single star, or underscores, stand where a phrase can begin."""
    left = before[-1]
    if left == "/":  # Only as in "*yes*/*no*".
        return before[-2] in "*_" and after[0].isalnum()
    return not (_is_word(left) or left in ")]}.\\=^$?+@%" or _NEVER_FIRST.match(after))


def _may_open_doubled(before: str, run: str, after: str) -> bool:
    left = before[-1]
    if _is_word(left):
        return left.isalpha() and _ends_word(run, after)
    is_pattern = after.startswith("/*") or (after[0] in ")]},;" and not left.isspace())
    is_power = left in ")]" and not after[:2].isalpha()
    return not (is_pattern or is_power or left == "\\")


def _may_close_doubled(before: str, run: str, after: str) -> bool:
    left, right = before[-1], after[0]
    if _is_word(right):
        return left == ":" or (right.isalpha() and _starts_word(before, run))
    return right.isspace() or left not in "([{"


def _starts_word(before: str, run: str) -> bool:
    return bool(_STYLED_START.search(before + run))


def _ends_word(run: str, after: str) -> bool:
    return bool(_STYLED_END.match(run + after))


def _is_word(character: str) -> bool:
    # A combining mark belongs to its letter, but these two end an emoji.
    return character not in "\ufe0f\u20e3" and unicodedata.category(character)[0] in "LNM"


def _is_prose_letter(character: str) -> bool:
    """Return whether this is a letter of a script that formulas and code are not written in."""
    return character >= "\u0400" and _is_word(character) and not character.isdigit()


def _is_wide(character: str) -> bool:
    return character in "“”‘’" or unicodedata.east_asian_width(character) in "WF"
