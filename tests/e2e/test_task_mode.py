import json
import re
import signal

import pytest
from platforms.telegram import Telegram
from support import install_plugin

from pi_gateway.gateway.testing import Fail, eventually
from pi_gateway.gateway.testing.conformance import connect

CONTACTS = {"张三": "api:zhang", "客服经理": "api:manager", "Alice": "api:alice"}
TASKS = {"plugins": {"config": {"tasks": {"contacts": CONTACTS, "feed": "api:feed"}}}}
INVALID = '{"type": "invalid"}'
WORDS = {
    "zh": {
        "menu": "1. 快速模式",
        "unclear": "无法理解",
        "nonsense": "但是客服经理",
        "vague": "给客服经理发消息",
        "fast": "张三：你好",
        "inbox": "zhang",
        "text": "你好",
        "done": "状态：成功 · 耗时",
        "yes": "是",
    },
    "en": {
        "menu": "1. Fast",
        "unclear": "input was unclear",
        "nonsense": "but the manager",
        "vague": "write to 客服经理 for me please",
        "fast": "alice: hello",
        "inbox": "alice",
        "text": "hello",
        "done": "Status: completed · Time",
        "yes": "yes",
    },
}


def task(type, **arguments):
    return json.dumps({"type": type, "arguments": arguments})


def received(gateway, inbox):
    return [entry["text"] for entry in gateway.transcript(inbox)]


@pytest.mark.parametrize("language", WORDS)
@pytest.mark.fast
def test_terminal_returns_to_the_menu_when_the_model_cannot_classify(gateway, model, language):
    words = WORDS[language]
    gateway.configure(TASKS)  # No daemon is running: the command brings its own.
    model.expect(INVALID, INVALID, task("message", contact="客服经理", message="您好"))
    typed = ["1", "abc", "1", words["fast"], words["nonsense"], "2", words["vague"], words["yes"]]
    done = gateway.cli("task", "--language", language, input="\ufeff" + "\r\n".join(typed))
    assert done.returncode == 0
    marks = re.findall("|".join(words[key] for key in ("menu", "unclear", "done")), done.stdout)
    assert marks == [
        words[key] for key in ("menu", "unclear", "menu", "done", "unclear", "menu", "done")
    ]
    assert [request.said for request in model.requests] == [
        ["abc"],
        [words["nonsense"]],
        [words["vague"]],
    ]
    gateway.start()
    assert (received(gateway, words["inbox"]), received(gateway, "manager")) == (
        [words["text"]],
        ["您好"],
    )


@pytest.mark.fast
def test_fast_mode_sends_exactly_what_was_typed_without_a_model(gateway, model):
    gateway.start(TASKS).chat("/task fast")
    for text in (
        "ss:Alice:[NO_REPLY]",
        "SS：alice：**at** 12:30\nMEDIA:x",
        "pyq:sunny",
        "朋友圈:晴",
        "post:hi",
    ):
        gateway.chat(text)
    assert received(gateway, "alice") == ["[NO_REPLY]", "**at** 12:30\nMEDIA:x"]
    assert received(gateway, "feed") == ["sunny", "晴", "hi"]
    unknown = gateway.chat("Alicia:are you there")["reply"]
    assert '"Alicia"' in unknown and "mean Alice?" in unknown and "Status: failed" in unknown
    assert len(received(gateway, "alice")) == 2 and not model.requests
    model.expect(Fail(401, "bad key"))
    reply = gateway.chat("https://example.com")["reply"]
    assert "could not be reached" in reply and "login or key" in reply and "1. Fast" in reply


@pytest.mark.fast
def test_smart_mode_allows_five_reentries_and_confirms_what_was_made_up(gateway, model):
    install_plugin(
        gateway,
        "dice",
        """
        @hookimpl
        def register_services(self):
            class Roll(BaseModel):
                sides: int

            async def roll(turn, roll):
                return f"rolled a d{roll.sides}"

            return [TaskType(name="roll", description="", arguments=Roll, describe=print, run=roll)]
        """,
    )
    gateway.start(TASKS).chat("/task 2")
    model.expect(*[INVALID] * 6)
    menus = ["1. Fast" in gateway.chat("send Alice something")["reply"] for _ in range(6)]
    assert menus == [False] * 5 + [True] and not received(gateway, "alice")
    gateway.chat("smart")
    model.expect(
        task("message", contact="Alice", message="I am late"),
        task("message", contact="Alice", message="I quit"),
        task("post", text="nice day"),
        task("roll", sides=20),
        task("agent"),
    )
    assert "Sent to Alice" in gateway.chat("tell alice i am late")["reply"]
    assert "I quit" in gateway.chat("say something to Alice")["reply"]
    assert "cancelled" in gateway.chat("no")["reply"]
    assert "Go ahead?" in gateway.chat("nice day")["reply"]
    assert "rolled a d20" in gateway.chat("roll 20 sides")["reply"]
    assert (received(gateway, "alice"), received(gateway, "feed")) == (["I am late"], [])
    answer, ending = gateway.chat("what is the time")["messages"]
    assert answer == "echo: what is the time" and ending.startswith("Status: completed")
    gateway.configure({"plugins": {"config": {"tasks": {"idleTimeoutMs": 1}}}})
    assert gateway.chat("Alice:hi")["messages"][1] == "echo: Alice:hi"


def test_chat_has_buttons_is_for_owners_and_sends_once_across_a_kill(gateway, model):
    with Telegram() as telegram:
        friend = telegram.stranger
        contacts = {"plugins": {"config": {"tasks": {"contacts": {"Bo": f"telegram:{friend}"}}}}}
        allowed = {"owners": ["telegram:1001"], "channels": {"telegram": {"allowFrom": [friend]}}}
        connect(gateway, telegram, contacts | allowed)
        telegram.say("/task", sender=friend)
        telegram.wait_for("Only an owner", friend)
        telegram.say("/task")
        menu = telegram.wait_for("1. Fast")
        telegram.press(menu, menu.buttons["Fast"])
        telegram.wait_for("Fast mode")
        assert "closed" in telegram.press(menu, menu.buttons["Smart"])
        telegram.limit_rate(friend, 3)
        for text in ("Bo:*one*", "Bo:" + "x" * 3500, "Bo:two", "/task exit", "Bo:three"):
            last = telegram.say(text)
        eventually(lambda: telegram.refusals and telegram.acknowledged(last))
        gateway.stop(signal.SIGKILL)
        connect(gateway, telegram)
        telegram.wait_for("echo: Bo:three")
        assert telegram.texts(friend)[1:] == ["*one*", "x" * 3500, "two"]
