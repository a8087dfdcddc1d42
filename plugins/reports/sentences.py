"""Splitting a report's text into its sentences and table rows, and telling which state a fact."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import starmap, zip_longest

from .claims.compare import LONGEST_SENTENCE
from .claims.figures import figures_in
from .claims.quotations import FULL_STOP
from .pieces import SLOT, SlottedText, Verbatim
from .prose import word_count
from .rows import Cell, row_text

_END = re.compile(
    rf"(?:[。！？]|(?:[!?]|{FULL_STOP})(?=[\s”\"')*]|{SLOT}|$))[”\"'）)]*(?:\*\*?(?!\w))?{SLOT}*"
)
_LINE_START = re.compile(
    r"\A[\s>]*(?:#+\s*(?:\d{1,2}(?:\.\d{1,2})*\.?\s)?|[-*+]\s|\*{0,2}\d{1,2}(?:[.)](?:\s|$)|、))?"
)
_UNDER_HEADER = re.compile(r"(?=.*\|)(?=.*-)[\s|:-]+")
_HEADING = re.compile(r"\s*(?:#|(?:[-*] )?\*\*[^*]{1,80}(?<![.。])\*\*\s*\Z)")
_ABOUT_THE_REPORT = re.compile(
    r"(?i:(?:this|the (?:next|following|last|first)) (?:report|section|chapter|table|chart)s? "
    r"(?:examin|review|describ|cover|look|compar|explain|discuss|set|outlin|present|summar|list"
    r"|analy[sz]|survey|consider|explor)"
    r"|(?:the )?(?:available )?(?:sources|passages) (?:do not|don't|(?:say|give) no))"
    r"|本(?:报告|文|章|节)将?(?:主要|旨在)?(?:介绍|分析|讨论|回顾|比较|梳理|探讨|概述|考察|总结)"
    r"|(?:现有)?资料中?(?:并?没有|并?未)"
)


@dataclass(frozen=True, slots=True)
class Sentence:
    """A sentence or table row of a report."""

    text: str
    """As it was written, with its slots and the spaces around it."""
    words: str
    """What it says, without markup. A row's cells come with their columns' names."""
    is_heading: bool = False

    @property
    def is_factual(self) -> bool:
        """Whether it may state a fact. A heading, question or lead-in needs a figure for that."""
        if any(each.kind == "amount" for each in figures_in(self.words)):
            return True
        is_short = word_count(self.words) < (3 if self.words.isascii() else 5)
        leads_on = self.words.rstrip("*").endswith(("?", "？", ":", "："))
        return not (self.is_heading or is_short or leads_on or _ABOUT_THE_REPORT.match(self.words))


def sentences_in(body: SlottedText) -> Iterator[Sentence]:
    """Yield a text's sentences, which together are the whole text."""
    lines = re.findall(r"[^\n]*\n|[^\n]+", body.text)
    header: list[str] = []
    for line, following in zip_longest(lines, lines[1:], fillvalue=""):
        header = header if "|" in line else []
        if _UNDER_HEADER.fullmatch(line):
            yield Sentence(line, "")
        elif header:
            cells = zip_longest(header, _cells(body, line), fillvalue="")
            yield Sentence(line, row_text(starmap(Cell, cells))[:LONGEST_SENTENCE])
        elif "|" in line and _UNDER_HEADER.fullmatch(following):
            header = _cells(body, line)
            yield Sentence(line, "; ".join(header)[:LONGEST_SENTENCE], is_heading=True)
        else:
            yield from _in_line(body, line)


def _in_line(body: SlottedText, line: str) -> Iterator[Sentence]:
    start = _LINE_START.match(line)
    skipped = start.end() if start else 0
    is_heading = bool(_HEADING.match(line))
    ends = [] if is_heading else [each.end() for each in _END.finditer(line, skipped)]
    for first, last in zip([0, *ends], [*ends, len(line)], strict=True):
        yield Sentence(line[first:last], _words(body, line[max(first, skipped) : last]), is_heading)


def _cells(body: SlottedText, line: str) -> list[str]:
    inner = line.strip().removeprefix("|").removesuffix("|")
    return [_words(body, cell) for cell in re.split(r"(?<!\\)\|", inner)]


def _words(body: SlottedText, text: str) -> str:
    def said(slot: re.Match[str]) -> str:
        piece = body.pieces[slot[0]]
        return f" {piece.words} " if isinstance(piece, Verbatim) else ""

    return " ".join(re.sub(SLOT, said, text).replace("**", "").split())[:LONGEST_SENTENCE]
