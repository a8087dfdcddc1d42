"""Taking a model's text apart into prose and pieces: citations, links, code and formulas.

A writer cites as ``[3: "words from passage 3"]``. Each piece is replaced by one private-use
character until the text is rendered, so nothing that a model writes can pass for a checked one.
"""

import html
import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass

from ...core import as_html
from .export.commonmark import as_others_show
from .standings import Standing

MAX_CHARACTERS = 60_000
SLOT = "[\U000f0000-\U000ffffd]"

_FIRST_SLOT = 0xF0000
# Whatever a reader would take for a citation is checked as one.
_OPEN = r"\\?[\[【［] ?\*{0,2}\^?(?i:(?:passage|source|段落|来源) ?)?"
_MARK = (
    rf"{_OPEN}(?P<number>(?!0)\d{{1,5}}+)\*{{0,2}}"
    r"(?:\s*+[:：,，]?\s*+[\"“「'‘](?P<quotation>(?:[^\n]|\n(?!\n)){0,800}?)[\"”」'’]\s*+"
    r"|[\d\s,，、–-]{0,30}+|\s*+[:：][^\]】\n]{0,800}+)\\?[\]】］]"
)
_URL = (
    r"(?i:(?:https?|ftp)://(?:[\u3400-\u9fff]{1,63}\.)?|www\.)"
    r"[!#-'*-;=?-Z^-z|~]*[A-Za-z0-9/=_]"
)
_IN_FORMULA = r"(?!\[\d+ ?[:：]|\n\n)[^$`\"“「]"
_PIECE = re.compile(
    r"(?P<code>^[ \t]*(?P<fence>`{3,}+|~{3,}+)(?P<language>[^\n`]*+)\n"
    r"(?s:.*?)(?:^[ \t]*(?P=fence)[`~]*[ \t]*$|\Z)|`[^`\n]+`)"
    rf"|[ \t]?{_MARK}(?:\([^()\n]{{0,500}}\))?"
    r"|(?P<image>!)?\[(?P<label>[^\[\]\n]{0,300})\]\((?P<target>(?:[^()\n]|\([^()\n]*\)){0,2000})\)"
    rf"|<?(?P<url>{_URL})>?"
    r"|<(?P<script>su[bp])>(?P<small>[^<>\n]{1,20})</(?P=script)>(?<![\]】］]</su.>)"
    rf"|(?P<formula>(?P<dollars>\$\$?)(?:{_IN_FORMULA}){{1,2000}}+(?P=dollars)(?![A-Za-z0-9$])"
    rf"|\\[(\[](?:(?!\\[()\[\]]){_IN_FORMULA}){{1,2000}}+\\[)\]])",
    re.MULTILINE,
)
_BIBLIOGRAPHY = re.compile(
    r"^[#*_ \t]*(?:references?|sources?|bibliography|works cited|further reading|"
    r"参考(?:文献|来源|资料)|引用来源|资料来源)[*_:： \t]*$"
    rf"(?:\n+(?:[ \t]*(?:[-*+] |\d+[.)、]|\[|{SLOT})|.*(?:\((?:19|20)\d\d\)|{SLOT}$)).*)+"
    r"|^ {0,3}\[[^\]\n\"“]{1,100}\]:.*$",
    re.MULTILINE | re.IGNORECASE,
)
_OPENING_HEADING = re.compile(r"\A\s*#{1,6} (.*)\n?")
_UNFINISHED_MARK = re.compile(
    rf"[ \t]?{_OPEN}(?:\d{{1,5}}+(?: ?[,，]? ?| ?[:：\"“「][^\n]{{0,850}}+))?\Z"
)
_LINK_TAG = re.compile(r'<(?:a href|img src)="([^"]*)"')
_ONLY_A_FIGURE = re.compile(r"[-+]?[$€£¥][\d,.]+\w{0,2}|[-+]?[\d,.]+ ?%")
_SMALL_FORMS = {
    tag: {unicodedata.normalize("NFKC", each).replace("−", "-"): each for each in characters}
    for tag, characters in {"sub": "₀₁₂₃₄₅₆₇₈₉₊₋₌₍₎ₐₑₒₓ", "sup": "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁼⁽⁾ⁿⁱ"}.items()
}
# A tick is the mark of a supported sentence, so the model's own stay only where they fill a cell.
_TICK = re.compile(r"(?P<cell>\| *[✓✔✅☑]\ufe0f? *(?=\|))| ?(?P<bold>\**)[✓✔✅☑]\ufe0f?(?P=bold)")
_SECOND_CITATION = re.compile(r"(?<=[\"”])\s*[;；,，]\s*(?=\d{1,5} ?[:：] ?[\"“])")


@dataclass(frozen=True, slots=True)
class Mark:
    """A citation as the model wrote it, not yet verified."""

    passage: int
    quotation: str


@dataclass(frozen=True, slots=True)
class Citation:
    """A verified citation: a passage's number, and its whole sentences or rows that were quoted."""

    passage: int
    sentences: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Label:
    """The place of a sentence's standing."""

    standing: Standing


@dataclass(frozen=True, slots=True)
class UnknownLink:
    """A link whose URL is in no passage."""

    url: str


@dataclass(frozen=True, slots=True)
class Verbatim:
    """Markdown that is shown as it is. ``words`` is the part of it that a sentence claims."""

    markdown: str
    words: str = ""
    is_diagram: bool = False


Piece = Mark | Citation | Label | UnknownLink | Verbatim


class SlottedText:
    """A text with one private-use character, a slot, in place of each of its pieces.

    Reference lists of the model's own are left out, as is an opening heading that repeats
    ``title``. A link is kept only if ``sources`` has its address.
    """

    def __init__(self, text: str, sources: str, title: str) -> None:
        self.pieces: dict[str, Piece] = {}
        self._urls = {url.rstrip("/") for url in re.findall(_URL, sources)}
        text = re.sub(SLOT, "", text[:MAX_CHARACTERS]).replace("\r\n", "\n")
        heading = _OPENING_HEADING.match(text)
        if heading and title and title.casefold() in heading[1].casefold():
            text = text[heading.end() :]
        text = re.sub(r"(?m)^ {0,3}\[\^?\d{1,5}\]:.*$", "", text)
        text = _PIECE.sub(self._extract, _SECOND_CITATION.sub("][", text))
        text = _TICK.sub(lambda tick: tick["cell"] or "", text)
        self.text = _BIBLIOGRAPHY.sub(
            lambda block: block[0] if self._quotes(block[0]) else "", text
        )
        self._escape_links_in_code()

    def slot(self, piece: Piece) -> str:
        """Add a piece, and return the character that stands for it."""
        slot = chr(_FIRST_SLOT + len(self.pieces))
        self.pieces[slot] = piece
        return slot

    def pieces_in(self, text: str) -> dict[str, Piece]:
        """Return the pieces of a part of the text, by slot."""
        return {slot: self.pieces[slot] for slot in re.findall(SLOT, text)}

    def render(self, cite: Callable[[Citation], str], mark: Callable[[Standing], str]) -> str:
        """Return Markdown in which the model's own HTML and headings cannot disturb the document.

        ``cite`` formats each citation, and ``mark`` what follows a sentence with a standing.
        """

        def filled(slot: re.Match[str]) -> str:
            # After "!" or a backslash, a link would turn into something else.
            is_joined = slot.string.endswith(("!", "\\"), 0, slot.start())
            return " " * (is_joined and isinstance(self.pieces[slot[0]], Citation)) + shown[slot[0]]

        def markdown_of(piece: Piece) -> str:
            match piece:
                case Citation():
                    return cite(piece)
                case Label(standing) if label := mark(standing):
                    return f" {label}"
                case Verbatim(markdown):
                    return markdown
            return ""

        shown = {slot: markdown_of(piece) for slot, piece in self.pieces_in(self.text).items()}
        # Empty pieces go first, or what stands on both sides of one could join into a link.
        text = re.sub(SLOT, lambda slot: slot[0] if shown[slot[0]] else "", self.text)
        text = re.sub(r"(?m)^ {0,3}#{1,2}(?=\s)", "###", text)
        text = re.sub(r"(?m)(?<=\S)\n(?= {0,3}(?:-+|=+)[ \t]*$)", "\n\n", text)
        text = re.sub(r"\\?<", r"\\<", text).replace("](", "] (").replace("]:", "]\\:")
        return re.sub(SLOT, filled, text).strip()

    @property
    def prose(self) -> str:
        return self.render(lambda citation: "", lambda standing: "")

    def _extract(self, match: re.Match[str]) -> str:
        if code := match["code"]:
            is_open = match["fence"] and code.rstrip().count(match["fence"]) < 2
            closed = f"{code.rstrip()}\n{match['fence']}" if is_open else code
            is_diagram = (match["language"] or "").strip() == "mermaid"
            is_claim = is_diagram or _ONLY_A_FIGURE.fullmatch(code.strip("`"))
            return self.slot(Verbatim(closed, code.strip("`~") if is_claim else "", is_diagram))
        if match["number"]:
            quotation = (match["quotation"] or "").replace('\\"', '"').strip()
            return self.slot(Mark(int(match["number"]), quotation))
        if match["script"]:
            return _in_small_forms(match["script"], match["small"])
        if formula := match["formula"]:
            return self._formula(formula)
        url = (match["url"] or match["target"]).strip()
        label = re.sub(_URL, "", match["label"] or "")
        if url.rstrip("/") in self._urls and not match["image"]:
            address = self.slot(Verbatim(f"<{url}>" if "://" in url else url))
            return f"{label} ({address})" if label else address
        return label + self.slot(UnknownLink(url))

    def _formula(self, text: str) -> str:
        # These changes mean nothing to LaTeX, and leave no link or tag for a Markdown parser.
        safe = re.sub(r"\](?=[(:])", "] ", " ".join(text.split())).replace("<", r"\lt ")
        safe = re.sub(r"\\lt (?=\s)", r"\\lt", safe)
        if re.search(_URL, text) or "data-formula" not in as_html(safe, rich=True):
            return text[0] + _PIECE.sub(self._extract, text[1:])
        # A formula's small whole numbers, and its 100, belong to its form.
        measured = re.findall(
            r"(?!100\b)\b(?:\d+\.\d+|\d{3,}|\d+(?=\\%)|(?<=^\$)\d+(?=\$$))(?:\\%)?", text
        )
        return self.slot(Verbatim(safe, " ".join(measured).replace("\\", "")))

    def _quotes(self, text: str) -> bool:
        """Return whether text has a quoting citation, which shows that it is no reference list."""
        pieces = self.pieces_in(text).values()
        return any(isinstance(piece, Mark) and piece.quotation for piece in pieces)

    def _escape_links_in_code(self) -> None:
        """Break up links and tags in code if a real Markdown parser would make them live."""
        risky = {
            slot: piece
            for slot, piece in self.pieces.items()
            if isinstance(piece, Verbatim) and re.search(r"\]\(|.<", piece.markdown)
        }
        if not risky:
            return
        # Others read the Markdown export, and they make links of more than the gateway does.
        pages = as_html(prose := self.prose) + as_others_show(prose)
        targets = map(html.unescape, _LINK_TAG.findall(pages))
        if any(each.rstrip("/") not in self._urls for each in targets):
            for slot, piece in risky.items():
                broken = re.sub(r"(?<=\])(?=\()|(?<=.<)", " ", piece.markdown)
                self.pieces[slot] = Verbatim(broken, piece.words, piece.is_diagram)


def without_unfinished_mark(text: str) -> str:
    """Remove an incomplete citation from the end of text that is streaming or was cut off."""
    start = max((match.end() for match in _PIECE.finditer(text)), default=0)
    return text[:start] + _UNFINISHED_MARK.sub("", text[start:])


def _in_small_forms(tag: str, text: str) -> str:
    """Return the content of a ``sub`` or ``sup`` tag in characters, which every format shows."""
    forms = _SMALL_FORMS[tag]
    if all(each in forms for each in text):
        return "".join(forms[each] for each in text)
    plain = re.sub(r"[^\w +.,=-]", "", text)
    return (
        plain if plain in ("st", "nd", "rd", "th") else f"{'_' if tag == 'sub' else '^'}({plain})"
    )
