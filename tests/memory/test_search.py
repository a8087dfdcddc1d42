"""The ways into search, on the fake pi."""

import json
import sqlite3
from contextlib import closing
from datetime import date, timedelta

import pytest
from platforms.webchat import Webchat
from remembering import Chats, found, memory, search_history
from support import CONCISE, bash

from pi_gateway.gateway.testing import Say
from pi_gateway.gateway.testing.conformance import connect, settle

pytestmark = pytest.mark.fast

ANN, BOB = "red:ann", "red:bob"


def number_in(answer):
    return answer.split("**")[1]


def test_every_way_in_gives_the_date_the_surroundings_and_the_session(gateway, model):
    gateway.start(memory())
    model.expect("It is on port *5544*.")
    gateway.chat("Where is the staging database?", id="asked")
    gateway.chat("thanks")
    gateway.chat("a staging area", "other")
    today, yesterday = date.today(), date.today() - timedelta(1)

    (hit,) = found(gateway, "5544")
    assert (hit["sessionKey"], hit["id"], hit["role"]) == ("test", "asked", "assistant")
    assert hit["before"]["text"] == hit["title"] and hit["after"]["text"] == "thanks"
    assert hit["session"] and date.fromtimestamp(hit["time"]) == today
    assert len(found(gateway, "staging")) == 2 and len(found(gateway, "staging", limit=1)) == 1
    assert [each["text"] for each in found(gateway, "staging", sessionKey="other")] == [
        "a staging area"
    ]
    assert found(gateway, "staging", until=str(yesterday)) == []
    assert len(found(gateway, "", since="today")) == 6 and found(gateway, "") == []
    for bad in ({"since": "31/12/2026"}, {"limit": 0}, {"limit": "x"}):
        assert gateway.http.get("/api/search", params=bad).status_code == 400

    gateway.chat("/new")
    shown = gateway.chat("/search 5544 since:7d")["reply"]
    assert str(today) in shown and r"**It is on port \*5544\*.**" in shown and "thanks" in shown
    assert "Nothing" in gateway.chat("/search 5544 on:yesterday")["reply"]
    assert "not a date" in gateway.chat("/search 5544 since:1/2/26")["reply"]
    model.expect(search_history("databases", since=str(yesterday)), "ok")
    gateway.chat("where are the databases again?")
    (result,) = model.requests[-1].results
    assert str(today) in result and "> assistant: It is on port *5544*." in result
    assert "again" not in result
    assert found(gateway, "again")[0]["before"] is None  # That was in another session.
    gateway.chat("filler " * 300 + "zeppelin")
    assert "zeppelin" in gateway.cli("search", "zeppelin").stdout

    printed = gateway.cli("search", "staging", "database", "--session", "test").stdout
    assert str(today) in printed and "port *5544*" in printed and "area" not in printed
    assert json.loads(gateway.cli("search", "5544", "--json").stdout)["results"] == [hit]
    assert "not a date" in gateway.cli("search", "--since", "soon").stderr


def test_suppressed_text_commands_and_secrets_are_not_found(gateway, model):
    gateway.configure(CONCISE)
    gateway.start(memory())
    model.expect(Say("Muttering about zeppelins.", [bash("true")]), "Done.", "[NO_REPLY]")
    gateway.chat("my token is a-token-for-tests")
    gateway.chat("quiet")
    gateway.chat("/search aardvark")
    assert found(gateway, "zeppelins no_reply aardvark nothing") == []
    assert "a-token-for-tests" not in json.dumps(found(gateway, "token"))


def test_session_of_a_result_can_be_resumed_only_by_those_whose_it_is(gateway, model):
    (shop := gateway.folder / "shop").mkdir()
    chats = Chats(gateway, {"owners": [ANN]})
    chats.say(ANN, f"/project {shop}")
    chats.say(ANN, "the zeppelin plan")
    chats.say(ANN, "/project -")
    resume = f"/search resume {number_in(chats.reply(ANN, '/search zeppelin'))}"
    for account, where in ((BOB, {}), (ANN, {"group": "team"})):
        assert "no such result" in chats.reply(account, resume, **where)
    assert chats.reply(ANN, resume).endswith("the zeppelin plan")
    chats.say(ANN, "go", bash("pwd"))
    assert model.requests[-1].said[0] == "the zeppelin plan"
    assert model.requests[-1].results[0].strip() == str(shop)
    chats.link(ANN, "blue:ann")
    assert "only an owner" in chats.reply("blue:ann", resume)

    chats.say("blue:ann", "the submarine plan")
    chats.say(ANN, f"/search resume {number_in(chats.reply(ANN, '/search submarine'))}")
    chats.say(ANN, "go on")
    assert model.requests[-1].said == ["the submarine plan", "go on"]
    chats.say("blue:ann", "and here")
    assert model.requests[-1].said == ["the submarine plan", "and here"]


def test_transcripts_from_before_the_index_are_filled_in_and_their_sessions_found(gateway, model):
    chats = Chats(gateway, {"plugins": {"config": {"memory": {"enabled": False}}}})
    chats.say(ANN, 'the "zeppelin" plan')
    chats.say(ANN, "/new")
    chats.say(ANN, "another plan")
    with closing(sqlite3.connect(gateway.home / "store/gateway.db")) as db, db:
        db.execute("UPDATE transcript SET audience = NULL, session = NULL")
    gateway.configure(memory())
    assert "Nothing" in chats.reply(BOB, "/search zeppelin")
    chats.say(ANN, f"/search resume {number_in(chats.reply(ANN, '/search zeppelin'))}")
    chats.say(ANN, "go on")
    assert model.requests[-1].said == ['the "zeppelin" plan', "go on"]


def test_message_that_is_deleted_on_its_platform_is_no_longer_found(gateway):
    chats = Chats(gateway, {})
    chats.say(ANN, "oops, a zeppelin", group="team")
    assert found(gateway, "zeppelin")
    gateway.http.post("/unsay", json={"to": "red:team", "id": "1"}).raise_for_status()
    assert found(gateway, "zeppelin") == []


@pytest.mark.parametrize("scope", ["per-channel-peer", "per-peer", "main"])
def test_conversation_that_is_deleted_in_the_web_chat_is_no_longer_found(gateway, scope):
    with Webchat() as webchat:
        connect(gateway, webchat, memory() | {"session": {"dmScope": scope}})
        webchat.say("the zeppelin plan")
        webchat.wait_for("ok")
        settle(gateway)
        assert "the zeppelin plan" in gateway.chat("/search zeppelin")["reply"]
        chat = webchat.chat_of(webchat.person)
        gateway.http.delete(f"/api/webchat/chats/{chat}").raise_for_status()
    assert found(gateway, "zeppelin") == []
