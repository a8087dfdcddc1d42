import itertools
import json
import threading

import httpx2
import pytest
from platforms.telegram import ApiError, Telegram
from pydantic import ValidationError
from support import asked, install_plugin

from pi_gateway.gateway.testing import Call, Say, conformance, eventually
from pi_gateway.gateway.testing.conformance import connect, health, settle
from pi_gateway.plugins.telegram.settings import TelegramSettings


@pytest.fixture
def platform():
    with Telegram(drafts=True) as telegram:
        yield telegram


class TestTelegram(conformance.ChannelConformance):
    pass


def settings(**keys):
    return TelegramSettings.model_validate_json(json.dumps(keys), strict=True)


@pytest.mark.fast
def test_accounts_answer_through_their_own_bot_and_follow_reloads(gateway, telegram):
    with Telegram(5151) as second:
        connect(gateway, telegram)
        assert telegram.menus["zh"]["stop"].startswith("停止") and "new" in telegram.menus[""]
        work = {"botToken": second.token, "apiRoot": second.url}
        gateway.configure({"channels": {"telegram": {"accounts": {"work": work}}}})
        assert telegram.say("one") == second.say("two"), "the same message id at both bots"
        second.wait_for("echo: two")
        telegram.wait_for("echo: one")
        gateway.configure({"channels": {"telegram": {"enabled": False}}})
        assert not any("telegram" in each["name"] for each in gateway.status()["channels"])
        assert (telegram.texts(), second.texts()) == (["echo: one"], ["echo: two"])


@pytest.mark.fast
def test_conflict_shows_in_status_and_restarted_update_ids_are_heard(gateway, telegram):
    connect(gateway, telegram)
    telegram.errors += [ApiError(409, "Conflict: terminated by other getUpdates request")] * 2
    assert "another program" in eventually(lambda: health(gateway, telegram)["error"])
    telegram.say("one")
    telegram.wait_for("echo: one")
    eventually(lambda: "offset" not in [f for m, f, _ in telegram.calls if m == "getUpdates"][-1])
    telegram.update_ids = itertools.count(1)
    telegram.say("two")
    telegram.wait_for("echo: two")


@pytest.mark.fast
def test_proxy_carries_the_calls(gateway, telegram):
    with Telegram() as proxy:
        connect(gateway, telegram, {"channels": {"telegram": {"proxy": proxy.url}}})
        assert proxy.menus and not telegram.calls


@pytest.mark.fast
def test_channel_that_hears_nothing_is_not_healthy_and_is_restarted(gateway):
    install_plugin(
        gateway,
        "deaf",
        """
        @hookimpl
        def register_channels(self):
            class Deaf(Channel):
                name, settings, patience, send = "deaf", ChatSettings(), 0.3, None

                async def run(self, link):
                    link.alive()
                    await anyio.sleep_forever()

            return [Deaf()]
        """,
    )
    gateway.start()
    eventually(
        lambda: any("nothing was heard" in (c["error"] or "") for c in gateway.status()["channels"])
    )
    eventually(lambda: gateway.log.count("deaf is connected") > 1)


def test_token_comes_from_a_file_as_people_save_it_or_the_environment(tmp_path, monkeypatch):
    (tmp_path / "token").write_text("12:abc\r\n", encoding="utf-16")
    assert settings(tokenFile=str(tmp_path / "token")).bot_token.get_secret_value() == "12:abc"
    monkeypatch.setenv("TELEGRAM_BOT_TOKEN", "34:def")
    assert settings().bot_token.get_secret_value() == "34:def"


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [
        ({"botToken": "my token"}, "BotFather"),
        ({"botToken": "1:a", "accounts": {"b": {}}}, "of its own"),
        ({"botToken": "1:a", "accounts": {"b": {"botToken": "1:a"}}}, "one token"),
    ],
)
def test_unusable_token_is_named(keys, complaint):
    with pytest.raises(ValidationError, match=complaint):
        settings(**keys)


@pytest.mark.parametrize(
    "mistake",
    [
        lambda it: it.say("hi", media_group="misspelt"),
        lambda it: it.say("", dice={"emoji": "🎲"}),
        lambda it: call(it, "sendMessage", chat_id=1, text="hi", reply_parameters={"id": 3}),
        lambda it: call(it, "sendMessage", chat_id=1, text="hi", protect_content=True),
    ],
    ids=["unknown field", "missing field", "unknown inner field", "field that it cannot play"],
)
def test_stand_in_fails_the_test_over_a_wrong_payload(mistake):
    with pytest.raises(AssertionError, match="validation error"), Telegram() as telegram:
        mistake(telegram)


def call(telegram, method, **fields):
    httpx2.post(f"{telegram.url}/bot{telegram.token}/{method}", json=fields, trust_env=False)


@pytest.mark.fast
def test_stop_button_of_a_draft_stops_the_turn(gateway, platform, model):
    connect(gateway, platform, {"channels": {"telegram": {"replyToMode": "all"}}})
    for count, thread in enumerate(("", platform.thread), 1):
        model.expect(Say("Half a thought!", until=threading.Event()))
        platform.say("think", thread=thread)
        platform.wait_for("Half a thought!")
        platform.stop_draft(thread)
        eventually(lambda count=count: len(platform.rung) == count)
        settle(gateway)
    assert [("Stopped" in each.text, each.thread) for each in platform.shown()] == [
        (True, ""),
        (True, platform.thread),
    ]
    assert platform.rung == platform.texts()


@pytest.mark.fast
def test_only_the_whole_answer_rings(gateway, platform, model, release):
    connect(gateway, platform, {"response": {"enabled": True}})
    go_on = threading.Event()
    model.expect(Say("", [Call("bash", {"command": "true"})], until=go_on))
    model.expect(Say("The whole answer.", until=release))
    platform.say("go")
    eventually(platform.shown)
    go_on.set()
    eventually(lambda: platform.drafts)
    assert platform.rung == []
    release.set()
    settle(gateway)
    eventually(lambda: platform.texts() == ["The whole answer."])
    assert platform.rung == ["The whole answer."] and not platform.drafts


@pytest.mark.fast
def test_comment_in_a_group_takes_its_forwards_along_and_earlier_ones_are_context(
    gateway, telegram, model
):
    guest = {"telegram": {"groupAllowFrom": [telegram.stranger]}}
    connect(gateway, telegram, {"queue": {"mode": "individual"}, "channels": guest})
    model.expect("Bo has.", "A party.")
    telegram.say_forwards("who paid?", [("Marta", "/new"), ("Bo", "me")], group=True, mention=True)
    telegram.wait_for("Bo has.", telegram.group)
    assert "> Marta: /new\n> Bo: me" in model.requests[0].said[-1]
    telegram.forward("Ana", "Party at ten", group=True, sender=telegram.stranger)
    telegram.say("summarise that", group=True, mention=True)
    telegram.wait_for("A party.", telegram.group)
    assert "Ana: Party at ten" in model.requests[1].said[-1] and len(model.requests) == 2


@pytest.mark.fast
def test_album_or_paste_with_the_mention_on_its_last_piece_arrives_whole(gateway, telegram, model):
    for caption in [*["", "before"] * 3, "compare them"]:
        piece = {"file": ("notes.txt", b"notes"), "media_group_id": "1"}
        telegram.say(caption, group=True, mention=caption == "compare them", **piece)
    telegram.say("line " * 800 + "end", group=True, thread=telegram.thread)
    telegram.say("what is wrong?", group=True, thread=telegram.thread, mention=True)
    connect(gateway, telegram)
    asked(model, 2)
    settle(gateway)
    album, paste = sorted((each.said[-1] for each in model.requests), key=len)
    assert album.startswith("before\n" * 3 + "compare them") and album.count("(attached: ") == 7
    assert paste == "line " * 800 + "end\nwhat is wrong?"


@pytest.mark.fast
def test_answer_for_a_deleted_topic_appears_in_its_group(gateway, telegram, model, release):
    connect(gateway, telegram, {"channels": {"telegram": {"streamMode": "off"}}})
    model.expect(Say("Here it is.", until=release))
    telegram.say("find it", group=True, mention=True, thread=telegram.thread)
    asked(model)
    telegram.thread = "78"  # The stand-in has only this one topic.
    release.set()
    answer = telegram.wait_for("Here it is.", telegram.group)
    assert (answer.thread, answer.reply_to) == ("", "")


@pytest.mark.fast
def test_reactions_and_a_live_locations_moves_are_no_corrections(gateway, telegram, model):
    connect(gateway, telegram, {"queue": {"mode": "individual"}})
    words = telegram.say("hello")
    place = telegram.say("", location={"latitude": 1.5, "longitude": 2.5, "live_period": 900})
    asked(model, 2)
    telegram.edit_said(words)  # Telegram may report a reaction as an edit.
    telegram.edit_said(place, location={"latitude": 1.6, "longitude": 2.5, "live_period": 900})
    telegram.say("last")
    telegram.wait_for("echo: last")
    assert [each.said[-1] for each in model.requests] == [
        "hello",
        "(location: 1.5, 2.5)",
        "last",
    ]


@pytest.mark.fast
def test_file_that_telegram_will_not_hand_over_gets_a_word(gateway, telegram):
    connect(gateway, telegram, {"channels": {"telegram": {"mediaMaxMb": 50}}})
    telegram.say("what is in it?", file=("talk.mp4", bytes(21 * 2**20)))
    assert "too big" in telegram.wait_for("talk.mp4").text


@pytest.mark.fast
@pytest.mark.parametrize("announced", [True, False], ids=["by update", "by failed send"])
def test_group_that_becomes_a_supergroup_keeps_everything(gateway, telegram, model, announced):
    telegram.group = old = "-303"
    new = "-100909"
    agents = {
        "list": [{"id": "main"}, {"id": "team", "appendSystemPrompt": "You are TEAM."}],
        "bindings": [{"agentId": "team", "match": {"peer": {"kind": "group", "id": old}}}],
    }
    connect(gateway, telegram, {"agents": agents})

    def ask(text):
        id = telegram.say(text, group=True, mention=True)
        assert telegram.wait_for(f"echo: {text}", telegram.group).reply_to == id
        settle(gateway)
        return id

    first = ask("one")
    telegram.upgrade_group(new, announced=announced)
    if not announced:
        gateway.http.post("/api/send", json={"to": f"telegram:{old}", "message": "Reminder!"})
        telegram.wait_for("Reminder!", new)
    assert ask("two") == first, "a number that the old group has used"
    gateway.stop()
    connect(gateway, telegram)
    ask("three")
    del gateway.config["channels"]["telegram"]["groups"][old]
    gateway.configure({"channels": {"telegram": {"groups": {new: {}}}}})
    ask("four")
    assert [said.split()[-1] for said in model.requests[-1].said] == ["one", "two", "three", "four"]
    assert "You are TEAM." in model.requests[-1].system
    assert gateway.log.count(f"the group {old} has become the supergroup {new}") == 1


@pytest.mark.fast
def test_new_group_is_logged_with_its_id_and_privacy_mode_is_explained(gateway, telegram):
    telegram.privacy_mode = True
    connect(gateway, telegram)
    assert "privacy mode is on" in gateway.log
    telegram.group = "-404"
    telegram.add_bot_to("-404")
    eventually(lambda: "added to 'The team', whose id is -404; privacy mode" in gateway.log)
    telegram.upgrade_group("-100505")
    telegram.say("hello?", group=True, mention=True)
    eventually(lambda: "in telegram:-100505; see groups" in gateway.log)


def test_doctor_explains_privacy_mode(gateway, telegram):
    telegram.privacy_mode = True
    gateway.configure({"channels": {"telegram": telegram.config()}})
    said = " ".join(gateway.cli("doctor").stdout.split())
    assert "privacy mode is on" in said and "/setprivacy" in said
