import threading

import pytest
from platforms.slack import Slack

from pi_gateway.gateway.testing import Call, Say, conformance, eventually
from pi_gateway.gateway.testing.conformance import connect, health, settle


@pytest.fixture
def platform():
    with Slack() as slack:
        yield slack


class TestSlack(conformance.ChannelConformance):
    pass


@pytest.mark.fast
def test_thread_keeps_its_commands_questions_and_files(gateway, platform):
    approvals = {
        "owners": [f"slack:{platform.person}"],
        "agent": {"approvals": {"tools": ["bash"]}},
    }
    connect(gateway, platform, approvals)
    there = {"group": True, "thread": platform.thread}
    gateway.model.expect(Call("bash", {"command": "echo hi > made.txt"}), "MEDIA:made.txt")
    platform.say("make it", mention=True, **there)
    question = platform.wait_for("echo hi", platform.group)
    assert "> Person: A topic" in gateway.model.requests[0].said[-1]
    platform.press(question, question.buttons["Yes"], platform.stranger)
    assert eventually(lambda: platform.whispers)[0][1:3] == (platform.thread, platform.stranger)
    platform.press(question, question.buttons["Yes"])
    eventually(lambda: any(each.file for each in platform.messages))
    platform.say("!help", **there)
    platform.wait_for("!compact", platform.group)
    assert {each.thread for each in platform.messages} == {platform.thread}
    eventually(lambda: not platform.marks)


@pytest.mark.fast
def test_thread_under_an_agents_answer_streams_from_that_agent(gateway, platform):
    agents = {"list": [{"id": "main"}, {"id": "api", "appendSystemPrompt": "You are API."}]}
    connect(gateway, platform, {"agents": agents})
    go_on = threading.Event()
    streamed = Say(["I have mended ", "both, see https://ci.example/1"], until=go_on)
    gateway.model.expect("Two fail.", streamed)
    platform.say(" /api run the tests")
    answer = platform.wait_for("Two fail.")
    settle(gateway)
    platform.say("mend them", reply_to=answer)
    eventually(lambda: platform.streams and platform.statuses[answer.id])
    go_on.set()
    eventually(lambda: any(each.styles for each in platform.shown()[1:]))
    eventually(lambda: len(platform.shown()) == 2 and not platform.statuses[answer.id])
    last = platform.shown()[-1]
    assert last.thread == answer.id and ("link", "https://ci.example/1") in last.styles
    assert "You are API." in str(gateway.model.requests[-1].body)


@pytest.mark.fast
def test_catching_up_does_not_run_what_was_said_before_approval(gateway, platform):
    connect(gateway, platform)
    stranger, chat = platform.stranger, platform.chat_of(platform.stranger)
    early = platform.say("delete everything", sender=stranger)
    code = platform.wait_for("pairing approve", chat).text.split()[-1]
    eventually(lambda: platform.acknowledged(early))
    assert gateway.cli("pairing", "approve", "slack", code).returncode == 0
    gateway.stop()
    platform.say("hello", sender=stranger)
    connect(gateway, platform)
    platform.wait_for("echo: hello", chat)
    settle(gateway)
    assert "delete everything" not in str([each.body for each in gateway.model.requests])
    gateway.configure({"channels": {"slack": {"enabled": False}}})
    eventually(lambda: not platform.sockets)
    gateway.configure({"channels": {"slack": {"enabled": True, "appToken": "xapp-wrong"}}})
    assert "appToken" in eventually(lambda: health(gateway, platform)["error"])
