"""The report as Markdown that GitHub and its like show correctly."""

import re
from urllib.parse import quote

from ....core import escaped, fenced, markdown_tree
from ..document import Document, Reference
from .commonmark import plain_line, with_literal_marks_escaped
from .text import Anchors, cleaned, place_of, web_link

_CLOSES_HEADING = re.compile(r"(?<= )#+$")
_CODE_OR_ESCAPE = r"\\.|(?<!`)(?P<ticks>`+)(?!`).+?(?<!`)(?P=ticks)(?!`)"
# An image, a link that is neither to the web nor internal, and the definition of a link.
_UNSAFE_LINK = re.compile(
    rf"{_CODE_OR_ESCAPE}|(?P<live>!(?=\[)|(?<=\])\((?!https?://|#)|(?<=\]):)", re.IGNORECASE
)
_BOLD = re.compile(rf"{_CODE_OR_ESCAPE}|\*\*(?P<bold>[^*]+)\*\*")


def as_markdown(document: Document) -> str:
    """Render a document as Markdown. Bodies stay as they were written, as far as that is safe."""
    document = cleaned(document)
    anchors = Anchors(document)
    blocks = [_heading("#", document.title), *(f"> {plain_line(note)}" for note in document.notes)]
    if anchors.contents:
        entries = (f"- [{escaped(heading)}](#{anchor})" for anchor, heading in anchors.contents)
        blocks += [_heading("##", document.contents_heading), "\n".join(entries)]
    for part in document.parts:
        blocks.append(_heading("##", part.heading))
        blocks += [f"> ⚠️ {escaped(warning)}" for warning in part.warnings]
        blocks.append(_body(part.markdown))
    if document.references:
        blocks.append(_heading("##", document.references_heading))
        blocks += [_reference(reference, document) for reference in document.references]
    if document.about:
        rows = [f"| {escaped(name)} | {escaped(value)} |" for name, value in document.about]
        blocks.append(_heading("##", document.about_heading))
        blocks.append("\n".join(["| | |", "|---|---|", *rows]))
    return "\n\n".join(filter(None, blocks)) + "\n"


def _heading(marks: str, text: str) -> str:
    return marks + " " + _CLOSES_HEADING.sub(r"\\\g<0>", escaped(text))


def _reference(reference: Reference, document: Document) -> str:
    line = f'<a id="{reference.anchor}"></a>\\[{reference.number}\\] {escaped(reference.source)}'
    line += escaped(place_of(reference, document))
    if link := web_link(reference.url):
        line += f" <{re.sub('[<>]', lambda found: quote(found[0]), link)}>"
    elif reference.url:
        line += f" {escaped(reference.url)}"
    return f"{line}\n\n> {plain_line(reference.quotation)}" if reference.quotation else line


def _body(markdown: str) -> str:
    lines = markdown.strip("\n").rstrip().split("\n")
    # If this last word ends up as code, a fence was left open and would swallow the next parts.
    tree = markdown_tree("\n".join([*lines, "", "end"]))
    if tree is None:
        return fenced(markdown)
    code = {
        number
        for node in tree.walk()
        if node.type in ("fence", "code_block") and node.map
        for number in range(*node.map)
    }
    lines = with_literal_marks_escaped(lines, tree)
    lines = [line if number in code else _sanitized(line) for number, line in enumerate(lines)]
    if (last := tree.children[-1]).type == "fence":
        lines.append(last.markup)
    return "\n".join(lines)


def _sanitized(line: str) -> str:
    """Escape a line's images and unsafe links, and make its bold text portable."""
    line = _UNSAFE_LINK.sub(lambda found: "\\" + found[0] if found["live"] else found[0], line)
    return _BOLD.sub(_portable_bold, line)


def _portable_bold(found: re.Match[str]) -> str:
    """Move closing Chinese punctuation out of bold text.

    Other parsers show the stars of ``**标题：**正文``, but not those of ``**标题**：正文``.
    """
    text, after = found["bold"] or "", found.string[found.end() : found.end() + 1]
    if len(text) > 1 and text[-1] in "：，。；！？、" and after.isalnum():
        return f"**{text[:-1]}**{text[-1]}"
    return found[0]
