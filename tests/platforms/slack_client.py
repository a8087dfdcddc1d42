"""Running Slack's channel against the stand-in, without a daemon."""

import json
from contextlib import asynccontextmanager

import anyio
import pytest

from pi_gateway.core import Address
from pi_gateway.plugins.slack import listener
from pi_gateway.plugins.slack.channel import SlackChannel
from pi_gateway.plugins.slack.settings import SlackSettings

from .slack import Slack

DIRECT = Address("slack", "D0PERSON")


class Storage(dict):
    async def get(self, key):
        return json.loads(super().get(key, "null"))

    async def put(self, key, value):
        self[key] = json.dumps(value)


class Link:
    commands = {"stop": None, "help": None}

    def __init__(self):
        self.received = []
        self.deletions = []
        self.contacts = 0

    @property
    def texts(self):
        return [each.text for each in self.received]

    def alive(self):
        self.contacts += 1

    async def admits(self, sender):
        return True

    async def receive(self, incoming):
        self.received.append(incoming)

    async def deleted(self, chat, id):
        self.deletions.append((chat, id))


@pytest.fixture
def platform():
    with Slack() as stand_in:
        yield stand_in


@pytest.fixture
def storage():
    return Storage()


@pytest.fixture
async def channel(platform, storage, monkeypatch):
    monkeypatch.setattr(listener, "_LOOK_UP_SECONDS", 20)  # The machine may be busy.
    made = SlackChannel(SlackSettings.model_validate(platform.config()), storage)
    yield made
    await made.close()


async def until(check):
    with anyio.fail_after(30):
        while not check():  # noqa: ASYNC110
            await anyio.sleep(0.01)


@asynccontextmanager
async def listening(channel, platform):
    await until(lambda: not platform.sockets)
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(channel.run, link := Link())
        await until(lambda: link.contacts)
        yield link
        tasks.cancel_scope.cancel()


async def heard(platform, *ids):
    await until(lambda: all(map(platform.acknowledged, ids)))
