"""Giving each factual sentence of a text its standing, from code's checks and any verdict."""

import hashlib
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from ...core import language_of
from .claims.compare import Fault, faults_of_cited, faults_of_uncited, figures_of
from .claims.figure import Figure
from .claims.figures import figures_in
from .claims.quotations import MIN_QUOTATION_WORDS, Excerpt, comparable, find_quotation, occurrences
from .claims.recompute import MOST_FIGURES
from .pieces import (
    Citation,
    Label,
    Mark,
    SlottedText,
    UnknownLink,
    Verbatim,
    without_unfinished_mark,
)
from .prose import word_count
from .roles import Verdict
from .sentences import Sentence, sentences_in
from .sources.passage import Passage
from .standings import Standing
from .verdicts import Judgement, weigh

_IN_QUOTES = re.compile(r'[“"「]([^“”"「」]{1,800})[”"」]')
_QUOTED_WORDS = 8
_LONGEST_CHINESE_NAME = 30


@dataclass
class Statement:
    """A factual sentence or table row, and what became of it."""

    words: str
    marks: list[Mark]
    """Its citations whose quotations were found."""
    standing: Standing = "uncited"
    citations: list[Citation] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    has_false_span: bool = False
    """Whether its verdict names words that are not where it says, or that do not fit."""

    @property
    def key(self) -> str:
        """What its verdict is saved under. It changes if its words or its passages do."""
        said = f"{comparable(self.words)} {sorted({each.passage for each in self.marks})}"
        return hashlib.sha256(said.encode(errors="replace")).hexdigest()[:16]

    def settle(self, faults: list[Fault], judged: Judgement) -> None:
        """Set its standing from all its faults, and from what the evaluator's verdict came to."""
        self.faults, self.has_false_span = [each.reason for each in faults], judged.has_false_span
        if faults:
            is_contradicted = any(each.standing == "contradicted" for each in faults)
            self.standing = "contradicted" if is_contradicted else "unsupported"
        elif self.marks:
            self.standing = "supported" if judged.is_supported else "quoted"

    @property
    def has_failed(self) -> bool:
        return self.standing in ("unsupported", "contradicted")


@dataclass
class CheckedText:
    """A text after its sentences were checked."""

    body: SlottedText
    statements: list[Statement] = field(default_factory=list)
    links_removed: list[str] = field(default_factory=list)

    @property
    def prose(self) -> str:
        return self.body.prose

    @property
    def citations(self) -> list[Citation]:
        """The citations of the sentences that did not fail."""
        return [one for each in self.statements if not each.has_failed for one in each.citations]

    @property
    def failed(self) -> int:
        """How many of its sentences are unsupported or contradicted."""
        return sum(each.has_failed for each in self.statements)

    @property
    def faults(self) -> list[str]:
        """The problems that were found, worded as instructions for the writer."""
        return [
            *(
                f'"{each.words[:200]}": {fault}'
                for each in self.statements
                for fault in each.faults
            ),
            *(f"Remove the link to {url[:200]}: no passage has it." for url in self.links_removed),
        ]


def check(
    text: str,
    passages: Mapping[int, Passage],
    *,
    title: str = "",
    given: str = "",
    verdicts: Mapping[str, Verdict] | None = None,
) -> CheckedText:
    """Check a text's citations, figures and links against the numbered passages.

    ``given`` is what the person or the finished sections said, whose figures need no source. An
    opening heading that repeats ``title`` is dropped. ``verdicts`` are by ``Statement.key``.
    """
    body = _slotted(text, passages, title, given)
    return _Checker(body, passages, given, verdicts or {}).run()


def with_quotations_found(text: str, passages: Mapping[int, Passage], title: str) -> SlottedText:
    """Return a text with the citations whose quotations are in their passages, and no standings."""
    body = _slotted(text, passages, title, "")
    for slot, piece in body.pieces.items():
        if isinstance(piece, Mark) and (found := _find(piece, passages, "")):
            body.pieces[slot] = Citation(piece.passage, found.sentences)
    return body


def _slotted(text: str, passages: Mapping[int, Passage], title: str, given: str) -> SlottedText:
    sources = " ".join([given, *(f"{each.url} {each.text}" for each in passages.values())])
    return SlottedText(without_unfinished_mark(text), sources, title)


def _find(mark: Mark, passages: Mapping[int, Passage], claim: str) -> Excerpt | None:
    passage = passages.get(mark.passage)
    return find_quotation(mark.quotation, passage, claim) if passage else None


class _Checker:
    def __init__(
        self,
        body: SlottedText,
        passages: Mapping[int, Passage],
        given: str,
        verdicts: Mapping[str, Verdict],
    ) -> None:
        self._body = body
        self._checked = CheckedText(body)
        self._passages = passages
        self._given = given
        self._verdicts = verdicts
        self._cited_figures: list[Figure] = []

    def run(self) -> CheckedText:
        self._body.text = "".join(map(self._marked, sentences_in(self._body)))
        return self._checked

    @cached_property
    def _texts(self) -> list[str]:
        return [
            comparable(each) for each in (self._given, *(p.text for p in self._passages.values()))
        ]

    def _marked(self, sentence: Sentence) -> str:
        """Check a sentence, and return its text with its verified citations and its label."""
        body, text = self._body, sentence.text
        pieces = body.pieces_in(text)
        links = (each.url for each in pieces.values() if isinstance(each, UnknownLink))
        self._checked.links_removed += links
        marks = {slot: piece for slot, piece in pieces.items() if isinstance(piece, Mark)}
        if not sentence.words:
            return text
        found = {slot: _find(mark, self._passages, sentence.words) for slot, mark in marks.items()}
        excerpts = {slot: excerpt for slot, excerpt in found.items() if excerpt}
        faults = [self._fault_of(mark) for slot, mark in marks.items() if slot not in excerpts]
        if excerpts or not marks:
            faults += self._faults(sentence.words, tuple(excerpts.values()))
        statement = Statement(sentence.in_full(body), [marks[slot] for slot in excerpts])
        verdict = None if faults else self._verdicts.get(statement.key)
        if not (marks or faults or _is_factual(sentence, verdict)):
            return text
        cited = {excerpt: marks[slot].passage for slot, excerpt in excerpts.items()}
        judged = weigh(verdict, sentence.words, cited, self._passages) if verdict else Judgement()
        statement.settle([*faults, *filter(None, [judged.fault])], judged)
        self._checked.statements.append(statement)
        if not statement.has_failed:
            self._remember(cited)
        shown = {slot: Citation(cited[each], each.sentences) for slot, each in excerpts.items()}
        added, span = "", judged.span
        if span and not any(set(span.sentences) <= set(each.sentences) for each in cited):
            shown[added := body.slot(span)] = span
        # A contradicted sentence keeps its citations, so that readers see what the source says.
        if statement.standing != "unsupported":
            body.pieces |= shown
            statement.citations = list(shown.values())
        # The label stays inside a row's last cell, and before a full stop, or it would seem to
        # belong to the next sentence.
        end = len(re.sub(r"(?<![.\s])[.。]\Z", "", text.rstrip("\n| ")))
        is_diagram = any(isinstance(each, Verbatim) and each.is_diagram for each in pieces.values())
        label = "\n\n" * is_diagram + added + body.slot(Label(statement.standing))
        return text[:end] + label + text[end:]

    def _remember(self, excerpts: Iterable[Excerpt]) -> None:
        """Keep the latest cited figures, from which a total without a citation may follow."""
        cited = (figure for each in excerpts for figure in figures_of(each.passage, each.sentences))
        self._cited_figures = [*self._cited_figures, *cited][-MOST_FIGURES:]

    def _fault_of(self, mark: Mark) -> Fault:
        if mark.passage not in self._passages:
            reason = f"There is no passage {mark.passage} to cite."
        elif word_count(mark.quotation) < MIN_QUOTATION_WORDS:
            reason = f"The citation of passage {mark.passage} needs a quotation of several words."
        else:
            reason = f'Passage {mark.passage} does not contain "{mark.quotation}".'
        return Fault("unsupported", reason)

    def _faults(self, words: str, excerpts: tuple[Excerpt, ...]) -> list[Fault]:
        invented = [
            Fault("unsupported", f'No passage contains "{each}".')
            for each in _IN_QUOTES.findall(words)
            if _is_speech(each) and not any(any(occurrences(each, text)) for text in self._texts)
        ]
        passages = tuple(self._passages.values())
        if excerpts:
            return [*faults_of_cited(words, excerpts, passages), *invented]
        return faults_of_uncited(words, passages, self._given, self._cited_figures) + invented


def _is_factual(sentence: Sentence, verdict: Verdict | None) -> bool:
    """Return whether an uncited sentence has a standing. No verdict can hide a figure."""
    is_opinion = verdict and verdict.verdict == "not_factual" and not figures_in(sentence.words)
    return sentence.is_factual and not is_opinion


def _is_speech(quoted: str) -> bool:
    """Return whether words in quotation marks are long enough to be somebody's, and not a name."""
    is_name_like = language_of(quoted) == "zh" and not re.search("[，。！？；]", quoted)
    return word_count(quoted) >= (_LONGEST_CHINESE_NAME if is_name_like else _QUOTED_WORDS)
