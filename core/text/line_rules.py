"""Block rules that leave alone the lines that only look like lists, headings, quotes or rules."""

import re
from itertools import groupby, takewhile

from markdown_it import rules_block
from markdown_it.rules_block import StateBlock

from .latex import formula_at
from .secret_mask import MASK

_CELL_EDGE = re.compile(r"(?<!\\)\|")
_MOST_CELLS = 10_000
_MOST_FORMULA_LINES = 40
# A lone sign, a crontab line, or a number whose zeros would be lost.
_NO_ITEM = re.compile(r"[-+*]\Z|\* +\*[ /]|0\d")
_NO_QUOTE = re.compile(r">+\Z|>>> |>[-=\d_.:<(&$/]|> ?= ")
_COMPARISON = re.compile(r"> [$€£¥]?\d")
_NO_HEADING = re.compile(r"#+\Z|# of ")
_UNDERLINE = re.compile(r"-{3,}|={3,}")
_LANGUAGE = re.compile(r"[\w+#.-]{0,30}", re.ASCII)


def list_block(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """Parse a list, unless its signs belong to a sum, a diff or a list of pros and cons."""
    line = _line(state, start)
    if _NO_ITEM.match(line) or (line[:1] in "-+*" and start in _signed_lines(state)):
        return False
    return rules_block.list_block(state, start, end, silent)


def quote(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """Parse a quote, unless its ``>`` means "more than" or is Python's prompt."""
    line = _line(state, start)
    follows_bullet = state.src[state.bMarks[start] : state.bMarks[start] + state.tShift[start]]
    opens_longer_quote = line == ">" and start + 1 < end and _line(state, start + 1)[:1] == ">"
    if _NO_QUOTE.match(line) and not opens_longer_quote:
        return False
    if follows_bullet.strip() and _COMPARISON.match(line):
        return False
    return rules_block.blockquote(state, start, end, silent)


def heading(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """Parse a heading. Hashes at its end are words, unless they mirror those at its start."""
    line = _line(state, start)
    if _NO_HEADING.match(line) or not rules_block.heading(state, start, end, silent):
        return False
    opening, *words = line.split()
    if not silent and (len(words) < 2 or words[-1] != opening):
        state.tokens[-2].content = line.removeprefix(opening).strip()
    return True


def underlined_heading(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """Parse one line with a proper underline. Under a longer paragraph, dashes are a rule."""
    is_underlined = start + 1 < end and _UNDERLINE.fullmatch(_line(state, start + 1))
    return bool(is_underlined) and rules_block.lheading(state, start, start + 2, silent)


def rule(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """Parse a rule, unless its stars are a masked secret or a crontab's five fields."""
    is_text = _line(state, start) in (MASK, "* * * * *", "* * * * * *")
    return not is_text and rules_block.hr(state, start, end, silent)


def fence(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """Parse a code block. What its first line has beyond a language's name is kept as code."""
    line = _line(state, start)
    is_ornament = line.startswith("~") and "~" in line.lstrip("~")
    if is_ornament or not rules_block.fence(state, start, end, silent):
        return False
    if not silent and not _LANGUAGE.fullmatch(info := state.tokens[-1].info.strip()):
        block, first = state.tokens[-1], info.split()[0]
        block.info, block.content = (
            first * bool(_LANGUAGE.fullmatch(first)),
            f"{info}\n{block.content}",
        )
    return True


def table(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """Parse a table, unless that would drop surplus cells, as after a ``|`` in code."""
    if start in state.env.get("no table", ()) or not rules_block.table(state, start, end, True):
        return False
    enders = state.md.block.ruler.getRules("blockquote")

    def is_row(number: int) -> bool:
        return bool(_line(state, number)) and not any(f(state, number, end, True) for f in enders)

    rows = [start, *takewhile(is_row, range(start + 2, end))]
    columns = [len(_CELL_EDGE.findall(_line(state, row).strip("|"))) + 1 for row in rows]
    if max(columns) == columns[0] and columns[0] * len(columns) <= _MOST_CELLS:
        return rules_block.table(state, start, end, silent)
    state.env["no table"] = range(start, rows[-1])  # Trying each row again would be quadratic.
    return False


def formula_lines(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """Parse a formula of several lines as one paragraph, whatever its lines begin with."""
    closer = {"$$": "$$", "\\[": "\\]"}.get(_line(state, start))
    if not closer:
        return False
    following = range(start + 1, min(end, start + _MOST_FORMULA_LINES))
    last = next((number for number in following if _line(state, number) == closer), start)
    text = "\n".join(_line(state, number) for number in range(start, last + 1))
    if not formula_at(text, 0, len(text)):
        return False
    if not silent:
        state.line = last + 1
        state.push("paragraph_open", "p", 1).map = [start, state.line]
        inline = state.push("inline", "", 0)
        inline.content, inline.map, inline.children = text, [start, state.line], []
        state.push("paragraph_close", "p", -1)
    return True


def _line(state: StateBlock, number: int) -> str:
    """Return a line without the markers of the lists and quotes that it is in."""
    return state.src[state.bMarks[number] + state.tShift[number] : state.eMarks[number]].strip()


def _signed_lines(state: StateBlock) -> set[int]:
    """Return the numbers of the lines that stand together with one that opens with + or =."""
    if "signed" not in state.env:
        lines = enumerate(state.src.split("\n"))
        runs = groupby(
            lines, lambda line: line[1][:1] in ("-", "+", "*", "=") and line[1][1:2] == " "
        )
        groups = (dict(run) for is_signed, run in runs if is_signed)
        signed = (group for group in groups if any(line[0] in "+=" for line in group.values()))
        state.env["signed"] = set().union(*signed)
    found: set[int] = state.env["signed"]
    return found
