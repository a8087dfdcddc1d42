"""A channel without a platform, for a gateway that runs in the test's own process."""

import math
from collections import defaultdict

import anyio

from pi_gateway.core import Channel, ChatSettings


class Paper(Channel):
    """Notes every try with the daemon's time, and raises what ``faults`` holds for the chat."""

    name, settings, patience, limit = "paper", ChatSettings(), math.inf, 100
    installed = None
    """The one that the plugin registers."""

    def __init__(self):
        self.is_reachable = True
        self.faults = defaultdict(list)
        """By chat, one for each try. None lets that try through."""
        self.tries = defaultdict(list)
        self.shown = defaultdict(list)

    async def run(self, link):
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
