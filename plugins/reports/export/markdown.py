"""The report as Markdown that GitHub and its like show correctly."""

import re
from math import isfinite
from urllib.parse import quote

from ....core import escaped, fenced, markdown_tree
from ..document import Chart, Document, Reference, StandingCount
from .commonmark import plain_line, with_literal_marks_escaped
from .text import Anchors, cleaned, details_of, web_link

_CLOSES_HEADING = re.compile(r"(?<= )#+$")
_CODE_OR_ESCAPE = r"\\.|(?<!`)(?P<ticks>`+)(?!`).+?(?<!`)(?P=ticks)(?!`)"
# An image, a link that is neither to the web nor internal, the definition of a link, and a tag.
_UNSAFE = re.compile(
    rf"{_CODE_OR_ESCAPE}|(?P<live>!(?=\[)|(?<=\])\((?!https?://|#)|(?<=\]):"
    r"|<(?!https?://)(?=[a-z/!?]))",
    re.IGNORECASE,
)
_INTERNAL_LINK = re.compile(rf"{_CODE_OR_ESCAPE}|(?<=\]\(#)(?:ref|standing)-\w+")
_LONGEST_BAR = 20
_BOLD = re.compile(rf"{_CODE_OR_ESCAPE}|\*\*(?P<bold>[^*]+)\*\*")


def as_markdown(document: Document) -> str:
    """Render a document as Markdown. Bodies stay as they were written, as far as that is safe."""
    document = cleaned(document)
    anchors = Anchors(document)
    blocks = [_heading("#", document.title), plain_line(document.tally)]
    blocks += [f"> {plain_line(note)}" for note in document.notes]
    if anchors.contents:
        entries = (f"- [{escaped(heading)}](#{anchor})" for anchor, heading in anchors.contents)
        blocks += [_heading("##", document.contents_heading), "\n".join(entries)]
    for part in document.parts:
        blocks.append(_heading("##", part.heading))
        blocks += [f"> ⚠️ {escaped(warning)}" for warning in part.warnings]
        blocks.append(_body(part.markdown, anchors))
        blocks += [_chart(chart, anchors) for chart in part.charts]
    if document.references:
        blocks.append(_heading("##", document.references_heading))
        blocks += [_reference(each, document, anchors) for each in document.references]
    if document.standings:
        blocks.append(_heading("##", document.standings_heading))
        blocks.append("\n".join(_standing(each, document, anchors) for each in document.standings))
    if document.about:
        rows = [f"| {escaped(name)} | {escaped(value)} |" for name, value in document.about]
        blocks.append(_heading("##", document.about_heading))
        blocks.append("\n".join(["| | |", "|---|---|", *rows]))
    return "\n\n".join(filter(None, blocks)) + "\n"


def _heading(marks: str, text: str) -> str:
    return marks + " " + _CLOSES_HEADING.sub(r"\\\g<0>", escaped(text))


def _reference(reference: Reference, document: Document, anchors: Anchors) -> str:
    line = f'<a id="{anchors.target(reference.anchor)}"></a>\\[{reference.number}\\] '
    line += escaped(reference.source + details_of(reference, document))
    if link := web_link(reference.url):
        line += f" <{re.sub('[<>]', lambda found: quote(found[0]), link)}>"
    elif reference.url:
        line += f" {escaped(reference.url)}"
    return f"{line}\n\n> {plain_line(reference.quotation)}" if reference.quotation else line


def _standing(standing: StandingCount, document: Document, anchors: Anchors) -> str:
    name = f"**{escaped(standing.label)}** {escaped(standing.mark)}".rstrip()
    count = f"（{standing.count:,}）：" if document.language == "zh" else f" ({standing.count:,}): "
    return (
        f'- <a id="{anchors.target(standing.anchor)}"></a>{name}{count}{escaped(standing.meaning)}'
    )


def _chart(chart: Chart, anchors: Anchors) -> str:
    """Return a chart as a table with bars of block characters, which are hollow below zero.

    That reads as plain text too. A picture would need a second file or a data address, which GitHub
    does not show, and Mermaid is only code in a chat.
    """
    links = (rf"[\[{n}\]](#{anchors.target(f'ref-{n}')})" for n in chart.references)
    sizes = [abs(v) for series in chart.series for v in series.values if v and isfinite(v)]
    longest = _LONGEST_BAR // max(len(chart.series), 1)
    rows = [["", *(escaped(series.name) for series in chart.series)]]
    rows.append(["---"] * len(rows[0]))
    for index, label in enumerate(chart.labels):
        rows.append([escaped(label)])
        for series in chart.series:
            bar, value = "", series.values[index]
            if value and isfinite(value):
                bar = _bar(value / max(sizes) * longest)
            rows[-1].append(f"{bar} {escaped(series.written[index]) or '–'}".lstrip())
    table = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    return f"**{escaped(chart.title)}** {''.join(links)}\n\n{table}"


def _bar(length: float) -> str:
    if length < 0:
        return "░" * max(1, round(-length))
    whole, eighths = divmod(round(length * 8), 8)
    return "█" * whole + " ▏▎▍▌▋▊▉"[eighths].strip()


def _body(markdown: str, anchors: Anchors) -> str:
    lines = markdown.strip("\n").rstrip().split("\n")
    # If this last word ends up as code, a fence was left open and would swallow the next parts.
    tree = markdown_tree("\n".join([*lines, "", "end"]), rich=True)
    if tree is None:
        return fenced(markdown)
    code = {
        number
        for node in tree.walk()
        if node.type in ("fence", "code_block") and node.map
        for number in range(*node.map)
    }
    lines = with_literal_marks_escaped(lines, tree)
    lines = [
        line if number in code else _sanitized(line, anchors) for number, line in enumerate(lines)
    ]
    if (last := tree.children[-1]).type == "fence":
        lines.append(last.markup)
    return "\n".join(lines)


def _sanitized(line: str, anchors: Anchors) -> str:
    """Escape a line's images, tags and unsafe links, and make its bold text portable."""
    line = _UNSAFE.sub(lambda found: "\\" + found[0] if found["live"] else found[0], line)
    line = _INTERNAL_LINK.sub(lambda found: anchors.target(found[0]), line)
    return _BOLD.sub(_portable_bold, line)


def _portable_bold(found: re.Match[str]) -> str:
    """Move closing Chinese punctuation out of bold text.

    Other parsers show the stars of ``**标题：**正文``, but not those of ``**标题**：正文``.
    """
    text, after = found["bold"] or "", found.string[found.end() : found.end() + 1]
    if len(text) > 1 and text[-1] in "：，。；！？、" and after.isalnum():
        return f"**{text[:-1]}**{text[-1]}"
    return found[0]
