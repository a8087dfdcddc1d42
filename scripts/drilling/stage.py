"""Everything that a drill runs on."""

import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from random import Random
from typing import TYPE_CHECKING, Any

from platforms.telegram import Telegram

from pi_gateway.gateway.testing import Gateway, ScriptedModel

from .disk import Disks, disks_of
from .model import Script
from .node import Node
from .people import Person

if TYPE_CHECKING:
    from postgres import Postgres

Facts = dict[str, Any]

PATIENCE_SECONDS = 5
"""After this much silence the gateway gives up on a turn."""


@dataclass
class Stage:
    nodes: list[Node]
    people: list[Person]
    disks: Disks | None
    telegram: Telegram
    script: Script
    postgres: "Postgres | None"
    marks: Path
    over: threading.Event
    began: float = field(default_factory=time.monotonic)

    @property
    def crowd(self) -> int:
        """How many turns a host should be running when it is killed or frozen."""
        return len(self.people) // 4

    @property
    def clock(self) -> float:
        return time.monotonic() - self.began

    def wait_until(self, at: float) -> bool:
        """False if the drill was called off meanwhile."""
        return not self.over.wait(max(at - self.clock, 0))

    def wait_for(self, check: Callable[[], object], seconds: float) -> bool:
        """False if the check has not come true in that time."""
        deadline = self.clock + seconds
        while not check():
            if self.over.wait(0.05) or self.clock > deadline:
                return False
        return True

    def pair(self, random: Random) -> list[Person]:
        """Someone who writes over HTTP, and someone in Telegram."""
        return [random.choice(self.people[first::2]) for first in (0, 1)]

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
    folder: Path,
    nodes: int,
    conversations: int,
    *,
    long_seconds: float,
    disk_megabytes: int | None,
    may_mount: bool,
    sabotage: bool,
) -> Iterator[Stage]:
    """The nodes are configured, but not started."""
    workspace = folder / "workspace"
    workspace.mkdir(parents=True)
    (marks := workspace / "marks").touch()
    with ExitStack() as stack:
        model = stack.enter_context(ScriptedModel(script := Script(marks, long_seconds)))
        telegram = stack.enter_context(Telegram())
        made = [Node(Gateway(folder / f"node{n}", model)) for n in range(nodes)]
        disks = None
        if disk_megabytes:
            disks = stack.enter_context(disks_of(made, disk_megabytes, may_mount=may_mount))
        over = threading.Event()
        people = [Person(number, made, telegram, over) for number in range(conversations)]
        chats = [each.chat for each in people if each.chat]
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
        for node in made:
            stack.enter_context(closing(node.gateway)).configure(config)
        yield Stage(made, people, disks, telegram, script, postgres, marks, over)
