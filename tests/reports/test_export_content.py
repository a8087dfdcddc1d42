"""Marks, formulas, tables and charts in the exports, and text that must never become code."""

import re
from html import escape
from io import BytesIO
from xml.etree.ElementTree import fromstring

import docx
import pypdfium2
import pytest
from hypothesis import example, given, seed, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from sample_reports import FORMULAS, cite, sample, series, table

from pi_gateway.core import fenced, markdown_tree
from pi_gateway.plugins.reports.document import Chart, Part, Series
from pi_gateway.plugins.reports.export import as_markdown, maths, pdf, tables
from pi_gateway.plugins.reports.export.drawing import draw
from pi_gateway.plugins.reports.export.maths import formula_of
from pi_gateway.plugins.reports.export.page import as_page
from pi_gateway.plugins.reports.export.pdf import as_pdf
from pi_gateway.plugins.reports.export.text import Anchors, ems
from pi_gateway.plugins.reports.export.typesetter import Typesetter
from pi_gateway.plugins.reports.export.word import as_docx

SVG = "{http://www.w3.org/2000/svg}"


def report(markdown="", anchor="a", charts=(), **changes):
    part = Part(anchor=anchor, heading="A", markdown=markdown, charts=list(charts))
    return sample("en").model_copy(update={"parts": [part], **changes})


def chart(kind, labels, *values):
    return Chart(kind=kind, title="Sales", labels=labels, series=list(values), references=[1])


def github(document):
    return MarkdownIt("commonmark").enable("table").render(as_markdown(document))


def pdf_text(document):
    pages = pypdfium2.PdfDocument(as_pdf(document, None))
    return "\n".join(page.get_textpage().get_text_range() for page in pages)


def word(document):
    return docx.Document(BytesIO(as_docx(document, None))).element


def word_text(document):
    return "".join(word(document).xpath("//w:t/text()"))


def table_of(*rows):
    return tables.table_of(markdown_tree(table(*rows)).children[0], Anchors(report()))


def squeezed(text):
    return re.sub(r"[\s\u2060]", "", text).replace("\ufffe", "-")  # pdfium's hyphen at a break.


TYPST = st.lists(
    st.sampled_from([
        '#panic("ran")', '#read("report.typ")', '#import "x.typ"', "#(6*7)", "#let a = ", "#{", "}",
        "]", "[", '"', "\\", "$", "*", "_", "`", "@a", "<a>", "//", "/*", "= ", "~", "...", "---",
        "\\u{41}", "'", "a",
    ]),
    min_size=1,
    max_size=6,
).map("".join)  # fmt: skip


@seed(1)
@settings(max_examples=12, deadline=None)
@given(TYPST)
@example('")]#panic("ran")#(6*7)')
def test_text_is_printed_as_it_is_and_never_read_as_typst(code):
    def at(place):
        return f"Q{place}{code}Q"

    document = report(fenced(at(0)), at(9), title=at(1), tally=at(2), notes=[at(3)])
    document.about = [("Name", at(4))]
    document.parts[0].heading, document.parts[0].warnings = at(5), [at(6)]
    document.parts[0].charts = [chart("bar", ["x"], series(at(7), "1"), series("b", "2"))]
    document.references[0].quotation = at(8)
    document.parts[
        0
    ].markdown += f"\n\n{code}\n\n$$\\text{{{code}}}$$\n\n[a](https://a.example/{code})"
    printed = squeezed(pdf_text(document))
    assert [place for place in range(9) if squeezed(at(place)) not in printed] == []


def test_the_template_evaluates_imports_and_reads_nothing():
    code = re.sub("//.*", "", pdf._TEMPLATE.read_text())
    assert not re.findall(r"\b(?:eval|import|include|read|plugin)\b", code)
    assert set(re.findall(r"\b(?:json|image)\((\w*)", code)) == {"bytes"}


def test_typst_has_no_file_to_read(tmp_path, monkeypatch):
    (tmp_path / "note.txt").write_text("private")
    monkeypatch.chdir(tmp_path)
    with pytest.raises(RuntimeError, match="file not found"):
        Typesetter(None, "en").pdf(b'#read("note.txt")', {})


@pytest.mark.parametrize("render", [github, as_page, word_text, pdf_text])
def test_every_format_has_the_tally_marks_key_and_details_of_references(render):
    document = sample("en")
    document.parts[0].charts = []
    text = squeezed(render(document))
    order = [
        document.tally, "Contents", "$5 and $10", "[contradicted]", "CO₂ at 10⁻³", "3,456,057",
        r"$\unknown{x}$", "page 3, Energy Agency, 2024-05-01", "Region: Europe",
        document.standings_heading, "It cites no source.", document.about_heading,
    ]  # fmt: skip
    assert re.search(".*".join(re.escape(squeezed(each)) for each in order), text)


@pytest.mark.parametrize(
    ("anchor", "heading"),
    [("ref-1", ""), ("standing-uncited", ""), ("a", "### Ref 1"), ("a", "### Ref\n\n### Ref")],
)
def test_no_heading_takes_the_links_to_a_reference_or_a_standing(anchor, heading):
    document = report(f"{heading}\n\nOne.{cite(1)}[[uncited]](#standing-uncited)", anchor)
    for html in (as_page(document), github(document)):
        ids = re.findall(' id="(.*?)"', html)
        assert len(ids) == len(set(ids)) and {"ref.1", "standing.uncited"} <= set(ids)
        assert 'href="#ref.1">[1]' in html and 'href="#standing.uncited">[uncited]' in html
    names = word(document).xpath("//w:bookmarkStart/@w:name")
    assert len(names) == len(set(names))


@pytest.mark.parametrize("latex", FORMULAS)
def test_formulas_are_mathml_in_html_and_equations_in_docx(latex):
    document = report(f"$${latex}$$")
    assert '<math display="block">' in as_page(document)
    assert word(document).xpath("//m:oMathPara/m:oMath") and "$$" not in word_text(document)


def outline(node):
    inner = " ".join(filter(None, [node.text, *map(outline, node.parts)]))
    return f"{node.kind}({inner})" if node.parts else inner or "_"


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("$x^23$", "row(scripts(x _ 2) 3)"),
        (r"\(\frac12 < \sqrt[3]a\)", "row(fraction(1 2) < root(a 3))"),
        ("$5% + x$", "row(5 % + x)"),
        (r"$$a \\ b$$", "table(c line(a) line(b))"),
        (r"\begin{align}a&=b\end{align}", "table(rl line(a row(= b)))"),
        (r"\[\left(a\right]_i\]", "scripts(fenced(( row(a) ]) i _)"),
        (r"$\overline{ab}$", "over(_ row(a b))"),
        ("$f''_1$", "primed(2 f 1)"),
    ],
)
def test_a_formula_keeps_its_meaning(source, expected):
    assert outline(formula_of(source).tree) == expected


@pytest.mark.parametrize(
    "latex",
    [
        r"\frac{a}", "x^a^b", r"\left( x", r"\nosuch x", r"\phantom{1}0", r"\color{white}{-}1",
        r"\begin{array}{c|c}a&b\end{array}", r"\newcommand{\a}{\a\a}\a", r"\sqrt" * 300 + " x",
        r"1\hspace{-50em}2",
    ],
)  # fmt: skip
def test_a_formula_that_cannot_be_shown_truly_is_shown_as_its_source(latex):
    assert f"<code>$${escape(latex)}$$</code>" in as_page(report(f"```math\n{latex}\n```"))


def test_without_the_library_formulas_are_shown_as_their_source(monkeypatch):
    monkeypatch.setattr(maths, "find_spec", lambda _: None)
    assert "<code>$x^2$</code>" in as_page(report("$x^2$"))


ATOMS = [*"x1+=(|)<,'", r"\sum", r"\sin ", r"\alpha ", r"\,", "{}", r"\text{a}", r"\not="]
FORMS = [
    "A B", "{A}^{B}", "A_{B}", r"\frac{A}{B}", r"\sqrt[A]{B}", r"\hat{A}", r"\left(A\right.",
    r"\begin{cases}A&B\\A\end{cases}", r"\underbrace{A}_{B}", r"\overset{A}{B}", r"\binom{A}{B}",
    r"\begin{aligned}A&B\\\end{aligned}", r"\overline{A}", r"\boxed{A}", r"\mathbf{A}",
]  # fmt: skip
LATEX = st.recursive(
    st.sampled_from(ATOMS),
    lambda inner: st.builds(
        lambda form, a, b: form.replace("A", a).replace("B", b),
        st.sampled_from(FORMS),
        inner,
        inner,
    ),
    max_leaves=6,
)


@seed(2)
@settings(max_examples=6, deadline=None)
@given(st.lists(LATEX, min_size=15, max_size=15))
def test_every_formula_is_rendered_by_all_formats_or_by_none(formulas):
    document = report("\n\n".join(f"```math\n{each}\n```" for each in formulas))
    rendered = as_page(document).count("<math")
    assert len(word(document).xpath("//m:oMath")) == rendered
    assert pdf_text(document).count("$$") == 2 * (len(formulas) - rendered)


@pytest.mark.parametrize(
    ("written", "exported"),
    [
        (r"So \(a_i < \frac{b}{2}\) and 2*3*4", r"So $a_i < \frac{b}{2}$ and 2\*3\*4"),
        (r"$\alpha[1](x) <img src=a> 5%$", r"$\alpha[1] (x) < img src=a> 5\%$"),
        ("\\[\n\\alpha\n- b\n\\]", "$$\n\\alpha\n{}- b\n$$"),
        ("| a |\n|---|\n| $\\alpha \\|x\\| <b>$ |", "| $\\alpha \\|x\\| < b>$ |"),
    ],
)
def test_markdown_keeps_formulas_and_no_reader_finds_markup_in_them(written, exported):
    assert exported in as_markdown(report(written))
    assert not re.search("<img|<b>|<em>|<li>b", github(report(written)))


def test_columns_of_numbers_are_aligned_with_their_citations_beside_them():
    found = table_of(
        ["Year", "Sales", "Share", "Note"],
        ["2023", f"$1,204.5{cite(1)}", "-3%", "2 plants were closed"],
        ["2024", "3.5万 [[unsupported]](#standing-unsupported)", "–", "4"],
    )
    assert found.alignments == ["left", "number", "notes", "number", "left"]
    assert list(map(tables.text_of, found.rows[2])) == ["2024", "3.5万", "[unsupported]", "–", "4"]


CELLS = ["", "7", "-1,234,567.89", f"12.5%{cite(1)}", "word " * 40, "储能" * 30, "x" * 200]


@seed(3)
@settings(max_examples=40, deadline=None)
@given(st.lists(st.sampled_from(CELLS), min_size=1, max_size=14))
def test_a_table_fits_the_page_loses_no_column_and_breaks_no_number(cells):
    whole = table_of([f"C{index}" for index in range(len(cells))], cells)
    parts = list(tables.fitted(whole, 465))
    assert [cell for part in parts for cell in part.table.rows[1][1:]] == whole.rows[1][1:]
    for part in parts:
        assert sum(part.widths) == pytest.approx(465) and part.table.rows[1][0] == whole.rows[1][0]
        for cell, side, width in zip(
            part.table.rows[1], part.table.alignments, part.widths, strict=True
        ):
            assert side != "number" or ems(tables.text_of(cell)) * part.size < width


def test_nothing_runs_past_the_margin_of_a_pdf():
    long = "x" * 200
    formula = "$$" + "+".join(["x^2"] * 60) + "$$"
    blocks = [long, fenced(long), formula, table(list("abcdef"), [long, *CELLS[1:4], long, "a"])]
    data = as_pdf(report("\n\n".join(blocks), title=long), None)
    for page in pypdfium2.PdfDocument(data):
        text = page.get_textpage()
        assert max(text.get_charbox(index)[2] for index in range(text.count_chars())) < 532


def test_a_display_formula_has_a_paragraph_of_its_own_in_docx():
    [paragraph] = word(report("Before\n$$x^2$$\nafter")).xpath("//w:p[m:oMathPara]")
    assert not paragraph.xpath(".//w:t | .//w:br")


def test_bars_are_in_proportion_on_both_sides_of_zero_and_a_gap_has_none():
    svg = fromstring(draw(chart("bar", list("abc"), series("Sales", "30", "", "-10")), 640).svg)
    (x1, width1), (x2, width2) = (
        (float(bar.get("x")), float(bar.get("width"))) for bar in svg.iter(f"{SVG}rect")
    )
    assert width1 == pytest.approx(3 * width2, abs=0.3) and x2 + width2 == pytest.approx(
        x1, abs=0.2
    )
    assert [text.text for text in svg.iter(f"{SVG}text")] == ["a", "30", "b", "–", "c", "-10"]


def test_a_line_is_not_drawn_across_a_gap():
    svg = draw(chart("line", list("abcde"), series("Sales", "1", "2", "", "4", "5")), 640).svg
    assert re.sub("[^ML]", "", re.search(r'd="([^"]*)" fill="none"', svg)[1]) == "MLML"


VALUES = (
    st.none() | st.floats() | st.sampled_from([5e-324, 1.7e308, -1.7e308]) | st.integers(-50, 50)
)
LABELS = st.sampled_from(["", "Q1", '<b>&"', "华东地区" * 9, "W" * 60, "North and South America"])


@seed(4)
@settings(max_examples=80, deadline=None)
@given(
    st.sampled_from(["bar", "line"]),
    st.sampled_from([340, 640]),
    st.lists(st.tuples(LABELS, st.lists(VALUES, min_size=4, max_size=4)), min_size=1, max_size=12),
    st.lists(LABELS, min_size=1, max_size=4),
)
def test_a_chart_stays_in_its_frame_and_shows_every_value_or_says_that_it_does_not(
    kind, width, rows, names
):
    columns = zip(names, zip(*(values for _, values in rows), strict=True), strict=False)
    all_series = [
        Series(name=name, values=values, written=["" if v is None else f"{v:g}" for v in values])
        for name, values in columns
    ]
    drawing = draw(chart(kind, [label for label, _ in rows], *all_series), width)
    svg = fromstring(drawing.svg)
    texts = list(svg.iter(f"{SVG}text"))
    for text in texts:
        length = ems(text.text or "") * 12
        start = (
            float(text.get("x"))
            - length * {"start": 0, "middle": 0.5, "end": 1}[text.get("text-anchor")]
        )
        assert start >= -1 and start + length <= width + 1
        assert 0 < float(text.get("y")) <= float(svg.get("height"))
    written = {text for each in all_series for text in each.written if text}
    assert not drawing.is_complete or written <= {text.text for text in texts}
    assert all(text in svg.get("aria-label") for text in written)


def test_every_format_has_a_chart_with_its_values_and_references():
    document = report(charts=[chart("bar", ["North", "South"], series("2024", "1,500", "-750"))])
    assert f"**Sales** {cite(1)}" in as_markdown(document)
    assert f"| North | {'█' * 20} 1,500 |\n| South | {'░' * 10} -750 |" in as_markdown(document)
    assert '<figcaption>Sales<sup><a href="#ref-1">' in as_page(document)
    assert word(document).xpath("//wp:docPr/@descr") == ["Sales. 2024 — North: 1,500; South: -750"]
    assert "Sales[1]2024North1,500South-750" in squeezed(pdf_text(document))
