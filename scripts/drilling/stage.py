"""Everything that a drill runs on."""

import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from platforms.telegram import Telegram

from pi_gateway.gateway.testing import Gateway, ScriptedModel

from .model import Script
from .node import Node

if TYPE_CHECKING:
    from postgres import Postgres

PATIENCE_SECONDS = 5
"""After this much silence the gateway gives up on a turn."""


@dataclass
class Stage:
    folder: Path
    nodes: list[Node]
    telegram: Telegram
    script: Script
    postgres: "Postgres | None"
    marks: Path
    crowd: int
    """How many turns a host should be running when it is killed or frozen."""
    began: float = field(default_factory=time.monotonic)
    over: threading.Event = field(default_factory=threading.Event)

    @property
    def clock(self) -> float:
        return time.monotonic() - self.began

    def wait_until(self, at: float) -> bool:
        """False if the drill was called off meanwhile."""
        return not self.over.wait(max(at - self.clock, 0))

    @contextmanager
    def unwritable_store(self) -> Iterator[None]:
        if self.postgres:
            with self.postgres.read_only():
                yield
        else:
            path = self.nodes[0].gateway.home / "store/gateway.db"
            with closing(sqlite3.connect(path, timeout=30)) as database:
                database.execute("BEGIN IMMEDIATE")
                yield


@contextmanager
def staged(
    folder: Path, nodes: int, chats: list[str], crowd: int, long_seconds: float, *, sabotage: bool
) -> Iterator[Stage]:
    """The nodes are configured, but not started."""
    workspace = folder / "workspace"
    workspace.mkdir(parents=True)
    (marks := workspace / "marks").touch()
    with ExitStack() as stack:
        model = stack.enter_context(ScriptedModel(script := Script(marks, long_seconds)))
        telegram = stack.enter_context(Telegram())
        config: dict[str, Any] = {
            "agent": {
                "workspace": str(workspace),
                "timeoutMs": PATIENCE_SECONDS * 1000,
                "pool": {"max": 256},  # The default, were the scripted model not a local one.
            },
            "channels": {"telegram": telegram.config() | {"allowFrom": chats}},
            # Every message is to be a turn of its own, and none is to be turned away for good.
            "queue": {"mode": "individual", "maxPerSession": 10**6, "globalMaxPending": 10**6},
            # The note after a long turn is in no transcript, and would pass for a leftover.
            "response": {"longTurnMs": 3_600_000},
            "plugins": {"disabled": ["no-reply"] if sabotage else []},
        }
        postgres = None
        if nodes > 1:
            from postgres import Postgres  # One node needs no database driver.

            postgres = stack.enter_context(Postgres(folder / "postgres"))
            config["store"] = {"url": postgres.url}
        gateways = [
            stack.enter_context(closing(Gateway(folder / f"node{n}", model))) for n in range(nodes)
        ]
        for gateway in gateways:
            gateway.configure(config)
        made = [Node(each) for each in gateways]
        yield Stage(folder, made, telegram, script, postgres, marks, crowd)
