"""A report is finished, or says what it lacks; and resuming does only what is left."""

import json
import re

import pytest
from report_client import NOTES, TITLES, Report, kinds, roles_called
from scripted_team import Team, verdict

from pi_gateway.gateway.testing import Call, Fail
from pi_gateway.gateway.testing.conformance import connect, settle

pytestmark = pytest.mark.fast

RESULTS = [{"title": name, "content": text} for name, text in NOTES.items()]


def refuse(brief):
    return Fail(401, "Incorrect API key provided")


def fail_after_backups(team):
    honest = team.write
    team.write = lambda b: honest(b) if b["section"]["title"] == "Backups" else refuse(b)


@pytest.fixture
def team(gateway, model):
    model.script = Team(TITLES)
    gateway.start()
    return model.script


def written_together(gateway):
    report = Report(gateway, "Our systems", interactive=True, results=RESULTS)
    list(report.stream())
    report.tell("start")
    return report


def test_missing_sections_fail_the_command_and_only_they_are_resumed(gateway, team, tmp_path):
    fail_after_backups(team)
    (results := tmp_path / "results.json").write_text(json.dumps({"results": RESULTS}))
    out = tmp_path / "out.md"
    done = gateway.cli("report", "Ours", "--results", str(results), "--out", str(out), "--json")
    events = [json.loads(line) for line in done.stdout.splitlines()]
    assert done.returncode == 1 and "completed" not in kinds(events)
    why = (
        "This report is unfinished. Sections not written: 2, 3. "
        "Cause: 401 the provider did not accept the login or key"
    )
    assert events[-2]["error"] == why and events[-1]["metadata"]["unfinished"]
    assert why in out.read_text() and "run every night" in out.read_text()
    report = Report(gateway, id=re.search(r"--resume (\w+)", done.stderr)[1])
    assert (report.listed()["state"], report.listed()["error"]) == ("interrupted", why)
    assert why in gateway.cli("report", "--list").stdout
    assert "frame" not in roles_called(team)

    del team.write
    done = gateway.cli("report", "--resume", report.id)
    assert done.returncode == 0 and "unfinished" not in done.stdout
    assert roles_called(team) == ["evaluate", "evaluate", "frame", "write", "write"]
    assert (report.listed()["state"], report.listed()["error"]) == ("completed", None)
    assert report.resume()[-1]["type"] == "final" and not team.calls


def test_unjudged_drafts_and_a_missing_summary_are_resumed_without_writing_again(gateway, team):
    team.chinese, team.evaluate, team.frame = True, lambda brief: "gibberish", refuse
    report = Report(gateway, "我们的系统")
    assert "completed" not in kinds(report.stream())
    assert report.now()["written"] == 0 and "谈谈Storage" in report.markdown()
    assert "未评估的章节：1, 2, 3。原因：模型的回答无法使用" in report.now()["error"]
    del team.evaluate
    team.calls = []
    assert "未能写出导言和小结" in report.resume()[-1]["content"]
    assert roles_called(team) == ["evaluate"] * 3 + ["frame"]
    assert report.listed()["state"] == "interrupted" and "401" in report.listed()["error"]
    team.frame = lambda brief: {"introduction": "开篇的话。", "summary": "结束的话。"}
    assert "结束的话" in report.resume()[-1]["content"] and roles_called(team) == ["frame"]
    assert report.listed()["state"] == "completed"


def test_chat_tool_and_task_are_told_that_the_report_is_unfinished(gateway, model, team):
    fail_after_backups(team)
    said = "\n".join(gateway.chat("/report Our systems --auto")["messages"])
    assert "Sections not written: 2, 3" in said and "This is what there is so far" in said
    assert "Sections not written" in gateway.chat("/report list")["reply"]
    model.expect(Call("write_report", {"topic": "Our systems"}))
    events = list(gateway.stream("write it up"))
    assert "This report is unfinished" in model.requests[-1].texts("tool")[-1]
    assert "Done. Steps: 3" not in str(events)
    gateway.chat("/task smart", "tasks")
    model.expect(json.dumps({"type": "report", "arguments": {"topic": "backups"}}))
    assert "Status: failed" in gateway.chat("a report on backups", "tasks")["reply"]
    del team.write
    reply = gateway.chat(re.search(r"`(/report resume \w+)`", said)[1])["reply"]
    assert "Saved as" in reply and "unfinished" not in reply


def test_person_is_asked_about_a_failed_section_and_may_skip_it(gateway, team):
    fail_after_backups(team)
    report = written_together(gateway)
    assert "try again" in report.now()["question"]["content"] and report.listed()["error"]
    assert report.tell("export")[-1]["metadata"]["unfinished"]
    report.tell("skip")
    del team.write
    team.calls = []
    assert kinds(report.resume())[-2:] == ["completed", "question"]
    assert roles_called(team) == ["evaluate", "write"]
    final = report.tell("export")[-1]
    assert not final["metadata"]["unfinished"] and report.listed()["error"] is None
    assert re.findall(r"^## (\d.*)", final["content"], re.M) == ["1. Backups", "3. Network"]
    assert "Section 2 (Storage) was skipped." in final["content"]
    assert "Removed 3. Network." in report.tell("remove section 3")[-1]["content"]
    assert "Restored: 3. Network" in report.tell("undo")[-1]["content"]


def test_edit_is_judged_once_and_kept_whatever_the_verdict(gateway, team):
    report = written_together(gateway)
    team.calls, team.evaluate = [], lambda brief: verdict(0.1, "need_rewrite")
    assert "Section 2 (Storage) is changed" in report.tell("shorten section 2")[-1]["content"]
    assert team.briefs("evaluate")[0]["content"] == "condense: Storage"
    assert roles_called(team) == ["edit", "evaluate"] and "(0.10, where" in report.markdown()
    judge, team.evaluate = team.evaluate, refuse
    assert "not evaluated: 2" in report.tell("expand section 2")[-1]["content"]
    assert report.listed()["state"] == "interrupted" and report.texts()[1] == "expand: Storage"
    team.calls, team.evaluate = [], judge
    report.resume()
    assert roles_called(team) == ["evaluate"] and report.texts()[1] == "expand: Storage"
    assert report.listed()["state"] == "completed"


def test_summary_is_shown_only_with_the_sections_that_it_was_written_from(gateway, team):
    report = written_together(gateway)
    assert "Closing words." in report.tell("export")[-1]["content"]
    for change in ("remove section 3", "rewrite section 1"):
        report.tell(change)
        assert "Closing words." not in report.markdown() + str(report.now())
        assert "introduction and summary are missing" in report.markdown()
        report.tell("undo")
        assert "Closing words." in report.markdown()
    report.tell("remove section 3")
    assert "Closing words." in report.tell("export")[-1]["content"]
    assert [len(brief["sections"]) for brief in team.briefs("frame")] == [3, 2]


def test_words_after_a_failed_outline_reach_the_model(gateway, team):
    team.outline = refuse
    report = Report(gateway, "Our systems", interactive=True)
    list(report.stream())
    report.tell("try again, with only three sections")
    del team.outline
    assert "outlined" in kinds(report.tell("1"))
    assert (
        team.briefs("outline")[-1]["query"] == "Our systems\n\ntry again, with only three sections"
    )


@pytest.mark.parametrize("inputs", [["start"], ["start", "export"], ["save"]])
def test_chat_is_released_when_its_report_ends_elsewhere(gateway, team, inputs):
    gateway.chat("/report Our systems")
    report = Report(gateway, id=gateway.http.get("/api/reports").json()["reports"][0]["id"])
    for text in inputs:
        report.tell(text)
    assert gateway.chat("what time is it?")["reply"] == "echo: what time is it?"


def test_report_saved_outside_a_chat_resumes_for_the_owner_alone(gateway, team):
    report = written_together(gateway)
    command = re.search("`(.*)`", report.tell("save")[-1]["content"])[1]
    said = gateway.cli("report", "--resume", report.id, input="save\n").stdout
    assert f"`pi-gateway report --resume {report.id}`" in said and "/report" not in said
    gateway.chat("/report Another --auto")
    assert "The sections are written" in gateway.chat(command)["reply"]
    assert f"reports/{report.id}/" in gateway.chat("/report export md")["reply"]
    another = gateway.http.get("/api/reports").json()["reports"][0]["id"]
    assert "no such report" in gateway.chat(f"/report resume {another}", "other")["reply"]


def test_group_and_other_people_cannot_resume_the_owners_report(telegram, gateway, model):
    model.script = Team(TITLES)
    access = {"allowFrom": [1001, 2002], "groups": {"*": {}}}
    connect(gateway, telegram, {"owners": ["telegram:1001"], "channels": {"telegram": access}})
    command = f"/report resume {written_together(gateway).id}"
    telegram.say(command, sender="2002")
    telegram.wait_for("no such report", "2002")
    telegram.say(command, group=True, mention=True)
    telegram.wait_for("no such report", telegram.group)
    telegram.say(command)
    telegram.wait_for("The sections are written")
    settle(gateway)
