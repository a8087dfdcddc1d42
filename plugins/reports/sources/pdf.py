"""The PDF reader. Only the parser's process imports it."""

import re
import unicodedata
from collections.abc import Iterator
from contextlib import closing

import pypdfium2 as pdfium

from . import phrases
from .blocks import Block, ParsedSource, bounded, one_line
from .passage import Unreadable

_FULL_LINE = 0.7
_ITEM = re.compile(r"\s*([•▪●–*$#-]\s|\d+[.)]\s|\d+、)")
# Fonts often map to ligatures, and to radicals that only look like Chinese characters.
_LOOK_ALIKES = re.compile(r"[\u2f00-\u2fd5\ufb00-\ufb06]")


def read(data: bytes) -> ParsedSource:
    """Extract a PDF's text. Raise Unreadable if it is encrypted or has no text layer."""
    try:
        document = pdfium.PdfDocument(data)
    except pdfium.PdfiumError as error:
        if error.err_code in (pdfium.raw.FPDF_ERR_PASSWORD, pdfium.raw.FPDF_ERR_SECURITY):
            raise Unreadable(phrases.ENCRYPTED) from None
        raise
    scanned: list[int] = []
    with closing(document):
        blocks = bounded(_blocks(document, scanned))
    if not blocks:
        raise Unreadable(phrases.SCANNED)
    return ParsedSource(blocks, scanned_pages=scanned)


def _blocks(document: pdfium.PdfDocument, scanned: list[int]) -> Iterator[Block]:
    for number, page in enumerate(document, 1):
        with closing(page):
            text = page.get_textpage().get_text_bounded()
            if not text.strip() and any(page.get_objects([pdfium.raw.FPDF_PAGEOBJ_IMAGE])):
                scanned.append(number)
        text = _LOOK_ALIKES.sub(lambda found: unicodedata.normalize("NFKC", found[0]), text)
        for paragraph in _paragraphs(text.splitlines()):
            yield Block(one_line("\n".join(paragraph)), page=number)


def _paragraphs(lines: list[str]) -> Iterator[list[str]]:
    """Group lines into paragraphs.

    A line that nearly fills the page's width continues in the next.
    """
    widths = sorted(map(_width, lines))
    # Not the very widest: pdfium joins the two lines of a hyphenated word into one.
    full = widths[len(widths) * 3 // 4] * _FULL_LINE if widths else 0
    paragraph: list[str] = []
    for line in lines:
        if paragraph and (_width(paragraph[-1]) < full or _ITEM.match(line)):
            yield paragraph
            paragraph = []
        paragraph.append(line)
    yield paragraph


def _width(line: str) -> int:
    return sum(2 if unicodedata.east_asian_width(each) in "WF" else 1 for each in line)
