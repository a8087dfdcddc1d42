"""Finding a quotation in a passage, and the whole sentences or table rows that it comes from."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice

from ..prose import word_count
from ..rows import cells_of
from ..sources.passage import Passage
from . import wording
from .sentence_figures import NOTE_MARK

MIN_QUOTATION_WORDS = 3
# If a sentence were split at "U.S." or "e.g.", its start would be parted from its figures.
FULL_STOP = (
    r"(?<!\b[A-Za-z]\.[A-Za-z])(?<!\b(?:vs|Mr|Ms|Dr|St|Jr|Rs|Mt))(?<!\b(?:Mrs|Fig|Mio|Mrd))"
    r"(?<!\b(?:Jan|Feb|Mar|Apr|Aug|Sep|Oct|Nov|Dec)(?=\. \d))(?<!\bSept)(?<!\bProf)"
    r"(?<!\bNo(?=\. \d))(?<!\bapprox)(?<![a-z] [A-Z](?=\. [A-Z][a-z]+[ ,][a-z ]))\.(?! [a-z])"
    r"(?!(?:(?<=Corp\.)|(?<=Inc\.|Ltd\.)) \()"
)
_SENTENCE_END = re.compile(rf"(?:[。！？]|(?:[!?]|{FULL_STOP})(?=[\s”\"')]))[”\"'）)]*")
_LINE_BREAK = re.compile(
    r"\n\s*\n|\n(?=\s*(?:[-*•|]|\d{1,3}[.)]) )|\n(?=[^\n:]+: [^\n]+; [^\n]+: )"
)
_IGNORED = str.maketrans("‐‑–—−", "-----", "\"'“”‘’「」『』\\*_`\u00ad\u200b")
_AUXILIARY = re.compile(r"\b(?:is|are|was|were|ha[sd]|have|d[io]d?|does|will|[cw]ould|may) \Z")
_OCCURRENCES_TRIED = 20


@dataclass(frozen=True, slots=True)
class Excerpt:
    """The whole sentences or table rows of a passage that a quotation was taken from."""

    passage: Passage
    sentences: tuple[str, ...]
    negation: str = ""
    """A word of the source that negates the quotation, and that the quotation leaves out."""


def comparable(text: str) -> str:
    """Normalize what copying may change: case, width, quotation marks, emphasis and line breaks."""
    folded = unicodedata.normalize("NFKC", NOTE_MARK.sub("", text)).casefold().translate(_IGNORED)
    return re.sub(r"(?<![a-z0-9]) | (?![a-z0-9])", "", " ".join(folded.split()))


def occurrences(quotation: str, normalized: str) -> Iterator[re.Match[str]]:
    """Yield each place where a ``comparable`` text has a quotation as whole words."""
    if wanted := comparable(quotation).strip(".,;:!?。、"):
        before = r"(?<![a-z0-9])" if re.match(r"[a-z0-9]", wanted) else ""
        after = r"(?![a-z0-9])" if re.match(r"[a-z0-9]", wanted[-1]) else ""
        yield from re.finditer(before + re.escape(wanted) + after, normalized)


def lines_of(passage: Passage) -> list[str]:
    """Return a passage's paragraphs, list items and table rows, each on one line."""
    blocks = _LINE_BREAK.split(passage.text)
    return [" ".join(re.sub(r"(?<=[\u3400-\u9fff，。])\n", "", each).split()) for each in blocks]


@lru_cache(maxsize=256)
def sentences_of(passage: Passage) -> tuple[str, ...]:
    """Split a passage into its sentences and table rows, each on one line."""
    found = []
    for line in lines_of(passage):
        ends = [] if cells_of(line) else [each.end() for each in _SENTENCE_END.finditer(line)]
        found += [line[a:b].strip() for a, b in zip([0, *ends], [*ends, len(line)], strict=True)]
    return tuple(filter(None, found))


@lru_cache(maxsize=1024)
def find_quotation(quotation: str, passage: Passage, claim: str) -> Excerpt | None:
    """Return where a passage has a quotation. Of several places, take the one most like a claim."""
    # One cell with its column's name is enough to tell a row.
    if word_count(quotation) < MIN_QUOTATION_WORDS and not re.search(r"\w: \w", quotation):
        return None
    normalized, spans = _normalized(passage)
    found = []
    for match in islice(occurrences(quotation, normalized), _OCCURRENCES_TRIED):
        touched = tuple(
            sentence
            for sentence, (start, end) in zip(sentences_of(passage), spans, strict=True)
            if start < match.end() and match.start() < end
        )
        is_row = bool(cells_of(touched[0]))
        found.append(Excerpt(passage, touched, "" if is_row else _negation_around(match, spans)))
    wanted = wording.terms(claim)
    return max(
        found,
        key=lambda each: (len(wanted & wording.terms(" ".join(each.sentences))), not each.negation),
        default=None,
    )


@lru_cache(maxsize=256)
def _normalized(passage: Passage) -> tuple[str, list[tuple[int, int]]]:
    """Return a passage's ``comparable`` text, and where each of its sentences lies in that."""
    text, spans = "", []
    for sentence in map(comparable, sentences_of(passage)):
        if re.fullmatch("[a-z0-9]{2}", text[-1:] + sentence[:1]):
            text += " "
        spans.append((len(text), len(text) + len(sentence)))
        text += sentence
    return text, spans


def _negation_around(quoted: re.Match[str], spans: list[tuple[int, int]]) -> str:
    """Return a negation earlier in a quotation's clause, or in the words that come right after."""
    first = max(start for start, _ in spans if start <= quoted.start())
    last = min(end for _, end in spans if end >= quoted.end())
    sentence = quoted.string[first:last]
    start, end = quoted.start() - first, quoted.end() - first
    before, after = wording.clause_at(sentence, start, end)
    if wording.CLAUSE_END.match(sentence, start):
        before = ""
    next_words = re.match(r"(?: [a-z]+){0,2}[\u3400-\u9fff]{0,3}", after)
    reach = end + (next_words.end() if next_words else 0)
    for word in wording.NEGATION.finditer(sentence, start - len(before)):
        # In "works in adults not children", the word negates only what follows it.
        is_of_the_verb = word[0] != "not" or _AUXILIARY.search(sentence, 0, word.start())
        if word.start() < start or (end < word.end() <= reach and is_of_the_verb):
            return word[0]
    return ""
