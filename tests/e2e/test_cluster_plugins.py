"""The web chat and reports, with a client that reaches either of two daemons."""

import json
import re
import signal
import threading

from platforms.webchat import Webchat
from report_client import NOTES, Report, upload
from scripted_team import Team
from support import bash

from pi_gateway.gateway.testing import Say, eventually


def events(daemon, path):
    with daemon.http.stream("GET", f"{path}/events") as response:
        lines = response.raise_for_status().iter_lines()
        yield from (json.loads(line[6:]) for line in lines if line.startswith("data: "))


def test_pages_on_both_daemons_sign_in_and_see_the_same_conversation(node, model, release):
    keys = {"gateway": {"auth": {"token": None}}, "agent": {"approvals": {"tools": ["bash"]}}}
    first, second = node(keys), node(keys)
    code = eventually(lambda: re.search(r"#code=(\S+)", first.log))[1]
    token = second.http.post("/api/sign-in", json={"code": code}).json()["token"]
    assert first.http.post("/api/sign-in", json={"code": code}).status_code == 401
    with Webchat() as here, Webchat() as there:
        for page, daemon in ((here, first), (there, second)):
            daemon.http.headers["Authorization"] = f"Bearer {token}"
            page.attach(daemon)
        # A preview holds back a last letter that could begin the random token, but no full stop.
        model.expect(Say("So far.", [bash("echo hi > a.txt")], until=release), "Done\nMEDIA:a.txt")
        here.say("go")
        for page in (here, there):
            page.wait_for("So far")
            eventually(lambda page=page: page.typing)
        release.set()
        question = eventually(lambda: next((m for m in there.shown() if m.buttons), None))
        there.press(question, next(iter(question.buttons.values())))
        for page in (here, there):
            eventually(lambda page=page: ("a.txt", b"hi\n") in [m.file for m in page.shown()])
        eventually(lambda: here.texts() == there.texts() and not here.typing and not there.typing)
        here.say("/status")
        there.say("/status")
        entries = second.http.get("/api/webchat/chats/me/entries").json()["entries"]
        assert [e["text"] for e in entries if e["role"] == "person"] == ["go", "/status", "/status"]


def test_report_is_followed_interrupted_and_edited_from_a_daemon_that_does_not_have_it(node, model):
    model.script = team = Team(["Backups", "Storage", "Network"])
    first, second = node(), node()
    order = {"topic": "Our systems", "interactive": True}
    path = "/api/reports/" + first.http.post("/api/reports", json=order).json()["id"]
    assert list(events(second, path))[-1]["type"] == "question"
    model.expect(Say("Backups matter", until=threading.Event()))
    second.http.post(f"{path}/input", json={"text": "continue"}).raise_for_status()
    next(event for event in events(second, path) if event["type"] == "section")
    assert "Backups matter" in second.http.get(f"{path}/file.md").text
    second.http.post(f"{path}/input", json={"text": "this is too long"}).raise_for_status()
    assert list(events(second, path)) == list(events(first, path))
    assert [brief["content"] for brief in team.briefs("edit")] == ["Backups matter"]
    first.stop(signal.SIGKILL)
    second.http.post(f"{path}/input", json={"text": "export"}).raise_for_status()
    assert "condense: Backups" in list(events(second, path))[-1]["content"]


def test_frozen_daemons_report_is_taken_over_and_not_overwritten_when_it_wakes(
    node, model, release
):
    model.script = team = Team(["Backups", "Storage", "Network"])
    honest = team.write
    team.write = lambda b: (
        Say("Stale.", until=release) if b["section"]["title"] == "Network" else honest(b)
    )
    first, second = node(), node()
    path = "/api/reports/" + first.http.post("/api/reports", json={"topic": "Ours"}).json()["id"]
    eventually(lambda: second.http.get("/api/reports").json()["reports"][0]["written"] == 2)
    assert len(team.briefs("outline")) == 1
    first.process.send_signal(signal.SIGSTOP)
    try:
        team.write, team.calls = honest, []
        release.set()
        eventually(lambda: second.http.get("/api/reports").json()["reports"][0]["closed"])
        assert [role for role, _ in team.calls] == ["write", "evaluate", "frame"]
    finally:
        first.process.send_signal(signal.SIGCONT)
    eventually(lambda: "On Network." in first.http.get(f"{path}/file.md").text)
    second.stop()  # So that what follows is read from the store.
    assert "On Network." in first.http.get(f"{path}/file.md").text
    assert first.http.get("/api/reports").json()["reports"][0]["closed"]
    assert len(team.briefs("frame")) == 1


def test_report_reads_a_file_that_was_uploaded_to_another_daemon(node, model):
    model.script = team = Team(["Backups", "Storage", "Network"])
    first, second = node(), node()
    id = Report(first, "Our systems", sources=["missing.md"]).id
    assert "None of the sources" in list((report := Report(second, id=id)).stream())[-1]["error"]
    assert report.add(files=[upload("备份.md", NOTES["backups.md"] + "\n" * 2**20)])["added"]
    assert "备份.md" in list(report.stream())[-1]["content"] and len(team.briefs("outline")) == 1
