"""JSON with comments, read with the position of every key and value.

pyjson5 decodes the values. It reports no positions, lets a repeated key win silently and turns
``"C:\\new"`` into a line break, so the structure is scanned here.
"""

import codecs
import json
import math
import re
from dataclasses import dataclass, field
from typing import Any, NoReturn

import pyjson5

from ..messages import well_formed
from .problems import ConfigError, KeyPath, Problem

MAX_BYTES = 2**20
MAX_DEPTH = 32

_BLANK = re.compile(r"(?:[\s\ufeff]+|//[^\r\n]*|/\*.*?\*/)*+", re.DOTALL)
_STRING = re.compile(r""""(?:[^"\\\r\n]|\\\r\n|\\.)*+"|'(?:[^'\\\r\n]|\\\r\n|\\.)*+'""", re.DOTALL)
_BARE = re.compile(r"[\w$+.-]+")
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|.)", re.DOTALL)
_WINDOWS_PATH = re.compile(r"""["'](?:[A-Za-z]:|\.{1,2}|~|\$\{\w+\})\\(?![\\"'/u])""")
_BACKSLASH_HELP = r"a backslash starts an escape; in a Windows path write \\ or /"
_LOOKALIKES = dict(zip("“”„‘’：，｛｝［］", '"""\'\':,{}[]', strict=True))
_BOMS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
    (codecs.BOM_UTF8, "utf-8"),
)


@dataclass(slots=True)
class Node:
    """A value and its span. ``key_start`` is where its key is, or the value if it has none."""

    start: int
    key_start: int
    end: int = 0
    value: Any = None
    children: dict[str | int, "Node"] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Source:
    """A file's text, and what is needed to write it back the way it was saved."""

    name: str
    text: str
    encoding: str = "utf-8"
    bom: bytes = b""

    @classmethod
    def decode(cls, name: str, data: bytes) -> "Source":
        """Decode a file in UTF-8, 16 or 32. Raises ConfigError if it is too large or not text."""
        if len(data) > MAX_BYTES:
            raise ConfigError(Problem(name, 1, 1, f"the file is over {MAX_BYTES >> 20} MB"))
        marked = (pair for pair in _BOMS if data.startswith(pair[0]))
        bom, encoding = next(marked, (b"", json.detect_encoding(data)))
        data = data[len(bom) :]
        try:
            return cls(name, data.decode(encoding), encoding, bom)
        except UnicodeDecodeError as error:
            read = data[: error.start].decode(encoding, "replace")
            message = f"this is not {encoding.upper()} text; save the file as UTF-8"
            raise ConfigError(Problem.at(name, read, len(read), message)) from None

    def encode(self) -> bytes:
        return self.bom + self.text.encode(self.encoding)

    def problem(self, offset: int, message: str) -> Problem:
        return Problem.at(self.name, self.text, offset, message)


def parse(source: Source) -> Node:
    """Return the file's top object, which is empty if the file has only comments.

    Raises ConfigError at the first syntax error.
    """
    return _Scanner(source).document()


def nearest(root: Node, path: KeyPath) -> tuple[Node, KeyPath]:
    """Return the deepest node on a path, and the part of the path that lies beyond it."""
    node = root
    for depth, part in enumerate(path):
        if part not in node.children:
            return node, path[depth:]
        node = node.children[part]
    return node, ()


def skip_blank(text: str, offset: int) -> int:
    """Return the offset of the next character that is neither space nor comment."""
    match = _BLANK.match(text, offset)
    return match.end() if match else offset


class _Scanner:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._text = source.text
        self._at = 0

    def document(self) -> Node:
        if not self._peek():
            return Node(self._at, self._at, self._at, {})
        if self._peek() != "{":
            self._expected('"{"')
        root = self._value(self._at, depth=1)
        if self._peek():
            self._fail('unexpected text after the closing "}"')
        return root

    def _peek(self) -> str:
        self._at = skip_blank(self._text, self._at)
        if self._text.startswith("/*", self._at):
            self._fail("this comment is never closed with */")
        return self._text[self._at : self._at + 1]

    def _value(self, key_start: int, depth: int) -> Node:
        first = self._peek()
        node = Node(self._at, key_start)
        if first in ("{", "["):
            if depth > MAX_DEPTH:
                self._fail(f"nested more than {MAX_DEPTH} levels deep")
            self._members(node, "}" if first == "{" else "]", depth)
        else:
            node.value = self._string() if first in ('"', "'") else self._literal()
        node.end = self._at
        return node

    def _members(self, node: Node, closer: str, depth: int) -> None:
        self._at += 1
        while (following := self._peek()) != closer:
            if not following:
                self._fail(f'this is never closed; add a "{closer}"', node.start)
            start = self._at
            key = self._key(node) if closer == "}" else len(node.children)
            node.children[key] = self._value(start, depth + 1)
            if self._peek() == ",":
                self._at += 1
            elif self._peek() not in (closer, ""):
                hint = "" if self._peek() in "]}" else "; is a comma missing before this?"
                self._expected(f'"," or "{closer}"', hint)
        self._at += 1
        values = {key: child.value for key, child in node.children.items()}
        node.value = values if closer == "}" else list(values.values())

    def _key(self, parent: Node) -> str:
        start = self._at
        key = self._string() if self._peek() in ('"', "'") else self._bare("a key in quotes")
        if key in parent.children:
            first = self._source.problem(parent.children[key].key_start, "").line
            self._fail(f'duplicate key "{key}"; it is also on line {first}', start)
        if self._peek() != ":":
            self._expected('":" after the key')
        self._at += 1
        return key

    def _string(self) -> str:
        if path := _WINDOWS_PATH.match(self._text, self._at):
            self._fail(_BACKSLASH_HELP, path.end() - 1)
        match = _STRING.match(self._text, self._at)
        if not match:
            self._fail("this text is not closed with a quote on its line")
        for escape in _ESCAPE.finditer(match[0]):
            if len(escape[1]) == 1 and escape[1] not in "\"'\\/bfnrt\r\n":
                self._fail(_BACKSLASH_HELP, self._at + escape.start())
        try:
            text = well_formed(pyjson5.decode(match[0]))
        except pyjson5.Json5Exception:
            self._fail("this text holds a broken \\u escape or a line separator")
        self._at = match.end()
        return text

    def _literal(self) -> Any:
        start = self._at
        word = self._bare("a value")
        try:
            value = pyjson5.decode(word)
        except (pyjson5.Json5Exception, ValueError):
            # The word itself may be a secret that lacks its quotes, so it is not repeated.
            self._fail("expected a number, true, false, null or text in quotes", start)
        if isinstance(value, float) and not math.isfinite(value):
            self._fail("expected a finite number", start)
        return value

    def _bare(self, wanted: str) -> str:
        match = _BARE.match(self._text, self._at)
        if not match:
            self._expected(wanted)
        self._at = match.end()
        return match[0]

    def _expected(self, wanted: str, hint: str = "") -> NoReturn:
        found = self._peek()
        if found in _LOOKALIKES:
            hint = f"; replace {found} with the plain {_LOOKALIKES[found]}"
        elif found == "#":
            hint = "; comments start with //"
        self._fail(f"expected {wanted}{hint}")

    def _fail(self, message: str, offset: int | None = None) -> NoReturn:
        raise ConfigError(self._source.problem(self._at if offset is None else offset, message))
