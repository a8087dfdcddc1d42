"""Writing Markdown out again in a platform's own markup."""

from __future__ import annotations

import html
import re
from typing import TYPE_CHECKING
from unicodedata import combining, east_asian_width

if TYPE_CHECKING:
    from markdown_it.tree import SyntaxTreeNode

_LINKABLE = re.compile(r"(https?://[^/\s]|mailto:)", re.IGNORECASE)
_WIDEST_TABLE = 60


class Dialect:
    """A renderer from Markdown to a platform's markup. This base class renders plain text.

    A platform overrides the pieces that it has markup for. ``text``, ``code``, ``code_block`` and a
    link's ``url`` are given raw text and must escape it. Every ``inner`` is already rendered.
    """

    def text(self, text: str) -> str:
        return text

    def bold(self, inner: str) -> str:
        return inner

    def italic(self, inner: str) -> str:
        return inner

    def struck(self, inner: str) -> str:
        return inner

    def code(self, text: str) -> str:
        return self.text(text)

    def code_block(self, text: str, language: str) -> str:
        return self.text(text)

    def link(self, inner: str, url: str) -> str:
        """Render a link. An override is called only for web and mail addresses."""
        is_shown = inner in (self.text(url), self.text(url.removeprefix("mailto:")))
        return inner if is_shown else inner + self.text(f" ({url})")

    def heading(self, inner: str, level: int) -> str:
        return self.bold(inner)

    def quote(self, inner: str) -> str:
        return "\n".join(f"> {line}" for line in inner.split("\n"))

    def marker(self, number: int | None) -> str:
        """Return the text that opens a list item. ``number`` is None for a bullet."""
        return self.text("• " if number is None else f"{number}. ")

    def table(self, rows: list[list[str]]) -> str | None:
        """Render a table from rendered cells, headings first, or return None to have it as text."""
        return None

    def render(self, markdown: str) -> str:
        """Return Markdown in this dialect, even if it is unfinished, as in a preview.

        This can be slow, so call it in a thread.
        """
        try:
            tree = markdown_tree(markdown)
            return (self._blocks(tree, frozenset()) if tree else "") or self.text(markdown)
        except RecursionError:
            return self.text(markdown)

    def _blocks(self, parent: SyntaxTreeNode, inside: frozenset[str]) -> str:
        return "\n\n".join(filter(None, (self._block(node, inside) for node in parent.children)))

    def _block(self, node: SyntaxTreeNode, inside: frozenset[str]) -> str:
        match node.type:
            case "fence" | "code_block":
                language = re.match(r"[\w+#.-]{0,30}", node.info.strip(), re.ASCII)
                code = node.content.removesuffix("\n")
                return self.code_block(code, language[0] if language else "") if code else ""
            case "heading":
                inner = self._inline(node, inside | {"strong"})
                return self.heading(inner, int(node.tag[1])) if inner else ""
            case "blockquote":
                inner = self._blocks(node, inside | {"blockquote"})
                return inner if "blockquote" in inside or not inner else self.quote(inner)
            case "bullet_list" | "ordered_list":
                return self._list(node, inside)
            case "table":
                return self._table(node, inside)
            case "hr":
                return self.text("———")
        return self._inline(node, inside)

    def _list(self, node: SyntaxTreeNode, inside: frozenset[str], indent: str = "") -> str:
        lines = []
        for item in node.children:
            marker = indent + self.marker(int(item.info) if item.info else None)
            if not item.children or item.children[0].type != "paragraph":
                lines.append(marker)
            for child in item.children:
                if child.type.endswith("_list"):
                    lines.append(self._list(child, inside, indent + "   "))
                elif child.type == "paragraph":
                    lead = marker if child is item.children[0] else indent + "   "
                    lines.append(lead + self._inline(child, inside))
                else:
                    lines.append(self._block(child, inside))  # Indenting code would change it.
        return "\n".join(lines)

    def _table(self, node: SyntaxTreeNode, inside: frozenset[str]) -> str:
        """Render a table natively, else as columns if they fit a phone, else a paragraph a row."""
        rows = [row.children for section in node.children for row in section.children]
        if native := self.table([[self._inline(cell, inside) for cell in row] for row in rows]):
            return native
        plain = [[Dialect()._inline(cell, inside) for cell in row] for row in rows]
        widths = [max(map(_width, column)) for column in zip(*plain, strict=True)]
        if sum(widths) + 2 * len(widths) <= _WIDEST_TABLE or len(rows) == 1:
            plain.insert(1, ["-" * width for width in widths])
            padded = (
                "  ".join(
                    cell + " " * (w - _width(cell)) for cell, w in zip(row, widths, strict=True)
                )
                for row in plain
            )
            return self.code_block("\n".join(line.rstrip() for line in padded), "")
        labels = [self.bold(self.text(name)) + self.text(": ") if name else "" for name in plain[0]]
        return "\n\n".join(
            "\n".join(
                label + self._inline(cell, inside) for label, cell in zip(labels, row, strict=True)
            )
            for row in rows[1:]
        )

    def _inline(self, parent: SyntaxTreeNode, inside: frozenset[str]) -> str:
        return "".join(self._span(node, inside) for node in parent.children)

    def _span(self, node: SyntaxTreeNode, inside: frozenset[str]) -> str:
        match node.type:
            case "text" | "text_special":
                return self.text(node.content)
            case "softbreak" | "hardbreak":
                return "\n"
            case "code_inline":
                return self.code(node.content)
        inner = self._inline(node, inside | {node.type})
        if node.type in ("link", "image"):
            return self._link(node, inner, inside)
        wrap = {"strong": self.bold, "em": self.italic, "s": self.struck}.get(node.type)
        return wrap(inner) if wrap and inner and node.type not in inside else inner

    def _link(self, node: SyntaxTreeNode, inner: str, inside: frozenset[str]) -> str:
        """Render a link with its encoded URL, or else write its address out as it was written."""
        url, address = str(node.attrs.get("href") or node.attrs["src"]), node.meta["address"]
        inner = inner or self.text(address)
        if _LINKABLE.match(url) and not inside & {"link", "image"}:
            linked = self.link(inner, url)
            if linked != Dialect.link(self, inner, url):
                return linked
        return Dialect.link(self, inner, address)


def markdown_tree(markdown: str, *, rich: bool = False) -> SyntaxTreeNode | None:
    """Parse Markdown as models write it into a markdown-it tree, or None if nested too deeply.

    With ``rich``, bare addresses are links, and each formula is a ``formula`` node whose
    ``data-formula`` is its LaTeX as it was written.
    """
    from markdown_it.tree import SyntaxTreeNode

    from .parser import is_whole, parser

    try:
        tokens = parser.parse(markdown, {"rich": rich})
        return SyntaxTreeNode(tokens) if is_whole(tokens) else None
    except RecursionError:
        return None


def as_html(markdown: str, *, rich: bool = False) -> str:
    """Render Markdown as HTML that is safe in a page: no raw tags, and no script in links.

    With ``rich``, bare addresses are links, and each formula is in a ``span`` whose
    ``data-formula`` is its LaTeX as it was written.
    """
    from .parser import is_whole, parser

    if not is_whole(tokens := parser.parse(markdown, {"rich": rich})):
        return f"<pre>{html.escape(markdown)}</pre>\n"
    return str(parser.renderer.render(tokens, parser.options, {}))


def _width(text: str) -> int:
    return sum(2 if east_asian_width(c) in "WF" else 1 for c in text if not combining(c))
