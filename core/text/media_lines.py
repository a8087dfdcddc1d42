"""``MEDIA:path`` on a line of its own asks for a file to be sent."""

import re

from .blocks import find_blocks

PREFIX = "MEDIA:"

_LINE = re.compile(rf"^[ \t]*{PREFIX}(.*\S)[^\S\n]*(?:\n|\Z)", re.MULTILINE)


def take_media(text: str) -> tuple[str, list[str]]:
    """Return a text without its ``MEDIA:`` lines, and their paths. Those in a code fence stay."""
    if PREFIX not in text:
        return text, []
    kept, paths, position = [], [], 0
    fences = [(block.start, block.end) for block in find_blocks(text) if block.closer]
    for start, end in (*fences, (len(text), len(text))):
        prose = text[position:start]
        paths += [path.strip().strip("`\"'") for path in _LINE.findall(prose)]
        kept += [_LINE.sub("", prose), text[start:end]]
        position = end
    return "".join(kept).strip() if paths else text, list(dict.fromkeys(paths))


class MediaLineFilter:
    """A preview filter that hides ``MEDIA:`` lines. Use a new one for each message."""

    def __init__(self) -> None:
        self._indent: list[str] = []
        self._held: str | None = ""
        """The line after its indent while it could still be a ``MEDIA:`` line, and else None."""

    def feed(self, text: str) -> str:
        shown = []
        for piece in re.findall(r"\n+|[^\n]+", text):
            if piece[0] == "\n":
                if self._held == PREFIX:
                    piece = piece[1:]
                elif self._held is not None:
                    shown += [*self._indent, self._held]
                shown.append(piece)
                self._indent, self._held = [], ""
            elif self._held is None:
                shown.append(piece)
            else:
                start = self._held + piece if self._held else piece.lstrip(" \t")
                if not self._held:
                    self._indent.append(piece.removesuffix(start))
                if PREFIX.startswith(start[: len(PREFIX)]):
                    self._held = start[: len(PREFIX)]
                else:
                    shown += [*self._indent, start]
                    self._held = None
        return "".join(shown)
