import base64

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from platforms import wechat_fixtures
from platforms.wechat import WeChat, text_item
from platforms.wechat_fixtures import greet
from support import asked, unwritable

from pi_gateway.gateway.testing import Say, eventually
from pi_gateway.gateway.testing.conformance import PIXEL, connect, settle
from pi_gateway.plugins.wechat import chats
from pi_gateway.plugins.wechat.reading import read_message

pytestmark = pytest.mark.fast
platform = wechat_fixtures.platform
ONE_BY_ONE = {"queue": {"mode": "individual"}}


def last_prompt(gateway):
    return gateway.model.requests[-1].texts("user")[-1]


def answer_to(platform, *items):
    before = len(platform.shown())
    platform.say_items(*items)
    return eventually(lambda: platform.shown()[before:])[0].text


def uploads(gateway):
    return {each.name: each.read_bytes() for each in gateway.workspace.glob("uploads/*/*")}


def test_copy_under_a_new_id_is_answered_once_and_a_real_repeat_again(gateway, platform):
    connect(gateway, platform, ONE_BY_ONE)
    first = platform.say("yes")
    platform.redeliver_under_new_id(first, "client_id")
    platform.say("yes")
    eventually(lambda: len(platform.shown()) == 2)
    settle(gateway)
    gateway.stop()
    platform.redeliver_under_new_id(first, "create_time_ms")
    platform.say("last")
    connect(gateway, platform)
    platform.wait_for("echo: last")
    assert platform.texts() == ["echo: yes", "echo: yes", "echo: last"]


def test_cursor_waits_for_the_store_and_stop_does_not(gateway, platform, release):
    connect(gateway, platform)
    gateway.model.expect(Say("Never.", until=release))
    platform.say("work")
    asked(gateway.model)
    with unwritable(gateway):
        kept = platform.say("keep this", sender=platform.stranger)
        platform.say("/stop")
        gateway.advance_until(lambda: platform.shown())
        assert not platform.acknowledged(kept)
    gateway.advance_until(lambda: platform.acknowledged(kept))
    platform.wait_for("pairing approve", platform.stranger)
    assert "Never." not in platform.texts()


def test_malformed_event_costs_only_itself(gateway, platform):
    connect(gateway, platform, ONE_BY_ONE)
    for event in (None, [], {"message_id": 1}, {"from_user_id": "\ud800", "message_id": 2}):
        platform.report(event)
    platform.say_items(text_item("in a group"), group_id="g")
    platform.say_items({"type": 4, "file_item": 7}, None)
    platform.say("half \ud83d")
    last = platform.say("last")
    platform.wait_for("echo: last")
    unreadable, half, _ = (each.said[-1] for each in gateway.model.requests)
    assert "cannot be read" in unreadable and half == "half \ufffd"
    eventually(lambda: platform.acknowledged(last))


def test_voice_note_is_its_transcript_or_gets_a_word(gateway, platform):
    connect(gateway, platform)
    note = platform.files.item("note", b"\x02#!SILK_V3", voice=True)
    told = answer_to(platform, note)
    assert "改为打字" in told and "no transcript" in told and not gateway.model.requests
    note["voice_item"]["text"] = "明天几点开会"
    assert answer_to(platform, note) == "echo: 明天几点开会" and not platform.files.downloads


def test_files_are_opened_with_each_form_of_key_and_address(gateway, platform):
    connect(gateway, platform)
    picture = platform.files.item("dot.png", PIXEL)
    key = base64.b64decode(picture["image_item"]["media"].pop("aes_key"))
    picture["image_item"]["aeskey"] = key.hex()
    platform.files.gives_urls = False
    large = bytes(range(256)) * 1000
    others = platform.files.item("a.mp4", b"film"), platform.files.item("报告.pdf", large)
    platform.say_items(picture)
    answer_to(platform, *others)
    assert uploads(gateway) == {"picture.jpg": PIXEL, "video.mp4": b"film", "报告.pdf": large}
    assert len(gateway.model.requests) == 1, "what follows a picture at once joins its turn"


def test_file_with_a_bad_key_or_on_another_server_gets_a_word(gateway, platform):
    connect(gateway, platform)
    file = platform.files.item("a.txt", b"figures")
    file["file_item"]["media"]["aes_key"] = "c2hvcnQ="
    assert "not valid" in answer_to(platform, file)
    with WeChat() as elsewhere:
        file = elsewhere.files.item("b.txt", b"figures")
        assert "404" in answer_to(platform, file)
        del file["file_item"]["media"]["encrypt_query_param"]
        assert "not on one of WeChat's servers" in answer_to(platform, file)
        assert not elsewhere.files.downloads


def test_quote_that_gives_only_an_id_is_looked_up_after_a_restart(gateway, platform):
    connect(gateway, platform)
    gateway.model.expect("At noon.")
    own = platform.say("the plan", file=("plan.txt", b"figures"))
    answer = platform.wait_for("At noon.")
    settle(gateway)
    gateway.stop()
    connect(gateway, platform)
    for reference, expected in [
        ({"svr_id": int(answer.id)}, "> At noon."),
        ({"svr_id": own}, "plan.txt"),
        ({"message_item": text_item("older app")}, "> older app"),
        ({"svr_id": 5}, "WeChat does not give"),
    ]:
        answer_to(platform, text_item("why?") | {"ref_msg": reference})
        assert expected in last_prompt(gateway)


def test_what_is_kept_is_bounded_and_has_no_words_of_a_stranger(gateway, platform, monkeypatch):
    monkeypatch.setattr(chats, "_MOST_RECENT", 3)
    monkeypatch.setattr(chats, "_MOST_CHATS", 2)
    connect(gateway, platform)
    for sender in ("first@im.wechat", platform.stranger):
        platform.say("psst", sender=sender)
        platform.wait_for("pairing approve", sender)
    for _ in range(3):
        greet(platform)
    settle(gateway)
    stored = wechat_fixtures.stored(gateway)
    assert not any("first@" in key or "psst" in value for key, value in stored.items())
    assert sum(f"said/{platform.person}" in key for key in stored) == 3


KEYS = st.sampled_from(
    "type text_item voice_item image_item file_item video_item text media aeskey aes_key len "  # noqa: SIM905
    "encode_type file_name ref_msg message_item svr_id msg_id title".split()
)
VALUES = st.recursive(
    st.none() | st.integers(0, 8) | st.text(max_size=3) | st.sampled_from(["²", "\ud800", 1.5, []]),
    lambda inner: st.dictionaries(KEYS, inner, max_size=4),
    max_leaves=8,
)


@settings(max_examples=30)
@given(st.integers(1, 5), st.dictionaries(KEYS, VALUES, max_size=3), VALUES)
def test_any_item_is_read_without_an_error(kind, fields, other):
    items = [{"type": kind} | fields, other]
    read = read_message({"message_id": 2**64 - 1, "from_user_id": "a@b", "item_list": items})
    assert read.id == str(2**64 - 1) and isinstance(read.text, str)
    assert all(each.ref.isascii() and each.size >= 0 for each in read.attachments)
