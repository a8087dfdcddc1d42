"""The report as a PDF: painting the pages, with their links, outline and numbers."""

from contextlib import ExitStack
from pathlib import Path

from fpdf import FPDF
from fpdf.enums import TextMode

from ..document import Document
from . import blocks
from .blocks import MARGIN, PAGE_HEIGHT, PAGE_WIDTH, TEXT_WIDTH, Paragraph
from .fonts import Face, Fonts
from .layout import Page, Strip, paginate, width_of
from .lines import Line, Piece, wrap
from .text import Run


def as_pdf(document: Document, font: Path | None) -> bytes:
    fonts = Fonts(font, document.language)
    pages = paginate(blocks.blocks_of(document), fonts, 1.7 if document.language == "zh" else 1.5)
    painter = _Painter(fonts, pages)
    painter.pdf.set_title(document.title)
    painter.pdf.set_lang("zh-CN" if document.language == "zh" else "en")
    for number, page in enumerate(pages, 1):
        painter.page(page, f"{number} / {len(pages)}")
    return bytes(painter.pdf.output())


class _Painter:
    def __init__(self, fonts: Fonts, pages: list[Page]) -> None:
        self.pdf = FPDF(unit="pt", format=(PAGE_WIDTH, PAGE_HEIGHT))
        self.pdf.set_auto_page_break(False)
        self._fonts = fonts
        self._families: dict[Face, str] = {}
        self._page_numbers: dict[str, int] = {}
        self._links: dict[str, int] = {}
        for number, page in enumerate(pages, 1):
            for y, strip in page:
                if strip.opens and strip.opens.anchor is not None:
                    link = f"#{strip.opens.anchor}"
                    self._page_numbers[link] = number
                    self._links[link] = self.pdf.add_link(y=y, page=number)

    def page(self, page: Page, footer: str) -> None:
        self.pdf.add_page()
        for y, strip in page:
            for fill in strip.fills:  # They overlap a little, or viewers show seams.
                self._box(MARGIN + fill.x, y, fill.width, strip.height + 0.25, fill.colour)
        for y, strip in page:
            middle = y + strip.height / 2
            for text in strip.texts:
                self._line(text.line, MARGIN + text.x, middle, text.colour)
            if strip.opens:
                self._add_navigation(strip.opens, strip, y)
        line = wrap([Run(footer)], 8.5, TEXT_WIDTH, self._fonts)[0]
        self._line(line, (PAGE_WIDTH - width_of(line)) / 2, PAGE_HEIGHT - 38, blocks.MUTED)

    def _add_navigation(self, block: Paragraph, strip: Strip, y: float) -> None:
        """Add a heading to the PDF's outline, or a page number to an entry of the contents."""
        if block.kind in ("h1", "h2"):
            self.pdf.set_y(y)
            name = "".join(run.text for run in block.runs if not run.is_citation)
            self.pdf.start_section(name, level=1 if block.kind == "h2" else 0)
        elif block.kind == "entry":
            link, middle = block.runs[0].link, y + strip.height / 2
            number = Run(str(self._page_numbers[link]), link=link)
            line = wrap([number], blocks.STYLES["entry"].size, TEXT_WIDTH, self._fonts)[0]
            start = MARGIN + width_of(strip.texts[0].line) + 6
            end = MARGIN + TEXT_WIDTH - width_of(line)
            self._box(start, middle + 3, end - start - 6, 0.4, blocks.RULE)
            self._line(line, end, middle, blocks.INK)

    def _line(self, line: Line, x: float, middle: float, colour: str) -> None:
        size = max((piece.size for piece in line), default=0)
        for piece in line:
            rise = size * 0.33 if piece.run.is_citation else 0
            self._piece(piece, x, middle + size * 0.35 - rise, colour)
            x += piece.width

    def _piece(self, piece: Piece, x: float, baseline: float, colour: str) -> None:
        pdf, run, size = self.pdf, piece.run, piece.size
        area = (x, baseline - size * 0.95, piece.width, size * 1.25)
        if run.unsupported:
            colour = blocks.WARNING_INK
            self._box(*area, blocks.WARNING)
        elif run.link:
            colour = blocks.ACCENT
            pdf.link(*area, self._links.get(run.link, run.link))
        if run.link and run.link not in self._links:
            self._box(x, baseline + 1.5, piece.width, 0.4, colour)
        if run.struck:
            self._box(x, baseline - size * 0.3, piece.width, 0.6, colour)
        pdf.set_font(self._family(piece.face), size=size)
        pdf.set_text_color(f"#{colour}")
        with ExitStack() as imitation:  # Many fonts come without a bold or an italic.
            if run.bold and not piece.face.bold:
                imitation.enter_context(
                    pdf.local_context(
                        text_mode=TextMode.FILL_STROKE,
                        line_width=size / 32,
                        draw_color=f"#{colour}",
                    )
                )
            if run.italic and not piece.face.italic:
                imitation.enter_context(pdf.skew(ax=11, x=x, y=baseline))
            pdf.text(x, baseline, piece.text)

    def _family(self, face: Face) -> str:
        if face not in self._families:
            self._families[face] = name = f"face{len(self._families)}"
            self.pdf.add_font(name, fname=face.path, collection_font_number=face.index)
        return self._families[face]

    def _box(self, x: float, y: float, width: float, height: float, colour: str) -> None:
        self.pdf.set_fill_color(f"#{colour}")
        self.pdf.rect(x, y, width, height, style="F")
