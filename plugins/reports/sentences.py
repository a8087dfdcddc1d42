"""Splitting a report's text into its sentences and table rows, and telling which state a fact."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import starmap, zip_longest

from .claims.compare import LONGEST_SENTENCE
from .claims.figures import figures_in
from .claims.quotations import FULL_STOP
from .claims.wording import TREND
from .pieces import SLOT, Mark, SlottedText, Verbatim
from .prose import word_count
from .rows import Cell, row_text

_END = re.compile(
    rf"(?:[。！？]|(?:[!?]|{FULL_STOP})(?=[\s”\"')*]|{SLOT}|$))[”\"'）)]*(?:\*\*?(?!\w))?"
    rf"(?:\n?{SLOT})*"
)
_LINE_START = re.compile(
    r"\A[\s>]*(?:#+\s*(?:\d{1,2}(?:\.\d{1,2})*\.?\s)?|[-*+]\s|\*{0,2}\d{1,2}(?:[.)](?:\s|$)|、)"
    r"|[(（]\d{1,2}[)）])?"
)
_UNDER_HEADER = re.compile(r"(?=.*\|)(?=.*-)[\s|:-]+")
_HEADING = re.compile(
    r"\s*(?:#|(?:\*\*[^*]{1,80}(?<![.。])\*\*|(?:[一二三四五六七八九十]+、|（[一二三四五六七八九十]+）)"
    r"[^。]{1,30})\s*\Z)"
)
_SHORT_BUT_WHOLE = re.compile(rf"(?:\w+ (?:\w+ed|{TREND.pattern})\.|[\u3400-\u9fff]{{4}}。)")
_GOES_ON = re.compile(r"[a-z(]")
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

    def in_full(self, body: SlottedText) -> str:
        """Return its words with the code, formulas and links that ``words`` leaves out."""
        if not any(isinstance(each, Verbatim) for each in body.pieces_in(self.text).values()):
            return self.words
        return _words(body, self.text, lambda piece: piece.markdown)

    @property
    def is_factual(self) -> bool:
        """Whether it may state a fact. A heading, question or lead-in needs a figure for that."""
        if any(each.kind == "amount" for each in figures_in(self.words)):
            return True
        words = self.words
        if self.is_heading or words.rstrip("*").endswith(("?", "？", ":", "：", " as", "为")):
            return False
        if _ABOUT_THE_REPORT.match(words) and not re.search(r"\bbut\b|但", words):
            return False
        is_long = word_count(words) >= (3 if words.isascii() else 5)
        return is_long or bool(_SHORT_BUT_WHOLE.fullmatch(words))


def sentences_in(body: SlottedText) -> Iterator[Sentence]:
    """Yield a text's sentences, which together are the whole text."""
    lines = _lines(body)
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


def _lines(body: SlottedText) -> list[str]:
    """Return a text's lines, with a wrapped sentence or a citation joined to the line before."""
    lines: list[list[str]] = []
    for line in re.findall(r"[^\n]*\n|[^\n]+", body.text):
        last = lines[-1][-1] if lines else ""
        is_open = last.strip() and "|" not in last + line and not _HEADING.match(last)
        is_wrapped = _GOES_ON.match(line) and re.search(r"[\w,%)] ?\n", last)
        if is_open and (is_wrapped or isinstance(body.pieces.get(line[0]), Mark)):
            lines[-1].append(line)
        else:
            lines.append([line])
    return ["".join(each) for each in lines]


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


def _words(
    body: SlottedText, text: str, part: Callable[[Verbatim], str] = lambda piece: piece.words
) -> str:
    def said(slot: re.Match[str]) -> str:
        piece = body.pieces[slot[0]]
        return f" {part(piece)} " if isinstance(piece, Verbatim) else ""

    return " ".join(re.sub(SLOT, said, text).replace("**", "").split())[:LONGEST_SENTENCE]
