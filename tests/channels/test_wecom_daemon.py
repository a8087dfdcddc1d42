"""Everyday use of WeCom, and its known faults, through the running gateway."""

import json
import os

import pytest
from platforms.wecom import SECRET, WeCom
from proxy import Proxy, make_certificate
from support import install_plugin

from pi_gateway.core.proxies import with_plain_proxies
from pi_gateway.gateway.demo.scripted_model import Call, Say
from pi_gateway.gateway.testing import eventually
from pi_gateway.gateway.testing.conformance import PIXEL, connect, health, settle

NO_PREVIEWS = {"channels": {"wecom": {"streamMode": "off"}}}
OFFERS = """
@hookimpl
def review_reply(self, reply):
    from dataclasses import replace
    return replace(reply, options=("Go on", "Start again from the beginning"))
"""
HUSH = """
@hookimpl
def review_reply(self, reply):
    return reply.suppress("hushed")
"""


@pytest.fixture
def platform():
    with WeCom() as wecom:
        yield wecom


def send(gateway, chat, text):
    return gateway.http.post("/api/send", json={"to": f"wecom:{chat}", "message": text}).json()


def held(gateway):
    return [each["error"] for each in gateway.status()["outbox"]["held"]]


def begin_answer(gateway, platform, release, **where):
    """Start a turn, and wait until its answer streams."""
    gateway.model.expect(Say("The answer.", until=release))
    platform.say("think", mention=True, **where)
    chat = platform.group if where else ""
    (preview,) = gateway.advance_until(lambda: platform.shown(chat), step=0.25)
    # Frames are read in order, so after this one a jump of the clock cannot time the preview out.
    platform.push_raw("{}")
    eventually(lambda: "skipped a frame" in gateway.log)
    return preview


@pytest.mark.fast
class TestConnection:
    def test_reply_refused_as_not_subscribed_arrives_on_a_new_connection(self, gateway, platform):
        connect(gateway, platform, NO_PREVIEWS)
        platform.errors["aibot_send_msg"].append(846609)
        platform.say("hello")
        gateway.advance_until(platform.texts)
        settle(gateway)
        assert platform.texts() == ["echo: hello"]
        assert (platform.subscriptions, platform.evictions) == (2, 0)

    def test_subscription_that_is_lost_while_idle_is_renewed(self, gateway, platform):
        connect(gateway, platform)
        platform.forget_subscription()
        gateway.advance_until(lambda: platform.subscriptions == 2, step=5)
        assert "846609" in gateway.log

    def test_deaf_connection_is_closed_before_it_is_replaced(self, gateway, platform):
        connect(gateway, platform)
        platform.is_deaf = True
        gateway.advance_until(lambda: "stopped answering pings" in gateway.log, step=4)
        assert [each["cmd"] for each in platform.frames].count("ping") == 2
        platform.is_deaf = False
        gateway.advance_until(lambda: platform.subscriber and platform.subscriptions == 2)
        platform.say("hello")
        platform.wait_for("echo: hello")
        assert platform.evictions == 0

    def test_eviction_is_explained_and_backed_off_from_for_longer_each_time(
        self, gateway, platform
    ):
        connect(gateway, platform)
        for minutes in (5, 10):
            before = platform.subscriptions
            platform.evict()
            eventually(lambda: health(gateway, platform)["state"] == "failed")
            error = health(gateway, platform)["error"]
            assert "give it a bot of its own" in error and f" {minutes} minutes" in error
            for _ in range(minutes - 1):
                gateway.advance(60)
                assert health(gateway, platform)["state"] == "failed"
            assert platform.subscriptions == before
            gateway.advance_until(lambda: health(gateway, platform)["state"] == "connected", 5)

    def test_reload_and_restart_evict_nobody(self, gateway, platform):
        connect(gateway, platform, {"gateway": {"logLevel": "debug"}})
        gateway.configure({"channels": {"wecom": {"mediaMaxMb": 5}}})
        eventually(lambda: platform.subscriptions == 2)
        gateway.stop()
        connect(gateway, platform)
        assert platform.evictions == 0 and SECRET not in gateway.log

    def test_socket_and_downloads_go_through_the_proxy(self, gateway, platform, tmp_path):
        with Proxy(*make_certificate(tmp_path)) as proxy:
            variables = {
                "ALL_PROXY": f"socks://{proxy.address}",
                "SSL_CERT_FILE": proxy.certificate,
            }
            gateway.environment = with_plain_proxies(gateway.environment | variables)
            platform.url = proxy.publish("wecom", platform.url)
            connect(gateway, platform)
            platform.say("look", file=("a.txt", b"figures"))
            platform.wait_for("echo:")
            assert next(gateway.workspace.glob("uploads/*/a.txt")).read_bytes() == b"figures"
            gateway.stop()

    def test_wrong_secret_is_explained(self, gateway, platform):
        gateway.start({"channels": {"wecom": platform.config() | {"secret": "a-wrong-secret"}}})
        error = eventually(lambda: health(gateway, platform)["error"])
        assert "853000" in error and "copy botId and secret" in error and "from ip" not in error

    def test_unreadable_frames_cost_only_themselves(self, gateway, platform):
        connect(gateway, platform)
        callback = {"cmd": "aibot_msg_callback", "headers": {"req_id": "r"}}
        for junk in ("{", "[]", "[" * 100_000, json.dumps(callback | {"body": {"from": 3}})):
            platform.push_raw(junk)
        body = {"msgid": "m", "from": {"userid": "person"}} | platform.text("a BELL b \ud83d")
        platform.say("/status")
        platform.push_raw(json.dumps(callback | {"body": body}).replace("BELL", "\a"))
        platform.wait_for("echo: a")
        assert platform.subscriptions == 1


@pytest.mark.fast
class TestStreams:
    @pytest.mark.parametrize("where", [{}, {"group": True}], ids=["direct", "group"])
    def test_long_turn_finishes_its_stream_in_time_and_answers_separately(
        self, gateway, platform, release, where
    ):
        connect(gateway, platform, {"agent": {"timeoutMs": 3_600_000}})
        preview = begin_answer(gateway, platform, release, **where)
        for _ in range(4):  # One jump of five minutes would count as a dead connection.
            contact = health(gateway, platform)["lastContact"]
            platform.skipped_seconds += 75
            gateway.advance(75)
            eventually(lambda was=contact: health(gateway, platform)["lastContact"] > was)
        eventually(lambda: not platform.spinning)
        platform.skipped_seconds += 600
        release.set()
        settle(gateway)
        notice, answer = platform.texts(preview.chat)
        assert "new message" in notice and answer == "The answer."

    def test_answer_is_sent_separately_if_the_stream_has_expired(self, gateway, platform, release):
        connect(gateway, platform)
        preview = begin_answer(gateway, platform, release)
        platform.skipped_seconds = 400
        release.set()
        settle(gateway)
        assert [(each is preview, each.text) for each in platform.shown()][1:] == [
            (False, "The answer.")
        ]

    @pytest.mark.parametrize("code", [0, 846609])
    def test_answer_is_sent_separately_after_a_reconnection(self, gateway, platform, release, code):
        platform.old_req_id_code = code
        connect(gateway, platform)
        begin_answer(gateway, platform, release)
        platform.forget_subscription()
        gateway.advance_until(lambda: platform.subscriptions == 2, step=3)
        eventually(lambda: platform.frames[-1]["cmd"] == "aibot_respond_msg")
        release.set()
        settle(gateway)
        assert platform.texts() == ["The answer." if code else "…", "The answer."]
        assert platform.subscriptions == 2 and (code or not platform.spinning)

    def test_silence_leaves_no_stream_spinning(self, gateway, platform, release):
        install_plugin(gateway, "hush", HUSH)
        connect(gateway, platform)
        begin_answer(gateway, platform, release)
        release.set()
        eventually(lambda: not platform.spinning)
        assert platform.texts() == ["…"]

    @pytest.mark.parametrize(
        ("ending", "left"), [("Done.", "Done."), ("[NO_REPLY]", "…"), ("/stop", "…")]
    )
    def test_status_becomes_the_answer_or_is_finished(
        self, gateway, platform, release, ending, left
    ):
        connect(gateway, platform, {"response": {"enabled": True}})
        gateway.model.expect(Say("", [Call("bash", {"command": "true"})], until=release), ending)
        platform.say("work on this for me")
        gateway.advance_until(lambda: platform.spinning)
        if ending == "/stop":
            platform.say(ending)
            platform.wait_for("Stopped")
        release.set()
        settle(gateway)
        eventually(lambda: not platform.spinning)
        assert platform.texts()[0] == left and len(platform.texts()) == 1 + (ending == "/stop")

    def test_unacknowledged_frame_is_not_followed_and_the_answer_still_arrives(
        self, gateway, platform, release
    ):
        connect(gateway, platform)
        platform.holds_acks = True
        begin_answer(gateway, platform, release)
        release.set()
        gateway.advance_until(lambda: len(platform.shown()) == 2)
        assert [each["cmd"] for each in platform.frames].count("aibot_respond_msg") == 1
        platform.release_acks()
        gateway.advance_until(lambda: not platform.spinning)
        assert platform.texts() == ["…", "The answer."]


@pytest.mark.fast
class TestSending:
    def test_message_to_someone_who_never_wrote_is_held_until_they_do(self, gateway, platform):
        connect(gateway, platform)
        assert send(gateway, "person", "Take your pills.")["state"] == "queued"
        assert "until somebody has written to the bot" in held(gateway)[0]
        platform.say("hello")
        platform.wait_for("echo: hello")
        assert platform.texts() == ["Take your pills.", "echo: hello"]

    def test_burst_stays_within_the_rate_limit(self, gateway, platform):
        connect(gateway, platform)
        platform.say("hello")
        platform.wait_for("echo: hello")
        for n in range(29):
            assert send(gateway, "person", f"note {n}")["state"] == "delivered"
        platform.say("one more")
        assert "rate limited" in eventually(lambda: held(gateway))[0]
        platform.skipped_seconds = 60
        gateway.advance_until(lambda: "echo: one more" in platform.texts(), step=5)
        assert platform.refusals == 0

    def test_group_that_takes_only_replies_gets_reminders_for_a_day_even_after_a_restart(
        self, gateway, platform
    ):
        connect(gateway, platform)
        platform.say("hello", group=True, mention=True)
        platform.wait_for("echo: hello", platform.group)
        gateway.stop()
        connect(gateway, platform)
        assert send(gateway, platform.group, "Today.")["state"] == "delivered"
        platform.skipped_seconds = 90_000
        assert send(gateway, platform.group, "Tomorrow.")["state"] == "queued"
        assert "only reply in this group" in held(gateway)[0]
        platform.say("again", group=True, mention=True)
        platform.wait_for("echo: again", platform.group)
        assert platform.texts(platform.group)[1:] == ["Today.", "Tomorrow.", "echo: again"]

    def test_group_gets_its_answer_proactively_if_the_reply_is_refused(self, gateway, platform):
        platform.takes_group_sends = True
        platform.errors["aibot_respond_msg"].append(846604)
        connect(gateway, platform, NO_PREVIEWS)
        platform.say("hello", group=True, mention=True)
        assert platform.wait_for("echo: hello", platform.group).reply_to == ""

    @pytest.mark.parametrize("is_nested", [True, False])
    def test_press_of_either_shape_chooses_an_option_whose_whole_label_is_shown(
        self, gateway, platform, is_nested
    ):
        install_plugin(gateway, "offers", OFFERS)
        connect(gateway, platform)
        platform.say("plan it")
        card = platform.wait_for_card()
        assert "Start again from the beginning" in platform.texts()[0]
        platform.press(card, card.buttons["2. Start …"], is_nested=is_nested)
        platform.wait_for("echo: Start again from the beginning")
        assert card.text.startswith("→ Start again") and not card.buttons

    def test_card_that_fails_is_sent_again_without_its_text(self, gateway, platform):
        install_plugin(gateway, "offers", OFFERS)
        connect(gateway, platform, NO_PREVIEWS)
        platform.limit_rate("person", 0.2, after_messages=1)
        platform.say("plan it")
        gateway.advance_until(lambda: len(platform.shown()) > 1)
        assert platform.refusals and [bool(m.buttons) for m in platform.shown()] == [False, True]

    def test_files_go_in_chunks_and_by_the_kind_that_their_size_allows(self, gateway, platform):
        connect(gateway, platform)
        files = {"a.png": PIXEL, "b.png": PIXEL + os.urandom(10 * 2**20), "c.mp4": b"a film"}
        gateway.workspace.mkdir(parents=True, exist_ok=True)
        for name, data in files.items():
            (gateway.workspace / name).write_bytes(data)
        gateway.model.expect("\n".join(f"MEDIA:{name}" for name in files))
        platform.say("send them")
        eventually(lambda: sum(bool(each.file) for each in platform.shown()) == 3)
        assert dict(each.file for each in platform.shown() if each.file) == files
        begun = [each["body"] for each in platform.frames if each["cmd"].endswith("_init")]
        kinds = [(each["type"], each["total_chunks"]) for each in begun]
        assert kinds == [("image", 1), ("file", 21), ("video", 1)]


@pytest.mark.fast
class TestReceiving:
    @pytest.mark.parametrize("name", ["My Helper Bot", "小助手"])
    def test_mention_does_not_break_a_command(self, gateway, platform, name):
        connect(gateway, platform)
        platform.say_content(platform.text(f"@{name} /help"), group=True)
        platform.wait_for("/stop", platform.group)
        assert not gateway.model.requests

    def test_file_is_fetched_on_arrival_and_outlives_its_link(self, gateway, platform, release):
        connect(gateway, platform, NO_PREVIEWS)
        gateway.model.expect(Say("Busy.", until=release), "Read.")
        platform.say("take your time")
        eventually(lambda: gateway.model.requests)
        platform.say("", file=("季度 报告.pdf", b"x" * 64))
        eventually(lambda: platform.downloads == 2)
        platform.skipped_seconds = 301
        release.set()
        platform.wait_for("Read.")
        assert [
            each.read_bytes() for each in gateway.workspace.glob("uploads/*/季度_报告.pdf")
        ] == [b"x" * 64]

    def test_file_that_cannot_be_had_is_explained_without_its_link(self, gateway, platform):
        connect(gateway, platform)
        late = platform.file("late.png", PIXEL)
        platform.skipped_seconds = 301
        garbled = platform.file("garbled.png", PIXEL)
        garbled["image"]["aeskey"] = "c2hvcnQ"
        items = [platform.text("look"), late, garbled]
        platform.say_content({"msgtype": "mixed", "mixed": {"msg_item": items}})
        platform.wait_for("echo: look")
        told = " ".join(platform.texts())
        assert "five minutes" in told and "does not decrypt" in told
        assert "sign=" not in told + gateway.log

    def test_mixed_message_and_its_quote_keep_their_pictures_apart(self, gateway, platform):
        connect(gateway, platform)
        one, two, old = (platform.file("", PIXEL + end) for end in (b"one", b"two", b"old"))
        items = [platform.text("@Pi now"), one, platform.text("or"), two]
        mixed = {"msgtype": "mixed", "mixed": {"msg_item": items}, "quote": old}
        platform.say_content(mixed, group=True)
        platform.wait_for("echo:", platform.group)
        assert "now\n(image-1.jpg)\nor\n(image-2.jpg)" in gateway.model.requests[0].said[-1]
        saved = {
            each.name: each.read_bytes()[-3:] for each in gateway.workspace.glob("uploads/*/*")
        }
        assert saved == {"image-1.jpg": b"one", "image-2.jpg": b"two", "image-3.jpg": b"old"}

    def test_strangers_file_is_not_fetched(self, gateway, platform):
        connect(gateway, platform)
        platform.say("", file=("a.txt", b"figures"), sender=platform.stranger)
        platform.wait_for("pairing approve", platform.stranger)
        assert platform.downloads == 0


def test_one_of_two_daemons_subscribes_and_the_other_sends_through_it(node, platform):
    first = node({"channels": {"wecom": platform.config()}})
    eventually(lambda: health(first, platform)["state"] == "connected")
    second = node({"channels": {"wecom": platform.config()}})
    platform.say("hello")
    platform.wait_for("echo: hello")
    assert send(second, "person", "From the other.")["state"] == "delivered"
    assert health(second, platform)["state"] == "standby" and platform.subscriptions == 1
    first.stop()
    eventually(lambda: health(second, platform)["state"] == "connected")
    platform.say("again")
    platform.wait_for("echo: again")
    assert "From the other." in platform.texts() and platform.evictions == 0
