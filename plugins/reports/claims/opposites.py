"""Whether a sentence says the opposite of its source, apart from what its figures show."""

import re
from collections.abc import Sequence

from ..rows import cells_of
from . import wording
from .figures import figures_in
from .quotations import Excerpt

_SAME_WORDS = 0.7
"""The share of a sentence's words that its source must have, for their wording to be compared."""
_COMPARISON = re.compile(r"\bthan\b|比(?![例重率])|[高低多少]于")


def opposition(claim: str, excerpts: Sequence[Excerpt]) -> str:
    """Return how a sentence is the opposite of its source, as a reason for the writer, or ""."""
    for excerpt in excerpts:
        if excerpt.negation and not _may_negate(claim):
            return f'The quotation leaves out the source\'s "{excerpt.negation}".'
    sentences = [sentence for each in excerpts for sentence in each.sentences]
    if any(map(cells_of, [claim, *sentences])):
        return ""
    source = " ".join(dict.fromkeys(sentences))
    plain = wording.terms(wording.TREND.sub(" ", wording.NEGATION.sub(" ", claim)))
    if not plain or len(plain & wording.terms(source)) < _SAME_WORDS * len(plain):
        return ""
    if word := _negation_of(source, claim) or _negation_of(claim, source):
        return f'Only one of it and its source says "{word}".'
    said, meant = (
        [wording.direction_of(word) for word in wording.TREND.finditer(text)]
        for text in (claim, source)
    )
    # "A is higher than B" may be told as "B is lower than A".
    is_unclear = wording.NEGATION.search(f"{claim} {source}") or _COMPARISON.search(claim)
    has_amounts = any(each.kind == "amount" for each in figures_in(claim))
    is_opposite = sorted([said, meant]) == [[-1], [1]] and not (is_unclear or has_amounts)
    return "The source gives the opposite direction." if is_opposite else ""


def _may_negate(text: str) -> bool:
    return bool(wording.NEGATION.search(text) or wording.SOFT_NEGATION.search(text))


def _negation_of(text: str, other: str) -> str:
    """Return a word with which a text negates what another says without any negation."""
    for word in () if _may_negate(other) else wording.NEGATION.finditer(text):
        _, scope = wording.clause_at(text, *word.span())
        negated = wording.terms(scope) - wording.terms(text.replace(word[0] + scope, " "))
        if negated and len(negated & wording.terms(other)) >= _SAME_WORDS * len(negated):
            return word[0]
    return ""
