"""Sources are read before any model call, can be uploaded, and can be added later."""

import re
import sqlite3
from contextlib import closing

import pytest
from report_client import NOTES, TITLES, Report, kinds, upload
from scripted_team import Team

from pi_gateway.gateway.testing import Say
from pi_gateway.gateway.testing.conformance import connect

pytestmark = pytest.mark.fast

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
