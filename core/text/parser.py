"""Reading Markdown as models write it. Importing this loads markdown-it."""

import re
from collections.abc import Iterable
from itertools import takewhile

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock, hr, table
from markdown_it.rules_inline import StateInline, emphasis
from markdown_it.token import Token

from .secret_mask import MASK

_CJK = re.compile(r"[\u2e80-\u9fff\uac00-\ud7af\uf900-\ufaff\uff00-\uffef“”‘’]")
_CELL_EDGE = re.compile(r"(?<!\\)\|")
_MOST_CELLS = 10_000


def _emphasis_beside_cjk(state: StateInline, silent: bool) -> bool:
    """Parse emphasis as in ``**标题：**正文``, where CommonMark would want a space."""
    start, known = state.pos, len(state.delimiters)
    if not emphasis.tokenize(state, silent):
        return False
    before = state.src[start - 1] if start else " "
    after = state.src[state.pos] if state.pos < state.posMax else " "
    if state.src[start] == "*" and _CJK.search(before + after):
        for delimiter in state.delimiters[known:]:
            delimiter.open, delimiter.close = not after.isspace(), not before.isspace()
    return True


def _mask_as_text(state: StateInline, silent: bool) -> bool:
    """Keep the asterisks that stand for a secret, which two masks would spend on emphasis."""
    if not state.src.startswith(MASK, state.pos, state.posMax):
        return False
    if not silent:
        state.pending += MASK
    state.pos += len(MASK)
    return True


def _rule_unless_mask(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    is_mask = state.src[state.bMarks[start] : state.eMarks[start]].strip() == MASK
    return not is_mask and hr(state, start, end, silent)


def _table_without_loss(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """Parse a table, unless that would drop surplus cells, as after a ``|`` in code."""
    if not table(state, start, end, True):
        return False
    lines = (state.src[state.bMarks[n] : state.eMarks[n]].strip() for n in range(start, end))
    columns = [len(_CELL_EDGE.findall(line.strip("|"))) + 1 for line in takewhile(bool, lines)]
    fits = max(columns) == columns[0] and columns[0] * len(columns) <= _MOST_CELLS
    return fits and table(state, start, end, silent)


# HTML stays text, and a line break in a chat is meant.
parser = MarkdownIt("commonmark", {"html": False, "breaks": True, "maxNesting": 20})
parser.enable(["table", "strikethrough"])
parser.disable("reference")  # It would swallow lines such as "[ERROR]: timeout".
parser.block.ruler.at("table", _table_without_loss, {"alt": ["paragraph"]})
parser.block.ruler.at("hr", _rule_unless_mask, {"alt": ["paragraph", "blockquote", "list"]})
parser.inline.ruler.at("emphasis", _emphasis_beside_cjk)
parser.inline.ruler.before("emphasis", "mask", _mask_as_text)


def is_whole(tokens: Iterable[Token]) -> bool:
    """Return whether the parser stayed within its nesting limit, past which it drops text."""
    return all(token.level < parser.options["maxNesting"] - 1 for token in tokens)
