"""Reading a bash command line as the programs that it runs, where that can be known beforehand.

tree-sitter-bash finds the structure. It forgives errors and splits some words where bash does not,
so its tree counts only if every word, and all that stands between them, is of a form listed here.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tree_sitter import Node

LONGEST_COMMAND = 10_000

_JOINING = frozenset({"program", "list", "pipeline", "redirected_statement"})
_OPERATORS = frozenset({"&&", "||", "|", "|&", ";"})
_KEYWORD = re.compile(
    r"if|then|else|elif|fi|case|esac|for|select|while|until|do|done|in|function|time|coproc"
    r"|\{|\}|\]\]"
)
_HARMLESS_REDIRECTION = re.compile(r"[12]?>&[12]|(?:[12&]?>>?|<) ?/dev/null")
_BLANKS = re.compile(r"[ \t]+(?:\\\n[ \t]*)*")
_PIECE = re.compile(
    r"""'(?P<single>[^']*)'|"(?P<double>(?:[^"\\$`]|\\.|\$(?="))*)"|\\(?P<escaped>.)"""
    r"""|(?P<bare>[^\s'"\\$`|&;<>()!]+)"""
)
_ESCAPE_IN_QUOTES = re.compile(r'\\([$`"\\])')
_EXPANDS = re.compile(r"[*?\[]|(?:^|[=:])~")


@dataclass(frozen=True, slots=True)
class Word:
    """A program's name or one of its arguments, without its quotes."""

    text: str
    expands: bool = False
    """Whether bash may put paths in its place, as for ``*.py`` and ``~``."""


Command = tuple[Word, ...]


class _NotPlain(Exception):
    """The command line has something whose effect cannot be read from it."""


def commands_in(line: str) -> list[Command] | None:
    """Return the commands that a line joins with ``&&``, ``||``, ``|``, ``;`` or line breaks.

    Return None if it has anything else, such as a substitution, a variable, an assignment, a loop,
    a redirection to a file or a mistake.
    """
    is_visible = line.replace("\n", "").replace("\t", "").isprintable()
    # A here-document never passes, so the grammar's scanner for them, which is C, is spared it.
    if len(line) > LONGEST_COMMAND or not is_visible or "<<" in line:
        return None
    import tree_sitter
    import tree_sitter_bash

    source = line.encode()
    tree = tree_sitter.Parser(tree_sitter.Language(tree_sitter_bash.language())).parse(source)
    try:
        return None if tree.root_node.has_error else _commands(tree.root_node, source) or None
    except _NotPlain:
        return None


def _commands(root: "Node", source: bytes) -> list[Command]:
    commands: list[list[Word]] = []
    end, is_in_command = 0, False
    for kind, node in _tokens(root):
        gap, end = source[end : node.start_byte].decode(), node.end_byte
        text = source[node.start_byte : end].decode()
        if kind in ("argument", "redirection"):
            _require(is_in_command and _BLANKS.fullmatch(gap))
        elif kind == "operator":
            _require(is_in_command and (not gap or _BLANKS.fullmatch(gap)))
        else:
            _require(not gap.replace(" \\\n", "").strip(" \t\n"))
            _require(not is_in_command or _ends_command(gap, before_comment=kind == "comment"))
        if kind == "name":
            name = _word(text)
            _require(not (name.expands or "=" in name.text or _KEYWORD.fullmatch(name.text)))
            commands.append([name])
        elif kind == "argument":
            commands[-1].append(_word(text))
        elif kind == "redirection":
            _require(_HARMLESS_REDIRECTION.fullmatch(text))
        elif kind == "comment":
            _require("\n" not in text and source[end : end + 1] in (b"", b"\n"))
        is_in_command = kind not in ("operator", "comment")
    _require(not source[end:].strip(b" \t\n"))
    return [tuple(words) for words in commands]


def _ends_command(gap: str, *, before_comment: bool) -> bool:
    return bool(gap) if before_comment else "\n" in gap.replace("\\\n", "")


def _tokens(root: "Node") -> Iterator[tuple[str, "Node"]]:
    """Yield the names, arguments, redirections, operators and comments in their order."""
    waiting = [(root, False)]  # Not recursive, since each `&&` makes the tree one level deeper.
    while waiting:
        node, is_in_command = waiting.pop()
        if node.type in _JOINING or node.type == "command":
            waiting += [(child, node.type == "command") for child in reversed(node.children)]
        elif node.type == "file_redirect":
            yield "redirection", node
        elif node.type == "comment":
            yield "comment", node
        elif is_in_command:
            yield "name" if node.type == "command_name" else "argument", node
        else:
            _require(node.type in _OPERATORS)
            yield "operator", node


def _word(written: str) -> Word:
    pieces = list(_PIECE.finditer(written))
    _require(written and "".join(piece[0] for piece in pieces) == written and written[0] != "#")
    unquoted = "".join(piece["bare"] or "_" for piece in pieces)
    _require(not ("{" in unquoted and ("," in unquoted or ".." in unquoted)))  # As in {a,b}.
    texts = (
        _ESCAPE_IN_QUOTES.sub(r"\1", piece["double"] or "")
        or piece["single"]
        or piece["escaped"]
        or piece["bare"]
        or ""
        for piece in pieces
    )
    return Word("".join(texts), expands=bool(_EXPANDS.search(unquoted)))


def _require(condition: object) -> None:
    if not condition:
        raise _NotPlain
