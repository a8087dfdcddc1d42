"""Running the Feishu channel alone against its stand-in, with a link that records."""

import uuid
from contextlib import asynccontextmanager

import anyio

from pi_gateway.core import Address, Outgoing
from pi_gateway.gateway.testing import eventually
from pi_gateway.plugins.feishu.channel import FeishuChannel
from pi_gateway.plugins.feishu.settings import FeishuSettings

from .feishu import Feishu

DIRECT = Address("feishu", "oc_with_person")


@asynccontextmanager
async def channel_for(platform, **keys):
    channel = FeishuChannel(FeishuSettings.model_validate(platform.config() | keys))
    try:
        yield channel
    finally:
        await channel.close()


def outgoing(text, to=DIRECT, **more):
    return Outgoing(to=to, text=text, key=uuid.uuid4().hex, **more)


async def until(check):
    return await anyio.to_thread.run_sync(eventually, check)


class Link:
    def __init__(self):
        self.received, self.presses, self.contacts = [], [], 0
        self.storing = anyio.Lock()
        self.failures, self.deletions = [], []

    def alive(self):
        self.contacts += 1

    async def admits(self, sender):
        return sender.id == Feishu.person

    async def receive(self, incoming):
        async with self.storing:
            if self.failures:
                raise self.failures.pop()
            self.received.append(incoming)

    async def deleted(self, chat, id):
        self.deletions.append((chat, id))

    async def press(self, press):
        self.presses.append(press)
        return "Noted."

    async def got(self, id):
        return await until(lambda: next((each for each in self.received if each.id == id), None))


@asynccontextmanager
async def listening(channel):
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(channel.run, link := Link())
        await until(lambda: link.contacts)
        yield link
        tasks.cancel_scope.cancel()
