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
        self._held: str | None = ""
        """The current line while it could still be a ``MEDIA:`` line, and None once it cannot."""

    def feed(self, text: str) -> str:
        shown = []
        for piece in re.findall(r"[^\n]*\n|[^\n]+", text):
            line = None if self._held is None else (self._held + piece)
            start, ended = (line or "").lstrip(" \t"), piece.endswith("\n")
            if line is None or not (start.startswith(PREFIX) or PREFIX.startswith(start)):
                shown.append(line or piece)
                self._held = "" if ended else None
            elif ended:
                self._held = ""
            else:
                self._held = PREFIX if start.startswith(PREFIX) else line
        return "".join(shown)
