"""A channel without a platform, for a gateway that runs in the test's own process."""

import math
import uuid
from collections import defaultdict

import anyio
import anyio.from_thread
import anyio.lowlevel
from support import install_plugin

from pi_gateway.core import Address, Channel, ChatSettings, Incoming, Sender
from pi_gateway.gateway.testing import eventually

_PLUGIN = """
@hookimpl
def register_channels(self):
    from platforms.paper import Paper

    return [Paper.installed]
"""


class Paper(Channel):
    """Notes every try with the daemon's time, and raises what ``faults`` holds for the chat."""

    name, settings, patience, limit = "paper", ChatSettings(), math.inf, 100
    link = None
    installed = None
    """The one that the plugin registers."""

    def __init__(self):
        self.is_reachable = True
        self.faults = defaultdict(list)
        """By chat, one for each try. None lets that try through."""
        self.tries = defaultdict(list)
        self.shown = defaultdict(list)

    def write(self, chat, text, **fields):
        """Write as a person, from the test's thread. It returns when the message is stored."""
        sender = Sender(address=Address(self.name, chat), id=chat, owner=True)
        incoming = Incoming(sender=sender, id=uuid.uuid4().hex, text=text, **fields)
        anyio.from_thread.run(eventually(lambda: self.link).receive, incoming, token=self.loop)

    async def run(self, link):
        self.loop, self.link = anyio.lowlevel.current_token(), link
        if self.is_reachable:
            link.alive()
        await anyio.sleep_forever()

    async def send(self, message):
        chat = message.to.chat
        fault = self.faults[chat].pop(0) if self.faults[chat] else None
        self.tries[chat].append((anyio.current_time(), message))
        if fault:
            raise fault
        self.shown[chat].append(message.text)
        return str(len(self.shown[chat]))


def install(gateway, monkeypatch, paper):
    """Have a gateway register a channel, and return that."""
    monkeypatch.setattr(Paper, "installed", paper)
    install_plugin(gateway, "paper", _PLUGIN)
    return paper
