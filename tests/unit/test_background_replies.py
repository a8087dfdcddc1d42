from dataclasses import replace
from types import SimpleNamespace

import pytest

from pi_gateway.core import Address, Background, Message, Reply, Turn
from pi_gateway.core.text.secret_mask import SecretMask
from pi_gateway.gateway.plugin_host.hooks import Hooks, Implementer
from pi_gateway.gateway.turns.review import review
from pi_gateway.plugins import concise_mode, heartbeat, no_reply

CHAT = Address("api", "inbox")
CONFIG = SimpleNamespace(mask=SecretMask([]))


@pytest.mark.anyio
@pytest.mark.parametrize("more", [[], [concise_mode]])
@pytest.mark.parametrize(
    ("sent", "closing", "delivered"),
    [
        ([], "[NO_REPLY]", []),
        (["🚀 Checking"], "HEARTBEAT_OK", []),
        (["🚀 Checking", "⏳ Half way"], "[NO_REPLY]", []),
        (["🚀 Checking", "Disk full", "Site down"], "HEARTBEAT_OK", ["Disk full\n\nSite down"]),
        (["Disk full", "🚀 Launch is at 9"], "", ["Disk full\n\n🚀 Launch is at 9"]),
        (["Disk full"], "2 checks ran", ["Disk full\n\n2 checks ran"]),
        (["Disk full"], "Disk full", ["Disk full"]),
    ],
)
async def test_background_turn_delivers_every_alert_and_no_progress(sent, closing, delivered, more):
    plugins = [each.plugin for each in (no_reply, heartbeat, *more)]
    hooks = Hooks(
        [Implementer(p.id, p.create(None, p.settings()), p.settings()) for p in plugins], 5
    )
    turn = Turn(Message(address=CHAT, text="", background=Background(label="job")))
    for kind, text in [
        ("narration", "Looking."),
        *(("sent", t) for t in sent),
        ("closing", closing),
    ]:
        state = SimpleNamespace(hooks=hooks, view=turn, config=CONFIG)
        reply = await review(state, Reply(kind, text, CHAT))
        turn = replace(turn, replies=(*turn.replies, reply))
    assert [reply.text for reply in turn.delivered] == delivered
