"""What the words around a figure say about it: its bound, its direction and its place in a change.

A word counts only where it plainly belongs to the figure. No verdict can overrule code, so what is
in doubt is left for the model to judge.
"""

import re
from dataclasses import replace

from . import units, wording
from .figure import Figure
from .units import NONE, PERCENT, POINTS, Unit

_BOUND_BEFORE = re.compile(
    r"(?<![A-Za-z])(?i:(?P<below>(?:no|not) (?:more than|exceed(?:ing)?|over)|under|below|up to"
    r"|(?:less|fewer|lower) than|at most|不得?超过|不高于|不到|不足|低于|少于|小于|最多|至多|[<≤])"
    r"|(?P<above>(?:no|not) (?:less|fewer) than|(?:more|greater|higher) than|over|above|at least"
    r"|exceed(?:s|ed|ing)?|upwards of|不得?[低少]于|超过|高于|多于|大于|至少|突破|超|逾|[>≥])"
    r"|(?P<about>about|around|roughly|approx\w*\.?|nearly|almost|some|close to|estimated|circa"
    r"|[约近]为?|[~≈])) ?\Z"
)
_BOUND_AFTER = re.compile(
    r"[\u3400-\u9fff]?(?:(?P<below>以下|以内| or (?:less|fewer))|(?P<above>以上| or more)"
    r"|(?P<about>左右|上下| or so))"
)
_BEFORE_OR_AFTER = re.compile(r"(?i:\b(?:(?P<below>before)|(?P<above>after))) \Z")
# "Few earn more than 100" and "most earn less than 100" agree.
_QUANTIFIER = re.compile(
    r"(?i:\b(?:most|few|only|m\w+ority|banned|prohibited)\b)|[多少]数|大部分|禁止"
)
_ROLE = re.compile(
    r"(?i:(?P<old>\bfrom|[从由](?:[^至到]{0,10}的)?)"
    r"|(?P<new>\bto|(?<!grew )(?<!grow )(?<!growing )\bat|\breach\w*|[至到]了?))\s?\Z"
)
_LEADS_TO_A_FIGURE = re.compile(r" ?(?:(?:from|to|by) )?\W?\d|.?[至到]")
_LOST = re.compile(r"\b(?:lost|shed|losing|a loss of) \Z")
_ONLY_FILLER = re.compile(
    r"(?ai:\b(?:by|to|of|at|an?|another|further|in|the|was|were|is|rate|just|only|well|year|on"
    r"|over|\w+ly|(?:1\d|20)\d\d|Q\d)\b|[ ,.()-])*+[了约近达为率幅度到高至是仅\s]*+"
)
_OBJECT = re.compile(
    r"(?:\D|(?:1\d|20)\d\d)*\b(?:by|was|were) "
    r"|(?:.*\d.*|(?: \S+){0,3} ?|[\u3400-\u9fff]{0,6})(?:\bto|\bfrom|[至到从由]) ?"
)
_ADJECTIVE = re.compile(r"(?i:\w+(?:er|ing)|more|less)")
_PER = re.compile(
    rf"(?:(?i:\b(?:an?|per|each|every) )|/|每)(?P<unit>{units.UNIT}|[日月])"
    r"|(?ai:\b(?P<adverb>hour|dai|week|month|year|annual)ly\b)"
)
_PER_NAMES = {"日": "day", "dai": "day", "月": "month", "annual": "year"}


def with_clause(figure: Figure, text: str, start: int, end: int) -> Figure:
    """Add what its clause says to the figure that stands between two offsets of a text."""
    before, after = wording.clause_at(text, start, end)
    clause = f"{before} {after}"
    if figure.kind == "year":
        bounded = _BEFORE_OR_AFTER.search(before)
    elif bounded := _BOUND_BEFORE.search(before, max(len(before) - 30, 0)):
        before = before[: bounded.start()]
    bounded = bounded or _BOUND_AFTER.match(after)
    bound = (bounded and bounded.lastgroup) or figure.bound
    if bound and (wording.NEGATION.search(before) or _QUANTIFIER.search(f"{before} {after}")):
        bound = "about"
    role = _ROLE.search(before, max(len(before) - 20, 0))
    noun = re.match(r" ?([a-z]{3,}|[\u3400-\u9fff]{1,2})", after)
    is_share = figure.unit in (PERCENT, POINTS)
    return replace(
        figure,
        bound=bound,
        role=(role and role.lastgroup) or "",
        trend=-1 if is_share and _LOST.search(before) else _trend(before, after),
        outcome=0 if is_share else _outcome(before, after),
        per=rate_unit(after[:24]) if _PER.search(after[:24]) else rate_unit(before[-6:]),
        noun=noun[1].removesuffix("s") if noun else "",
        clause=clause,
    )


def rate_unit(text: str) -> Unit:
    """Return what a rate is counted by: a day for "a day", "daily" and "每天"."""
    found = _PER.search(text)
    if not found or re.match(r" (?:earlier|ago|before|later)", text[found.end() :]):
        return NONE
    name = found["unit"] or found["adverb"].lower()
    return units.unit_named(_PER_NAMES.get(name, name))


def _trend(before: str, after: str) -> int:
    word, between = _nearest(wording.TREND, before, after)
    if word is None or _ONLY_FILLER.fullmatch(between):
        return wording.direction_of(word)
    # "Cut costs by 5%" is about the figure, but "lower costs changed profit by 5%" is not.
    is_verb = not _ADJECTIVE.fullmatch(word[0]) and _OBJECT.fullmatch(between)
    return wording.direction_of(word) if is_verb else 0


def _outcome(before: str, after: str) -> int:
    word, between = _nearest(wording.OUTCOME, before, after)
    # In "lost $5m on sales of $90m", the word is not about the sales.
    is_taken = re.search(r"\d", re.sub(r"(?:1\d|20)\d\d|Q\d", "", between))
    return 0 if is_taken and not _ROLE.search(between[-20:]) else wording.direction_of(word)


def _nearest(words: re.Pattern[str], before: str, after: str) -> tuple[re.Match[str] | None, str]:
    """Return the word right after a figure or else the last before it, and what lies between."""
    following = words.match(after, len(after) - len(after.lstrip(" 的")))
    if following and not _LEADS_TO_A_FIGURE.match(after, following.end()):
        return following, ""
    last = next(reversed(list(words.finditer(before))), None)
    if last is None or wording.NEGATION.search(before[: last.start()]):
        return None, ""
    between = before[last.end() :]
    return (last, between) if len(between.split()) <= 8 else (None, "")
