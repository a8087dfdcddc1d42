r"""Making other Markdown readers show what the gateway shows.

They would spend the stars of ``2*3*4`` on italics, and drop the backslash of ``C:\.ssh``.
"""

from __future__ import annotations

import re
from functools import cache
from typing import TYPE_CHECKING

from ....core import as_html, escaped

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.tree import SyntaxTreeNode

_STARTS_BLOCK = re.compile(r"^(\d+(?=[.)](?: |$))|(?=[-+#=]))")
_BARE_PER_CENT = re.compile(r"(?<!\\)%")
_BARE_PIPE = re.compile(r"(?<!\\)\|")
_BLOCK_IN_FORMULA = re.compile(r"(?<=\n) *(?=[-+#=>*]|\d+[.)](?:\s|$))")
_MARKUP_IN_FORMULA = re.compile(
    r"(?<=<)(?=[A-Za-z/!?])|(?<=\])(?=[(:])|(?<=!)(?=\[)|(?<=\w)(?=\*\w)|(?<=\w\*)(?=\w)"
)
_WORDS = re.compile(r"\S+(?: \S+)*")


def as_others_show(markdown: str) -> str:
    """Render Markdown as HTML by CommonMark's rules alone."""
    return str(_commonmark().render(markdown))


def plain_line(text: str) -> str:
    """Return text as a line in which no reader finds markup."""
    return _STARTS_BLOCK.sub(r"\1\\", escaped(text))


def with_literal_marks_escaped(lines: list[str], tree: SyntaxTreeNode) -> list[str]:
    """Rewrite the paragraphs, headings and cells that CommonMark would read in another way."""
    lines = list(lines)
    for node in tree.walk():
        if node.type != "inline":
            continue
        has_formula = any(each.type == "formula" for each in node.walk())
        if not has_formula and as_html(node.content) == as_others_show(node.content):
            continue
        old, new = node.content.split("\n"), _written(node).split("\n")
        if node.map and len(old) == len(new):
            for number, was, now in zip(range(node.map[0], len(lines)), old, new, strict=False):
                now = _STARTS_BLOCK.sub(r"\1\\", now)
                if node.parent and node.parent.type in ("th", "td"):
                    was, now = was.replace("|", r"\|"), _BARE_PIPE.sub(r"\\|", now)
                lines[number] = lines[number].replace(was.strip(), now, 1)
    return lines


def _written(node: SyntaxTreeNode) -> str:
    inner = "".join(map(_written, node.children))
    match node.type:
        case "text":
            return _WORDS.sub(lambda words: escaped(words[0]), node.content)
        case "formula":
            return _portable_formula(str(node.attrs["data-formula"]))
        case "softbreak" | "hardbreak":
            return "\n"
        case "code_inline":
            pad = " " * ("`" in node.content)
            return f"{node.markup}{pad}{node.content}{pad}{node.markup}"
        case "link":
            return f"[{inner}]({node.attrs['href']})"
        case "image":
            return f"![{inner}]({node.attrs['src']})"
        case "inline":
            return inner
    return f"{node.markup}{inner}{node.markup}"


def _portable_formula(source: str) -> str:
    """Write a formula between dollar signs, as most readers want it.

    Spaces and empty groups, which mean nothing in LaTeX, keep other readers from finding markup.
    """
    if source.startswith(("$$", "\\[")):
        source = f"$${source[2:-2]}$$"
    elif source.startswith("\\begin"):
        source = f"$${source}$$"
    else:
        edge = 1 if source.startswith("$") else 2
        source = f"${source[edge:-edge].strip(' ')}$"
    source = _BARE_PER_CENT.sub(r"\\%", source)  # In LaTeX it drops the rest of the line.
    return _BLOCK_IN_FORMULA.sub("{}", _MARKUP_IN_FORMULA.sub(" ", source))


@cache
def _commonmark() -> MarkdownIt:
    from markdown_it import MarkdownIt

    options = {"html": False, "breaks": True}
    return MarkdownIt("commonmark", options).enable(["table", "strikethrough"])
