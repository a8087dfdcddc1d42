"""Driving an ``AgentHost`` without a daemon."""

import json
import os
from contextlib import aclosing, closing
from unittest.mock import patch

import anyio

from pi_gateway.core.config.schema import PoolSettings
from pi_gateway.gateway.base.home import Home
from pi_gateway.gateway.config.file import ConfigFile
from pi_gateway.gateway.config.snapshot import build_snapshot
from pi_gateway.gateway.conversations.history import HistoryFile
from pi_gateway.gateway.pi.interface import (
    ExtensionDialog,
    SessionSpec,
    ToolAnswer,
    ToolGate,
    ToolRequest,
)
from pi_gateway.gateway.testing import Gateway

PIXEL = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAA"
    "AABJRU5ErkJggg=="
)


def snapshot_of(folder, model, pi, agent):
    """Return the snapshot of a config with these agent settings. pi also knows ``own/deep``."""
    with closing(Gateway(folder, model)) as files:  # Only for its config and its environment.
        files.configure({"agent": agent})
    cost = {"input": 1000, "output": 2000, "cacheRead": 0, "cacheWrite": 0}
    listed = [{"id": "deep", "reasoning": True, "cost": cost}]
    own = {"baseUrl": model.url, "api": "openai-completions", "apiKey": "x", "models": listed}
    (folder / ".pi/agent/models.json").write_text(json.dumps({"providers": {"own": own}}))
    with patch.object(os, "environ", files.environment):
        (home := Home()).create()
        return build_snapshot(ConfigFile(None, home).load(), home, pi, [], [], None)


class Agent:
    """A host that keeps nothing warm, and the launch specs of a config."""

    def __init__(self, host, snapshot, folder, **pool):
        self.host, self.folder = host, folder
        self.launch = snapshot.default_agent.launch("api")
        self.completion_launch = snapshot.completion_launch
        host.configure(PoolSettings(min=0, **pool), [self.launch])

    def history(self, name="one"):
        return HistoryFile(self.folder / f"{name}.jsonl")

    async def open(self, name="one", **fields):
        usual = {"launch": self.launch, "quiet_seconds": 30, "tool_seconds": 30}
        return await self.host.open(SessionSpec(history=self.history(name), **usual | fields))

    async def chat(self, text, name="one", **fields):
        session = await self.open(name, **fields)
        try:
            return await run(session, text)
        finally:
            await session.close()


async def until(check):
    with anyio.fail_after(30):
        while not check():  # noqa: ASYNC110
            await anyio.sleep(0.01)


async def read(session, on=None):
    """Return the current message's events. Tools go ahead unless ``on`` gives another answer."""
    events = []
    async with aclosing(session.events()) as stream:
        async for event in stream:
            events.append(event)
            answer = on(event) if on else None
            if isinstance(event, ToolGate | ToolRequest):
                is_given = isinstance(answer, ToolAnswer)
                await session.answer_tool(event, answer if is_given else ToolAnswer("done"))
            elif isinstance(event, ExtensionDialog) and answer is not ...:
                await session.answer_dialog(event, answer)
    return events


async def run(session, text, on=None, images=()):
    await session.prompt(text, images)
    return await read(session, on)


def when(kind, action):
    return lambda event: action(event) if isinstance(event, kind) else None


def only(events, kind):
    return [event for event in events if isinstance(event, kind)]
