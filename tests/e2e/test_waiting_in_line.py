"""When every place is taken, people are told so, and the counts are true."""

import pytest
from platforms.telegram import Telegram
from support import asked, of_type

from pi_gateway.gateway.testing import Say, eventually


def two_places(telegram):
    chats = telegram.config() | {"allowFrom": ["7", "8"]}
    return {"agent": {"pool": {"max": 2}}, "channels": {"telegram": chats}}


def check_line(gateway, telegram, model, release):
    model.expect(Say("Long.", until=release), Say("Long.", until=release))
    running = [gateway.submit("work", name) for name in "ab"]
    asked(model, 2)
    telegram.say("hello", sender="7")
    telegram.wait_for("You are number 1 in line", "7")
    telegram.say("你好", sender="8")
    telegram.wait_for("你排在第 2 位", "8")
    stream = gateway.stream("third", "c")
    status = next(event for event in stream if event["type"] == "status")
    assert "number 3 in line" in status["text"]
    assert gateway.status()["queue"] == {"running": 2, "waiting": 3}
    assert 'pi_gateway_queue_messages{state="waiting"} 3.0' in gateway.http.get("/metrics").text
    assert "number 3 in line, 1 waiting" in gateway.chat("/status", "c")["reply"]
    assert "working, 0 waiting" in gateway.chat("/status", "a")["reply"]
    release.set()
    rest = list(stream)
    assert rest[-1]["messages"] == ["echo: third"] and not of_type(rest, "reset")
    assert {gateway.result(id)["outcome"] for id in running} == {"answered"}
    eventually(lambda: telegram.texts("7")[1:] == ["echo: hello"])


@pytest.mark.fast
def test_people_in_line_are_told_their_place_once(gateway, model, release):
    with Telegram() as telegram:
        check_line(gateway.start(two_places(telegram)), telegram, model, release)


def test_people_for_whom_no_daemon_has_room_are_told_too(node, model, release):
    with Telegram() as telegram:
        check_line(node(two_places(telegram)), telegram, model, release)


@pytest.mark.fast
def test_turn_that_is_stopped_in_line_lets_a_waiting_command_move_up(gateway, model, release):
    model.expect(Say("Long.", until=release))
    gateway.start({"agent": {"pool": {"max": 1}}}).submit("work", "a")
    asked(model)
    first, second = gateway.submit("one", "b"), gateway.submit("/model", "c")
    eventually(lambda: gateway.status()["pool"]["waiting"] == 2)
    assert gateway.http.get(f"/api/messages/{first}").json()["state"] == "queued"
    gateway.chat("/stop", "b")
    assert gateway.result(first)["outcome"] == "stopped"
    assert "number 1 in line" in gateway.chat("/status", "c")["reply"]
    release.set()
    assert "local/scripted" in gateway.result(second)["reply"]
