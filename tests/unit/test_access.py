import json

import pytest

from pi_gateway.core import Address, ChannelSettings, Sender
from pi_gateway.core.access import is_open_to_anyone, judge, needs_mention
from pi_gateway.core.questions import chosen_option
from pi_gateway.gateway.access import pairing, sign_in_codes
from pi_gateway.gateway.access.phone_link import phone_address
from pi_gateway.gateway.store.sqlite import open_sqlite

DIRECT = Sender(address=Address("chat", "7"), id="7")
IN_GROUP = Sender(address=Address("chat", "-5"), id="7", group=True, within=("server",))


def settings(keys):
    return ChannelSettings.model_validate_json(json.dumps(keys), strict=True)


@pytest.mark.parametrize(
    ("keys", "standing", "verdict"),
    [
        ({}, "unknown", "pair"),
        ({}, "paired", "allow"),
        ({"allowFrom": [7]}, "unknown", "allow"),
        ({"allowFrom": ["7"], "dmPolicy": "Allowlist"}, "unknown", "allow"),
        ({"dmPolicy": "allowlist"}, "paired", "deny"),
        ({"dmPolicy": "allowlist"}, "owner", "allow"),
        ({"dmPolicy": "open"}, "unknown", "allow"),
        ({"dmPolicy": "disabled", "allowFrom": [7]}, "owner", "deny"),
    ],
)
def test_direct_chat_follows_the_policy(keys, standing, verdict):
    assert judge(settings(keys), DIRECT, standing) == verdict


@pytest.mark.parametrize(
    ("keys", "standing", "verdict"),
    [
        ({}, "owner", "deny"),
        ({"groups": {"-5": {}}}, "paired", "allow"),
        ({"groups": {"-5": {}}, "dmPolicy": "open"}, "unknown", "deny"),
        ({"groups": {"-6": {}}}, "paired", "deny"),
        ({"groups": {"server": {"allowFrom": ["*"]}}}, "unknown", "allow"),
        ({"groups": {"*": {"allowFrom": [8]}}}, "paired", "deny"),
        ({"groups": {"*": {}, "-5": {"enabled": False}}}, "owner", "deny"),
        ({"groupAllowFrom": [7]}, "unknown", "allow"),
        ({"groupAllowFrom": [-5]}, "unknown", "allow"),
        ({"groupPolicy": "open"}, "unknown", "allow"),
        ({"groupPolicy": "disabled", "groups": {"-5": {}}}, "owner", "deny"),
    ],
)
def test_group_needs_an_entry_and_a_known_speaker(keys, standing, verdict):
    assert judge(settings(keys), IN_GROUP, standing) == verdict


def test_most_specific_entry_decides_about_mentions():
    groups = {"*": {"requireMention": True}, "server": {"requireMention": False}, "-5": {}}
    assert needs_mention(settings({}), IN_GROUP)
    assert not needs_mention(settings({"groups": groups}), IN_GROUP)


@pytest.mark.parametrize(
    "keys",
    [
        {"dmPolicy": "open"},
        {"allowFrom": ["*"]},
        {"groupPolicy": "open"},
        {"groups": {"*": {"allowFrom": ["*"]}}},
    ],
)
def test_every_way_of_opening_a_channel_is_noticed(keys):
    assert is_open_to_anyone(settings(keys)) and not is_open_to_anyone(settings({}))


@pytest.mark.anyio
async def test_codes_are_few_rarely_repeated_and_expire(tmp_path, monkeypatch):
    now = 1_000_000
    monkeypatch.setattr(pairing.time, "time", lambda: now)
    people = [Sender(address=Address("chat", id), id=id) for id in "abcd"]
    async with open_sqlite(tmp_path / "db") as store:
        book = pairing.Pairing(store)
        first, *_, fourth = [await book.apply(each, "en") for each in people]
        assert fourth is None and await book.apply(people[0], "en") is None
        now += pairing.REMINDER_SECONDS
        assert (await book.apply(people[0], "en")).code == first.code
        now += pairing.CODE_SECONDS
        assert await book.pending() == [] and await book.apply(people[3], "en")


def test_sign_in_code_needs_the_token_and_expires(monkeypatch):
    link = sign_in_codes.sign_in_link("http://localhost", "secret-token")
    code = link.partition("#code=")[2]
    assert "secret-token" not in link and sign_in_codes.is_valid(code, "secret-token")
    assert not sign_in_codes.is_valid(code, "other") and not sign_in_codes.is_valid("中", "other")
    monkeypatch.setattr(sign_in_codes.time, "time", lambda: 10**11)
    assert not sign_in_codes.is_valid(code, "secret-token")


@pytest.mark.parametrize(
    ("typed", "option"),
    [
        ("1", "Yes"),
        (" ２。", "No"),
        ("YES", "Yes"),
        ("同意", "Yes"),
        ("3", None),
        ("yes, but", None),
    ],
)
def test_typed_answer_names_an_option_or_nothing(typed, option):
    assert chosen_option(typed, ("Yes", "No")) == option


@pytest.mark.parametrize(
    ("bind", "listed", "expected"),
    [
        ("127.0.0.1", [], None),
        ("::1", ["localhost", "a.localhost", "127.0.0.2", "::1", "host.docker.internal"], None),
        ("127.0.0.1", ["192.168.1.5", "desk", "desk.local", "bad:port"], None),
        ("127.0.0.1", ["pi.example.org:8443"], "https://pi.example.org:8443"),
        ("127.0.0.1", ["http://pi.example.org"], "http://pi.example.org"),
        ("127.0.0.1", ["https://pi.example.org/pi/"], "https://pi.example.org/pi"),
        ("127.0.0.1", ["pi.example.org/a/b?c#d"], "https://pi.example.org/a/b"),
        ("127.0.0.1", ["desk.local:8080/pi"], "http://desk.local:8080/pi"),
        ("192.168.1.5", ["pi.example.org"], "https://pi.example.org"),
        ("192.168.1.5", [], "http://192.168.1.5:81"),
        ("fd00::5", [], "http://[fd00::5]:81"),
        ("0.0.0.0", ["desk.local"], "http://desk.local:81"),
    ],
)
def test_phone_is_given_only_an_address_that_it_can_reach(bind, listed, expected):
    assert phone_address(bind, 81, listed) == expected
