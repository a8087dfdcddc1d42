import os
import re
import subprocess
import sys
from io import BytesIO
from pathlib import Path

import anyio
import docx
import pypdfium2
import pytest
import typst
from markdown_it import MarkdownIt
from sample_reports import sample, text_of

from pi_gateway.plugins.reports import export as exports
from pi_gateway.plugins.reports.document import Document, Part, Reference
from pi_gateway.plugins.reports.export import ExportFailed, as_markdown, export
from pi_gateway.plugins.reports.export.page import as_page
from pi_gateway.plugins.reports.export.pdf import as_pdf
from pi_gateway.plugins.reports.export.typesetter import Typesetter
from pi_gateway.plugins.reports.export.word import as_docx
from pi_gateway.plugins.reports.settings import ReportSettings

pytestmark = pytest.mark.anyio
SETTINGS = ReportSettings()
CITE = r"[\[1\]](#ref-1)"
MARK = "[[unsupported]](#standing-unsupported)"
ENGLISH = f"""Storage grew by **42%** in *one year*!{CITE} Prices will halve. {MARK}

### Costs

3. Cells, at `$78/kWh`
   - Cathodes
4. Installation

| Region | Capacity |
|---|--:|
| Europe | 21.9 |

> Storage is the missing piece.

```
total = cells + labour
```"""
CHINESE = (
    f"**要点：**储能装机增长了 42%。{CITE}价格还会*减半*。[[未证实]](#standing-unsupported)"
    "\n\n### 成本\n\n- 电芯"
)


def report(markdown=ENGLISH, language="en", **changes):
    url, quotation = "https://example.org/a?b=1&c=2", "grew by 42%"
    fields = {
        "title": "Grid storage",
        "language": language,
        "notes": ["One file was skipped."],
        "contents_heading": "Contents",
        "parts": [Part(anchor="market", heading="Market", markdown=markdown, warnings=["Weak."])],
        "references_heading": "References",
        "references": [
            Reference(number=1, source="a.pdf", place="page 3", url=url, quotation=quotation)
        ],
        "about_heading": "About this report",
        "about": [("Words", "1,204")],
        "metadata": {},
    }
    return Document(**fields | changes)


def github(document):
    return MarkdownIt("commonmark").enable("table").render(as_markdown(document))


@pytest.fixture(scope="module")
def cjk():
    """The file of a font that has Chinese."""
    typesetter = Typesetter(None, "zh")
    try:
        typesetter.require("储")
    except ExportFailed:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("no Chinese font is installed")
    return next(Path(f.path) for f in typst.Fonts().fonts() if f.family == typesetter.chinese)


@pytest.fixture
def no_system_fonts(monkeypatch):
    fonts = typst.Fonts
    monkeypatch.setattr(
        typst, "Fonts", lambda **how: fonts(**how | {"include_system_fonts": False})
    )


@pytest.mark.parametrize("format", ["md", "html", "docx", "pdf"])
async def test_every_format_holds_the_whole_report(format, cjk):
    document = report(f"{ENGLISH}\n\n{CHINESE}\x00\x0b\x1b\ud800&#12;", "zh", title="储能\x07报告")
    text = text_of(await export(document, format, SETTINGS), format)
    expected = "储能报告 skipped Contents Weak. Cathodes 21.9 missing labour [unsupported] 要点"
    for words in [*expected.split(), "page 3", "example.org", "grew by 42%", "1,204"]:
        assert words in text
    assert "**要点：**" not in text


@pytest.mark.parametrize("render", [as_page, github])
def test_nothing_loads_and_only_web_and_internal_links_are_live(render):
    odd = "<script>x</script> ![a](https://example.org/a.png) **b** [c](ftp://example.org)"
    body = (
        f"![a](https://example.org/a.png) [b](ftp://example.org) [c][d]\n\n[d]: /etc\n\nOh!{CITE}"
    )
    reference = Reference(number=1, source=odd, place=odd, url="javascript:x()", quotation=odd)
    html = render(report(body, title=odd, notes=[odd], about=[(odd, odd)], references=[reference]))
    assert not re.search("<img|<script|<strong>b", html)
    assert all(link.startswith(("#", "https:")) for link in re.findall('href="(.*?)"', html))
    assert re.search(r'Oh!(<sup>)?<a href="#ref-1">\[1\]', html)


def test_every_internal_link_of_the_page_has_its_target():
    html = as_page(report(f"{CITE} [lost](#ref-9)"))
    targets = {"market", "references", "about-this-report", "ref-1"}
    assert set(re.findall('href="#(.*?)"', html)) == set(re.findall(' id="(.*?)"', html)) == targets


def test_markdown_contents_count_repeated_headings_as_github_does():
    assert "[References](#references-1)" in as_markdown(report("### References"))


@pytest.mark.parametrize("format", ["md", "html", "docx"])
async def test_sums_names_paths_and_numbers_are_exported_as_written(format):
    literals = ["2*3*4", "pkg/__init__.py", r"C:\Users\ana\.ssh", r"\\nas\share", "+ 5"]
    table = "| a | b |\n|---|---|\n| 5*6*7 | x |"
    document = report("\n\n".join([*literals, f"- **Bold** 8*9*1{CITE}", table, "3. a\n7. b"]))
    data = await export(document, format, SETTINGS)
    shown = github(document) if format == "md" else text_of(data, format)
    assert [each for each in [*literals, "5*6*7", "8*9*1"] if each not in shown] == []
    assert "**" not in shown and (format != "html" or '<li value="7">' in shown)


def test_markdown_keeps_code_as_it_is_and_closes_an_open_fence():
    document = report("`![a](b)`\n\n```\nx[0](1)")
    assert "`![a](b)`\n\n```\nx[0](1)\n```" in as_markdown(document)
    assert "<h2>References</h2>" in github(document)


@pytest.mark.parametrize("render", [as_page, as_markdown])
@pytest.mark.parametrize("body", ["> " * 50 + "deep", "*a " * 900 + "deep" + " a*" * 900])
def test_deep_nesting_loses_no_text(render, body):
    assert "deep" in render(report(body))


async def test_docx_has_real_headings_lists_and_bookmarks():
    file = docx.Document(BytesIO(await export(report(), "docx", SETTINGS)))
    styles = {paragraph.text: paragraph.style for paragraph in file.paragraphs}
    assert (styles["Market"].name, styles["Costs"].name) == ("Heading 1", "Heading 2")
    assert styles["Market"].element.xpath(".//w:rFonts/@w:eastAsia")
    find = file.element.xpath
    assert sorted(find("//w:hyperlink/@w:anchor")) == sorted(find("//w:bookmarkStart/@w:name"))
    assert len(find("//w:bookmarkStart")) == 4 and len(find("//w:numPr")) == 3


def test_pdf_has_an_outline_page_numbers_and_repeats_table_headers(cjk):
    table = "### Costs\n\n| Region |\n|---|\n" + "| Europe |\n" * 60 + f"| {'tall ' * 1500}|"
    data = as_pdf(report(table), None)
    pdf, text = pypdfium2.PdfDocument(data), text_of(data, "pdf")
    outline = {mark.get_title(): mark.get_dest().get_index() + 1 for mark in pdf.get_toc()}
    assert list(outline) == ["Market", "Costs", "References", "About this report"]
    assert re.search(rf"References\s+{outline['References']}\s", text)
    assert f"2 / {len(pdf)}" in text
    assert text.count("Region") > 2 and text.count("tall") == 1500
    assert b"/FontFile" in data and b"/URI" in data


@pytest.mark.parametrize(
    "changes",
    [
        {"title": "a 储能"},
        {"markdown": "é $x_{\\text{储}}$"},
        {
            "parts": [
                Part(anchor="a", heading="A", markdown="", charts=sample("zh").parts[0].charts)
            ]
        },
    ],
)
def test_pdf_without_a_font_fails_with_the_remedy(no_system_fonts, changes):
    with pytest.raises(ExportFailed, match=r"“[储利]”.*apt install fonts-noto-cjk.*pdfFont"):
        as_pdf(report(language="zh", **changes), None)


def test_the_configured_font_is_enough(cjk, no_system_fonts):
    assert "储能装机" in text_of(as_pdf(report(CHINESE, "zh"), cjk), "pdf")


def test_docx_without_a_font_gives_the_values_of_its_charts_instead(no_system_fonts):
    data = as_docx(sample("zh"), None)
    assert not docx.Document(BytesIO(data)).inline_shapes
    assert "12.5%" in text_of(data, "docx")


async def test_an_unreadable_font_is_named(tmp_path):
    (font := tmp_path / "broken.ttf").write_text("not a font")
    with pytest.raises(ExportFailed, match=r"^The font .*broken\.ttf cannot be read"):
        await export(report(), "pdf", SETTINGS.model_copy(update={"pdf_font": font}))


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("find_spec", lambda _: None, "-m pip install 'math-core.* 'python-docx.* 'typst"),
        ("SECONDS", 0.01, "超过了 0.01 秒"),
        ("MAX_CHARACTERS", 10, "报告太长"),
    ],
)
async def test_a_failure_says_why_in_the_language_of_the_report(monkeypatch, name, value, message):
    monkeypatch.setattr(exports, name, value)
    with pytest.raises(ExportFailed, match=message):
        await export(report(language="zh"), "docx", SETTINGS)


async def test_only_a_few_files_are_built_at_once(monkeypatch):
    running, counts = [], []

    async def build(command, **options):
        running.append(command)
        counts.append(len(running))
        await anyio.sleep(0.01)
        return subprocess.CompletedProcess(running.pop(), 0, b"")

    async def at_once(function):
        return function()

    monkeypatch.setattr(anyio, "run_process", build)
    monkeypatch.setattr(exports.to_thread, "run_sync", at_once)
    async with anyio.create_task_group() as tasks:
        for _ in range(5):
            tasks.start_soon(export, report(), "pdf", SETTINGS)
    assert (len(counts), max(counts)) == (5, exports.MAX_AT_ONCE)


def test_importing_loads_no_heavy_library():
    code = f"import sys, {exports.__name__}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"docx", "typst", "math_core", "markdown_it"} & set(loaded)
