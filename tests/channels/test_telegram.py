import itertools
import json

import pytest
from platforms.telegram import ApiError, Telegram
from pydantic import ValidationError
from support import install_plugin

from pi_gateway.gateway.testing import conformance, eventually
from pi_gateway.gateway.testing.conformance import connect, health
from pi_gateway.plugins.telegram.settings import TelegramSettings
from pi_gateway.plugins.telegram.updates import UpdateReader

GROUP = {"message_id": 5, "from": {"id": 7}, "chat": {"id": -9, "type": "supergroup"}}


@pytest.fixture
def platform(telegram):
    return telegram


class TestTelegram(conformance.ChannelConformance):
    pass


def read(**fields):
    return UpdateReader("", "42", "pi_bot").incoming(GROUP | fields, {"status"})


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


@pytest.mark.parametrize(
    "fields",
    [{"message_thread_id": 1, "is_topic_message": True}, {"message_thread_id": 8}],
    ids=["general topic", "plain reply"],
)
def test_only_a_real_topic_is_a_thread(fields):
    assert read(text="hi", **fields).sender.address.thread == ""


def test_commands_are_ours_only_if_they_could_be():
    assert read(text="/status@other_bot") is None
    assert (read(text="/new@Pi_Bot now").text, read(text="/start").text) == ("/new now", "/help")
    assert read(text="/status").addressed and not read(text="/roll").addressed


def test_entities_are_counted_in_utf16():
    entities = [
        {"type": "mention", "offset": 2, "length": 7},
        {"type": "text_link", "offset": 10, "length": 3, "url": "https://example.com"},
    ]
    found = read(text="😀@pi_bot see it", entities=entities)
    assert found.addressed and found.text == "😀 see (https://example.com) it"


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


def test_forwarded_text_is_a_quotation_and_no_command():
    found = read(text="/status", forward_origin={"type": "user"})
    assert (found.text, found.quote, found.addressed) == ("(forwarded)", "/status", False)
