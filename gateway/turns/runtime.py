"""The long-lived parts that turns work with."""

from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING

from anyio.abc import TaskGroup

from ...core.config.schema import PoolSettings
from ..base.home import Home
from ..base.peers import Peers
from ..completions.service import CompletionService
from ..config.snapshot import ConfigSnapshot
from ..outbox import Outbox
from ..outbox.questions import Questions
from ..pi.agents import ResolvedAgent
from ..pi.launch import configured_model
from ..pi.pool import Pool
from ..store import Store
from ..usage.metrics import TurnMetrics
from ..usage.tracker import UsageTracker

if TYPE_CHECKING:
    from ..queue.inbox import Inbox

BACKGROUND_WORKERS = 2


class Runtime:
    setup: ConfigSnapshot
    """Replaced at every reload."""
    inbox: "Inbox"

    def __init__(self, tasks: TaskGroup, home: Home, store: Store, peers: Peers) -> None:
        self.peers = peers
        self.tasks = tasks
        self.home = home
        self.store = store
        self.pool = Pool(tasks)
        # Apart, and never warm, so that background work takes nothing that a person could need.
        self.background_pool = Pool(tasks)
        self.background_pool.configure(PoolSettings(min=0, max=BACKGROUND_WORKERS), [])
        self.outbox = Outbox(tasks, store, peers.node)
        self.questions = Questions(peers)
        self.tally = TurnMetrics()
        self.ledger = UsageTracker(store, self.outbox, lambda: self.setup)
        self.completions = CompletionService(tasks, store, self.ledger, lambda: self.setup)
        self.resting: dict[str, float] = {}
        """Models that have failed, and until when they are passed over."""
        self.started = monotonic()
        self.draining = False

    def model_of(self, persona: ResolvedAgent) -> str | None:
        """None until a worker has started, if the choice is pi's."""
        return configured_model(persona.agent) or self.pool.default_model

    def forget(self, history: Path) -> None:
        """Make every worker read a history again before it next uses it."""
        self.pool.forget(history)
        self.background_pool.forget(history)
