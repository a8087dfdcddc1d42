"""What the tests of the WeChat channel share."""

import sqlite3
from contextlib import closing

import pytest

from pi_gateway.gateway.testing import eventually
from pi_gateway.plugins.wechat import sending

from .wechat import WeChat


@pytest.fixture
def platform(request, monkeypatch):
    """The stand-in. A daemon in this process sends without a pause, and is not throttled."""
    with WeChat() as wechat:
        if request.node.get_closest_marker("fast"):
            monkeypatch.setattr(sending, "PACE_SECONDS", 0)
            wechat.throttles = False
        yield wechat


def greet(platform, sender=""):
    """Write to the bot, and wait for the answer, which leaves nine sends."""
    before = len(platform.shown(sender))
    platform.say("hi", sender=sender)
    eventually(lambda: len(platform.shown(sender)) > before)


def post(gateway, chat, text, **fields):
    """Send a message that nobody has asked for, and return how it stands."""
    body = {"to": f"wechat:{chat}", "message": text, **fields}
    return gateway.http.post("/api/send", json=body).json()["state"]


def why_held(gateway):
    return "".join(each["error"] for each in gateway.status()["outbox"]["held"])


def stored(gateway):
    """Return what the channel has stored, as JSON by key."""
    with closing(sqlite3.connect(gateway.home / "store/gateway.db")) as store:
        return dict(store.execute("SELECT key, value FROM storage WHERE space LIKE '%wechat'"))
