"""The Matrix channel on real Synapse. These tests share one server, so they share one file."""

import json
import os
import shutil
import signal
import sqlite3
import subprocess
import threading
import uuid
from contextlib import closing
from urllib.parse import quote

import anyio
import pytest
from platforms import matrix_servers
from platforms.matrix import MEGOLM, Matrix
from platforms.matrix_servers import PASSWORD
from support import unwritable

from pi_gateway.gateway.demo.scripted_model import Say
from pi_gateway.gateway.testing import eventually
from pi_gateway.gateway.testing.conformance import (
    PIXEL,
    ChannelConformance,
    connect,
    health,
    settle,
)
from pi_gateway.gateway.testing.stand_in import Shown
from pi_gateway.plugins.matrix import invites, key_store
from pi_gateway.plugins.matrix.channel import MatrixChannel
from pi_gateway.plugins.matrix.settings import MatrixSettings

# The first test may have to install Synapse.
pytestmark = [pytest.mark.xdist_group("matrix"), pytest.mark.timeout(600)]
fast = pytest.mark.fast

ONE_BY_ONE = {"queue": {"mode": "individual"}}
BY_PASSWORD = {"accessToken": None, "password": PASSWORD}


@pytest.fixture(scope="session")
def servers(tmp_path_factory):
    try:
        python = matrix_servers.installed()
    except subprocess.CalledProcessError:
        if "CI" in os.environ:
            raise
        pytest.skip("Synapse and mautrix cannot be installed for this Python")
    with matrix_servers.running(python, tmp_path_factory.mktemp("synapse")) as running:
        yield running


@pytest.fixture
def platform(servers, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setattr(MatrixChannel, "edit_seconds", lambda self, to: 0.3)
    with Matrix(servers) as matrix:
        yield matrix


class TestMatrix(ChannelConformance):
    pass


def keys(**changes):
    return {"channels": {"matrix": {"streamMode": "off", **changes}}}


def echoed(platform, text, room="", **how):
    platform.say(text, room=room, **how)
    return platform.wait_for(f"echo: {text}", room)


def acknowledged(platform, id):
    eventually(lambda: platform.acknowledged(id))


def said(gateway):
    return [each.said[-1] for each in gateway.model.requests]


def trust_in_bot(platform):
    return platform.ask(platform.person, "trust_in", user=platform.bot)


def failure(gateway, platform):
    eventually(lambda: health(gateway, platform)["state"] == "failed")
    return health(gateway, platform)["error"]


def log_in(gateway, platform, *more, password=PASSWORD):
    answers = "\n".join([platform.url, platform.bot, password, *more])
    done = gateway.cli("channel", "login", "matrix", input=answers + "\n")
    gateway.config = json.loads(gateway.config_path.read_text())
    return done


def test_message_sent_while_the_daemon_is_killed_is_answered_once_and_encrypted(gateway, platform):
    connect(gateway, platform, keys())
    room = echoed(platform, "before").chat
    settle(gateway)
    gateway.stop(signal.SIGKILL)
    platform.ask(platform.person, "discard_session", room=room)  # Its key comes meanwhile too.
    platform.say("while you were dead")
    connect(gateway, platform)
    platform.wait_for("echo: while you were dead")
    gateway.stop(signal.SIGKILL)
    connect(gateway, platform)
    echoed(platform, "after")
    assert platform.texts() == ["echo: before", "echo: while you were dead", "echo: after"]
    assert said(gateway) == ["before", "while you were dead", "after"]
    history = platform.as_bot("GET", f"/rooms/{room}/messages?dir=b&limit=100")["chunk"]
    own = [e["type"] for e in history if e["sender"] == platform.bot and "state_key" not in e]
    assert own == ["m.room.encrypted"] * 3 and "echo" not in json.dumps(history)
    assert trust_in_bot(platform) == {platform.device: "cross-signed-tofu"}


def test_device_and_its_keys_move_to_the_daemon_that_takes_the_connection(node, platform):
    config = {"channels": {"matrix": platform.config() | BY_PASSWORD | {"streamMode": "off"}}}
    first = node(config)
    eventually(lambda: health(first, platform)["state"] == "connected")
    second = node(config)
    room = echoed(platform, "one").chat
    assert health(second, platform)["state"] == "standby"
    body = {"to": f"matrix:{room}", "message": "from the other daemon"}
    assert second.http.post("/api/send", json=body).json()["state"] == "delivered"
    devices = trust_in_bot(platform)
    first.stop(signal.SIGKILL)
    platform.say("two", file=("notes.txt", b"figures"))
    platform.wait_for("echo: two", seconds=90)
    assert [text[:9] for text in platform.texts()] == ["echo: one", "from the ", "echo: two"]
    (saved,) = second.folder.parent.glob("shared/**/notes.txt")
    assert saved.read_bytes() == b"figures" and trust_in_bot(platform) == devices


@fast
def test_long_absence_is_caught_up_in_order_and_older_history_is_not(gateway, platform):
    plain = platform.new_room(direct=True, encrypted=False)
    platform.say("before the first start", room=plain)
    connect(gateway, platform, keys(requireMention=False))
    echoed(platform, "hello", plain)
    gateway.stop()
    for number in range(24):
        platform.say(f"line {number}", room=plain)
    group = platform.new_room(encrypted=False)
    platform.say("before joining", room=group)
    platform.say("sent with the invitation")
    connect(gateway, platform)
    platform.wait_for("sent with the invitation")
    platform.wait_for("line 23", plain)
    platform.wait_until_joined(group)
    echoed(platform, "after joining", group)
    lines = [line for text in said(gateway) for line in text.splitlines() if "line" in line]
    assert lines == [f"line {number}" for number in range(24)]
    assert "before" not in str(said(gateway))


@fast
def test_room_is_direct_only_if_marked_so_and_while_nobody_else_is_invited(gateway, platform):
    connect(gateway, platform, keys())
    pair = platform.new_room()
    platform.wait_until_joined(pair)
    direct = echoed(platform, "no mention needed").chat
    platform.as_user(
        platform.person, "POST", f"/rooms/{direct}/invite", {"user_id": platform.stranger}
    )
    for room in (pair, direct):
        platform.say("not for the bot", room=room)
        platform.say(f"in {room}", room=room, mention=True)
        platform.wait_for(f"in {room}", room)
        assert "group chat" in gateway.model.requests[-1].texts("user")[-1]
    assert len(said(gateway)) == 3
    platform.say("!status", room=pair)
    eventually(lambda: len(platform.shown(pair)) == 2)
    assert len(said(gateway)) == 3


@fast
def test_invitations_are_taken_only_from_those_who_may_talk_or_pair(gateway, platform, monkeypatch):
    monkeypatch.setattr(invites, "MAX_STRANGERS", 1)
    other = platform.register(f"other{uuid.uuid4().hex[:8]}")["user_id"]
    connect(gateway, platform, keys())
    group = platform.new_room(platform.stranger)
    crowd = platform.new_room(
        platform.stranger, direct=True, invite=[platform.person, platform.bot]
    )
    eventually(lambda: platform.members(crowd)[platform.bot] == "leave")
    first = platform.new_room(platform.stranger, direct=True)
    platform.wait_until_joined(first)
    platform.wait_until_joined(second := platform.new_room(platform.stranger, direct=True))
    late = platform.new_room(other, direct=True)
    platform.say("while I was not let in", sender=other, room=late)
    eventually(lambda: f"not joining {late}" in gateway.log)
    assert f"not joining {group} for {platform.stranger}" in gateway.log
    assert platform.as_bot("GET", "/joined_rooms")["joined_rooms"] == [second]
    gateway.configure(keys(allowFrom=[other]))
    platform.wait_until_joined(late)
    echoed(platform, "now", late, sender=other)
    assert said(gateway) == ["now"] and not platform.has_joined(group)


@fast
def test_nothing_goes_in_plain_once_a_room_is_encrypted(gateway, platform):
    connect(gateway, platform, keys())
    room = platform.new_room(direct=True, encrypted=False)
    (gateway.workspace / "dot.png").parent.mkdir(parents=True, exist_ok=True)
    (gateway.workspace / "dot.png").write_bytes(PIXEL)
    (gateway.workspace / "word.ogg").write_bytes(b"OggS sound")
    gateway.model.expect("MEDIA:dot.png", "MEDIA:word.ogg", "[NO_REPLY]")
    platform.say("", room=room, file=("plain.txt", b"figures"))
    assert eventually(lambda: platform.shown(room))[0].content["msgtype"] == "m.image"
    assert next(gateway.workspace.glob("uploads/*/plain.txt")).read_bytes() == b"figures"

    def encrypt_during_the_upload(path):
        if path.endswith("/upload") and "media" in path and room not in platform.encrypted:
            route = f"/rooms/{room}/state/m.room.encryption/"
            platform.as_user(platform.person, "PUT", route, MEGOLM)
            platform.encrypted.add(room)

    platform.before = encrypt_during_the_upload
    platform.say("say it", room=room)
    voice = eventually(lambda: platform.shown(room)[1:])[0]
    assert voice.file == ("word.ogg", b"OggS sound") and b"OggS" not in platform.uploads[-1]
    assert {"file", "org.matrix.msc3245.voice"} <= voice.content.keys()
    assert not {"url", "org.matrix.msc1767.audio"} & voice.content.keys()
    platform.say("thanks", room=room)
    eventually(lambda: platform.reactions)
    unseen = platform.new_room()
    platform.wait_until_joined(unseen)
    body = {"to": f"matrix:{unseen}", "message": "a reminder"}
    assert gateway.http.post("/api/send", json=body).json()["state"] == "delivered"
    assert [kind for _, kind, _ in platform.posted] == ["m.room.message", *["m.room.encrypted"] * 3]


@fast
def test_new_device_gets_the_key_and_whoever_left_does_not(gateway, platform):
    connect(gateway, platform, keys())
    room, phone = platform.group, f"{platform.person} {uuid.uuid4().hex}"
    platform.wait_until_joined(room)
    first = echoed(platform, "one", room, mention=True)
    platform.as_user(phone, "GET", "/account/whoami")
    second = echoed(platform, "two", room, mention=True, sender=phone)
    for reader in (phone, platform.stranger):
        assert platform.ask(reader, "read", room=room, id=second.id)[1]["body"] == "echo: two"
    platform.as_user(phone, "POST", "/logout", {})
    third = echoed(platform, "three", room, mention=True)
    platform.as_user(platform.stranger, "POST", f"/rooms/{room}/leave", {})
    fourth = echoed(platform, "four", room, mention=True)
    used = [platform.event(m.id)["content"]["session_id"] for m in (first, second, third, fourth)]
    assert used[0] == used[1] and len(set(used)) == 3


@fast
@pytest.mark.parametrize(("name", "count"), [("msgs", 2), ("ms", 3)])
def test_key_is_replaced_as_often_as_the_room_asks(gateway, platform, name, count):
    connect(gateway, platform, keys())
    room = platform.new_room(direct=True, rules=MEGOLM | {f"rotation_period_{name}": 2})
    for text in ("one", "two", "three"):
        echoed(platform, text, room)
    assert len({content["session_id"] for _, _, content in platform.posted}) == count


@fast
def test_message_waits_for_its_key_across_a_restart_and_its_sender_is_told(gateway, platform):
    gateway.set_time("2030-01-01T10:00+00:00")
    connect(gateway, platform, keys() | ONE_BY_ONE)
    platform.wait_until_joined(platform.chat_of(platform.person))
    platform.ask(platform.person, "hold_keys")
    try:
        ids = [platform.say(text) for text in ("too old", "too old as well")]
        acknowledged(platform, ids[-1])
        gateway.set_time("2030-01-01T10:40+00:00")
        ids = [platform.say(text) for text in ("regretted", "first", "second")]
        platform.delete_said(ids[0])
        platform.wait_for("could not decrypt")
        acknowledged(platform, ids[-1])
        gateway.stop()
        gateway.set_time("2030-01-01T11:10+00:00")
        syncs = platform.requests.count("/_matrix/client/v3/sync")
        connect(gateway, platform)
        eventually(lambda: platform.requests.count("/_matrix/client/v3/sync") > syncs + 2)
    finally:
        platform.ask(platform.person, "release_keys")
    platform.wait_for("echo: second")
    assert said(gateway) == ["first", "second"]
    assert "无法解密" in platform.texts()[0] and len(platform.texts()) <= 4


@fast
def test_malformed_forged_and_repeated_events_cost_only_themselves(gateway, platform):
    connect(gateway, platform, keys(groupPolicy="open", requireMention=False) | ONE_BY_ONE)
    room, stranger = platform.group, platform.stranger
    platform.wait_until_joined(room)
    original = platform.say("mine", room=room)
    platform.wait_for("echo: mine", room)
    sealed = platform.event(original)["content"]
    for user in (platform.person, stranger):
        route = f"/rooms/{room}/send/m.room.encrypted/{uuid.uuid4().hex}"
        platform.as_user(user, "PUT", route, sealed)
    platform.edit_said(original, "forged", sender=stranger)
    platform.send(room, {"msgtype": "m.notice", "body": "from another bot"})
    for content in ([], "text", {"m.relates_to": {"rel_type": "m.replace", "event_id": "$../x"}}):
        platform.add_to_sync(
            room, {"event_id": "$odd", "type": "m.room.message", "content": content}
        )
    of_no_type = {platform.published_keys()[0]: {"type": -1, "body": ""}}
    for ciphertext in (7, of_no_type):
        platform.send_to_bot(stranger, {"sender_key": "A" * 43, "ciphertext": ciphertext})
    platform.send_key_of_new_device(
        platform.register(f"other{uuid.uuid4().hex[:8]}")["user_id"], garbled=True
    )
    platform.say("odd reply", room=room, reply_to=Shown(id="$no/such?event", chat=room))
    echoed(platform, "last", room)
    assert said(gateway) == ["mine", "odd reply", "last"]
    assert "reconnecting" not in gateway.log and "opening a new session" not in gateway.log


@fast
def test_device_with_a_malformed_key_costs_only_itself(gateway, platform):
    user = platform.register(f"odd{uuid.uuid4().hex[:8]}")
    name, id = user["user_id"], user["device_id"]
    device = {
        "user_id": name,
        "device_id": id,
        "algorithms": [],
        "keys": {f"curve25519:{id}": "A" * 43, f"ed25519:{id}": "A" * 44},
        "signatures": {name: {f"ed25519:{id}": "A" * 86}},
    }
    platform.call(user["access_token"], "POST", "/keys/upload", {"device_keys": device})
    connect(gateway, platform, keys())
    platform.wait_until_joined(room := platform.new_room(invite=[platform.bot, name]))
    echoed(platform, "hello", room, mention=True)


@fast
def test_strangers_keys_push_out_only_each_other(gateway, platform, monkeypatch):
    def records_after_keys_from_new_devices():
        for _ in range(4):
            platform.send_key_of_new_device(platform.stranger)
        echoed(platform, uuid.uuid4().hex)
        with closing(sqlite3.connect(gateway.home / "store" / "gateway.db")) as store:
            return sum(" sealed " in line for line in store.iterdump())

    monkeypatch.setattr(key_store, "MAX_UNTRUSTED", 4)
    connect(gateway, platform, keys())
    echoed(platform, "hello")
    assert records_after_keys_from_new_devices() == records_after_keys_from_new_devices() > 4


@fast
def test_device_that_opens_a_new_session_is_given_the_room_key_again(gateway, platform):
    connect(gateway, platform, keys())
    room = echoed(platform, "one").chat
    platform.ask(platform.person, "lose_keys_from", user=platform.bot)
    echoed(platform, "two", room)


@fast
def test_broken_session_with_a_device_is_replaced(gateway, platform):
    def garble(sync):
        if not (events := sync.get("to_device", {}).get("events")):
            return platform.inject.append(garble)
        for part in events[0]["content"]["ciphertext"].values():
            part["body"] = part["body"][:-8] + "AAAAAAAA"
        return None

    connect(gateway, platform, keys())
    platform.wait_until_joined(room := platform.chat_of(platform.person))
    platform.inject.append(garble)
    platform.say("lost")
    eventually(lambda: any("/sendToDevice/" in each for each in platform.requests))
    platform.ask(platform.person, "discard_session", room=room)
    echoed(platform, "again")
    assert "opening a new session" in gateway.log


@fast
def test_message_is_read_though_the_one_time_keys_ran_out_during_a_stop(gateway, platform):
    def unused_keys():
        return platform.as_bot("POST", "/keys/upload", {})["one_time_key_counts"][
            "signed_curve25519"
        ]

    connect(gateway, platform, keys())
    gateway.stop()
    claim = {"one_time_keys": {platform.bot: {platform.device: "signed_curve25519"}}}
    for _ in range(unused_keys()):
        platform.as_bot("POST", "/keys/claim", claim)
    platform.say("still there?")
    connect(gateway, platform)
    platform.wait_for("echo: still there?")
    assert unused_keys() == 50


@fast
def test_reply_to_an_edited_message_quotes_its_last_words(gateway, platform):
    connect(gateway, platform, keys())
    platform.edit_said(id := platform.say("on Monday", group=True), "on Friday")
    platform.say_in_reply("when?", id)
    platform.wait_for("when?", platform.group)
    assert "In reply to:\n> person: on Friday" in gateway.model.requests[-1].texts("user")[-1]


@fast
def test_message_that_cannot_be_stored_is_read_again_and_a_stop_passes_it(gateway, platform):
    connect(gateway, platform, keys())
    plain = platform.new_room(direct=True, encrypted=False)
    platform.wait_until_joined(sealed := platform.chat_of(platform.person))
    gateway.model.expect(Say("Never said.", until=threading.Event()))
    acknowledged(platform, platform.say("first", room=plain))
    eventually(lambda: gateway.model.requests)
    with unwritable(gateway):
        platform.say("second", room=plain)
        platform.say("!stop", room=plain)
        platform.wait_for("Stopping", plain)
        platform.say("third", room=sealed)
        gateway.advance_until(lambda: "disk is full" in (health(gateway, platform)["error"] or ""))
    gateway.advance_until(
        lambda: platform.texts(sealed) and "echo: second" in platform.texts(plain)
    )
    assert sorted(said(gateway)) == ["first", "second", "third"]


@fast
def test_password_keeps_its_device_and_replaces_one_that_is_signed_out(gateway, platform):
    connect(gateway, platform, keys(**BY_PASSWORD))
    echoed(platform, "one")
    (device,) = trust_in_bot(platform)
    gateway.stop()
    connect(gateway, platform)
    echoed(platform, "two")
    assert platform.requests.count("/_matrix/client/v3/login") == 1
    checked = MatrixSettings(**platform.config() | BY_PASSWORD)
    assert anyio.run(MatrixChannel(checked, None).check)
    listed = {each["device_id"] for each in platform.as_bot("GET", "/devices")["devices"]}
    assert listed == {platform.device, device}
    identifier = {"type": "m.id.user", "user": platform.bot}
    auth = {"type": "m.login.password", "identifier": identifier, "password": PASSWORD}
    platform.as_bot("DELETE", f"/devices/{quote(device)}", {"auth": auth})
    platform.say("!status")
    eventually(lambda: "has ended the login" in gateway.log)
    gateway.advance(5)
    eventually(lambda: [*trust_in_bot(platform).values()] == ["cross-signed-tofu"])
    echoed(platform, "three")
    stored = b"".join(each.read_bytes() for each in gateway.home.glob("store/gateway.db*"))
    assert b"syt_" not in stored and PASSWORD.encode() not in stored


@fast
def test_lost_store_and_dead_token_are_mended_by_a_login(gateway, platform):
    refused = log_in(gateway, platform, password="wrong")
    assert refused.returncode and "check the user id and the password" in refused.stderr
    assert log_in(gateway, platform).returncode == 0
    connect(gateway, platform, keys(allowFrom=[platform.person]))
    echoed(platform, "one")
    gateway.stop()
    shutil.rmtree(gateway.home / "store")
    assert "the store is lost" in failure(gateway.start(), platform)
    gateway.stop()
    assert "Replace it?" not in log_in(gateway, platform).stdout
    connect(gateway, platform)
    echoed(platform, "two")
    assert [*trust_in_bot(platform).values()] == ["cross-signed-tofu"] * 2
    assert said(gateway) == ["one", "two"]
    block = gateway.config["channels"]["matrix"]
    assert not any(block[key] in gateway.log for key in ("accessToken", "crossSigningKey"))
    platform.as_bot("POST", "/logout/all", {})
    gateway.stop()
    assert "channel login matrix" in failure(gateway.start(), platform)


@fast
def test_identity_of_another_program_is_replaced_only_on_request(gateway, platform):
    connect(gateway, platform, keys())
    gateway.stop()
    assert "Replace it?" in log_in(gateway, platform, "no").stdout
    channel = MatrixChannel(MatrixSettings(**gateway.config["channels"]["matrix"]), None)
    assert anyio.run(channel.check) and "not cross-signed" in str(channel.setup_warnings)
    assert trust_in_bot(platform) == {platform.device: "cross-signed-tofu"}
    assert log_in(gateway, platform, "yes").returncode == 0
    connect(gateway, platform)
    echoed(platform, "hello")
    assert "not cross-signed" not in gateway.log


@fast
@pytest.mark.parametrize("credentials", [{}, BY_PASSWORD], ids=["token", "password"])
def test_restored_store_answers_nothing_twice_and_uses_no_old_keys(gateway, platform, credentials):
    def restore():
        gateway.stop()
        assert gateway.cli("restore", "--force", archive).returncode == 0

    archive, plain = str(gateway.folder / "a.tgz"), platform.new_room(direct=True, encrypted=False)
    connect(gateway, platform, keys(**credentials))
    platform.wait_until_joined(plain)
    echoed(platform, "one", plain)
    settle(gateway)
    assert gateway.cli("backup", archive).returncode == 0
    acknowledged(platform, platform.say("two", room=plain))
    platform.wait_for("echo: two", plain)
    restore()
    platform.say("three", room=plain)
    connect(gateway, platform)
    platform.wait_for("echo: three", plain)
    acknowledged(platform, platform.say("four"))
    platform.wait_for("echo: four")
    restore()
    if credentials:
        connect(gateway, platform)
        echoed(platform, "five")
    else:
        assert "backup is restored" in failure(gateway.start(), platform)
    assert platform.texts(plain) == ["echo: one", "echo: two", "echo: three"]
