"""Checking citations: one is kept only if its passage contains the quotation and the figures.

A writer cites as ``[3: "words from passage 3"]``. Checking takes the text apart into prose,
citations and marks, so that nothing a model writes can pass for a checked citation.
"""

import html
import re
import unicodedata
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from ...core import as_html
from .export.commonmark import as_others_show
from .figures import Figure, offered_by, stated_in
from .prose import word_count
from .sources.passage import Passage

MAX_CHARACTERS = 60_000

_MIN_QUOTATION_WORDS = 3
_FIRST_SLOT = 0xF0000  # Private use: one such character stands for each piece taken out.
_SLOT = "[\U000f0000-\U000ffffd]"
# Whatever a reader would take for a citation is checked as one.
_OPEN = r"\\?[\[【［] ?\^?(?i:(?:passage|source|段落|来源) ?)?"
_MARK = (
    rf"{_OPEN}(?P<number>\d{{1,5}}+)"
    r"(?:\s*+[:：,，]?\s*+[\"“「'‘](?P<quotation>(?:[^\n]|\n(?!\n)){0,800}?)[\"”」'’]\s*+"
    r"|[\d\s,，、–-]{0,30}+|\s*+[:：][^\]】\n]{0,800}+)\\?[\]】］]"
)
_URL = (
    r"(?i:(?:https?|ftp)://(?:[\u3400-\u9fff]{1,63}\.)?|www\.)"
    r"[!#-'*-;=?-Z^-z|~]*[A-Za-z0-9/=_]"
)
_PIECE = re.compile(
    r"(?P<code>^[ \t]*(?P<fence>`{3,}+|~{3,}+)[^\n`]*+\n"
    r"(?s:.*?)(?:^[ \t]*(?P=fence)[`~]*[ \t]*$|\Z)|`[^`\n]+`)"
    rf"|[ \t]?{_MARK}(?:\([^()\n]{{0,500}}\))?"
    r"|(?P<image>!)?\[(?P<label>[^\[\]\n]{0,300})\]\((?P<target>(?:[^()\n]|\([^()\n]*\)){0,2000})\)"
    rf"|<?(?P<url>{_URL})>?",
    re.MULTILINE,
)
# If a sentence were split at "U.S." or "e.g.", its start would not be checked against its citation.
_FULL_STOP = r"(?<!\b[A-Za-z]\.[A-Za-z])(?<!\b(?:vs|Mr|Ms|Dr))\.(?! [a-z])"
_SENTENCE_END = re.compile(
    rf"(?:[。！？]|(?:[!?]|{_FULL_STOP})(?=[\s”\"')]|{_SLOT}|$))[”\"'）)]*{_SLOT}*|\n"
)
_LIST_NUMBER = re.compile(r"\A\s*(?:#+\s*\d{1,2}(?:\.\d{1,2})*\.?\s|\d{1,2}(?:[.)](?:\s|$)|、))")
_IN_QUOTES = re.compile(r'[“"「]([^“”"「」]{1,800})[”"」]')
_QUOTED_WORDS = 8
_BIBLIOGRAPHY = re.compile(
    r"^[#*_ \t]*(?:references?|sources?|bibliography|works cited|further reading|"
    r"参考(?:文献|来源|资料)|引用来源|资料来源)[*_:： \t]*$"
    r"(?:\n(?!#).*)*|^ {0,3}\[[^\]\n\"“]{1,100}\]:.*$",
    re.MULTILINE | re.IGNORECASE,
)
_OPENING_HEADING = re.compile(r"\A\s*#{1,6} (.*)\n?")
_UNFINISHED_MARK = re.compile(
    rf"[ \t]?{_OPEN}(?:\d{{1,5}}+(?: ?[,，]? ?| ?[:：\"“「][^\n]{{0,850}}+))?\Z"
)
_LINK_TAG = re.compile(r'<(?:a href|img src)="([^"]*)"')
_IGNORED = str.maketrans("‐‑–—−", "-----", "\"'“”‘’「」『』\\*_`\u00ad\u200b")


@dataclass(frozen=True, slots=True)
class Citation:
    """A verified quotation, with the number of the passage that contains it."""

    passage: int
    quotation: str


@dataclass(frozen=True, slots=True)
class _Unsupported:
    """The place of an "unsupported" label, after a sentence that failed the check."""


@dataclass(frozen=True, slots=True)
class _UnknownLink:
    """A link whose URL is in no passage."""

    url: str


@dataclass(frozen=True, slots=True)
class _Mark:
    """A citation as the model wrote it, not yet verified."""

    passage: int
    quotation: str


Piece = str | _Mark | _UnknownLink | Citation | _Unsupported


@dataclass
class CheckedText:
    """A text after its citations were checked, with the results of the check."""

    faults: list[str] = field(default_factory=list)
    """The problems that were found, worded as instructions for the writer."""
    citations: list[Citation] = field(default_factory=list)
    unsupported: int = 0
    links_removed: int = 0
    text: str = ""
    """The text, with one private-use character in place of each of ``pieces``."""
    pieces: list[Piece] = field(default_factory=list)

    def render(self, cite: Callable[[Citation], str], unsupported: str) -> str:
        """Return Markdown in which the model's own HTML and headings cannot disturb the document.

        ``cite`` formats each citation, and ``unsupported`` is the label for a failed sentence.
        """

        def filled(slot: re.Match[str]) -> str:
            piece = self.pieces[ord(slot[0]) - _FIRST_SLOT]
            if isinstance(piece, Citation):
                # After "!" or a backslash, a link would turn into something else.
                needs_space = slot.string.endswith(("!", "\\"), 0, slot.start())
                return f" {cite(piece)}" if needs_space else cite(piece)
            return piece if isinstance(piece, str) else unsupported

        text = re.sub(r"(?m)^ {0,3}#{1,2}(?=\s)", "###", self.text)
        text = re.sub(r"(?m)(?<=\S)\n(?= {0,3}(?:-+|=+)[ \t]*$)", "\n\n", text)
        text = re.sub(r"\\?<", r"\\<", text).replace("](", "] (").replace("]:", "]\\:")
        return re.sub(_SLOT, filled, text).strip()

    @property
    def prose(self) -> str:
        return self.render(lambda citation: "", "")

    def slot(self, piece: Piece) -> str:
        """Add a piece, and return the character that stands for it in ``text``."""
        self.pieces.append(piece)
        return chr(_FIRST_SLOT + len(self.pieces) - 1)


def without_unfinished_mark(text: str) -> str:
    """Remove an incomplete citation from the end of text that is streaming or was cut off."""
    start = max((match.end() for match in _PIECE.finditer(text)), default=0)
    return text[:start] + _UNFINISHED_MARK.sub("", text[start:])


def check(
    text: str, passages: Mapping[int, Passage], *, title: str = "", given: str = ""
) -> CheckedText:
    """Check a text's citations, figures and links against the numbered passages.

    ``given`` is what the person or the finished sections said, whose figures need no source. An
    opening heading that repeats ``title`` is dropped.
    """
    text = re.sub(_SLOT, "", text[:MAX_CHARACTERS]).replace("\r\n", "\n")
    heading = _OPENING_HEADING.match(text)
    if heading and title and title.casefold() in heading[1].casefold():
        text = text[heading.end() :]
    return _Checker(passages, given).run(text)


class _Checker:
    def __init__(self, passages: Mapping[int, Passage], given: str) -> None:
        self._checked = CheckedText()
        self._texts = {n: _comparable(each.text) for n, each in passages.items()}
        self._figures = {n: offered_by(f"{p.heading}\n{p.text}") for n, p in passages.items()}
        self._known = offered_by(given).union(*self._figures.values())
        self._given = _comparable(given)
        everything = " ".join([given, *(f"{p.url} {p.text}" for p in passages.values())])
        self._urls = {url.rstrip("/") for url in re.findall(_URL, everything)}

    def run(self, text: str) -> CheckedText:
        text = _PIECE.sub(self._extract, _without_definitions(text))
        text = _BIBLIOGRAPHY.sub(lambda block: block[0] if self._quotes(block[0]) else "", text)
        sentences, start = [], 0
        for end in (*(each.end() for each in _SENTENCE_END.finditer(text)), len(text)):
            sentences.append(self._check_sentence(text[start:end]))
            start = end
        self._checked.text = "".join(sentences)
        self._escape_links_in_code()
        return self._checked

    def _quotes(self, text: str) -> bool:
        """Return whether text has a quoting citation, which shows that it is no reference list."""
        pieces = (self._checked.pieces[ord(slot) - _FIRST_SLOT] for slot in re.findall(_SLOT, text))
        return any(isinstance(piece, _Mark) and piece.quotation for piece in pieces)

    def _escape_links_in_code(self) -> None:
        """Break up links and tags in code if a real Markdown parser would make them live."""
        pieces = self._checked.pieces
        if not any(isinstance(each, str) and re.search(r"\]\(|.<", each) for each in pieces):
            return
        # Others read the Markdown export, and they make links of more than the gateway does.
        pages = as_html(prose := self._checked.prose) + as_others_show(prose)
        targets = map(html.unescape, _LINK_TAG.findall(pages))
        if any(each.rstrip("/") not in self._urls for each in targets):
            pieces[:] = [
                re.sub(r"(?<=\])(?=\()|(?<=.<)", " ", each) if isinstance(each, str) else each
                for each in pieces
            ]

    def _extract(self, match: re.Match[str]) -> str:
        checked = self._checked
        if code := match["code"]:
            is_open = match["fence"] and code.rstrip().count(match["fence"]) < 2
            return checked.slot(f"{code.rstrip()}\n{match['fence']}" if is_open else code)
        if match["number"]:
            return checked.slot(_Mark(int(match["number"]), match["quotation"] or ""))
        url = (match["url"] or match["target"]).strip()
        label = re.sub(_URL, "", match["label"] or "")
        if url.rstrip("/") in self._urls and not match["image"]:
            address = checked.slot(f"<{url}>" if "://" in url else url)
            return f"{label} ({address})" if label else address
        return label + checked.slot(_UnknownLink(url))

    def _check_sentence(self, sentence: str) -> str:
        checked = self._checked
        slots = {
            slot: checked.pieces[ord(slot) - _FIRST_SLOT] for slot in re.findall(_SLOT, sentence)
        }
        marks = {slot: piece for slot, piece in slots.items() if isinstance(piece, _Mark)}
        wrong = {slot: fault for slot, mark in marks.items() if (fault := self._fault_of(mark))}
        sound = [mark.passage for slot, mark in marks.items() if slot not in wrong]
        words = re.sub(_SLOT, " ", sentence)
        claims = self._unsupported_claims(words, sound) if sound or not marks else []
        checked.faults += [*wrong.values(), *claims]
        for slot, piece in slots.items():
            if isinstance(piece, _UnknownLink):
                sentence = sentence.replace(slot, "")
                checked.links_removed += 1
                checked.faults.append(f"Remove the link to {piece.url[:200]}: no passage has it.")
        for slot, mark in marks.items():
            if claims or slot in wrong:
                sentence = sentence.replace(slot, "")
            else:
                citation = Citation(mark.passage, mark.quotation.replace('\\"', '"').strip())
                checked.pieces[ord(slot) - _FIRST_SLOT] = citation
                checked.citations.append(citation)
        if not (claims or wrong):
            return sentence
        checked.unsupported += 1
        body = sentence.rstrip("\n| ")  # In a table, the mark has to stay inside the last cell.
        return body + checked.slot(_Unsupported()) + sentence[len(body) :]

    def _fault_of(self, mark: _Mark) -> str | None:
        if mark.passage not in self._texts:
            return f"There is no passage {mark.passage} to cite."
        if word_count(mark.quotation) < _MIN_QUOTATION_WORDS:
            return f"The citation of passage {mark.passage} needs a quotation of several words."
        has_its_figures = set(stated_in(mark.quotation)) <= self._figures[mark.passage]
        if not _contains(self._texts[mark.passage], mark.quotation) or not has_its_figures:
            return f'Passage {mark.passage} does not contain "{mark.quotation}".'
        return None

    def _unsupported_claims(self, words: str, cited: list[int]) -> list[str]:
        """Return a fault for each figure or long quotation that the sources lack.

        A sentence's figures must be in the passages that it cites, or in any if it cites none.
        """
        body = _LIST_NUMBER.sub("", words)
        offered: set[Figure] = (
            set().union(*(self._figures[n] for n in cited)) if cited else self._known
        )
        figures = [
            each for each in stated_in(body) if each not in offered and (cited or not each.is_count)
        ]
        texts = [self._given, *self._texts.values()]
        long_quotes = (
            each for each in _IN_QUOTES.findall(body) if word_count(each) >= _QUOTED_WORDS
        )
        where = f"passage {', '.join(map(str, cited))}" if cited else "any passage"
        return [
            *(
                f'The figure {each.written} is not in {where}: "{body.strip()[:200]}"'
                for each in figures
            ),
            *(
                f'No passage contains "{each}".'
                for each in long_quotes
                if not any(_contains(t, each) for t in texts)
            ),
        ]


def _without_definitions(text: str) -> str:
    return re.sub(r"(?m)^ {0,3}\[\^?\d{1,5}\]:.*$", "", text)


def _comparable(text: str) -> str:
    """Normalize what copying may change: case, width, quotation marks, emphasis and line breaks."""
    folded = " ".join(unicodedata.normalize("NFKC", text).casefold().translate(_IGNORED).split())
    return re.sub(r"(?<![a-z0-9]) | (?![a-z0-9])", "", folded)


def _contains(comparable: str, quotation: str) -> bool:
    """Return whether a normalized text contains a quotation as whole words.

    For example, "likely to fail" is not in "unlikely to fail", nor 适合 in 不适合.
    """
    wanted = _comparable(quotation).strip(".,;:!?。、")
    before = r"(?<![a-z0-9])" if re.match(r"[a-z0-9]", wanted) else "(?<![不未非无没])"
    after = r"(?![a-z0-9])" if re.match(r"[a-z0-9]", wanted[-1:]) else ""
    return bool(wanted) and re.search(before + re.escape(wanted) + after, comparable) is not None
