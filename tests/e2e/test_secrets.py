"""The gateway's own secrets reach nobody through what a model or a plugin says."""

import json

import pytest
from platforms.telegram import Telegram
from support import install_plugin, of_type, send, write

from pi_gateway.core.text.secret_mask import MASK
from pi_gateway.gateway.testing import Call, Say
from pi_gateway.gateway.testing.conformance import connect

pytestmark = pytest.mark.fast

TELLING = """
SECRET = "a-token-for-tests"

@hookimpl
def register_commands(self):
    async def tell(turn, argument):
        for length in range(len(self.SECRET) + 1):
            self.context.preview(turn, f"It is {self.SECRET[:length]}")
        await self.context.emit(turn, Activity("own", {}))
        await self.context.say(turn, f"It is {self.SECRET}", options=[self.SECRET])
        await self.context.send(Address("api", "other"), self.SECRET)
        return f"Once more: {self.SECRET}"

    return [ChatCommand(name="tell", help="", run=tell)]

@hookimpl(tryfirst=True)
def format_status(self, activity):
    return Wording(self.SECRET, {"key": self.SECRET}) if activity.kind == "own" else None

@hookimpl
def review_reply(self, reply):
    return reply.with_text(reply.text.replace("+", ""))
"""


def test_every_kind_of_secret_is_masked_in_previews_replies_and_the_transcript(gateway, model):
    keys = {
        "gateway": {"auth": {"token": None}},
        "agent": {"localModel": {"apiKey": "sk-local-5f2c9"}},
        "channels": {"telegram": {"enabled": False, "botToken": "77:AAH-off_but_still_valid"}},
    }
    generated = gateway.start(keys).http.headers["Authorization"].removeprefix("Bearer ")
    text = f"Keys: {generated} sk-local-5f2c9 AAH-off_but_still_valid."
    model.expect(Say(list(f"First. {text}"), [send(f"Sent. {text}")]), Say(list(text)))
    events = list(gateway.stream("go"))
    masked = f"Keys: {MASK} {MASK} {MASK}."
    assert events[-1]["messages"] == [f"First. {masked}", f"Sent. {masked}", masked]
    assert "".join(each["text"] for each in of_type(events, "delta")) == f"First. {masked}{masked}"
    assert generated not in json.dumps([events, gateway.transcript()])


def test_secret_is_masked_in_all_that_a_plugin_shows_or_joins(gateway, model):
    install_plugin(gateway, "telling", TELLING)
    events = list(gateway.start().stream("/tell"))
    assert events[-1]["messages"] == [f"It is {MASK}", f"Once more: {MASK}"]
    assert of_type(events, "status")[0]["text"] == MASK
    assert of_type(events, "message")[0]["options"] == [MASK]
    assert "a-token" not in json.dumps([events, gateway.transcript()])
    model.expect("It is a-token-+for-tests.")
    assert gateway.chat("go")["reply"] == f"It is {MASK}."


def test_weak_secret_does_not_blot_out_an_ordinary_word(gateway, model):
    gateway.start({"gateway": {"auth": {"token": "postgres"}}})
    model.expect("Restart postgres. Its token is postgres.")
    assert gateway.chat("go")["reply"] == f"Restart postgres. Its token is {MASK}."


def test_chat_gets_a_masked_caption_and_no_file_that_holds_a_secret(gateway, model):
    with Telegram() as telegram:
        connect(gateway, telegram)
        write(gateway.workspace / "copy.json", telegram.token)
        write(gateway.workspace / "notes.txt", "Tea at five.")
        notes = Call("send_media", {"path": "notes.txt", "caption": f"Bot {telegram.token}"})
        model.expect(notes, "MEDIA:copy.json")
        telegram.say("go")
        telegram.wait_for("was not sent: it holds one of the gateway's secrets")
        assert telegram.texts()[0] == f"Bot {MASK}"
        assert [each.file[0] for each in telegram.shown() if each.file] == ["notes.txt"]
