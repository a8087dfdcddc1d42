"""Running Typst on fixed templates, with fonts that have every character.

A template gets text only as data, which Typst never evaluates. Its root is an empty folder, so it
has no file to read, and it imports no package.
"""

import json
from bisect import bisect_left
from html import escape
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

import typst

from ....core import Language, Phrase
from .blocks import INK, TEXT_WIDTH
from .failure import ExportFailed

_SANS = ["Noto Sans", "Liberation Sans", "Arial", "DejaVu Sans"]
_MONO = ["Liberation Mono", "DejaVu Sans Mono"]
_CHINESE = [
    "Noto Sans CJK SC", "Noto Sans SC", "Source Han Sans SC", "Source Han Sans", "Microsoft YaHei",
    "Heiti SC", "WenQuanYi Micro Hei", "WenQuanYi Zen Hei", "Droid Sans Fallback",
    "Arial Unicode MS",
]  # fmt: skip
_DATA = b"#let data = json(bytes(sys.inputs.data))\n"
_SAMPLE = _DATA + b"#text(font: data.fonts, data.text)"
_PICTURE = _DATA + (
    b"#set page(width: data.width * 1pt, height: auto, margin: 0pt)\n"
    b'#image(bytes(data.svg), format: "svg", width: 100%)'
)

_UNREADABLE = Phrase(
    "The font {path} cannot be read. Set plugins.config.reports.pdfFont to a .ttf, .otf or .ttc "
    "file, or remove that setting.",
    "无法读取字体 {path}。请把 plugins.config.reports.pdfFont 设为 .ttf、.otf 或 .ttc 文件，"
    "或删除该设置。",
)
_UNCOVERED = Phrase(
    "No installed font has “{character}” (U+{code:04X}), so the PDF would have gaps. Install one "
    "(on Debian or Ubuntu: apt install {package}), set plugins.config.reports.pdfFont to one, or "
    "export DOCX or HTML.",
    "已安装的字体都不包含“{character}”（U+{code:04X}），PDF 会缺字。请安装字体（Debian 或 Ubuntu："
    "apt install {package}），或用 plugins.config.reports.pdfFont 指定字体，"
    "或改为导出 DOCX 或 HTML。",
)


class Typesetter:
    """Typst with the system's fonts, and before them the configured one."""

    def __init__(self, preferred: Path | None, language: Language) -> None:
        self._language = language
        own: list[str] = []
        # Typst looks for fonts only in folders, and reads them when they are first used.
        self._folder = TemporaryDirectory()
        if preferred:
            Path(self._folder.name, "preferred.ttf").symlink_to(preferred.absolute())
            if not (own := self._own_families()):
                raise ExportFailed(_UNREADABLE(language, path=preferred))
            # A collection has a face for each region, and the first is usually Japanese.
            own = [min(own, key=lambda name: (not name.endswith(" SC"), len(name)))]
        self._fonts = typst.Fonts(font_paths=[self._folder.name])
        faces = self._fonts.fonts()
        installed = {face.family for face in faces}
        sans, chinese = ([n for n in names if n in installed][:1] for names in (_SANS, _CHINESE))
        self.families = [*own, *sans, *chinese, "Libertinus Serif"]
        self.mono = [*(name for name in _MONO if name in installed), *self.families]
        self.chinese = next(iter(own + chinese), self.families[0])
        self.bold = {face.family for face in faces if face.weight >= 500}
        self.italic = {face.family for face in faces if face.style != "normal"}

    def require(self, text: str) -> None:
        """Raise ExportFailed if no font has one of the characters. Typst would print a box."""
        characters = [each for each in dict.fromkeys(text) if not each.isascii()]
        if not self._lacks(characters):
            return
        ends = range(1, len(characters) + 1)
        character = characters[bisect_left(ends, True, key=lambda n: self._lacks(characters[:n]))]
        code = ord(character)
        if 0x1F000 <= code <= 0x1FAFF or 0x2600 <= code <= 0x27BF:
            package = "fonts-noto-color-emoji"
        else:
            package = "fonts-noto-cjk" if code >= 0x2E80 else "fonts-noto-core"
        raise ExportFailed(
            _UNCOVERED(self._language, character=character, code=code, package=package)
        )

    def pdf(self, template: bytes, data: object) -> bytes:
        return self._compile(template, data, "pdf")

    def png(self, svg: str) -> bytes:
        """Return a chart as a picture as wide as a page's text."""
        return self._compile(_PICTURE, {"svg": self.styled(svg), "width": TEXT_WIDTH}, "png")

    def styled(self, svg: str) -> str:
        """Give a chart the fonts and the colour that in a browser it would inherit."""
        families = escape(", ".join(map(json.dumps, self.families)))
        return svg.replace("<svg ", f'<svg color="#{INK}" font-family="{families}" ', 1)

    def _own_families(self) -> list[str]:
        return typst.Fonts(
            include_system_fonts=False, include_embedded_fonts=False, font_paths=[self._folder.name]
        ).families()

    def _lacks(self, characters: list[str]) -> bool:
        try:  # PDF/A forbids the box that stands for a missing character.
            data = {"text": " ".join(characters), "fonts": self.families}
            self._compile(_SAMPLE, data, "pdf", "a-2b")
        except typst.TypstError as error:
            return "could not be displayed" in error.diagnostic
        return False

    def _compile(
        self,
        template: bytes,
        data: object,
        format: Literal["pdf", "png"],
        *standards: Literal["a-2b"],
    ) -> bytes:
        with TemporaryDirectory() as empty:
            # Its stub wants the folders as bytes too, if the template is, but it takes only paths.
            return typst.compile(  # type: ignore[type-var]
                template,
                root=empty,
                font_paths=self._fonts,
                format=format,
                ppi=220,
                sys_inputs={"data": json.dumps(data)},
                pdf_standards=list(standards),
                package_path=empty,
                package_cache_path=empty,
            )
