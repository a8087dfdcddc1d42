"""Tables, superscripts and bylines in the formats that are text: CSV, Markdown, HTML and JSON."""

import csv
import io
import json
from pathlib import Path

import anyio
import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from pi_gateway.plugins.reports.rows import cells_of
from pi_gateway.plugins.reports.settings import ReportSettings
from pi_gateway.plugins.reports.sources import delimited, json_values, markup, plain
from pi_gateway.plugins.reports.sources.blocks import MAX_PASSAGE_LENGTH, passages_of
from pi_gateway.plugins.reports.sources.collecting import collect
from pi_gateway.plugins.reports.sources.metadata import author_of, date_of
from pi_gateway.plugins.reports.sources.passage import Unreadable
from pi_gateway.plugins.reports.sources.superscripts import raised, written_out
from pi_gateway.plugins.reports.sources.supplied import from_supplied

SAMPLES = Path(__file__).with_name("sources")
PROSE = "<p>This review sets out the results of the year for each region, in some detail.</p>" * 3
RAISED = "The sample held 10^6 cells. Staff numbered 250 [note 1] at year end."
TWO_LEVELS = (
    "Region: Europe; 2023 Revenue: 100; 2023 Profit: 10; 2024 Revenue: 120; 2024 Profit: 15"
)
RIGHT_RESULTS = {
    "dated-results.json": ["The central bank cut rates today."],
    "deck.pptx": ["Results", "Revenue rose 12% in Europe."],
    "equation.docx": ["The growth rate is g=4.5% a year."],
    "footnote.docx": [
        "Profit rose 40% in the year. [note 1]",
        "[note 1] Without a one-off sale of land, profit fell 5%.",
    ],
    "long-table.md": ["Sales"]
    + [
        f"Shop: Shop number {n}; Revenue: {1000 + n}; Cost: {700 + n}; Staff: {20 + n}"
        for n in range(60)
    ],
    "merged-header.docx": [
        "Region: Europe; 2023 Revenue: 100; 2024 Revenue: 120; 2024 Profit: 15",
        "Region: Asia; 2023 Revenue: 80; 2023 Profit: 8; 2024 Profit: 9",
    ],
    "no-header.csv": ["Europe; 1250; 12.5", "Asia; 980; 9.1"],
    "results-key.json": ["The central bank cut rates."],
    "rowspan.html": [
        "Region: Europe; Year: 2023; Revenue: 100; Profit: 10",
        "Region: Europe; Year: 2024; Revenue: 120; Profit: 15",
    ],
    "sales.xlsx": ["Region: Europe; Revenue: 1250"],
    "struck.docx": ["The price is $70 a seat."],
    "superscript.docx": [RAISED],
    "superscript.html": [f"{RAISED} The price is $70 a seat."],
    "superscript.pdf": [RAISED],
    "table-gaps.pdf": [
        "Region: Europe; 2022: 100; 2024: 120",
        "Region: Asia; 2023: 80; 2024: 90",
        "Region: Americas; 2022: 60; 2023: 70",
    ],
    "two-level-header.csv": [TWO_LEVELS],
    "two-level-header.html": [TWO_LEVELS],
    "two-tables.csv": [
        "Region: Europe; Revenue: 1250",
        "Region: Asia; Revenue: 980",
        "Office: Berlin; Staff: 40",
    ],
}


def rows(parsed):
    return [block.text for block in parsed.blocks if block.is_row]


def headings(parsed):
    return [block.heading for block in parsed.blocks if block.is_row]


def page(body, head=""):
    return markup.read(f"<head>{head}</head><article>{PROSE}{body}</article>".encode())


def texts_after_prose(parsed):
    return [block.text for block in parsed.blocks if not block.text.startswith("This review")]


@pytest.fixture(scope="module")
def samples():
    return anyio.run(collect, [str(SAMPLES)], ReportSettings(), "en", lambda path: True)


@pytest.mark.parametrize("name", sorted(path.name for path in SAMPLES.iterdir()))
def test_a_sample_file_gives_its_right_result(samples, name):
    def is_from_file(passage):
        if name.endswith(".json"):
            return passage.source == "Rates" and bool(passage.date) == name.startswith("dated")
        return passage.source == name

    lines = [line for p in filter(is_from_file, samples.passages) for line in p.text.split("\n\n")]
    assert (lines[2:-1] if name.endswith(".html") else lines) == RIGHT_RESULTS[name]


def test_the_samples_are_read_whole_and_without_their_libraries_bylines(samples):
    assert samples.skipped == []
    assert not any(p.author or p.date.startswith("2013") for p in samples.passages)
    assert [p.page for p in samples.passages if p.source == "deck.pptx"] == [1]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Region,2022,2023\nEurope,2010,1990", ["Region: Europe; 2022: 2010; 2023: 1990"]),
        ("Acme,1990\nBeta,1985", ["Acme; 1990", "Beta; 1985"]),
        ("2024-01-01,open\n2024-01-02,shut", ["2024-01-01; open", "2024-01-02; shut"]),
        ("华东,12吨\n华南,9吨", ["华东; 12吨", "华南; 9吨"]),
        ("Europe,$5m\nAsia,(3)", ["Europe; $5m", "Asia; (3)"]),
        (",10,20\nsmall,1,2", ["small; 10: 1; 20: 2"]),
        ("Fund,1 year,3 years\nA,5%,9%", ["Fund: A; 1 year: 5%; 3 years: 9%"]),
        (
            "Name,City\nAnn,Oslo\n\nBo,Rome\nCy,",
            ["Name: Ann; City: Oslo", "Name: Bo; City: Rome", "Cy"],
        ),
        ("Only\nwords", ["Only", "words"]),
        (
            "Shop,Sales\n\nA,1\n\nB,n/a\n\nC,3",
            ["Shop: A; Sales: 1", "Shop: B; Sales: n/a", "Shop: C; Sales: 3"],
        ),
        ("Shop,Sales\nA,pending\nB,2", ["Shop: A; Sales: pending", "Shop: B; Sales: 2"]),
        ("Shop,Sales\nA,1\nShop,Sales\nB,2", ["Shop: A; Sales: 1", "Shop: B; Sales: 2"]),
        (
            "Shop,Sales\nA,1\nB,2\n\nTotal,3",
            ["Shop: A; Sales: 1", "Shop: B; Sales: 2", "Shop: Total; Sales: 3"],
        ),
        (
            "Shop,Sales\nA,1\n\nCity,Mayor\nOslo,Ann",
            ["Shop: A; Sales: 1", "City: Oslo; Mayor: Ann"],
        ),
        ("Name,City\nAnn,Oslo\n\nShop,Sales\nA,1", ["Name: Ann; City: Oslo", "Shop: A; Sales: 1"]),
        (
            "Shop,2022,2023\nA,1,2\n\nCity,2023,2024\nB,3,4",
            ["Shop: A; 2022: 1; 2023: 2", "City: B; 2023: 3; 2024: 4"],
        ),
        (
            "Shop,In,Out\nA,1,2\nCity,Men,Women\nB,3,4",
            ["Shop: A; In: 1; Out: 2", "City: B; Men: 3; Women: 4"],
        ),
        (
            "Shop,Sales,,City,Staff\nA,1,,Oslo,4\nB,2,,,",
            ["Shop: A; Sales: 1", "Shop: B; Sales: 2", "City: Oslo; Staff: 4"],
        ),
        ("Item,2023,,2024\nSales,1,,2", ["Item: Sales; 2023: 1; 2024: 2"]),
        ("Shop,Sales,Share\n,$ million,%\nA,1,2", ["Shop: A; Sales $ million: 1; Share %: 2"]),
        (",2023,2023\nShop,In,Out\nA,1,2", ["Shop: A; 2023 In: 1; 2023 Out: 2"]),
        (",2023,\nShop,In,Out\nA,1,2", ["Shop: A; 2023 In: 1; 2023 Out: 2"]),
        ("Shop,2023,\n,In,Out\nA,1,2", ["Shop: A; 2023 In: 1; 2023 Out: 2"]),
        (
            "Shop,Sales,,Staff\n,2023,2024,\nA,1,2,3",
            ["Shop: A; Sales 2023: 1; Sales 2024: 2; Staff: 3"],
        ),
        (
            "地区,2023年,,2024年,\n,收入,利润,收入,利润\n华东,1,,3,4",
            ["地区: 华东; 2023年 收入: 1; 2024年 收入: 3; 2024年 利润: 4"],
        ),
        (
            "Shop,2023,,,\n,H1,,H2,\n,In,Out,In,Out\nA,1,2,3,4",
            ["Shop: A; 2023 H1 In: 1; 2023 H1 Out: 2; 2023 H2 In: 3; 2023 H2 Out: 4"],
        ),
        ("Made by,Ann\nShop,In,Out\nA,1,2", ["Shop: A; In: 1; Out: 2"]),
        ("Shop,Staff¹\nA,250²", ["Shop: A; Staff [note 1]: 250 [note 2]"]),
        ("A;1,5\nB;2,5", ["A; 1,5", "B; 2,5"]),
    ],
)
def test_the_names_of_a_csv_files_columns_are_worked_out(text, expected):
    assert rows(delimited.read(text.encode())) == expected


def test_a_quote_that_is_never_closed_is_named_by_its_line():
    with pytest.raises(Unreadable, match="line 2 is not valid CSV"):
        delimited.read(b'Shop,Sales\n"A,1\nB,2\n')


@pytest.mark.parametrize(
    ("read", "text", "heading"),
    [
        (
            delimited.read,
            "利润表,,\n编制单位：甲,,单位：万元\n项目,本期,上期\n{csv}",
            "利润表 · 编制单位：甲 单位：万元",
        ),
        (delimited.read, "Shop,In,Out\n{csv}\nNote: in $ million,,", "Note: in $ million"),
        (delimited.read, "£'000,In,Out\n{csv}", "£'000"),
        (
            plain.read,
            "# Sales\nThey rose. All is in € billion.\n\n{markdown}",
            "Sales · All is in € billion.",
        ),
        (plain.read, "**表1 销售**\n\n（单位：亿元）\n{markdown}", "表1 销售 · （单位：亿元）"),
        (plain.read, "{markdown}\n\nTable 2: Sales ($m)", "Table 2: Sales ($m)"),
        (plain.read, "Sales were $5 million.\n\n{markdown}\n\nTable 2: Staff\n\n|a|b|\n|-|-|", ""),
        (
            plain.read,
            "# " + "x" * 300 + "\n(in thousands)\n\n{markdown}",
            "x" * 182 + "… · (in thousands)",
        ),
    ],
)
def test_a_caption_or_unit_reaches_every_passage_of_its_table(read, text, heading):
    tables = {"csv": "A,1,2\n" * 200, "markdown": "|Shop|In|Out|\n|-|-|-|\n" + "|A|1|2|\n" * 200}
    passages = passages_of(read(text.format(**tables).encode()), "a")
    found = [each.heading for each in passages if ": 1; " in each.text]
    assert len(found) > 2 and set(found) == {heading}


@seed(1)
@settings(max_examples=40)
@given(st.lists(st.lists(st.integers(0, 900), min_size=3, max_size=3), min_size=1, max_size=8))
def test_a_row_is_cut_only_if_it_is_too_long_and_then_keeps_its_label_and_names(lengths):
    table = [
        [f"Shop {n}", "7", *(("x。" * size)[:size] for size in row)]
        for n, row in enumerate(lengths)
    ]
    csv.writer(file := io.StringIO()).writerows([["Shop", "Sales", "A", "B", "C"], *table])
    passages = passages_of(delimited.read(file.getvalue().encode()), "a")
    assert all(len(each.text) <= MAX_PASSAGE_LENGTH for each in passages)
    lines = [dict(cells_of(line)) for each in passages for line in each.text.split("\n\n")]
    for shop, _, *texts in table:
        own = [line for line in lines if line["Shop"] == shop]
        assert ["".join(line.get(name, "") for line in own) for name in "ABC"] == texts
        assert len(own) == 1 or sum(map(len, texts)) > MAX_PASSAGE_LENGTH - 50


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("10⁶ cells, 3×10⁻⁴ g and 2³² keys", "10^6 cells, 3×10^-4 g and 2^32 keys"),
        ("40 m², 3km³, 9 m/s² and 5 mol L⁻¹", "40 m², 3km³, 9 m/s² and 5 mol L^-1"),
        (
            "250¹ staff, 110² cars and $10³",
            "250 [note 1] staff, 110 [note 2] cars and $10 [note 3]",
        ),
        ("$5m² in 2023.¹,²", "$5m [note 2] in 2023. [note 1] [note 2]"),
        ("x² + R² and (1+r)ⁿ, Ca²⁺ or ¹⁴C", "x^2 + R^2 and (1+r)^n, Ca^2+ or ^14C"),
        ("A loss (after tax)² in the firm³", "A loss (after tax) [note 2] in the firm [note 3]"),
        ("员工250¹人，面积9米²", "员工250 [note 1]人，面积9米²"),
        ("¹Without land.", "[note 1] Without land."),
        (
            f"1{raised('st')} of 12{raised('[a]')} or 9{raised('*')}",
            "1st of 12 [note a] or 9 [note *]",
        ),
        (f"10{raised('−')}{raised('3')} and 7{raised('(2)')}", "10^-3 and 7 [note 2]"),
    ],
)
def test_exponents_units_and_note_marks_are_told_apart(text, expected):
    assert written_out(text) == expected


def test_markdown_leaves_out_what_is_struck_and_keeps_notes_apart():
    text = """---\nauthors:\n  - Ann O'Neil\n  - "李明"\ndate: 2024-3-5\n---
It is ~~$90~~ <del>$80</del> $70 for 250[^a] in 10<sup>3</sup>, not `~~this~~`.
<!--\nDraft.\n\nMore.\n-->
[^a]: Without temps.

Shop | Note
:--|--:
**A** | x \\| y<br>z

<table><tr><td rowspan=2>Shop<td colspan=2>2023<tr><td>In<td>Out<tr><td>A<td><td>2</table>
End."""
    parsed = plain.read(text.encode())
    assert (parsed.author, parsed.date) == ("Ann O'Neil, 李明", "2024-03-05")
    assert [block.text for block in parsed.blocks] == [
        "It is $70 for 250 [note a] in 10^3, not `~~this~~`.",
        "[note a] Without temps.",
        "Shop: A; Note: x | y z",
        "Shop: A; 2023 Out: 2",
        "End.",
    ]


def test_an_html_table_keeps_its_spans_groups_and_caption():
    parsed = page("""<h2>Sales</h2><table><caption>In $ million</caption>
        <thead><tr><td><th>2023<th style="display:none">Key<th>2024</thead>
        <tfoot><tr><th>Total<td>9<td>9</tfoot><tbody><tr><th colspan=3>Europe
        <tr><th>Oslo<td colspan=2>closed<tr><th>Rome<td><s>1</s><td hidden>k
        <td>2<sup>1</sup></table>""")
    assert rows(parsed) == [
        "Europe",
        "Oslo; 2023 / 2024: closed",
        "Rome; 2024: 2 [note 1]",
        "Total; 2023: 9; 2024: 9",
    ]
    assert headings(parsed)[1] == "Sales · In $ million · Europe"


def test_a_page_that_is_only_a_table_or_is_laid_out_by_one_is_read():
    table = "<table><tr><td>Shop<td>Sales<tr><td>A<td>1</table>"
    for html in (table, f"<table><tr><td><a href=/>Home</a><td>{PROSE}{table}</table>"):
        assert rows(markup.read(html.encode())) == ["Shop: A; Sales: 1"]


def test_names_beside_their_values_are_not_taken_for_a_header():
    parsed = page("<table><tr><th>Name<td>Acme<tr><th>City<td>Oslo<tr><th>Staff<td>250</table>")
    assert rows(parsed) == ["Name; Acme", "City; Oslo", "Staff; 250"]


def test_a_page_is_read_as_it_is_shown():
    head = """<style>.old { text-decoration: line-through } .draft, #x { display: none }
        @media print { .wide { display: none } }</style><meta name=author content="Ann Lee">
        <script type=application/ld+json>
        {"@graph": [{"datePublished": "2020-05-01T09:00Z"}]}</script>"""
    body = """<p>It <span class=old>was $90 and</span> is <span class=wide>$70</span><span
        class=draft>, or $3</span><span hidden>!</span> for 10<sup><a href=#f2>2</a></sup>
        seats.</p>
        <p>The rate is <math><mi>g</mi><mo>=</mo><mfrac><mn>1</mn><mrow><mi>a</mi><mo>+</mo>
        <msup><mi>b</mi><mn>2</mn></msup></mrow></mfrac></math> a year.</p><p>The end is here.</p>
        <figure><img src=a.png></figure>
        <div class=footnotes><ol><li id=f2>2.5% are free. ↩</ol></div>"""
    parsed = page(body, head)
    assert texts_after_prose(parsed) == [
        "It is $70 for 10 [note 2] seats.",
        "[note 2] 2.5% are free.",
        "The rate is g=(1/(a+b^2)) a year.",
        "The end is here.",
    ]
    assert (parsed.author, parsed.date) == ("Ann Lee", "2020-05-01")
    assert list(map(str, parsed.left_out)) == ["pictures were not read: 1"]


def test_huge_spans_are_refused():
    cells = "<td colspan=1000 rowspan=9999>x" * 9
    with pytest.raises(Unreadable, match="5,000,000 cells"):
        plain.read(f"<table><tr>{cells}{'<tr>' * 9999}</table>".encode())


@seed(1)
@settings(max_examples=150)
@given(
    st.lists(
        st.sampled_from(
            [
                "<tr>",
                "<td>",
                "<th>",
                "<td colspan=2>",
                "<td rowspan=0>",
                "<tfoot>",
                "<caption>",
                "</tr>",
                "a",
                "7",
                "2023",
                "²",
                "单位：元",
            ]
        ),
        max_size=30,
    )
)
def test_any_html_table_is_read_without_losing_a_figure(parts):
    parsed = plain.read(f"<table><tr><td>{''.join(parts)}<tr><td>z<td>4321</table>".encode())
    assert any("4321" in block.text for block in parsed.blocks)


@seed(1)
@settings(max_examples=150)
@given(
    st.lists(st.lists(st.sampled_from(["", "", "a", "b", "7", "2023", "-", "in $m"]), max_size=6))
)
def test_any_sheet_is_read_without_losing_its_last_figure(table):
    text = "\n".join(",".join(row) for row in [*table, ["z", "4321"]])
    assert any("4321" in block.text for block in delimited.read(text.encode()).blocks)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            '[{"shop": "A", "in": 1250.0, "out": null}, {"in": 1.10, "shop": "B"}]',
            ["shop: A; in: 1250", "in: 1.10; shop: B"],
        ),
        ('{"a": 1, "b": {"c": true}}\n{"a": 2, "b": [3, 4]}', ["a: 1; b c: true", "a: 2; b: 3, 4"]),
        ('{"results": [["地区", "收入"], ["华东", 5]]}', ["地区: 华东; 收入: 5"]),
        ('{"columns": ["shop", 7], "data": [["A", 1]]}', ["shop: A; 7: 1"]),
        (
            '{"Europe": {"in": 1, "out": 2}, "Asia": {"in": 3, "out": 4}}',
            ["Europe; in: 1; out: 2", "Asia; in: 3; out: 4"],
        ),
        ('{"shop": ["A", "B"], "in": [1, 2]}', ["shop: A; in: 1", "shop: B; in: 2"]),
        (
            '[{"name": "A", "url": "https://a.example", "description": "Red", "price": 5}]',
            ["name: A; url: https://a.example; description: Red; price: 5"],
        ),
    ],
)
def test_json_records_are_rows(text, expected):
    assert rows(json_values.read(text.encode())) == expected


def test_a_json_table_is_headed_by_its_owner_and_its_unit():
    tree = {"unit": "$ million", "regions": [{"name": "Europe", "years": [{"year": 1, "in": 2}]}]}
    [heading] = headings(json_values.read(json.dumps(tree).encode()))
    assert heading == "regions / Europe / years · unit: $ million"


@pytest.mark.anyio
async def test_files_that_cannot_be_read_say_why(tmp_path):
    files = {"a.json": '{\n"a": }', "b.json": "[" * 100_000, "c.xls": "", "d.xlsx": "", "e.ppt": ""}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert (await collect([str(tmp_path)], ReportSettings(), "en", lambda path: True)).skipped == [
        "a.json: line 2 is not valid JSON",
        "b.json: it is nested too deeply",
        "c.xls: .xls files are not read; save it as .xlsx",
        "d.xlsx: it is damaged, or not a valid XLSX file",
        "e.ppt: .ppt files are not read; save it as .pptx",
    ]


def test_supplied_results_keep_their_author_and_date():
    results = json.loads((SAMPLES / "dated-results.json").read_text())
    results.append({"content": "Up.", "authors": [{"name": "李明"}], "publishedAt": 1564531200})
    found = [(each.author, each.date) for each in from_supplied(results, None)]
    assert found == [("", "2019-07-31"), ("李明", "2019-07-31")]


def test_dates_are_written_year_first_only_if_their_order_is_certain():
    for text in (
        "2019年7月31日",
        "Wed, 31 Jul 2019 10:00:00 GMT",
        "July 31, 2019",
        "D:20190731120000Z",
    ):
        assert date_of(text) == "2019-07-31"
    assert [*map(date_of, ("01/02/2019", "2 days ago", None))] == ["01/02/2019", "", ""]
    assert not any(map(author_of, ("python-docx", "Administrator", "Microsoft Office 用户", 7)))
