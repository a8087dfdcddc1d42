"""Word, Excel, PowerPoint and PDF files, made here with the libraries that people use."""

import io
import zipfile
from datetime import UTC, date, datetime, timedelta

import docx
import openpyxl
import pptx
import pytest
import typst
from docx.opc.packuri import PackURI
from docx.opc.part import Part
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from fpdf import FPDF
from hypothesis import given, seed
from hypothesis import strategies as st
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont
from openpyxl.chart import BarChart
from openpyxl.styles import Font
from PIL import Image
from pptx.chart.data import CategoryChartData, XyChartData
from pptx.enum.chart import XL_CHART_TYPE

from pi_gateway.plugins.reports.sources import excel, pdf, slides, word
from pi_gateway.plugins.reports.sources.number_formats import shown
from pi_gateway.plugins.reports.sources.passage import Unreadable
from pi_gateway.plugins.reports.sources.pdf_words import Word

BOX = (0, 0, 10**6, 10**6)


def saved(document):
    document.save(file := io.BytesIO())
    return file.getvalue()


def texts(parsed):
    return [block.text for block in parsed.blocks]


def left_out(parsed):
    return list(map(str, parsed.left_out))


def picture():
    Image.new("L", (9, 9)).save(file := io.BytesIO(), "PNG")
    return file


def fill(table, rows):
    for at, row in enumerate(rows):
        for column, text in enumerate(row):
            if text:
                table.cell(at, column).text = text


def add_xml(document, content):
    document.element.body.insert(-1, parse_xml(f"<w:p {nsdecls('w', 'm')}>{content}</w:p>"))


def test_a_word_table_keeps_its_merged_cells_unit_and_byline():
    document = docx.Document()
    document.core_properties.author = "李明"
    document.core_properties.modified = datetime(2024, 3, 5, tzinfo=UTC)
    document.add_heading("收入")
    document.add_paragraph("单位：万元")
    table = document.add_table(5, 4)
    for first, last in (((0, 0), (1, 0)), ((0, 2), (0, 3)), ((2, 0), (3, 0))):
        table.cell(*first).merge(table.cell(*last))
    fill(
        table,
        [
            ["地区", "城市", "2023年"],
            ["", "", "收入", "利润"],
            ["华东", "上海", "5"],
            ["", "杭州", "", "1"],
            ["删", "去", "9", "9"],
        ],
    )
    table.rows[4]._tr.get_or_add_trPr().append(parse_xml(f"<w:del {nsdecls('w')}/>"))
    document.add_picture(picture())
    parsed = word.read(saved(document))
    assert [block[:2] for block in parsed.blocks[2:]] == [
        ("地区: 华东; 城市: 上海; 2023年 收入: 5", "收入 · 单位：万元"),
        ("地区: 华东; 城市: 杭州; 2023年 利润: 1", "收入 · 单位：万元"),
    ]
    assert (parsed.author, parsed.date) == ("李明", "2024-03-05")
    assert left_out(parsed) == ["pictures were not read: 1"]


def test_word_styles_hide_and_raise_text_unless_a_run_says_otherwise():
    document = docx.Document()
    document.styles.add_style("Draft", 1).font.hidden = True
    document.styles.add_style("Old", 1).base_style = document.styles["Draft"]
    document.styles.add_style("Mark", 2).font.superscript = True
    paragraph = document.add_paragraph("Hidden. ", "Old")
    paragraph.add_run("Shown 250").font.hidden = False
    paragraph.add_run("3", "Mark").font.hidden = False
    assert texts(word.read(saved(document))) == ["Shown 250 [note 3]"]


def test_word_notes_follow_their_marks_and_equations_keep_their_grouping():
    document = docx.Document()
    for kind in ("footnote", "endnote"):
        note = f"<w:{kind} w:id='7'><w:p><w:r><w:t>The {kind}.</w:t></w:r></w:p></w:{kind}>"
        blob = f"<w:{kind}s {nsdecls('w')}>{note}</w:{kind}s>".encode()
        part = Part(PackURI(f"/word/{kind}s.xml"), "application/xml", blob, document.part.package)
        document.part.relate_to(
            part, f"http://schemas.openxmlformats.org/officeDocument/2006/relationships/{kind}s"
        )
        add_xml(document, f"<w:r><w:t>Of 10</w:t></w:r><w:r><w:{kind}Reference w:id='7'/></w:r>")
    term = "<m:r><m:t>{}</m:t></m:r>".format
    power = f"<m:sSup><m:e>{term('b')}</m:e><m:sup>{term(2)}</m:sup></m:sSup>"
    fraction = f"<m:f><m:fPr/><m:num>{term('a+')}{power}</m:num><m:den>{term(2)}</m:den></m:f>"
    add_xml(document, f"<m:oMathPara><m:oMath>{fraction}</m:oMath></m:oMathPara>")
    assert texts(word.read(saved(document))) == [
        "Of 10 [note 1]",
        "[note 1] The footnote.",
        "Of 10 [note i]",
        "[note i] The endnote.",
        "(a+b^2)/2",
    ]


@pytest.mark.parametrize(
    ("value", "number_format", "expected"),
    [
        (0.125, "0.0%", "12.5%"),
        (1250.0, "General", "1250"),
        (0.1 + 0.2, "General", "0.3"),
        (2.5, "0", "3"),
        (-1234.5, "#,##0.00_);(#,##0.00)", "(1,234.50)"),
        (0, '_(* #,##0_);_(* \\(#,##0\\);_(* "-"??_);_(@_)', "-"),
        (-5, "#,##0;[Red]#,##0", "-5"),
        (-5, '0"万";[Red]0"万"', "-5万"),
        (1234567, '0.0,,"m"', "1.2m"),
        (1234567, '0\\.0,"万"', "123.5万"),
        (-12, "[$€-407]#,##0.00", "-€12.00"),
        (1250, '[>=1000000]0.0,,"M";[>=1000]0.0,"K";0', "1.3K"),
        (1250, "0.00E+00", "1.25E+03"),
        (float("nan"), "0;(0)", "NaN"),
        (42, "00000", "00042"),
        (1.5, "# ?/?", "1.5"),
        (datetime(2024, 1, 31), "m/d/yy", "2024-01-31"),
        (date(2024, 1, 31), "mmm-yy", "2024-01"),
        (datetime(2024, 1, 31, 9, 5), "d/m/yy h:mm", "2024-01-31 09:05"),
        (timedelta(hours=30), "[h]:mm", "30:00:00"),
    ],
)
def test_a_cell_is_shown_as_its_format_says(value, number_format, expected):
    assert shown(value, number_format) == expected


@seed(1)
@given(st.floats() | st.integers(), st.text('0#?.,%;"[]<=1E+\\_$/-x', max_size=12))
def test_no_number_format_stops_a_workbook_from_being_read(value, number_format):
    assert isinstance(shown(value, number_format), str)


def test_a_workbook_is_read_as_it_is_shown_and_what_is_not_is_named():
    book = openpyxl.Workbook()
    sheet = book.active
    sheet.title = "Sales"
    noted = CellRichText("250", TextBlock(InlineFont(vertAlign="superscript"), "1"))
    for row in (
        [None, "In $ million"],
        [],
        [None, "Region", "Key", 2023, None],
        [None, None, None, "Staff", "Share"],
        [None, "Europe", "k", noted, 0.125],
        [None, "Secret", "k", 1, 1],
        [None, None, "k", 90, "=1/8"],
    ):
        sheet.append(row)
    for cells in ("B1:E2", "B3:B4", "D3:E3", "B5:B7"):
        sheet.merge_cells(cells)
    sheet["E5"].number_format = "0.0%"
    sheet.row_dimensions[6].hidden = sheet.column_dimensions["C"].hidden = True
    sheet["B8"], sheet["D8"], sheet["E8"] = "Asia", 7, 8
    sheet["D8"].font = Font(strike=True)
    sheet.add_chart(BarChart())
    book.create_sheet("Workings").sheet_state = "hidden"
    book["Workings"]["A1"] = "Secret"
    parsed = excel.read(saved(book))
    assert texts(parsed) == [
        "In $ million",
        "Region: Europe; 2023 Staff: 250 [note 1]; 2023 Share: 12.5%",
        "Region: Europe; 2023 Staff: 90",
        "Region: Asia; 2023 Share: 8",
    ]
    assert {block.heading for block in parsed.blocks} == {"Sales · In $ million"}
    assert [each.rpartition(": ")[2] for each in left_out(parsed)] == [
        "Workings",
        "Sales",
        "Sales!E7",
        "1",
    ]


def workbook_with(old, new):
    book = openpyxl.Workbook()
    for row in (["Shop", "Sales"], ["A", "=2+3"]):
        book.active.append(row)
    book.active.merge_cells("D5:E5")
    source = zipfile.ZipFile(io.BytesIO(saved(book)))
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name in source.namelist():
            archive.writestr(name, source.read(name).replace(b"<v></v>", b"<v/>").replace(old, new))
    return file.getvalue()


def test_a_formula_gives_its_saved_value_but_not_the_zero_of_a_program_that_cannot_calculate():
    assert texts(excel.read(workbook_with(b"<v/>", b"<v>5</v>"))) == ["Shop: A; Sales: 5"]
    parsed = excel.read(workbook_with(b"<v/>", b"<v>0</v>"))
    assert "0" not in "".join(texts(parsed)) and left_out(parsed)[0].endswith("Sheet!B2")


def test_a_sparse_sheet_is_read_and_a_huge_merged_range_is_refused():
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "First", "Last"
    assert texts(excel.read(saved(book))) == ["First", "Last"]
    with pytest.raises(Unreadable, match="5,000,000 cells"):
        excel.read(workbook_with(b"D5:E5", b"D5:XFD1048576"))


def test_slides_give_their_text_tables_charts_and_notes_and_name_the_rest():
    deck = pptx.Presentation()
    first, hidden, pictured, charts = (deck.slides.add_slide(deck.slide_layouts[5]) for _ in "1234")
    first.shapes.title.text, hidden.shapes.title.text = "业绩", "Secret"
    paragraph = first.shapes.add_group_shape().shapes.add_textbox(*BOX).text_frame.paragraphs[0]
    for text, formats in (
        ("员工250", {}),
        ("1", {"baseline": "30000"}),
        ("人", {"strike": "sngStrike"}),
    ):
        run = paragraph.add_run()
        run.text = text
        run.font._element.attrib.update(formats)
    table = first.shapes.add_table(3, 3, 0, 9, 99, 99).table
    table.cell(0, 0).merge(table.cell(1, 0))
    table.cell(0, 1).merge(table.cell(0, 2))
    fill(table, [["地区", "2023"], ["", "收入", "利润"], ["华东", "", "5"]])
    first.notes_slide.notes_text_frame.text = "未经审计。"
    hidden.element.set("show", "0")
    pictured.shapes.add_picture(picture(), 0, 0)
    data = CategoryChartData(number_format="0%")
    data.categories = ["Europe", "Asia"]
    data.add_series("Share", [0.4, None])
    data.add_series("Goal", [0.5, 0.6])
    charts.shapes.add_chart(XL_CHART_TYPE.COLUMN_CLUSTERED, *BOX, data)
    points = XyChartData()
    points.add_series("Dots").add_data_point(1, 2)
    charts.shapes.add_chart(XL_CHART_TYPE.XY_SCATTER, *BOX, points)
    parsed = slides.read(saved(deck))
    assert [block[:3] for block in parsed.blocks] == [
        ("业绩", "业绩", 1),
        ("员工250 [note 1]", "业绩", 1),
        ("地区: 华东; 2023 利润: 5", "业绩", 1),
        ("未经审计。", "业绩", 1),
        ("Europe; Share: 40%; Goal: 50%", "", 4),
        ("Asia; Goal: 60%", "", 4),
    ]
    assert [each[-1] for each in left_out(parsed)] == ["2", "3", "1"]


def new_pdf():
    document = FPDF()
    document.set_font("helvetica", size=10)
    document.add_page()
    return document


def read_pdf(document):
    return pdf.read(bytes(document.output()))


@pytest.mark.parametrize("borders", ["ALL", "NONE", "HORIZONTAL_LINES", "INTERNAL", "MINIMAL"])
@pytest.mark.parametrize("align", ["LEFT", "CENTER", "RIGHT"])
@pytest.mark.parametrize("repeats", [0, 1])
def test_a_pdf_table_keeps_its_gaps_names_and_caption_over_pages(borders, align, repeats):
    document = new_pdf()
    document.cell(text="Table 1: Sales, in $ million", new_x="LMARGIN", new_y="NEXT")
    style = {"borders_layout": borders, "text_align": align, "repeat_headings": repeats}
    with document.table(num_heading_rows=2, line_height=7, **style) as table:
        top = table.row()
        top.cell("Shop", rowspan=2)
        for year in ("2023", "2024"):
            top.cell(year, colspan=2)
        table.row(["Revenue", "Profit"] * 2)
        for number in range(45):
            table.row([f"Shop {number}", f"1,{number:03}", "(7)" * (number < 3), "", "5%"])
    rows = [block for block in read_pdf(document).blocks if block.is_row]
    assert [row.text for row in rows] == [
        f"Shop: Shop {n}; 2023 Revenue: 1,{n:03}; {'2023 Profit: (7); ' * (n < 3)}2024 Profit: 5%"
        for n in range(45)
    ]
    assert {row[1:3] for row in rows} == {("Table 1: Sales, in $ million", n) for n in (1, 2)}


@pytest.mark.parametrize(("unit_x", "unit_line"), [(15, 0), (110, 0), (110, 2)])
def test_a_statement_without_borders_keeps_its_signs_and_unit(unit_x, unit_line):
    document = new_pdf()
    lines = [
        [(112, "Year ended December 31,")],
        [(110, "2024"), (145, "2023")],
        [(15, "Revenue:")],
        [
            (20, "Products . . . . . . . . . ."),
            (100, "$"),
            (110, "1,200"),
            (135, "$"),
            (145, "1,100"),
        ],
        [(20, "Services sold to other firms and to")],
        [(22, "governments"), (147, "(35)")],
        [(15, "Total"), (110, "1,200"), (145, "1,065")],
    ]
    lines.insert(unit_line, [(unit_x, "(In millions, except per share data)")])
    document.text(15, 59, "That is all.")
    for at, line in enumerate(lines):
        for x, text in line:
            document.text(x, 20 + 5 * at, text)
    parsed = read_pdf(document)
    year = "Year ended December 31, "
    assert texts(parsed)[1:] == [
        "Revenue:",
        f"Products; {year}2024: $1,200; {year}2023: $1,100",
        f"Services sold to other firms and to governments; {year}2023: (35)",
        f"Total; {year}2024: 1,200; {year}2023: 1,065",
        "That is all.",
    ]
    assert parsed.blocks[-2].heading == "(In millions, except per share data)"


def test_a_pdf_leaves_out_struck_text_but_not_underlined_and_names_its_author():
    document = new_pdf()
    document.set_author("Ann Lee")
    document.set_creation_date(datetime(2021, 6, 1, tzinfo=UTC))
    document.write_html("The price is <s>$90 or more</s> <u>$70</u> for 250<sup>1</sup> seats.")
    parsed = read_pdf(document)
    assert texts(parsed) == ["The price is $70 for 250 [note 1] seats."]
    assert (parsed.author, parsed.date) == ("Ann Lee", "2021-06-01")


def test_a_table_that_lies_on_its_side_is_read():
    document = new_pdf()
    with document.rotation(90, 100, 100):
        for y, row in enumerate((["Shop", "In", "Out"], ["A", "", "2"], ["B", "3", "4"])):
            for x, text in enumerate(row):
                document.text(60 + 20 * x, 100 + 6 * y, text)
    assert texts(read_pdf(document)) == ["Shop: A; Out: 2", "Shop: B; In: 3; Out: 4"]


def test_figures_that_do_not_line_up_are_read_as_text_and_named():
    document = new_pdf()
    for y, places in enumerate(((40, 60), (47, 67), (54, 74), (61, 81))):
        document.text(10, 20 + 6 * y, "Shop")
        for x in places:
            document.text(x, 20 + 6 * y, "1,234,567")
    parsed = read_pdf(document)
    assert not any(block.is_row for block in parsed.blocks)
    assert "could not be made out" in left_out(parsed)[0]


def test_the_pages_that_there_is_no_time_for_are_read_as_text_and_named(monkeypatch):
    monkeypatch.setattr(pdf, "LAYOUT_SECONDS", 0)
    document = new_pdf()
    document.cell(text="Words.")
    parsed = read_pdf(document)
    assert texts(parsed) == ["Words."] and "from page 1 on" in left_out(parsed)[0]


CELLS = ["Shop", "2023", "$", "1,200", "(7)", "%", "•", "Table 1", "in $m", ". . . . .", "x" * 40]


@seed(1)
@given(
    st.lists(st.tuples(st.integers(0, 5), st.integers(0, 9), st.sampled_from(CELLS)), max_size=40)
)
def test_words_and_lines_in_any_places_are_read(cells):
    document = new_pdf()
    document.text(10, 200, "End.")
    for x, y, text in cells:
        if text == "•":
            document.rect(10 + 18 * x, 16 + 5 * y, 36, 10)
        else:
            document.text(11 + 18 * x, 20 + 5 * y, text)
    assert "End." in " ".join(texts(read_pdf(document)))


def test_wrapped_chinese_lines_are_joined_without_a_space():
    lines = ["这个变量的默认值为空", "格和换行符。", "下一段"]
    placed = [Word(text, 0, 100, 12 * at, 10, at) for at, text in enumerate(lines)]
    paragraphs = [block.text for block in pdf._paragraphs(placed, 14, 1)]
    assert paragraphs == ["这个变量的默认值为空格和换行符。", "下一段"]


@pytest.mark.parametrize("angle", [0, 90])
def test_a_fonts_own_superscripts_in_a_pdf_do_not_fuse_with_their_figures(angle):
    page = (
        f"#rotate({angle}deg, reflow: true)[Staff numbered 250#super[1] in 2023-24, with "
        "10#super[6] cells, 10#super[−3] g, 12#super[a] sites and 2501 desks (3+4).]"
    )
    assert texts(pdf.read(typst.compile(page.encode(), ignore_system_fonts=True))) == [
        "Staff numbered 250 [note 1] in 2023-24, with 10^6 cells, 10^-3 g, 12 [note a] sites and "
        "2501 desks (3+4)."
    ]
