"""Holding the evaluator's verdict on a sentence to the words of the source that it names."""

from collections.abc import Mapping
from typing import NamedTuple

from .claims.compare import Fault, faults_of_cited
from .claims.quotations import Excerpt, find_quotation
from .claims.wording import terms
from .languages import language_in
from .pieces import Citation
from .roles import Verdict
from .rows import cells_of
from .sources.passage import Passage


class Judgement(NamedTuple):
    """What a verdict comes to, once its span has been looked up."""

    is_supported: bool = False
    fault: Fault | None = None
    span: Citation | None = None
    """The sentences that hold the span."""
    has_false_span: bool = False


def weigh(
    verdict: Verdict, claim: str, cited: Mapping[Excerpt, int], passages: Mapping[int, Passage]
) -> Judgement:
    """Apply a verdict as far as its span bears it out. ``cited`` has each excerpt's passage."""
    is_against = verdict.verdict == "contradicted"
    number, excerpt = next(
        (
            (number, found)
            for number in (*cited.values(), *(passages if is_against else ()))
            if (found := find_quotation(verdict.span, passages[number], claim))
        ),
        (0, None),
    )
    span = Citation(number, excerpt.sentences) if excerpt else None
    if is_against and span:
        reason = f'The source says: "{verdict.span[:300]}"'
        return Judgement(fault=Fault("contradicted", reason), span=span)
    if is_against or verdict.verdict == "unsupported":
        fault = Fault("unsupported", "The sources do not say all of this.")
        return Judgement(fault=fault, has_false_span=is_against)
    if verdict.verdict != "supported" or not cited:
        return Judgement()
    if excerpt and _bears_on(claim, verdict.span, excerpt, tuple(cited)):
        return Judgement(is_supported=True, span=span)
    return Judgement(has_false_span=True)


def _bears_on(claim: str, span: str, found: Excerpt, quoted: tuple[Excerpt, ...]) -> bool:
    """Return whether a span can be what supports a sentence, and not just any words nearby."""
    sentences = {sentence for each in quoted for sentence in each.sentences}
    if any(cells_of(each) and each not in sentences for each in found.sentences):
        return False
    is_related = terms(span) & terms(claim) or language_in(span) != language_in(claim)
    return bool(is_related) and not faults_of_cited(claim, (*quoted, found))
