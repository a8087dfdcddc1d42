import pytest
from platforms.slack import Slack

from pi_gateway.gateway.testing import Call, conformance, eventually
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
    assert "> A topic" in gateway.model.requests[0].said[-1]
    platform.press(question, question.buttons["Yes"], platform.stranger)
    assert eventually(lambda: platform.whispers)[0][1:3] == (platform.thread, platform.stranger)
    platform.press(question, question.buttons["Yes"])
    eventually(lambda: any(each.file for each in platform.messages))
    platform.say("!help", **there)
    platform.wait_for("!compact", platform.group)
    assert {each.thread for each in platform.messages} == {platform.thread}
    eventually(lambda: not platform.marks)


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
