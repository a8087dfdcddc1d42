"""Reading files and folders."""

import os
import re
import subprocess
import sys
import zipfile

import docx
import psutil
import pytest
from fpdf import FPDF
from hypothesis import given, seed
from hypothesis import strategies as st
from PIL import Image

from pi_gateway.plugins.reports.settings import ReportSettings
from pi_gateway.plugins.reports.sources import collecting, delimited, json_values, parser, plain
from pi_gateway.plugins.reports.sources.blocks import (
    MAX_PASSAGE_LENGTH,
    Block,
    ParsedSource,
    passages_of,
)
from pi_gateway.plugins.reports.sources.decoding import decode
from pi_gateway.plugins.reports.sources.passage import Unreadable
from pi_gateway.plugins.reports.sources.supplied import from_supplied

PROSE = "Solar panels became cheaper every year as factories grew and wafers thinned. " * 6


async def collect(*paths, language="en", may_read=lambda path: True):
    return await collecting.collect(list(map(str, paths)), ReportSettings(), language, may_read)


def reasons(collected):
    return dict(line.split(": ", 1) for line in collected.skipped)


def pdf_of(*pages, password=None):
    document = FPDF()
    if password:
        document.set_encryption(owner_password=password, user_password=password)
    document.set_font("helvetica")
    for text in pages:
        document.add_page()
        document.multi_cell(0, text=text) if text else document.image(Image.new("L", (9, 9)))
    return bytes(document.output())


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        *[
            ("太阳能电池的成本在2023年下降了。\n", each)
            for each in ("utf-8-sig", "utf-16", "utf-16-be", "utf-32", "gb18030")
        ],
        ("Notes on the 电池 market, mostly in English.", "gb18030"),
        ("太陽能電池的成本在2023年下降了。", "big5"),
        ("The café’s “naïve” price is €5.", "cp1252"),
        ("A stray \0 in a log.", "utf-8"),
        ("Only ASCII here.", "utf-16-le"),
    ],
)
def test_common_encodings_are_read(text, encoding):
    assert decode(text.encode(encoding)) == text


def test_markdown_keeps_headings_lists_and_code_and_joins_wrapped_lines():
    text = "# C#\r\n成本\r\n下降 a\r\nlot\n- item\n```\n# code\n  x\n```\nNext\n===\nend"
    assert [block[:2] for block in plain.read(text.encode()).blocks] == [
        ("C#", "C#"),
        ("成本下降 a lot", "C#"),
        ("- item", "C#"),
        ("# code\n  x", "C#"),
        ("Next", "Next"),
        ("end", "Next"),
    ]


@pytest.mark.parametrize(
    "text",
    [
        'city,sales\nOslo,"1,5"\n',
        "city;sales\nOslo;1,5\n",
        "sep=|\ncity|sales\nOslo|1,5",
        "Sales, 2023\t\n\ncity\tsales\n\t\nOslo\t1,5\n",
    ],
)
def test_csv_rows_carry_their_column_names(text):
    assert delimited.read(text.encode()).blocks[-1].text == "city: Oslo; sales: 1,5"


def test_two_rows_of_column_names_are_joined():
    [row] = delimited.read(b"Where,,Values\ncity,street,sales\nOslo,Main,7").blocks
    assert row.text == "Where city: Oslo; Where street: Main; Values sales: 7"


@seed(1)
@given(st.lists(st.tuples(st.text("ab 字。\n", max_size=30), st.integers(1, 200)), max_size=5))
def test_passages_lose_nothing_and_keep_their_size_and_page(parts):
    blocks = [Block(text * times, page=page) for page, (text, times) in enumerate(parts)]
    passages = passages_of(ParsedSource(blocks), "a")
    assert all(0 < len(passage.text) <= MAX_PASSAGE_LENGTH for passage in passages)
    for block in blocks:
        kept = "".join(passage.text for passage in passages if passage.page == block.page)
        assert "".join(kept.split()) == "".join(block.text.split())


def test_long_text_is_cut_between_sentences():
    *passages, _ = passages_of(ParsedSource([Block(PROSE * 20)]), "a")
    assert all(len(p.text) >= MAX_PASSAGE_LENGTH / 2 and p.text.endswith(".") for p in passages)


@seed(1)
@given(st.binary() | st.text('a1²,;"\n\r#`|-~= 字[]{}:').map(str.encode))
def test_any_bytes_are_read_or_refused(data):
    for read in (plain.read, delimited.read, json_values.read):
        try:
            passages = passages_of(read(data), "a")
        except Unreadable:
            continue
        assert all(passage.model_dump_json() for passage in passages)


@pytest.mark.anyio
async def test_a_folder_is_read_once_without_hidden_forbidden_or_special_files(tmp_path):
    root = tmp_path / "notes"
    (root / "deep").mkdir(parents=True)
    for name in ("deep/A.MD", ".hidden.md", "../secret.md", "photo.png"):
        (root / name).write_text("words")
    (root / "empty.txt").touch()
    (root / "deep/up").symlink_to(root)
    (root / "loop.md").symlink_to("loop.md")
    (root / "out.md").symlink_to(tmp_path / "secret.md")
    os.mkfifo(root / "pipe.txt")
    found = await collect(root, root / "gone.md", may_read=lambda p: p.is_relative_to(root))
    assert [passage.source for passage in found.passages] == ["deep/A.MD"]
    why = reasons(found)
    assert set(why) == {"empty.txt", "loop.md", "out.md", "photo.png", "pipe.txt", "gone.md"}
    assert "outside" in why["out.md"] and "pipe" in why["pipe.txt"]
    assert (await collect(root / "x.md", language="zh")).skipped == ["x.md: 没有这个文件或文件夹"]


@pytest.mark.anyio
async def test_files_of_one_name_are_told_apart_and_the_total_is_limited(tmp_path, monkeypatch):
    monkeypatch.setattr(collecting, "MAX_CHARACTERS", 10)
    for name in "abc":
        (tmp_path / name).mkdir()
        (tmp_path / name / "n.md").write_text("words")
    found = await collect(*(tmp_path / name for name in "abc"))
    assert [passage.source for passage in found.passages] == ["n.md", "b/n.md"]
    assert "as much source text" in reasons(found)["c/n.md"]


@pytest.mark.anyio
async def test_documents_are_read_and_bad_ones_are_named(tmp_path):
    (tmp_path / "a.PDF").write_bytes(pdf_of(PROSE, "", "Third page."))
    (tmp_path / "scan.pdf").write_bytes(pdf_of(""))
    (tmp_path / "locked.pdf").write_bytes(pdf_of("x", password="p"))
    (tmp_path / "broken.pdf").write_text("no")
    document = docx.Document()
    document.add_heading("销量")
    document.add_paragraph("Up.")
    cells = [cell for row in document.add_table(2, 3).rows for cell in row.cells]
    for cell, text in zip(cells, ["city", "year", "sales", "Oslo", "2023", "7"], strict=True):
        cell.text = text
    document.save(tmp_path / "b.Docx")
    with zipfile.ZipFile(
        tmp_path / "bomb.docx", "w", zipfile.ZIP_DEFLATED, compresslevel=1
    ) as bomb:
        for number in range(201):
            bomb.writestr(str(number), bytes(2**20))
    (tmp_path / "c.htm").write_bytes(
        f"""<meta charset=gb2312><nav><a href=/>Menu</a></nav><div class=section>
        <div class=titlepage><div><h2>成本</h2></div></div><p>{PROSE}</p><ul><li>An item</li></ul>
        <table><tr><th>year<th>cost<tr><td>2023<td>5</table><pre>make\n  all</pre></div>
        <script>alert(1)</script>""".encode("gb18030")
    )
    before = psutil.Process().children()
    found = await collect(tmp_path)
    assert psutil.Process().children() == before
    first, third, word, page = found.passages
    assert (first.page, first.text, third.page) == (1, PROSE.strip(), 3)
    assert (word.heading, word.text) == ("销量", "销量\n\nUp.\n\ncity: Oslo; year: 2023; sales: 7")
    assert page.heading == "成本"
    assert page.text.endswith("- An item\n\nyear: 2023; cost: 5\n\nmake\n  all")
    assert "Menu" not in page.text
    why = reasons(found)
    assert why["a.PDF (in part)"].endswith(": 2") and "OCR" in why["scan.pdf"]
    assert "password" in why["locked.pdf"] and "damaged" in why["broken.pdf"]
    assert "unpacks" in why["bomb.docx"]


def child_with(reader):
    """The real child, with another HTML reader."""
    program = f"""
import os, time
from pi_gateway.plugins.reports.sources import parser_process as child
from pi_gateway.plugins.reports.sources.blocks import Block, ParsedSource
child._read = lambda kind, charset, data: ParsedSource([Block(str({reader}))])
child.main()"""
    return [sys.executable, "-c", program]


@pytest.mark.anyio
async def test_one_child_without_secrets_serves_a_batch_until_a_file_kills_it(
    tmp_path, monkeypatch
):
    monkeypatch.setenv("BOT_TOKEN", "secret")
    monkeypatch.setattr(parser, "COMMAND", child_with("eval(data)"))
    pid = "os.getpid()"
    jobs = [pid, pid, "os.abort()", pid, "os.getenv('BOT_TOKEN')", "__import__('not_installed')"]
    for number, job in enumerate(jobs):
        (tmp_path / f"{number}.html").write_text(job)
    found = await collect(tmp_path)
    first, second, restarted, token = (passage.text for passage in found.passages)
    assert first == second != restarted and token == "None"
    assert "crashed" in reasons(found)["2.html"]
    assert re.search("-m pip install .*'pdfplumber<", reasons(found)["5.html"])


@pytest.mark.anyio
async def test_a_file_that_hangs_the_parser_is_skipped(tmp_path, monkeypatch):
    monkeypatch.setattr(parser, "COMMAND", child_with("time.sleep(99)"))
    monkeypatch.setattr(parser, "SECONDS", 1)
    (tmp_path / "a.pdf").write_text("x")
    assert "took more than" in reasons(await collect(tmp_path))["a.pdf"]


def test_a_busy_child_ends_when_the_daemon_does():
    command = child_with("(print(file=__import__('sys').stderr, flush=True), time.sleep(60))")
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as child:
        os.write(child.stdin.fileno(), b'["PDF", "", 1, 60]\nx')
        child.stderr.readline()
        child.stdin.close()
        assert child.wait(30) == 0


def test_the_daemon_imports_no_parser_or_http_client():
    program = """
import sys
from pi_gateway.plugins.reports.sources import collecting, index, supplied, web_search
heavy = {"lxml", "pypdfium2", "docx", "openpyxl", "pptx", "httpx2", "charset_normalizer", "flow"}
sys.exit(bool(heavy & {name.rpartition(".")[2] for name in sys.modules}))"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_supplied_results_of_any_shape_become_passages():
    results = [
        {"title": "T", "url": "https://me:pw@a.example/x", "content": "All 5.", "snippet": "5"},
        {"url": "javascript:alert(1)", "title": 3, "figures": {"sales": 7}},
        {},
    ]
    found = from_supplied(results, {"findings": ["Up.", None, {"share": 0.5}]})
    assert [(passage.source, passage.url, passage.text) for passage in found] == [
        ("T", "https://a.example/x", "All 5."),
        ("search_results[2]", "", "figures / sales: 7"),
        ("synthesis_results", "", "findings: Up.\n\nfindings / share: 0.5"),
    ]
