"""Reports through the real daemon and real pi."""

import json
import re
import signal
import threading

import pytest
from platforms.telegram import Telegram
from report_client import NOTES, TITLES, Report, kinds
from scripted_team import Team, verdict

from pi_gateway.gateway.testing import Call, Fail, Say, eventually
from pi_gateway.gateway.testing.conformance import connect, settle


@pytest.fixture
def notes(tmp_path):
    (folder := tmp_path / "notes").mkdir()
    for name, text in NOTES.items():
        (folder / name).write_text(text)
    return folder


@pytest.mark.fast
def test_team_searches_again_for_a_weak_section_and_code_builds_the_rest(gateway, model, tmp_path):
    model.script = team = Team(
        ["引言", "AI诊断技术", "AI辅助治疗", "挑战与展望", "总结"], chinese=True
    )
    weak = [verdict(0.65, "need_more_content", search_query="肺癌筛查案例"), verdict(0.82)]
    team.evaluate = lambda brief: (
        weak.pop(0) if brief["section"]["title"] == "AI诊断技术" else verdict(0.9)
    )
    results = [
        {
            "title": "诊断",
            "url": "https://example.com/a",
            "content": "AI诊断技术已经用于医学影像分析和疾病预测等许多日常的临床工作。",
        },
        {
            "title": "案例",
            "url": "https://example.com/b",
            "content": "肺癌筛查案例显示早期病灶的检出率在引入模型之后有了明显的提高。",
        },
    ]
    (tmp_path / "results.json").write_text(
        json.dumps({"search_results": results}), encoding="utf-16"
    )
    out = tmp_path / "报告.MD"
    done = gateway.cli(
        "report",
        "人工智能在医疗领域的最新应用",
        "--results",
        str(tmp_path / "results.json"),
        "--out",
        str(out),
    )
    assert done.returncode == 0 and "正在补充搜索" in done.stderr
    first, second = (brief["available_content"] for brief in team.briefs("write", "AI诊断技术"))
    assert "肺癌" not in str(first) and "肺癌" in str(second)
    assert len(team.briefs("write")) == 4 and len(team.briefs("write")[0]["outline"]) == 3
    assert "谈谈挑战与展望" in str(team.briefs("frame"))
    report = out.read_text()
    headings = re.findall(r"^## (.*)", report, re.M)
    assert headings == [
        "目录",
        "导言",
        "1. AI诊断技术",
        "2. AI辅助治疗",
        "3. 挑战与展望",
        "小结",
        "参考来源",
        "各项陈述的核对结果",
        "报告元数据",
    ]
    assert "(#1-ai诊断技术)" in report and "https://example.com/a" in report
    assert "0.87（模型的自我评估）" in report
    assert "3/3" in gateway.cli("report", "--list").stdout


@pytest.mark.fast
def test_faults_go_back_and_what_never_passes_is_flagged(gateway, model, notes):
    model.script = team = Team([*TITLES, "Echo", "Drift", "Down"])
    honest, scores, first_done = team.write, [0.5, 0.6, 0.4, 0.3], threading.Event()
    long = "Backups are the thing that we care about more than anything else here"

    def write(brief):
        match brief["section"]["title"], len(team.briefs("write", brief["section"]["title"])):
            case "Backups", _:
                return f'{long} [{brief["available_content"][0]["number"]}: "run every night"].'
            case "Storage", 1:
                return (
                    'It holds 90 terabytes [1: "holds 90 terabytes"], see https://made.example/up.'
                )
            case "Network", count:
                return f"Draft {'abcd'[count - 1]}."
            case "Echo", 1:
                return Say(f"{long}.", until=first_done)
            case "Drift", 1:
                return "这一章完全是用中文写成的，与报告的语言不一致。"
            case "Down", _:
                return Fail(400, "no capacity")
        return honest(brief)

    team.write = write
    team.evaluate = lambda b: (
        verdict(scores.pop(0), "need_rewrite") if b["section"]["title"] == "Network" else verdict(1)
    )
    (notes / "scan.pdf").write_bytes(b"%PDF-1.4 broken")
    report, events = Report(gateway.start(), "Our systems", sources=[str(notes)]), []
    for event in report.stream():
        events.append(event)
        if event.get("done") and event["title"] == "Backups":
            first_done.set()
    complaints = {
        t: str(team.briefs("write", t)[1]["to_fix"]) for t in ("Storage", "Echo", "Drift")
    }
    assert (
        "made.example" in complaints["Storage"]
        and "repeats" in complaints["Echo"]
        and "language" in complaints["Drift"]
    )
    final = events[-1]["content"]
    assert "Draft b." in final and "(0.60, where 0.7 is needed)" in final and not scores
    assert "no capacity" in final and "scan.pdf" in final and "90" not in "".join(report.texts())
    assert events[-1]["metadata"]["confidence"] == round(4.6 / 6, 2)


@pytest.mark.fast
def test_without_evidence_it_says_so_and_without_an_outline_it_fails_clearly(gateway, model, notes):
    model.script = team = Team(["Tulips", "Roses", "Lilies"])
    team.write = lambda brief: f'{brief["section"]["title"]} bloom [1: "in the early spring"].'
    done = gateway.start().cli("report", "Gardening", "--source", str(notes))
    assert "No relevant evidence was found" in done.stdout and "#ref-" not in done.stdout
    team.outline = lambda brief: "I cannot do JSON."
    done = gateway.cli("report", "Gardening", "--json")
    assert (
        done.returncode == 1
        and "outline could not be made" in json.loads(done.stdout.splitlines()[-1])["error"]
    )
    assert "Traceback" not in done.stderr + gateway.log


def test_kill_costs_only_the_unfinished_section(gateway, model, notes):
    model.script = team = Team(TITLES)
    honest = team.write
    team.write = lambda b: (
        Say("", until=threading.Event()) if b["section"]["title"] == "Network" else honest(b)
    )
    report = Report(gateway.start(), "Our systems", sources=[str(notes)])
    eventually(lambda: gateway.http.get("/api/reports").json()["reports"][0]["written"] == 2)
    gateway.stop(signal.SIGKILL)
    for file in notes.iterdir():
        file.unlink()
    team.write, team.calls = honest, []
    gateway.start()
    eventually(lambda: report.now()["closed"])
    assert [role for role, _ in team.calls] == ["write", "evaluate", "frame"]
    assert report.now()["document"]["metadata"]["verified_citations"] == 3


@pytest.mark.parametrize(
    ("topic", "start", "shorter", "go_on", "export"),
    [
        ("帮我写个AI医疗报告", "确认，开始写吧", "这里太长了，精简点", "继续", "生成Markdown文件"),
        (
            "Write me a report on AI in medicine",
            "Confirm, start writing",
            "this is too long",
            "continue",
            "export",
        ),
    ],
    ids=["zh", "en"],
)
@pytest.mark.fast
def test_conversation_from_outline_through_an_interruption_to_the_file(
    gateway, model, topic, start, shorter, go_on, export
):
    model.script = team = Team(["引言", "核心技术", "应用场景", "面临挑战", "未来展望"])
    report = Report(gateway.start(), topic, interactive=True)
    events = list(report.stream())
    assert kinds(events) == ["outlining", "outline", "outlined", "question"] and not team.briefs(
        "write"
    )
    assert [(e["index"], e["total"]) for e in events if e["type"] == "outline"] == [
        (n, 5) for n in range(1, 6)
    ]
    model.expect(Say("AI is", until=threading.Event()))
    report.send(start)
    events = []
    for event in report.stream():
        events.append(event)
        if (
            event["type"] == "section"
            and not team.briefs("edit")
            and "interrupted" not in kinds(events)
        ):
            report.send(shorter)
    assert kinds(events) == ["writing", "section", "interrupted", "edit", "question"]
    edit = next(event for event in events if event["type"] == "edit")
    assert (edit["section_id"], edit["change_type"], team.briefs("edit")[0]["content"]) == (
        "sec-1",
        "condense",
        "AI is",
    )
    assert kinds(report.tell(go_on)) == ["writing", "section", "completed", "question"]
    assert [brief["section"]["title"] for brief in team.briefs("write")] == team.titles[1:]
    final = report.tell(export)[-1]
    assert (
        "## 1. 引言\n\ncondense: 引言" in final["content"]
        and final["metadata"]["section_count"] == 5
    )
    assert not team.briefs("interpret")


@pytest.mark.fast
def test_edits_touch_only_their_target_and_can_be_undone(gateway, model):
    model.script = Team(TITLES)
    report = Report(gateway.start(), "Our systems", interactive=True)
    list(report.stream())
    steps = [
        {"do": "add", "title": "Costs", "position": 2},
        {"do": "rename", "number": 2, "title": "Disks"},
        {"do": "move", "number": 3, "position": 1},
    ]
    model.expect(json.dumps({"action": "restructure", "steps": steps}))
    outline = [
        e["title"]
        for e in report.tell("add costs, rename storage, network first")
        if e["type"] == "outline"
    ]
    assert outline == ["Network", "Backups", "Costs", "Disks"]
    model.expect(Say('Links are [1: "cut o', until=threading.Event()))
    report.send("1")
    next(event for event in report.stream() if event["type"] == "section")
    assert "Hello." in report.tell("how are you today")[-1]["content"]
    model.expect(" fast.")
    report.tell("continue")
    written = report.texts()
    assert written == [
        "Links are fast [[uncited]](#standing-uncited).",
        "On Backups.",
        "On Costs.",
        "On Disks.",
    ]
    report.tell("第二章写详细点")
    assert report.texts() == [written[0], "expand: Backups", *written[2:]]
    assert "Remove all of this? 2. Backups" in report.tell("delete this")[-1]["content"]
    report.tell("no")
    report.tell("delete this")
    report.http.post(f"{report.path}/resume")  # It asks something else, which "yes" now answers.
    report.tell("yes")
    assert len(report.texts()) == 4
    assert "no section 9" in report.tell("remove section 9")[-1]["content"]
    report.tell("remove section 3")
    assert len(report.texts()) == 3
    report.tell("undo")
    report.tell("undo")
    assert report.texts() == written
    model.expect(Fail(401, "bad key"))
    assert "did not accept the login or key" in report.tell("rewrite this")[-1]["content"]
    assert report.texts() == written
    report.tell("undo")  # The changes to the outline, from before anything was written.
    assert report.now()["outline"][1]["title"] == "Storage" and report.texts()[1] == "On Disks."

    model.expect(Say("", until=threading.Event()))
    report.send("rewrite this")
    waiting = threading.Thread(
        target=report.http.post, args=[f"{report.path}/input"], kwargs={"json": {"text": "undo"}}
    )
    waiting.start()
    waiting.join(0.3)
    report.http.delete(report.path).raise_for_status()
    waiting.join()
    assert gateway.http.get("/api/reports").json()["reports"] == []


@pytest.mark.fast
def test_terminal_takes_piped_answers_saves_and_resumes(gateway, model, tmp_path):
    model.script = Team(TITLES)
    first = gateway.start().cli(
        "report", "Our systems", "--interactive", "--json", input="start\nsave\n"
    )
    events = [json.loads(line) for line in first.stdout.splitlines()]
    assert (
        first.returncode == 0
        and "completed" in kinds(events)
        and "interrupted" not in kinds(events)
    )
    out = tmp_path / "out.html"
    second = gateway.cli(
        "report", "--resume", first.stderr.split()[-1], "--out", str(out), input="export\n"
    )
    assert second.returncode == 0 and "On Network." in out.read_text()


@pytest.mark.fast
def test_reload_tells_the_watcher_and_the_report_carries_on(gateway, model):
    model.script = Team(TITLES)
    model.expect(Say("", until=threading.Event()))
    report = Report(gateway.start(), "Our systems")
    events = report.stream()
    next(events)
    eventually(lambda: model.requests)
    gateway.configure({"plugins": {"config": {"reports": {"threshold": 0.6}}}})
    assert "reloaded" in list(events)[-1]["error"]
    eventually(lambda: report.now().get("closed"))


def test_chat_writes_from_an_attachment_with_buttons_and_survives_a_kill(gateway, model, notes):
    model.script = team = Team(TITLES)
    with Telegram() as telegram:
        connect(gateway, telegram)
        outside = f"--source {notes / 'network.md'} —source {gateway.config_path}"
        telegram.say(f"/report Our systems {outside}", file=("b.md", NOTES["backups.md"].encode()))
        question = telegram.wait_for("These could not be read")
        assert "network.md" in question.text and not team.calls
        telegram.press(question, question.buttons["Go on without them"])
        question = telegram.wait_for("That is the outline")
        model.expect(Say("Backups matter", until=threading.Event()))
        telegram.press(question, question.buttons["Confirm, start writing"])
        telegram.wait_for("Backups matter")
        telegram.say("pause")
        telegram.wait_for("I will wait")
        model.expect(Say("", until=threading.Event()))
        asked = len(model.requests)
        telegram.say("continue")
        eventually(lambda: len(model.requests) > asked)
        gateway.stop(signal.SIGKILL)
        connect(gateway, telegram)
        question = telegram.wait_for("The sections are written")
        telegram.press(question, question.buttons["Export the report"])
        name, content = eventually(lambda: next((m.file for m in telegram.shown() if m.file), None))
        report = content.decode()
        assert name == "Our_systems.md" and "Backups matter" in report and "b.md" in report
        assert report.count("Skipped") == 2 and "two links" not in str(team.calls)
        telegram.say("thanks")
        telegram.wait_for("echo: thanks")
        assert gateway.chat("/report list")["reply"] == "There are no reports yet."
        settle(gateway)


@pytest.mark.fast
def test_agent_and_task_mode_can_order_a_report_with_progress(gateway, model, notes):
    model.script = Team(TITLES)
    gateway.start({"plugins": {"config": {"reports": {"folders": [str(notes)]}}}})
    model.expect(Call("write_report", {"topic": "Our systems"}))
    events = list(gateway.stream("write it up"))
    assert {"plan_details", "step_progress", "evaluation"} <= {
        event.get("kind") for event in events
    }
    assert "Supported 0 · Quotation found 3 · Uncited 0" in events[-1]["messages"][0]
    gateway.chat("/task smart")
    model.expect(json.dumps({"type": "report", "arguments": {"topic": "backups"}}))
    assert "Status: completed" in gateway.chat("a report on backups")["reply"]
    assert len(list(gateway.workspace.glob("reports/*/*.md"))) == 2
