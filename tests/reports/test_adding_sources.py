"""Sources are read before any model call, can be uploaded, and can be added later."""

import re
import sqlite3
from contextlib import closing
from io import BytesIO
from pathlib import Path

import docx
import pptx
import pytest
from PIL import Image
from report_client import NOTES, TITLES, Report, kinds, upload
from scripted_team import Team

from pi_gateway.gateway.testing import Say
from pi_gateway.gateway.testing.conformance import connect
from pi_gateway.plugins.reports.sources import blocks

pytestmark = pytest.mark.fast

SAMPLES = Path(__file__).parent / "sources"
BACKUPS, STORAGE, NETWORK = NOTES.values()


@pytest.fixture
def team(model):
    model.script = Team(TITLES)
    return model.script


def stored_files(gateway):
    with closing(sqlite3.connect(gateway.home / "store" / "gateway.db")) as db:
        rows = db.execute("SELECT key FROM files WHERE space = 'plugin:reports'")
        return sorted(key.partition("/")[0] for (key,) in rows)


def test_nothing_is_spent_until_a_source_can_be_read(gateway, team, tmp_path):
    (empty := tmp_path / "empty.md").touch()
    (picture := tmp_path / "photo.png").write_bytes(b"\x89PNG")
    done = gateway.start().cli("report", "Our systems", "--source", str(empty))
    assert done.returncode == 1 and "nothing was written. empty.md: it has no text." in done.stderr
    id = done.stderr.split()[-1]
    done = gateway.cli("report", "--resume", id, "--source", str(picture))
    assert done.returncode == 1 and "Skipped photo.png" in done.stderr and not team.calls
    empty.write_text(BACKUPS)
    done = gateway.cli("report", "--resume", id, "--source", str(empty))
    assert done.returncode == 0 and "run every night" in done.stdout
    assert re.findall(r"Skipped (\S+):", done.stdout) == ["photo.png"]
    assert len(team.briefs("outline")) == 1


def test_person_can_go_on_without_the_unreadable_sources(gateway, team):
    unattended = Report(gateway.start(), "Our systems", sources=["missing.md"])
    together = Report(gateway, "我们的系统", sources=["missing.md"], interactive=True)
    assert "missing.md: there is no such file" in list(unattended.stream())[-1]["error"]
    assert list(together.stream())[-1]["options"][0] == "不用这些资料，继续"
    assert "outline" not in kinds(together.tell("只要三章")) + kinds(together.resume())
    assert not team.calls
    assert "outlined" in kinds(together.tell("不用这些资料，继续"))
    assert "只要三章" in team.briefs("outline")[0]["query"]
    assert "Skipped missing.md" in unattended.resume()[-1]["content"]


def test_unattended_report_names_what_it_skips_first_and_goes_on(gateway, team):
    gateway.start().workspace.mkdir(parents=True, exist_ok=True)
    (gateway.workspace / "b.md").write_text(BACKUPS)
    first, last = gateway.chat("/report Ours --auto --source b.md --source gone.md")["messages"]
    assert "gone.md: there is no such file" in first and "Saved as" in last


def test_uploads_are_cited_by_safe_names_and_leave_nothing_behind(gateway, team):
    files = [
        upload("备份 说明.md", BACKUPS),
        upload("../../notes.txt", STORAGE),
        upload("C:\\mine\\notes.txt", NETWORK),
        upload("<b>\0" + "长" * 300 + ".exe", "MZ"),
        upload("..", ""),
    ]
    report = Report(gateway.start(), "Our systems", files=files)
    list(report.stream())
    document = report.now()["document"]
    sources = [each["source"] for each in document["references"]]
    assert sources == ["备份_说明.md", "notes.txt", "3/notes.txt"] and len(document["notes"]) == 2
    assert stored_files(gateway) == ["library", "report"]
    for body, status in (({}, 400), ({"files": [{"name": "a", "data": "x"}]}, 400)):
        assert gateway.http.post(f"{report.path}/sources", json=body).status_code == status
    assert (
        gateway.http.post(f"{report.path}/sources", json={"files": files * 41}).status_code == 400
    )
    gateway.http.delete(report.path).raise_for_status()
    assert gateway.http.post(f"{report.path}/sources", json={"files": files}).status_code == 404
    assert stored_files(gateway) == []


def test_sections_written_or_edited_later_find_added_sources(gateway, model, team, release):
    report = Report(gateway.start(), "Our systems", interactive=True)
    list(report.stream())
    model.expect(Say("On Backups.", until=release))
    report.send("start")
    next(event for event in report.stream() if event["type"] == "section")
    answer = report.add(files=[upload("s.md", STORAGE), upload("b.md", BACKUPS)], sources=["no.md"])
    assert answer["added"] and answer["skipped"] == ["no.md: there is no such file or folder"]
    release.set()
    assert "interrupted" not in kinds(report.stream())
    assert "mirrored" in str(team.briefs("write", "Storage"))
    report.tell("rewrite section 1")
    assert "every night" in str(team.briefs("edit")[0]["available_content"])
    said = report.tell("https://me:hunter2@localhost/page")[-1]["content"]
    assert "not a public address" in said and "hunter2" not in said and not team.briefs("interpret")


def test_resume_command_takes_a_source_after_a_restart(gateway, team):
    gateway.start().workspace.mkdir(parents=True, exist_ok=True)
    (gateway.workspace / "b.md").write_text(BACKUPS)
    said = gateway.chat("/report Our systems --auto --source gone.md")["reply"]
    command = re.search(r"`(/report resume \w+)`", said)[1]
    gateway.stop()
    said = gateway.start().chat(f"{command} --source {gateway.config_path}")["reply"]
    assert "outside the folders that may be read" in said and not team.calls
    assert "Saved as" in gateway.chat(f"{command} --source b.md")["reply"]
    assert len(team.briefs("outline")) == 1 and "every night" in str(team.briefs("write"))


def test_chat_adds_an_attachment_to_a_report_that_waits_for_sources(gateway, telegram, team):
    connect(gateway, telegram)
    telegram.say("/report Our systems --source gone.md")
    telegram.wait_for("None of the sources could be read")
    assert not team.calls
    telegram.say("", file=("b.md", BACKUPS.encode()))
    telegram.wait_for("Added to the sources")
    telegram.wait_for("That is the outline")
    assert "every night" in str(team.briefs("outline"))


def test_unread_picture_is_named_without_a_question_until_the_file_has_none(
    gateway, team, tmp_path
):
    document, picture, path = docx.Document(), BytesIO(), tmp_path / "notes.docx"
    document.add_paragraph(BACKUPS)
    document.save(whole := BytesIO())
    Image.new("RGB", (300, 200)).save(picture, "PNG")
    document.add_picture(picture)
    document.save(path)
    report = Report(gateway.start(), "Our systems", sources=[str(path)], interactive=True)
    assert "outlined" in kinds(report.stream())
    note = "Skipped notes.docx (in part): pictures were not read: 1"
    assert report.now()["document"]["notes"] == [note]
    path.write_bytes(whole.getvalue())
    report.add(sources=[str(path)])
    assert report.now()["document"]["notes"] == []


def test_supplied_result_that_cannot_be_read_is_refused(gateway, team, monkeypatch):
    monkeypatch.setattr(blocks, "MAX_CHARACTERS", 1000)
    order = {"topic": "Ours", "search_results": [{"content": "word " * 300}]}
    answer = gateway.start().http.post("/api/reports", json=order)
    assert answer.status_code == 400 and "more than 1,000 characters" in answer.text
    assert not gateway.http.get("/api/reports").json()["reports"]


@pytest.mark.parametrize(
    ("name", "date"), [("dated-results.json", "2019-07-31"), ("results-key.json", "")]
)
def test_results_file_reaches_the_writer_and_the_reference(gateway, team, name, date):
    team.write = lambda brief: 'Rates were cut [1: "central bank cut rates"].'
    done = gateway.start().cli("report", "Central bank rates", "--results", str(SAMPLES / name))
    assert done.returncode == 0 and "> The central bank cut rates" in done.stdout
    assert date in done.stdout.partition("## References")[2]
    assert team.briefs("write")[0]["available_content"][0]["date"] == date


def test_reference_names_a_slide_and_the_caption_that_gives_a_rows_unit(gateway, team, tmp_path):
    slides = pptx.Presentation()
    slide = slides.slides.add_slide(slides.slide_layouts[5])
    slide.shapes.title.text = "Backups (€ million)"
    cells = slide.shapes.add_table(2, 2, 0, 0, 10**6, 10**6).table.iter_cells()
    for cell, text in zip(cells, ["Site", "Cost", "Lyon", "42"], strict=True):
        cell.text = text
    slides.save(path := tmp_path / "deck.pptx")
    team.write = lambda brief: 'Lyon cost €42 million [1: "Site: Lyon; Cost: 42"].'
    report = Report(gateway.start(), "Backups", sources=[str(path)])
    list(report.stream())
    (reference,) = report.now()["document"]["references"]
    assert reference["place"] == "slide 1 · Backups (€ million)"


def test_workbook_is_read_from_a_chats_attachment(gateway, telegram, team):
    connect(gateway, telegram)
    workbook = ("销售.xlsx", (SAMPLES / "sales.xlsx").read_bytes())
    telegram.say("/report Revenue by region", file=workbook)
    telegram.wait_for("That is the outline")
    (passage,) = team.briefs("outline")[0]["search_results"]
    assert "Region: Europe; Revenue: 1250" in passage["text"]
