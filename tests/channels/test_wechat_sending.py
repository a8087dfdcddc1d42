import io
import time
import zipfile
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from platforms import wechat_fixtures
from platforms.wechat import EXPIRED, NOT_NOW, QUOTA
from platforms.wechat_fixtures import greet, post, why_held
from platforms.wechat_markup import drawn
from support import asked, bash

from pi_gateway.gateway.testing import Say, eventually
from pi_gateway.gateway.testing.conformance import PIXEL, connect, settle
from pi_gateway.plugins.wechat import chats, sending
from pi_gateway.plugins.wechat.markup import rendered

pytestmark = pytest.mark.fast
platform = wechat_fixtures.platform
PACE_SECONDS = sending.PACE_SECONDS


def paragraphs(count):
    """Return a text of which each paragraph fills one message."""
    return "\n\n".join(f"第{number}段" + "字" * 3000 for number in range(count))


def pass_time(monkeypatch, seconds):
    """Move the calendar of the channel, which ``advance`` leaves alone."""
    for module in (chats, sending):
        monkeypatch.setattr(module, "time", SimpleNamespace(time=lambda: time.time() + seconds))


def files(platform):
    return [each.file for each in platform.shown() if each.file]


def test_reminder_for_a_silent_chat_is_shown_in_status_and_follows_their_message(gateway, platform):
    gateway.set_time("2027-03-01T08:00Z")
    connect(gateway, platform, {"cron": {"timezone": "UTC"}})
    greet(platform)
    platform.sends_left.clear()  # As after a day's silence.
    to = f"wechat:{platform.person}"
    gateway.cli("cron", "add", "tea", "--schedule", "1h", "--text", "Tea", "--to", to)
    gateway.model.expect("⏰ Tea")
    gateway.set_time("2027-03-01T09:00Z")
    eventually(lambda: "error -2" in why_held(gateway))
    assert "waits until the person writes again" in gateway.cli("status").stdout
    assert post(gateway, platform.person, "and cake") == "queued"
    gateway.stop()
    connect(gateway, platform)
    eventually(lambda: "2 messages wait" in why_held(gateway))
    assert platform.refusals == 1, "neither another message nor a restart asks again"
    gateway.model.expect("Welcome back.")
    platform.say("back")
    platform.wait_for("Welcome back.")
    assert platform.texts() == ["echo: hi", "⏰ Tea", "and cake", "Welcome back."]


def test_token_and_count_outlast_a_restart_and_a_redelivery(gateway, platform, monkeypatch):
    monkeypatch.setattr(sending, "_RESERVE_SECONDS", 0)
    connect(gateway, platform, {"gateway": {"logLevel": "debug"}})
    first = platform.say("hi")
    platform.wait_for("echo: hi")
    settle(gateway)
    assert {post(gateway, platform.person, f"note {n}") for n in range(5)} == {"delivered"}
    gateway.stop()
    platform.redeliver(first)
    connect(gateway, platform)
    eventually(lambda: platform.acknowledged(first))
    states = [post(gateway, platform.person, f"later {n}") for n in range(5)]
    assert states == ["delivered"] * 4 + ["queued"] and not platform.refusals
    assert "only 10 messages" in why_held(gateway)
    assert [at for at, text in enumerate(platform.texts()) if "until you write" in text] == [9]
    assert not any(token in gateway.log for token in platform.issued_context_tokens)


def test_reminders_leave_a_reserve_until_the_chat_is_quiet(gateway, platform, monkeypatch):
    keys = {"owners": [f"wechat:{platform.person}"], "agent": {"approvals": {"tools": ["bash"]}}}
    connect(gateway, platform, keys)
    gateway.model.expect(bash("true"), "Done.")
    platform.say("go")
    platform.wait_for("May the agent")
    platform.say("yes")  # Nothing replies to this message itself.
    platform.wait_for("Done.")
    states = [post(gateway, platform.person, f"note {n}") for n in range(7)]
    assert states == ["delivered"] * 5 + ["queued"] * 2
    assert "kept for answers" in why_held(gateway)
    eventually(lambda: not gateway.status()["queue"]["running"])
    pass_time(monkeypatch, 301)
    gateway.advance(301)
    platform.wait_for("note 6")


def test_reserve_lasts_as_long_as_a_turn_runs(gateway, platform, release, monkeypatch):
    connect(gateway, platform)
    gateway.model.expect(Say("The answer.", until=release))
    platform.say("think hard")
    asked(gateway.model)
    eventually(lambda: platform.calls["sendtyping"])
    pass_time(monkeypatch, 3600)
    gateway.advance_until(lambda: platform.calls["sendtyping"] > 1)
    states = [post(gateway, platform.person, f"note {n}") for n in range(7)]
    assert states == ["delivered"] * 6 + ["queued"]
    release.set()
    platform.wait_for("The answer.")


def test_answer_too_long_for_the_quota_arrives_whole_in_a_file(gateway, platform):
    connect(gateway, platform)
    gateway.model.expect(answer := paragraphs(15))
    platform.say("写长一点")
    ((name, data),) = eventually(lambda: files(platform))
    assert (name, data.decode("utf-8-sig")) == ("全文.txt", answer)
    assert platform.texts() == answer.split("\n\n")[:7]
    assert platform.sends_left[platform.person] == 2


def test_long_message_with_one_send_left_is_one_file(gateway, platform, monkeypatch):
    monkeypatch.setattr(sending, "_RESERVE_SECONDS", 0)
    connect(gateway, platform)
    greet(platform)
    for text in [*"12345678", paragraphs(2)]:
        assert post(gateway, platform.person, text) == "delivered"
    assert platform.shown()[-1].file == ("全文.txt", paragraphs(2).encode("utf-8-sig"))
    assert len(platform.shown()) == QUOTA


def test_files_too_many_for_the_quota_arrive_in_an_archive(gateway, platform):
    connect(gateway, platform)
    greet(platform)
    sent = {"a.png": PIXEL, "b.mp4": b"film", "c.mp3": b"sound"}
    sent |= {f"{n}.txt": b"x" * n for n in range(12, 19)}
    for name, data in sent.items():
        (gateway.workspace / name).write_bytes(data)
    gateway.model.expect("Here they are.\n" + "\n".join(f"MEDIA:{name}" for name in sent))
    platform.files.gives_urls = False
    platform.say("send all")
    eventually(lambda: len(files(platform)) == 7)
    *single, (name, archive) = files(platform)
    assert [name for name, _ in single[:3]] == ["picture", "video", "c.mp3"]
    with zipfile.ZipFile(io.BytesIO(archive)) as opened:
        rest = [opened.read(each) for each in opened.namelist()]
    assert name == "remaining-files.zip"
    assert [data for _, data in single] + rest == list(sent.values())


def test_answer_that_is_refused_midway_goes_on_where_it_was(gateway, platform, release):
    connect(gateway, platform)
    gateway.model.expect(Say(answer := paragraphs(4), until=release))
    platform.say("写")
    platform.sends_left[platform.person] = 2
    release.set()
    eventually(lambda: why_held(gateway))
    gateway.stop()
    connect(gateway, platform)
    platform.say("more")
    platform.wait_for("echo: more")
    assert platform.texts() == [*answer.split("\n\n"), "echo: more"] and platform.refusals == 1


def test_slow_message_is_sent_over_several_calls_and_no_part_twice(gateway, platform, monkeypatch):
    monkeypatch.setattr(sending, "_CALL_SECONDS", 0)
    connect(gateway, platform)
    gateway.model.expect(answer := paragraphs(3))
    platform.say("写")
    platform.wait_for("第2段")
    assert platform.texts() == answer.split("\n\n") and gateway.log.count("rate limited") == 2


def test_sends_to_all_chats_are_paced(gateway, platform, monkeypatch):
    monkeypatch.setattr(sending, "PACE_SECONDS", PACE_SECONDS)
    platform.throttles = True
    connect(gateway, platform, {"channels": {"wechat": {"dmPolicy": "open"}}})
    people = [f"{name}@im.wechat" for name in "abc"]
    for person in people:
        platform.say("hi", sender=person)
    eventually(lambda: len(platform.messages) == 3 or platform.refusals)
    assert not platform.refusals


@pytest.mark.parametrize("answer", [NOT_NOW, {"errcode": -2}, EXPIRED])
def test_refused_send_is_tried_once_for_each_message_from_the_person(gateway, platform, answer):
    connect(gateway, platform)
    platform.answers["sendmessage"] = answer
    platform.say("hi")
    eventually(lambda: why_held(gateway))
    gateway.configure({"channels": {"wechat": {"mediaMaxMb": 5}}})
    assert post(gateway, platform.person, "tea") == "queued"
    assert platform.calls["sendmessage"] == 1
    platform.answers.clear()
    platform.say("again")
    platform.wait_for("echo: again")
    assert platform.texts() == ["echo: hi", "tea", "echo: again"]


def test_answer_without_a_message_id_is_no_delivery(gateway, platform):
    connect(gateway, platform)
    greet(platform)
    platform.answers["sendmessage"] = {"ret": 0}
    assert post(gateway, platform.person, "tea") == "failed"
    (failed,) = gateway.status()["outbox"]["failed"]
    assert "no id" in failed["error"] and platform.calls["sendmessage"] == 2
    assert post(gateway, platform.person, "cake") == "queued", "no more is lost in that way"


def test_error_that_repeats_the_context_token_is_shown_without_it(gateway, platform):
    connect(gateway, platform)
    greet(platform)
    platform.refused_word = "hush"
    assert post(gateway, platform.person, "hush") == "failed"
    shown = gateway.log + str(gateway.status())
    assert "not allowed" in shown and platform.issued_context_tokens[0] not in shown


def test_typing_that_fails_is_not_asked_for_again_in_that_turn(gateway, platform, release):
    connect(gateway, platform)
    platform.answers["getconfig"] = {"ret": -4}
    gateway.model.expect(Say("Done.", until=release))
    platform.say("work")
    eventually(lambda: platform.calls["getconfig"])
    for _ in range(3):
        gateway.advance(6)
    release.set()
    platform.wait_for("Done.")
    assert (platform.calls["getconfig"], platform.calls["sendtyping"]) == (1, 0)


def test_chat_is_a_contact_in_task_mode_which_tells_the_truth_of_a_held_message(gateway, platform):
    friend = platform.stranger
    tasks = {"tasks": {"contacts": {"张三": f"wechat:{friend}"}}}
    connect(
        gateway, platform, {"owners": [f"wechat:{platform.person}"], "plugins": {"config": tasks}}
    )
    platform.say("/task fast")
    eventually(platform.shown)
    platform.say("张三:你好")
    held = platform.wait_for("已排队").text
    assert "状态：等待发送" in held and not platform.shown(friend) and not platform.refusals
    platform.say("在吗", sender=friend)  # A contact need not be let in to be written to.
    assert platform.wait_for("你好", friend).text == "你好"
    platform.say("张三：明天见")
    assert "状态：成功" in platform.wait_for("已发给 张三").text
    assert platform.texts(friend)[-1] == "明天见" and not gateway.model.requests


@given(st.text("ab_*`~<>[]()&;\\/ 字\n", max_size=30))
def test_plain_text_is_drawn_as_it_was_written(text):
    shown, styles = drawn(rendered(text, markdown=False))
    assert shown == text and {style for style, _ in styles} <= {"code"}


def test_code_next_to_a_protected_word_stays_apart():
    assert drawn(rendered("a_b_c`d`", markdown=True))[1] == [("code", "a_b_c"), ("code", "d")]


def test_approval_for_another_chat_passes_the_owners_held_reminders(gateway, platform):
    keys = {"owners": [f"wechat:{platform.person}"], "agent": {"approvals": {"tools": ["bash"]}}}
    connect(gateway, platform, keys | {"channels": {"wechat": {"dmPolicy": "open"}}})
    greet(platform)
    platform.sends_left.clear()
    assert {post(gateway, platform.person, f"note {n}") for n in range(12)} == {"queued"}
    gateway.model.expect(bash("true"))
    platform.say("go", sender=platform.stranger)
    eventually(lambda: "13 messages" in why_held(gateway))
    platform.say("/status")
    platform.wait_for("May the agent use bash", seconds=5)
