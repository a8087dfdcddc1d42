"""The report as one HTML page that loads nothing and runs nothing."""

from __future__ import annotations

from html import escape
from pathlib import Path
from typing import TYPE_CHECKING

from ....core import markdown_tree
from ..document import Document, Reference
from .text import Anchors, Run, alignment, cleaned, place_of, web_link

if TYPE_CHECKING:
    from markdown_it.tree import SyntaxTreeNode

_PAGE = """<!doctype html>
<html lang="{language}">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="referrer" content="no-referrer">
<title>{title}</title>
<style>
{style}</style>
</head>
<body>
<main>
<h1>{title}</h1>
{body}
</main>
</body>
</html>
"""


def as_page(document: Document) -> str:
    document = cleaned(document)
    anchors = Anchors(document)
    body = [f'<p class="note">{escape(note)}</p>' for note in document.notes]
    if anchors.contents:
        links = (_run(Run(heading, link=f"#{anchor}")) for anchor, heading in anchors.contents)
        entries = "".join(f"<li>{link}</li>" for link in links)
        body.append(f"<nav><h2>{escape(document.contents_heading)}</h2><ul>{entries}</ul></nav>")
    for part in document.parts:
        warnings = "".join(f'<p class="warning">{escape(text)}</p>' for text in part.warnings)
        tree = markdown_tree(part.markdown)
        text = _block(tree, anchors) if tree else f"<pre>{escape(part.markdown)}</pre>"
        body.append(_section(part.anchor, part.heading, warnings + text))
    if document.references:
        items = "\n".join(_reference(reference, document) for reference in document.references)
        listing = f'<ol class="references">{items}</ol>'
        body.append(_section(anchors.references, document.references_heading, listing))
    if document.about:
        rows = "".join(
            f'<tr><th scope="row">{escape(name)}</th><td>{escape(value)}</td></tr>'
            for name, value in document.about
        )
        table = f'<table class="about">{rows}</table>'
        body.append(_section(anchors.about, document.about_heading, table))
    return _PAGE.format(
        language="zh-CN" if document.language == "zh" else "en",
        title=escape(document.title),
        style=(Path(__file__).parent / "static/page.css").read_text(encoding="utf-8"),
        body="\n".join(body),
    )


def _section(anchor: str, heading: str, content: str) -> str:
    return f'<section id="{escape(anchor)}">\n<h2>{escape(heading)}</h2>\n{content}</section>'


def _reference(reference: Reference, document: Document) -> str:
    text = f"<strong>{escape(reference.source)}</strong>{escape(place_of(reference, document))}"
    if reference.url:
        text += f"<div>{_run(Run(reference.url, link=web_link(reference.url)))}</div>"
    if reference.quotation:
        text += f"<blockquote>{escape(reference.quotation)}</blockquote>"
    return f'<li id="{reference.anchor}" value="{reference.number}">{text}</li>'


def _block(node: SyntaxTreeNode, anchors: Anchors) -> str:
    match node.type:
        case "inline":
            return "".join(map(_run, anchors.runs(node)))
        case "fence" | "code_block":
            return f"<pre><code>{escape(node.content)}</code></pre>\n"
        case "hr":
            return "<hr>\n"
    inner = "".join(_block(child, anchors) for child in node.children)
    if node.is_root or node.hidden:
        return inner
    match node.type:
        case "table":
            return f'<div class="scroll"><table>{inner}</table></div>\n'
        case "th" | "td":
            return f'<{node.tag} class="{alignment(node)}">{inner}</{node.tag}>'
        case "ordered_list":
            return f'<ol start="{node.attrs.get("start", 1)}">{inner}</ol>\n'
        case "list_item" if "value" in node.attrs:
            return f'<li value="{node.attrs["value"]}">{inner}</li>\n'
    tag = max(node.tag, "h3") if node.type == "heading" else node.tag
    return f"<{tag}>{inner}</{tag}>\n"


def _run(run: Run) -> str:
    html = escape(run.text).replace("\n", "<br>")
    tags = {
        "code": run.code,
        "strong": run.bold,
        "em": run.italic,
        "s": run.struck,
        "mark": run.unsupported,
    }
    for tag in filter(tags.get, tags):
        html = f"<{tag}>{html}</{tag}>"
    if run.link:
        html = f'<a href="{escape(run.link)}">{html}</a>'
    return f"<sup>{html}</sup>" if run.is_citation else html
