"""Inline rules for the text in which Markdown's marks mean nothing: paths, addresses, formulas."""

import re
from dataclasses import dataclass

from markdown_it.rules_inline import StateInline

from .backslashes import ESCAPE, literal_backslashes
from .latex import as_characters, formula_at, likely_formula_at

_URL = re.compile(r"(?:://|\bwww\.)(?:(?!\*\*|~~)[!#-'*-;=?-Z\\^_a-~])*[A-Za-z0-9/=]")
# Numeric entities are left out, because ``escaped`` may write them.
_MARK_IN_URL = re.compile(r"[*_~]|&(?!#)")
# What follows stays text as well, unless it is code, or the end of bold text as in "**C:\dir\**".
_BACKSLASH = re.compile(r"\\(?:\*(?!\*)|_+|[\[\]<&])?")


@dataclass(frozen=True)
class _Literals:
    """The positions of the marks that stand for themselves in one paragraph."""

    backslashes: set[int]
    in_urls: set[int]


def literal_marks(state: StateInline, silent: bool) -> bool:
    """Read an escape, a backslash that is none, or a mark inside a web address."""
    start, character = state.pos, state.src[state.pos]
    if character == "\\":
        escape = ESCAPE.match(state.src, start, state.posMax)
        if escape and start not in _literals(state).backslashes:
            return _take(state, silent, escape[0][1], escape.end())
        kept = _BACKSLASH.match(state.src, start, state.posMax)
        return bool(kept and _take(state, silent, kept[0], kept.end()))
    if character in "*_~&" and start in _literals(state).in_urls:
        return _take(state, silent, character, start + 1)
    return False


def formula(state: StateInline, silent: bool) -> bool:
    """Read a LaTeX formula. One that is not simple stays exactly as it was written."""
    if state.src[state.pos] not in "$\\":
        return False
    where = state.src, state.pos, state.posMax
    certain = formula_at(*where)
    if not state.env.get("rich"):
        return bool(certain and _take(state, silent, as_characters(certain), certain.end()))
    if not (found := certain or likely_formula_at(*where)):
        return False
    if not silent:
        state.push("formula_open", "span", 1).attrs = {"data-formula": found[0]}
    _take(state, silent, as_characters(certain) if certain else found[0], found.end())
    if not silent:
        state.push("formula_close", "span", -1)
    return True


def _take(state: StateInline, silent: bool, text: str, end: int) -> bool:
    if not silent:
        for number, line in enumerate(text.split("\n")):
            if number:
                state.push("softbreak", "br", 0)
            state.push("text_special", "", 0).content = line
    state.pos = end
    return True


def _literals(state: StateInline) -> _Literals:
    known: dict[str, _Literals] = state.env.setdefault("literals", {})
    if (text := state.src) not in known:
        marks = (_MARK_IN_URL.finditer(text, *url.span()) for url in _URL.finditer(text))
        in_urls = {mark.start() for each in marks for mark in each}
        known[text] = _Literals(literal_backslashes(text), in_urls)
    return known[text]
