"""Markdown with a table as the blocks of a rich message.

Telegram would also take the Markdown itself, but would read HTML, formulas and pictures into it.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ...core import markdown_tree
from .api import Json
from .markup import can_link

if TYPE_CHECKING:
    from markdown_it.tree import SyntaxTreeNode

_MAX_BLOCKS = 500
_MAX_COLUMNS = 20
_MAX_DEPTH = 16
_STYLES = {"strong": "bold", "em": "italic", "s": "strikethrough"}


def rich_message(markdown: str) -> Json | None:
    """Return a rich message, or None if the text has no table or is too much for one.

    This can be slow, so call it in a thread.
    """
    if (tree := markdown_tree(markdown)) is None:
        return None
    nodes = list(tree.walk(include_self=False))
    rows = [node for node in nodes if node.type == "tr"]
    fits = (
        sum(node.block and node.type not in ("inline", "th", "td") for node in nodes) <= _MAX_BLOCKS
        and all(len(row.children) <= _MAX_COLUMNS for row in rows)
        and _depth(tree) <= _MAX_DEPTH
    )
    return {"blocks": _blocks(tree)} if rows and fits else None


def _depth(node: SyntaxTreeNode) -> int:
    return max((1 + _depth(child) for child in node.children), default=0)


def _blocks(parent: SyntaxTreeNode) -> list[Json]:
    return [block for block in map(_block, parent.children) if all(block.values())]


def _block(node: SyntaxTreeNode) -> Json:
    match node.type:
        case "heading":
            return {"type": "heading", "size": int(node.tag[1]), "text": _spans(node)}
        case "fence" | "code_block":
            language = {"language": words[0]} if (words := node.info.split()) else {}
            return {"type": "pre", "text": node.content.removesuffix("\n"), **language}
        case "blockquote":
            return {"type": "blockquote", "blocks": _blocks(node)}
        case "bullet_list" | "ordered_list":
            return {"type": "list", "items": [_item(item) for item in node.children]}
        case "table":
            rows = [row for section in node.children for row in section.children]
            cells = [[_cell(cell) for cell in row.children] for row in rows]
            return {"type": "table", "cells": cells, "is_bordered": True}
        case "hr":
            return {"type": "divider"}
    return {"type": "paragraph", "text": _spans(node)}


def _item(node: SyntaxTreeNode) -> Json:
    number = {"type": "1", "value": int(node.info)} if node.info else {}
    return {"blocks": _blocks(node), **number}


def _cell(node: SyntaxTreeNode) -> Json:
    return {
        "text": _spans(node) or " ",  # A cell without text is not drawn.
        "is_header": node.type == "th",
        "align": str(node.attrs.get("style", "left")).removeprefix("text-align:"),
        "valign": "top",
    }


def _spans(parent: SyntaxTreeNode) -> list[Any]:
    return [span for node in parent.children for span in _span(node) if span]


def _span(node: SyntaxTreeNode) -> list[Any]:
    match node.type:
        case "softbreak" | "hardbreak":
            return ["\n"]
        case "code_inline":
            return [{"type": "code", "text": node.content}]
        case "link" | "image":
            return _link(node)
        case style if style in _STYLES and (inner := _spans(node)):
            return [{"type": _STYLES[style], "text": inner}]
    return _spans(node) if node.children else [node.content]


def _link(node: SyntaxTreeNode) -> list[Any]:
    url, address = str(node.attrs.get("href") or node.attrs["src"]), node.meta["address"]
    inner = _spans(node) or [address]
    holds_link = any("address" in each.meta for each in node.walk(include_self=False))
    if can_link(url) and not holds_link:
        return [{"type": "url", "text": inner, "url": url}]
    is_shown = inner in ([address], [address.removeprefix("mailto:")])
    return inner if is_shown else [*inner, f" ({address})"]
