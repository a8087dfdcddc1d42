"""``MEDIA:path`` on a line of its own asks for a file to be sent.

Models also write the line in bold, in backticks or as an item of a list. An answer can have such a
line for other reasons, as in ``- **MEDIA:** TV and radio``, so there it must plainly name a
file. In doubt it stays text: a path in the chat is seen, but words that were removed are not.
"""

import re

from .blocks import find_blocks

PREFIX = "MEDIA:"

_LONGEST_STYLED_LINE = 1000
_BULLET = r"(?:[-+*•]|\d{1,3}[.)])"
_LINE = re.compile(r"^.*MEDIA.*\n?", re.MULTILINE)
_PLAIN = re.compile(rf"[ \t]*{PREFIX}(.*)", re.DOTALL)
_STYLED = re.compile(
    rf"(?:{_BULLET}[ \t]{{1,4}})?(?P<open>[*_`]{{0,4}})MEDIA(?P<early>[*_`]{{0,4}}):(?P<rest>.*)"
)
_ROOTS = ("/", "./", "../", "~/")
# Spaces come before any dot, since "a.png and b.png" is a sentence.
_FILE = re.compile(r"(?!.*[`*<>:,，。；：、])(?!.*\w\..*\s).*[^\s/]\.(?P<extension>[A-Za-z0-9]+)")
# These are listed because any ending would also take in "bbc.com", "2.5" and "Node.js".
_USUAL_EXTENSION = re.compile(
    r"png|jpe?g|gif|webp|svg|bmp|tiff?|heic|mp[34]|m4a|wav|og[ag]|opus|flac|mov|mkv|webm"
    r"|pdf|docx?|xlsx?|pptx?|od[tsp]|rtf|epub|txt|md|tex|log|[ct]sv|jsonl?|xml|ya?ml|toml|html?"
    r"|ics|vcf|srt|zip|tar|t?gz|xz|7z|py|ipynb|sql|diff|patch",
    re.IGNORECASE,
)
# A line's beginning, for as long as more text could make it a styled line.
_UNDECIDED = re.compile(
    rf"(?:\d{{0,3}}|{_BULLET}[ \t]{{0,4}}"
    rf"|(?:{_BULLET}[ \t]{{1,4}})?[*_`]{{0,4}}(?:M|ME|MED|MEDI|MEDIA[*_`]{{0,4}}(?::.*)?)?)"
)


def take_media(text: str) -> tuple[str, list[str]]:
    """Return a text without its ``MEDIA:`` lines, and their paths. Those in a code fence stay."""
    if "MEDIA" not in text:
        return text, []
    kept, paths, position = [], list[str](), 0

    def take(line: re.Match[str]) -> str:
        if path := _path_in(line[0]):
            paths.append(path)
        return "" if path else line[0]

    fences = [(block.start, block.end) for block in find_blocks(text) if block.closer]
    for start, end in (*fences, (len(text), len(text))):
        kept += [_LINE.sub(take, text[position:start]), text[start:end]]
        position = end
    return "".join(kept).strip() if paths else text, list(dict.fromkeys(paths))


def _path_in(line: str) -> str:
    """Return the path that a line asks for, or "" if it is an ordinary line."""
    if plain := _PLAIN.match(line):
        return _unquoted(plain[1])
    styled = len(line := line.strip()) <= _LONGEST_STYLED_LINE and _STYLED.fullmatch(line)
    if not styled:
        return ""
    rest, closer = styled["rest"], "" if styled["early"] else styled["open"][::-1]
    rest = rest.removesuffix(closer) if rest.endswith(closer) else rest.removeprefix(closer)
    return _unquoted(rest) if _names_file(rest.strip()) else ""


def _names_file(written: str) -> bool:
    """Return whether these words can hardly be anything but a file's path."""
    path = _unquoted(written)
    if not (file := _FILE.fullmatch(path)):
        return False
    is_rooted, is_usual = path.startswith(_ROOTS), _USUAL_EXTENSION.fullmatch(file["extension"])
    if len(path.split()) == 1:
        return is_rooted or bool(is_usual)
    return bool(is_usual) and (is_rooted or written.startswith("`"))


def _unquoted(path: str) -> str:
    path = path.strip()
    if path.startswith("*") and path.endswith("*"):
        path = path.strip("*")
    return path.strip("`\"'")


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
                if self._held and (self._held == PREFIX or _path_in(self._held)):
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
                if start.startswith(PREFIX):
                    self._held = PREFIX
                elif len(start) <= _LONGEST_STYLED_LINE and _UNDECIDED.fullmatch(start):
                    self._held = start
                else:
                    shown += [*self._indent, start]
                    self._held = None
        return "".join(shown)
