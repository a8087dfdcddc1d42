"""The report as one HTML page that loads nothing and runs nothing."""

from __future__ import annotations

from html import escape
from pathlib import Path
from typing import TYPE_CHECKING

from ....core import markdown_tree
from ..document import Document, Reference
from .charts import figure_html
from .markup import run_html, table_html
from .tables import key_table, table_of
from .text import Anchors, Run, cleaned, details_of, fenced_formula, web_link

if TYPE_CHECKING:
    from markdown_it.tree import SyntaxTreeNode

_HERE = Path(__file__).parent
_STYLES = [_HERE / "static/page.css", _HERE.parent / "static/charts.css"]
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
<header><h1>{title}</h1>{tally}</header>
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
        links = (run_html(Run(heading, link=f"#{anchor}")) for anchor, heading in anchors.contents)
        entries = "".join(f"<li>{link}</li>" for link in links)
        body.append(f"<nav><h2>{escape(document.contents_heading)}</h2><ul>{entries}</ul></nav>")
    for part in document.parts:
        warnings = "".join(f'<p class="warning">{escape(text)}</p>' for text in part.warnings)
        tree = markdown_tree(part.markdown, rich=True)
        text = _block(tree, anchors) if tree else f"<pre>{escape(part.markdown)}</pre>"
        charts = "".join(figure_html(chart, anchors) for chart in part.charts)
        body.append(_section(part.anchor, part.heading, warnings + text + charts))
    if document.references:
        items = "\n".join(_reference(each, document, anchors) for each in document.references)
        listing = f'<ol class="references">{items}</ol>'
        body.append(_section(anchors.references, document.references_heading, listing))
    if document.standings:
        key = f'<div class="key">{table_html(key_table(document, anchors))}</div>'
        body.append(_section(anchors.standings, document.standings_heading, key))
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
        tally=f'<p class="tally">{escape(document.tally)}</p>' if document.tally else "",
        style="".join(path.read_text(encoding="utf-8") for path in _STYLES),
        body="\n".join(body),
    )


def _section(anchor: str, heading: str, content: str) -> str:
    return f'<section id="{escape(anchor)}">\n<h2>{escape(heading)}</h2>\n{content}</section>'


def _reference(reference: Reference, document: Document, anchors: Anchors) -> str:
    text = f"<strong>{escape(reference.source)}</strong>{escape(details_of(reference, document))}"
    if reference.url:
        text += f"<div>{run_html(Run(reference.url, link=web_link(reference.url)))}</div>"
    if reference.quotation:
        text += f"<blockquote>{escape(reference.quotation)}</blockquote>"
    return f'<li id="{anchors.target(reference.anchor)}" value="{reference.number}">{text}</li>'


def _block(node: SyntaxTreeNode, anchors: Anchors) -> str:
    match node.type:
        case "inline":
            return "".join(map(run_html, anchors.runs(node)))
        case "table":
            return table_html(table_of(node, anchors))
        case "fence" if node.info == "math":
            return f"<p>{run_html(fenced_formula(node))}</p>\n"
        case "fence" | "code_block":
            return f"<pre><code>{escape(node.content)}</code></pre>\n"
        case "hr":
            return "<hr>\n"
    inner = "".join(_block(child, anchors) for child in node.children)
    if node.is_root or node.hidden:
        return inner
    match node.type:
        case "ordered_list":
            return f'<ol start="{node.attrs.get("start", 1)}">{inner}</ol>\n'
        case "list_item" if "value" in node.attrs:
            return f'<li value="{node.attrs["value"]}">{inner}</li>\n'
    tag = max(node.tag, "h3") if node.type == "heading" else node.tag
    return f"<{tag}>{inner}</{tag}>\n"
