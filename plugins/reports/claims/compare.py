"""Comparing a sentence with the source sentences or table rows that it quotes."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import groupby, product
from typing import Literal, NamedTuple

from ..rows import cells_of
from ..sources.passage import Passage
from . import wording
from .agreement import disagreement, has_other_unit, is_same_amount
from .figure import Figure, Place
from .figures import figures_in, periods_in
from .opposites import opposition
from .periods import Period, with_enclosing
from .quotations import Excerpt, sentences_of
from .recompute import order_of, recomputed, series_of
from .units import TIMES

LONGEST_SENTENCE = 2000

_MOST_FIGURES = 60
_YEAR_BEFORE = re.compile(r"year (?:earlier|ago|before)|(?:previous|prior|last) year|[上去]年|同比")
_RESPECTIVELY = re.compile("respectively|分别|依次")
_NAME = re.compile(r"\b[A-Z][A-Za-z]+|(?:1\d|20)\d\d|\A\s*[\u3400-\u9fff]{2}")
_COMPARED_WITH = re.compile(
    r"(?i:\b(?:than|from|since|compared|vs|versus|after|until|by)\b)|比|较|自"
)


class Fault(NamedTuple):
    """Why a sentence fails, worded as an instruction for the writer."""

    standing: Literal["unsupported", "contradicted"]
    reason: str


@lru_cache(maxsize=1024)
def faults_of_cited(
    claim: str, excerpts: tuple[Excerpt, ...], others: tuple[Passage, ...] = ()
) -> tuple[Fault, ...]:
    """Return what code can find against a sentence, given the excerpts that it quotes from.

    ``others`` are passages that may hold more rows of the quoted tables.
    """
    if len(claim) >= LONGEST_SENTENCE or len(figures_in(claim)) > _MOST_FIGURES:
        return (Fault("unsupported", "Split it, since it is too long to check."),)
    return tuple(_Comparison(claim, excerpts, others).faults())


def faults_of_uncited(
    claim: str, passages: tuple[Passage, ...], given: str, cited_before: Sequence[Figure]
) -> list[Fault]:
    """Return a fault for each figure that is nowhere, and does not follow from those cited before.

    ``given`` is a text whose figures need no source.
    """
    return [
        Fault("unsupported", f"The figure {readings[0].written} is in no passage.")
        for readings in _absent_figures(claim, passages, given)
        if not any(
            is_same_amount(each, result)
            for each in readings
            for result, _ in recomputed(each, claim, cited_before)
        )
    ]


@lru_cache(maxsize=1024)
def _absent_figures(claim: str, passages: tuple[Passage, ...], given: str) -> list[list[Figure]]:
    return [
        readings
        for readings in _by_place(figures_in(claim))[:_MOST_FIGURES]
        if readings[0].kind in ("amount", "year")
        and not any(is_same_amount(*pair) for pair in product(readings, _known(passages, given)))
    ]


@lru_cache(maxsize=16)
def _known(passages: tuple[Passage, ...], given: str) -> list[Figure]:
    """Return every figure of some passages and a text once, with the years of their dates."""
    texts = [
        *given.splitlines(),
        *(t for each in passages for t in (each.date, *sentences_of(each))),
    ]
    years = {each.number for text in texts for each in periods_in(text) if each.kind == "year"}
    figures = [
        *(each for line in given.splitlines() for each in figures_in(line)),
        *(each for passage in passages for each in figures_of(passage)),
        *(each for year in years for each in figures_in(str(year))),
    ]
    return list(
        {(each.value, each.unit, each.kind, each.written): each for each in figures}.values()
    )


def figures_of(passage: Passage, sentences: Sequence[str] = ()) -> list[Figure]:
    """Return the figures of some of a passage's sentences, or else of all of it."""
    texts = sentences or (passage.heading, *sentences_of(passage))
    return [figure for text in texts for figure in figures_in(text, passage.heading)]


def _by_place(figures: Sequence[Figure]) -> list[list[Figure]]:
    return [list(readings) for _, readings in groupby(figures, lambda each: each.place)]


class _Comparison:
    def __init__(
        self, claim: str, excerpts: tuple[Excerpt, ...], others: tuple[Passage, ...]
    ) -> None:
        self._claim = claim
        self._terms = wording.terms(claim)
        self._excerpts = excerpts
        self._passages = list(dict.fromkeys(each.passage for each in excerpts))
        tables = {(each.source, each.heading) for each in self._passages}
        self._tables = [*self._passages, *(p for p in others if (p.source, p.heading) in tables)]
        self._sentences = {
            sentence: figures_of(each.passage, [sentence])
            for each in excerpts
            for sentence in each.sentences
        }
        self._offered = [each for figures in self._sentences.values() for each in figures]
        self._pairs: list[tuple[Figure, Figure]] = []
        """Each claimed figure that was found, with the source's."""
        self._used: set[Place] = set()

    def faults(self) -> Iterator[Fault]:
        for readings in _by_place(figures_in(self._claim)):
            if fault := self._figure_fault(readings):
                yield fault
        yield from self._period_faults()
        yield from self._order_faults()
        yield from self._label_faults()
        if reason := opposition(self._claim, self._excerpts):
            yield Fault("contradicted", reason)

    def _figure_fault(self, readings: list[Figure]) -> Fault | None:
        claimed = readings[0]
        pairs = list(product(readings, self._offered))
        same = [pair for pair in pairs if is_same_amount(*pair)]
        if agreeing := [pair for pair in same if not disagreement(*pair)]:
            self._used |= {source.place for _, source in agreeing}
            # A row may have one value twice, and the sentence means the one that it names.
            self._pairs.append(min(agreeing, key=lambda pair: bool(self._true_label(*pair))))
            return None
        if claimed.kind == "year" and not same:
            return None  # It is checked with the other periods.
        for each in () if same else readings:
            for result, parts in recomputed(each, self._claim, self._offered):
                if is_same_amount(each, result):
                    if not disagreement(each, result):
                        self._used |= {part.place for part in parts}
                        return None
                    same.append((each, result))
        if same:
            what = disagreement(*same[0])
            return Fault("contradicted", f"The source gives {claimed.written} another {what}.")
        if other := next((pair[1] for pair in pairs if has_other_unit(*pair)), None):
            reason = (
                f"{claimed.written} differs in scale or unit from the source's {other.written}."
            )
            return Fault("contradicted", reason)
        if claimed.kind != "amount" and not self._needs_a_source(claimed):
            return None
        reason = f"The figure {claimed.written} is not in the sentence or row that is quoted."
        return Fault("unsupported", reason)

    def _needs_a_source(self, claimed: Figure) -> bool:
        """Return whether a count or a name, which the quoted sentences lack, is a fault."""
        if claimed.kind == "name":
            everywhere = (each for passage in self._passages for each in figures_of(passage))
            return not any(is_same_amount(claimed, each) for each in everywhere)
        if claimed.unit.kind:
            is_change = claimed.unit == TIMES and any(each.role == "old" for each in self._offered)
            return is_change or any(each.unit.agrees_with(claimed.unit) for each in self._offered)
        counted = (each.noun for each in self._offered if each.kind != "year")
        return claimed.digits > 1 and bool(claimed.noun) and claimed.noun in counted

    def _period_faults(self) -> Iterator[Fault]:
        amounts = {Period("year", int(each.digits)) for each, _ in self._pairs}
        claimed = periods_in(self._claim, certain=True)
        quoted = {period for sentence in self._sentences for period in periods_in(sentence)}
        around = {
            period
            for passage in self._passages
            for text in (passage.source, passage.heading, passage.date, *sentences_of(passage))
            for period in periods_in(text.replace("_", " "))
        }
        if any(map(_YEAR_BEFORE.search, self._sentences)):
            around |= {Period("year", each.number - 1) for each in around if each.kind == "year"}
        is_relative = any(map(_COMPARED_WITH.search, self._sentences))
        for period in sorted(claimed - with_enclosing(quoted) - amounts):
            rivals = {each for each in quoted if each.kind == period.kind}
            if period not in around or (rivals and not rivals & claimed and not is_relative):
                number = period.number % 100 if period.kind == "day" else period.number
                yield Fault("unsupported", f"The source does not give the {period.kind} {number}.")

    def _order_faults(self) -> Iterator[Fault]:
        """Find a change that runs the other way in the source, as "from 4 to 6" for "6 to 4"."""
        starts = [source for claimed, source in self._pairs if claimed.role == "old"]
        for claimed, source in self._pairs:
            if claimed.role != "new" or source.kind == "year":
                continue
            series = [
                each
                for each in self._neighbours(source)
                if each.unit == source.unit and series_of(each) == series_of(source)
            ]
            named = [each for each in series if each in starts]
            earlier = named or [each for each in series if order_of(each, source) > 0]
            if earlier and all(_runs_against(claimed, each, source) for each in earlier):
                reason = f"In the source, the change to {claimed.written} runs the other way."
                yield Fault("contradicted", reason)

    def _neighbours(self, source: Figure) -> list[Figure]:
        """Return the other figures of a sentence or row that could be taken for one of its own."""
        return [
            each
            for each in self._sentences[source.place.text]
            if each.kind == source.kind
            and each.value != source.value
            and (each.unit == source.unit or source.column)
        ]

    def _label_faults(self) -> Iterator[Fault]:
        """Find a figure that the source has, but for another row, column, year or name."""
        for claimed, source in self._pairs:
            if source.kind == "amount" and (where := self._true_label(claimed, source)):
                yield Fault("unsupported", f'The source has {source.written} for "{where}".')

    def _true_label(self, claimed: Figure, source: Figure) -> str:
        """Return what a source's figure belongs to, if the sentence gives it to something else."""
        if _RESPECTIVELY.search(self._claim):
            claimed = replace(claimed, clause=self._claim)
        for words in (wording.terms(claimed.clause), self._terms) if source.row else ():
            rows = (row for each in self._tables for row in _row_labels(each).items())
            named = [label for label, terms in rows if terms <= words]
            if source.row in named:
                break
            if named:
                return source.row
        said, meant = periods_in(claimed.clause), periods_in(source.clause)
        differing = {p.kind for p in said} & {p.kind for p in meant} - {
            p.kind for p in said & meant
        }
        if source.column and differing and claimed.role != "old":
            return source.clause.strip()
        own = _labels(source)
        rivals = (
            each
            for each in self._neighbours(source)
            if each.place not in self._used and (each.unit == source.unit or not claimed.unit.kind)
        )
        labels = (each for each in map(_labels, rivals) if each - own)
        is_mixed_up = own - self._terms and any(each <= self._terms for each in labels)
        return source.clause.strip() if is_mixed_up else ""


@lru_cache(maxsize=256)
def _row_labels(passage: Passage) -> dict[str, set[str]]:
    """Return the label of each table row in a passage, with its words."""
    labels = (cells[0].value for cells in map(cells_of, sentences_of(passage)) if len(cells) > 1)
    return {label: terms for label in labels if (terms := wording.terms(label))}


def _runs_against(claimed: Figure, old: Figure, new: Figure) -> bool:
    has_signs = claimed.sign or old.sign or new.sign or old.outcome != new.outcome
    is_opposite = claimed.trend * (new.value - old.value) < 0 and not has_signs
    return order_of(old, new) < 0 or is_opposite


def _labels(figure: Figure) -> set[str]:
    """Return the words that tell a figure from its neighbours: its column's, or nearby names."""
    if figure.column:
        return wording.terms(re.sub(r"[(（].*?[)）]", " ", figure.column))
    return wording.terms(" ".join(_NAME.findall(figure.clause)))
