import json
import threading

import pytest
from platforms.telegram import Telegram
from support import CONCISE, bash, install_plugin, of_type, send

from pi_gateway.gateway.testing import Fail, Say, eventually
from pi_gateway.gateway.testing.conformance import connect

pytestmark = pytest.mark.fast

POLISH = {"response": {"enablePolish": True, "polishTimeoutMs": 30_000}}
EMITTING = """
@hookimpl
def register_commands(self):
    import json
    from pathlib import Path

    async def emit(turn, argument):
        for kind, facts, milestone in json.loads(argument):
            await self.context.emit(turn, Activity(kind, facts, milestone))
        while not (Path.home() / "go").exists():
            await anyio.sleep(0.02)
        (Path.home() / "go").unlink()
        return "the answer"

    return [ChatCommand(name="emit", help="", run=emit)]
"""
ACTIVITIES = {
    "task_status": {"status": "started"},
    "llm_call": {"model": "m"},
    "tool_selection": {"name": "search", "arguments": {"q": "private"}},
    "plan_details": {"steps": [{"name": "A"}, {"name": "B"}]},
    "step_progress": {"name": "A", "current": 1, "total": 4},
    "evaluation": {"success": False, "reason": "no figures"},
    "reflection": {"failure": "disk full"},
    "anything": {"text": "Hm"},
}
PLAIN = {
    "en": [
        "Working on it…",
        "Thinking…",
        "Using search…",
        "The plan:\n1. A\n2. B",
        "25% (1/4): A",
        "This needs more work.\nno figures",
        "That hit a problem.\ndisk full",
        "Hm",
    ],
    "zh": [
        "正在处理…",
        "正在思考…",
        "正在使用 search…",
        "执行计划：\n1. A\n2. B",
        "进度 25%（1/4）：A",
        "还需要调整。\nno figures",
        "遇到了问题。\ndisk full",
        "Hm",
    ],
}


def statuses(events):
    return [event["text"] for event in of_type(events, "status")]


@pytest.fixture
def emit(gateway):
    """Emits activities, and lets the turn answer once all their statuses have come."""
    install_plugin(gateway, "emitting", EMITTING)

    def run(activities, milestone=False, wait=True, **fields):
        listed, events = [[kind, facts, milestone] for kind, facts in activities.items()], []
        if not wait:
            (gateway.folder / "go").touch()
        for event in gateway.stream(f"/emit {json.dumps(listed)}", **fields):
            events.append(event)
            if wait and event["type"] == "status" and len(statuses(events)) == len(listed):
                (gateway.folder / "go").touch()
        assert [event["type"] for event in events[-2:]] == ["message", "done"]
        return statuses(events)

    return run


def reword(request):
    notes = [f"~{item['note']}" for item in json.loads(request.texts("user")[0])]
    return notes[0] if len(notes) == 1 else f"```json\n{json.dumps(notes)}\n```"


def test_every_kind_is_worded_in_both_modes_and_languages_without_a_model(gateway, model, emit):
    gateway.start()
    for language, expected in PLAIN.items():
        assert emit(ACTIVITIES, language=language) == expected
    gateway.configure(POLISH)
    exact = emit(ACTIVITIES, responseMode="developer")
    assert exact[1:3] == [
        '[LLM Call] model="m"',
        '[Tool Selection] name="search" arguments={"q": "private"}',
    ]
    assert len(exact) == 8 and not model.requests


def test_real_turn_feeds_the_formatter_and_hides_secrets(gateway, model):
    gateway.start()
    command = "true a-token-for-tests API_KEY=hunter2222 -H 'Authorization: Bearer abcdef'"
    model.expect(Fail(500, "overloaded"), bash(command), send("[NO_REPLY]"), "Done.")
    events = list(gateway.stream("go", responseMode="developer"))
    found = of_type(events, "status")
    assert [found[0]["data"]["status"], found[-1]["data"]["status"]] == ["started", "completed"]
    assert {each["kind"] for each in found} == {
        "task_status",
        "llm_call",
        "tool_selection",
        "reflection",
    }
    assert any(each["data"].get("tokens", {}).get("input") for each in found)
    assert "true ********" in str(found) and "local/scripted" in str(found)
    assert not any(word in str(events) for word in ("for-tests", "hunter", "abcdef", "NO_REPLY"))
    model.expect(bash("echo private"), Fail(401, "bad key"))
    shown = statuses(list(gateway.stream("请再试一次")))
    assert "正在运行命令…" in shown and "private" not in str(shown)
    assert shown[-2].endswith("密钥 (HTTP 401)") and shown[-1] == "处理失败。"
    gateway.configure(CONCISE)
    assert statuses(list(gateway.stream("hi"))) == []


def test_request_beats_conversation_beats_environment_beats_file(gateway):
    def mode(**fields):
        return (
            "developer" if statuses(list(gateway.stream("hi", **fields)))[0][0] == "[" else "user"
        )

    gateway.environment["RESPONSE_MODE"] = "loud"
    assert "RESPONSE_MODE must be" in gateway.cli("config", "check").stderr
    gateway.environment |= {"RESPONSE_MODE": "Developer", "ENABLE_POLISH": "false"}
    gateway.start({"response": {"defaultMode": "user", "enablePolish": True, "language": "zh"}})
    assert '"enablePolish": false' in gateway.cli("config", "show").stdout
    assert mode() == "developer"
    assert "进度现在" in gateway.chat("/mode user")["reply"]
    assert (mode(), mode(responseMode="developer"), mode(session="other")) == (
        "user",
        "developer",
        "developer",
    )


def test_polish_is_batched_cached_checked_and_never_costs_the_answer(gateway, model, emit, release):
    gateway.start(POLISH)
    model.script = reword
    assert emit(ACTIVITIES) == emit(ACTIVITIES) == [f"~{text}" for text in PLAIN["en"]]
    (request,) = model.requests
    assert "disk full" not in str(request.body) and "private" not in str(request.body)
    step = {"name": "A", "total": 10}
    for current, bad in enumerate(
        ["50% (1/10)", "20% (2/10)" + "!" * 80, "30% 3/10 [NO_REPLY]"], 1
    ):
        model.expect(bad)
        assert emit({"step_progress": step | {"current": current}}) == [
            f"{current}0% ({current}/10): A"
        ]
    model.expect('["only one"]')
    assert emit({"a": {"text": "x"}, "b": {"text": "y"}}) == ["x", "y"]
    model.expect(Fail(500), Fail(500), Fail(500))
    assert emit({"a": {"text": "z"}}) == ["z"]
    asked = len(model.requests)
    assert emit({"a": {"text": "quick"}}, wait=False) == ["quick"]
    model.expect(Say("nobody is watching", pause=0.5))
    assert gateway.chat("hi")["reply"] == "nobody is watching" and len(model.requests) == asked + 1
    gateway.configure({"response": {"polishTimeoutMs": 500}})
    model.expect(Say("late", until=release))
    assert emit({"a": {"text": "slow"}}) == ["slow"]


def test_reporter_writes_five_milestones_in_one_call_or_two(gateway, model, emit):
    gateway.start({"response": POLISH["response"] | {"style": "Talk like a sailor."}})
    model.script = lambda request: "嗨" if "Chinese" in request.system else "Ahoy"
    kinds = ("tool_selection", "plan_details", "step_progress", "evaluation", "task_status")
    five = {kind: ACTIVITIES[kind] for kind in kinds}
    assert emit(five, milestone=True) == ["Ahoy", "Ahoy", "Ahoy", "Ahoy\nno figures", "Ahoy"]
    assert len({request.system for request in model.requests}) == len(model.requests) == 5
    assert all(
        "sailor" in request.system and "private" not in str(request.body)
        for request in model.requests
    )
    model.expect("All 9 steps are done")
    assert emit({"step_progress": five["step_progress"]}, milestone=True) == ["25% (1/4): A"]
    gateway.configure({"response": {"reporterCalls": 2}})
    assert emit({"task_status": five["task_status"]}, milestone=True, language="zh") == ["嗨"]
    content, style = list(model.requests)[-2:]
    assert "sailor" not in content.system and "sailor" in style.system and style.said == ["Ahoy"]


def test_chat_has_one_status_message_for_slow_turns_and_a_note_after_long_ones(gateway, model):
    with Telegram() as telegram:
        connect(
            gateway,
            telegram,
            {"response": POLISH["response"] | {"enabled": True, "longTurnMs": 2000}},
        )
        gateway.chat("warm up")
        telegram.say("quick")
        telegram.wait_for("echo: quick")
        thought = threading.Event()

        def script(request):
            if not request.tools:
                return "Backups checked!" if "finished" in request.system else reword(request)
            if request.results:
                return Say("", [send("All good.", final=True)], until=thought)
            return bash("until [ -e go ]; do sleep 0.05; done")

        model.script = script
        telegram.say("check the backups")
        status = telegram.wait_for("~Running a command")
        (gateway.workspace / "go").touch()
        assert telegram.wait_for("~Thinking") is status
        thought.set()
        telegram.wait_for("Backups checked!")
        eventually(lambda: status.deleted)
        assert [m.text for m in telegram.messages if m is not status] == [
            "echo: quick",
            "All good.",
            "1 file changed",
            "Backups checked!",
        ]
