"""The Discord channel run against the stand-in, without a daemon."""

import json
from contextlib import asynccontextmanager

import anyio
import pytest

from pi_gateway.gateway.testing import eventually
from pi_gateway.plugins.discord.channel import DiscordChannel
from pi_gateway.plugins.discord.cursors import position_at
from pi_gateway.plugins.discord.settings import DiscordSettings


class Bot:
    """The channel without a daemon. This is its storage and its link."""

    def __init__(self, platform, **changes):
        self.stored, self.received, self.contacts = {}, [], 0
        self.deletions, self.trouble, self.commands = [], None, {}
        self.channel = DiscordChannel(settings_of(platform, **changes), self)

    async def get(self, key):
        return self.stored.get(key)

    async def put(self, key, value):
        self.stored[key] = value

    async def scan(self, prefix):
        return {key: v for key, v in self.stored.items() if key.startswith(prefix) and v}

    def alive(self):
        self.contacts += 1

    async def admits(self, sender):
        return True

    async def receive(self, incoming):
        if self.trouble:
            raise self.trouble
        self.received.append(incoming)

    async def deleted(self, chat, id):
        self.deletions.append((str(chat), id))

    async def __aenter__(self):
        return self

    async def __aexit__(self, *exception):
        await self.channel.close()

    def last_ran(self, seconds_ago):
        floor = position_at(self.channel._api.now() - seconds_ago)
        self.stored[f"{self.channel.identity}:floor"] = str(floor)

    @asynccontextmanager
    async def listening(self):
        contacts = self.contacts
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self.channel.run, self)
            await until(lambda: self.contacts > contacts)
            yield
            tasks.cancel_scope.cancel()

    async def fails(self, error, match=None):
        with pytest.RaisesGroup(pytest.RaisesExc(error, match=match), flatten_subgroups=True):
            await self.channel.run(self)

    async def heard(self, last):
        await until(lambda: self.received and self.received[-1].text == last)
        return [each.text for each in self.received]


def settings_of(platform, **changes):
    written = json.dumps(platform.config() | changes)
    return DiscordSettings.model_validate_json(written).per_account()[""]


async def until(check):
    await anyio.to_thread.run_sync(eventually, check)
