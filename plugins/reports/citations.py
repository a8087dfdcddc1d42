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
from .claims.quotations import Excerpt, comparable, find_quotation, occurrences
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

_MIN_QUOTATION_WORDS = 3
_IN_QUOTES = re.compile(r'[“"「]([^“”"「」]{1,800})[”"」]')
_QUOTED_WORDS = 8
_LONGEST_CHINESE_NAME = 30
_FIGURES_REMEMBERED = 24


@dataclass
class Statement:
    """A factual sentence or table row, and what became of it."""

    words: str
    marks: list[Mark]
    """Its citations whose quotations were found."""
    standing: Standing
    citations: list[Citation] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    has_false_span: bool = False
    """Whether its verdict names words that are not where it says, or that do not fit."""

    @property
    def key(self) -> str:
        """What its verdict is saved under. It changes if its words or its passages do."""
        said = f"{comparable(self.words)} {sorted({each.passage for each in self.marks})}"
        return hashlib.sha256(said.encode(errors="replace")).hexdigest()[:16]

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
    text = without_unfinished_mark(text)
    sources = " ".join([given, *(f"{each.url} {each.text}" for each in passages.values())])
    checker = _Checker(SlottedText(text, sources, title), passages, given, verdicts or {})
    return checker.run()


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
        self._checked.links_removed += [
            p.url for p in pieces.values() if isinstance(p, UnknownLink)
        ]
        marks = {slot: piece for slot, piece in pieces.items() if isinstance(piece, Mark)}
        if not (marks or sentence.words):
            return text
        excerpts = {
            slot: found
            for slot, mark in marks.items()
            if (found := self._find(mark.quotation, mark.passage, sentence.words))
        }
        statement = Statement(
            sentence.words, [marks[slot] for slot in excerpts], "quoted" if marks else "uncited"
        )
        faults = (
            self._faults(sentence.words, tuple(excerpts.values())) if excerpts or not marks else []
        )
        faults += [self._fault_of(mark) for slot, mark in marks.items() if slot not in excerpts]
        if not (marks or faults or sentence.is_factual):
            return text
        shown = {slot: Citation(marks[slot].passage, e.sentences) for slot, e in excerpts.items()}
        verdict = None if faults else self._verdicts.get(statement.key)
        if (
            verdict
            and verdict.verdict == "not_factual"
            and not marks
            and not figures_in(sentence.words)
        ):
            return text
        added = ""
        if verdict:
            faults, named = self._judge(statement, verdict, tuple(excerpts.values()))
            if named and not any(set(named.sentences) <= set(c.sentences) for c in shown.values()):
                added = body.slot(named)
                shown[added] = named
        if faults:
            is_contradicted = any(each.standing == "contradicted" for each in faults)
            statement.standing = "contradicted" if is_contradicted else "unsupported"
            statement.faults = [each.reason for each in faults]
        # A contradicted sentence keeps its citations, so that readers see what the source says.
        if statement.standing != "unsupported":
            body.pieces |= shown
            statement.citations = list(shown.values())
        if not faults:
            self._remember(excerpts.values())
        self._checked.statements.append(statement)
        end = len(text.rstrip("\n| "))  # In a table, the label has to stay inside the last cell.
        is_diagram = any(isinstance(each, Verbatim) and each.is_diagram for each in pieces.values())
        label = "\n\n" * is_diagram + added + body.slot(Label(statement.standing))
        return text[:end] + label + text[end:]

    def _remember(self, excerpts: Iterable[Excerpt]) -> None:
        """Keep the latest cited figures, from which a total without a citation may follow."""
        cited = (figure for each in excerpts for figure in figures_of(each.passage, each.sentences))
        self._cited_figures = [*self._cited_figures, *cited][-_FIGURES_REMEMBERED:]

    def _find(self, quotation: str, number: int, claim: str) -> Excerpt | None:
        if number not in self._passages or word_count(quotation) < _MIN_QUOTATION_WORDS:
            return None
        return find_quotation(quotation, self._passages[number], claim)

    def _fault_of(self, mark: Mark) -> Fault:
        if mark.passage not in self._passages:
            reason = f"There is no passage {mark.passage} to cite."
        elif word_count(mark.quotation) < _MIN_QUOTATION_WORDS:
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
        if excerpts:
            return [*faults_of_cited(words, excerpts), *invented]
        passages = tuple(self._passages.values())
        return faults_of_uncited(words, passages, self._given, self._cited_figures) + invented

    def _judge(
        self, statement: Statement, verdict: Verdict, excerpts: tuple[Excerpt, ...]
    ) -> tuple[list[Fault], Citation | None]:
        """Apply a verdict as far as its span bears it out. Return the faults and the span."""
        cited = [each.passage for each in statement.marks]
        is_against = verdict.verdict == "contradicted"
        places = (
            (Citation(number, found.sentences), found)
            for number in (*cited, *(self._passages if is_against else ()))
            if (found := self._find(verdict.span, number, statement.words))
        )
        citation, excerpt = next(places, (None, None))
        if is_against and citation:
            return [Fault("contradicted", f'The source says: "{verdict.span[:300]}"')], citation
        if verdict.verdict == "supported" and cited:
            if excerpt and not faults_of_cited(statement.words, (*excerpts, excerpt)):
                statement.standing = "supported"
                return [], citation
            statement.has_false_span = True
        if is_against or verdict.verdict == "unsupported":
            statement.has_false_span = is_against
            return [Fault("unsupported", "The sources do not say all of this.")], None
        return [], None


def _is_speech(quoted: str) -> bool:
    """Return whether words in quotation marks are long enough to be somebody's, and not a name."""
    is_name_like = language_of(quoted) == "zh" and not re.search("[，。！？；]", quoted)
    return word_count(quoted) >= (_LONGEST_CHINESE_NAME if is_name_like else _QUOTED_WORDS)
