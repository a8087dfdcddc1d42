"""Choosing, for each character of a PDF, an installed font that has it."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from fontTools.ttLib import TTCollection, TTFont  # type: ignore[import-untyped]

from ....core import Language, Phrase
from .failure import ExportFailed

# File names without their suffix, best first: regular, bold, italic, bold italic.
_ENDINGS = ("-Regular", "-Bold", "-Italic", "-BoldItalic")
_SANS = [
    [f"NotoSans{ending}" for ending in _ENDINGS],
    [f"LiberationSans{ending}" for ending in _ENDINGS],
    ["Arial", "Arial Bold", "Arial Italic", "Arial Bold Italic"],
    ["DejaVuSans", "DejaVuSans-Bold", "DejaVuSans-Oblique", "DejaVuSans-BoldOblique"],
]
_MONO = [["LiberationMono-Regular"], ["DejaVuSansMono"], ["NotoSansMono-Regular"], ["Menlo"]]
_CJK = [
    *([f"{name}-Regular", f"{name}-Bold"] for name in ("NotoSansCJK", "NotoSansCJKsc")),
    *([f"{name}-Regular", f"{name}-Bold"] for name in ("SourceHanSans", "SourceHanSansSC")),
    ["msyh", "msyhbd"],
    ["STHeiti Light", "STHeiti Medium"],
    *([name] for name in ("wqy-microhei", "wqy-zenhei", "DroidSansFallbackFull", "Arial Unicode")),
]
_WIDE_IN_CHINESE = "“”‘’…—"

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


@dataclass(frozen=True, eq=False)
class Face:
    """One font in a font file, with its character widths."""

    path: Path
    index: int
    """The font's index in its file, if that is a collection."""
    widths: dict[int, float]
    """The width in ems of each character that the font has, by code point."""
    bold: bool
    italic: bool


def installed() -> dict[str, Path]:
    """Return the font files in the usual folders, by lower-case name."""
    home = Path.home()
    shared = os.environ.get("XDG_DATA_DIRS") or "/usr/local/share:/usr/share"
    own = os.environ.get("XDG_DATA_HOME") or home / ".local/share"
    folders = [Path(each, "fonts") for each in (*shared.split(":"), own)]
    folders += [Path("/System/Library/Fonts"), Path("/Library/Fonts")]
    folders += [home / "Library/Fonts", home / ".fonts"]
    return {
        path.stem.lower(): path
        for folder in folders
        for path in sorted(folder.rglob("*"))
        # macOS's LastResort has a placeholder for every character.
        if path.suffix.lower() in (".ttf", ".otf", ".ttc") and path.stem != "LastResort"
    }


def _read(path: Path) -> Face | None:
    try:
        with path.open("rb") as file:
            is_collection = file.read(4) == b"ttcf"
            file.seek(0)
            fonts = TTCollection(file, lazy=True).fonts if is_collection else [TTFont(file)]
            # A collection has a face for each region, and the first is usually Japanese.
            names = [font["name"].getBestFamilyName() or "" for font in fonts]
            index = next((i for i, name in enumerate(names) if name.endswith(" SC")), 0)
            font = fonts[index]
            if not any(table in font for table in ("glyf", "CFF ", "CBDT")):
                return None
            metrics, head = font["hmtx"], font["head"]
            glyphs = font.getBestCmap().items()
            widths = {code: metrics[glyph][0] / head.unitsPerEm for code, glyph in glyphs}
            return Face(path, index, widths, bool(head.macStyle & 1), bool(head.macStyle & 2))
    except Exception:  # A damaged font fails in any number of ways.
        return None


class Fonts:
    """Chooses a font for each character.

    It reads a font file at most once, and only when the fonts before it lack a character.
    """

    def __init__(self, preferred: Path | None, language: Language) -> None:
        self._preferred, self._language = preferred, language
        self._installed = installed()
        self._faces: dict[Path, Face | None] = {}
        self._chosen: dict[tuple[str, bool, bool, bool], Face] = {}
        if preferred and not self._face(preferred):
            raise ExportFailed(_UNREADABLE(language, path=preferred))

    def choose(self, character: str, bold: bool, italic: bool, code: bool) -> Face:
        """Return the best font that has a character. Raise ExportFailed if none has it."""
        key = (character, bold, italic, code)
        if key not in self._chosen:
            faces = filter(None, map(self._face, self._candidates(*key)))
            face = next((face for face in faces if ord(character) in face.widths), None)
            if face is None:
                raise self._uncovered(character)
            self._chosen[key] = face
        return self._chosen[key]

    def _face(self, path: Path) -> Face | None:
        if path not in self._faces:
            self._faces[path] = _read(path)
        return self._faces[path]

    def _candidates(self, character: str, bold: bool, italic: bool, code: bool) -> Iterator[Path]:
        if code:
            yield from self._files(_MONO, bold, italic)
        if self._preferred:
            yield self._preferred
        wide = self._language == "zh" and character in _WIDE_IN_CHINESE
        yield from self._files(_CJK + _SANS if wide else _SANS + _CJK, bold, italic)
        yield from self._installed.values()

    def _files(self, families: list[list[str]], bold: bool, italic: bool) -> Iterator[Path]:
        upright = 1 if bold else 0  # These are indexes into a family, in the order of _ENDINGS.
        exact = upright + 2 if italic else upright
        for family in families:
            for index in (exact, upright, 0):
                if index < len(family) and (path := self._installed.get(family[index].lower())):
                    yield path

    def _uncovered(self, character: str) -> ExportFailed:
        code = ord(character)
        if 0x1F000 <= code <= 0x1FAFF or 0x2600 <= code <= 0x27BF:
            package = "fonts-noto-color-emoji"
        else:
            package = "fonts-noto-cjk" if code >= 0x2E80 else "fonts-noto-core"
        return ExportFailed(
            _UNCOVERED(self._language, character=character, code=code, package=package)
        )
