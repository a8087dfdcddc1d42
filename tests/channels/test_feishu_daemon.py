"""Everyday use of Feishu, through the running gateway."""

import pytest
from platforms.feishu import Feishu
from platforms.feishu_cards import ApiError
from platforms.feishu_people import post, words
from support import install_plugin

from pi_gateway.gateway.testing.conformance import PIXEL, connect, settle

pytestmark = pytest.mark.fast

OFFERS = """
@hookimpl
def review_reply(self, reply):
    from dataclasses import replace
    return replace(reply, options=("Go on",))
"""


@pytest.fixture
def platform(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    with Feishu() as feishu:
        yield feishu


def last_prompt(gateway):
    return gateway.model.requests[-1].texts("user")[-1]


def test_reply_that_quotes_stays_in_its_chat_and_its_conversation(gateway, platform):
    connect(gateway, platform)
    gateway.model.expect("Noted.", "Kyoto.")
    platform.say("I am in Kyoto")
    platform.say("where am I?", reply_to=platform.wait_for("Noted."))
    assert platform.wait_for("Kyoto.").thread == ""
    assert "I am in Kyoto" in gateway.model.requests[-1].said[0]


def test_pictures_in_rich_text_keep_their_places_among_the_words(gateway, platform):
    connect(gateway, platform)
    old, new = (
        {"tag": "img", "image_key": platform._keep("image", ("", PIXEL + end))}
        for end in (b"old", b"new")
    )
    platform.say("", content=post([words("Now:")], [new], [words("It was "), old, words("!")]))
    platform.wait_for("echo:")
    assert "Now:\n(image-1.jpg)\nIt was (image-2.jpg)!" in last_prompt(gateway)
    saved = {each.name: each.read_bytes()[-3:] for each in gateway.workspace.glob("uploads/*/*")}
    assert saved == {"image-1.jpg": b"new", "image-2.jpg": b"old"}


def test_file_that_feishu_will_not_serve_is_explained_and_its_caption_answered(gateway, platform):
    connect(gateway, platform)
    platform.errors["resource"] = ApiError(234037, "Downloaded file size exceeds limit.")
    platform.say("unpack it", file=("logs.zip", b"x"))
    platform.wait_for("echo: unpack it")
    assert "logs.zip" in platform.texts()[0] and "size exceeds" in platform.texts()[0]
    assert "size exceeds" in last_prompt(gateway)


def test_option_pressed_in_a_thread_is_answered_there_even_after_a_restart(gateway, platform):
    install_plugin(gateway, "offers", OFFERS)
    connect(gateway, platform)
    platform.say("plan it", group=True, mention=True, thread=platform.thread)
    offer = platform.wait_for("plan it", platform.group)
    settle(gateway)
    gateway.stop()
    connect(gateway, platform)
    platform.press(offer, offer.buttons["Go on"])
    assert platform.wait_for("echo: Go on", platform.group).thread == platform.thread
