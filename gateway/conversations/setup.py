"""Reading what a conversation works with, beside its running turn and without asking pi."""

from collections.abc import Callable
from datetime import datetime
from pathlib import Path

import anyio

from ...core import Address, ConversationSetup, Message, SessionSummary
from ...core.agents import agent_in_key, bound_agent
from ...core.conversation import Conversation, Session
from ...core.messages import API
from ..base.errors import StoreDamaged
from ..config.snapshot import ConfigSnapshot
from ..pi.agents import ResolvedAgent
from ..pi.interface import AgentHost
from ..pi.launch import configured_model, local_model_name
from ..queue.inbox import Inbox
from ..store import Store
from . import history
from .context_size import context_size

_MOST_SESSIONS = 200


class SetupReader:
    """Finds a conversation's model, context use, projects and sessions."""

    def __init__(
        self,
        config: Callable[[], ConfigSnapshot],
        store: Store,
        host: AgentHost,
        inbox: Inbox,
        histories: Path,
    ) -> None:
        self._config = config
        self._store = store
        self._host = host
        self._inbox = inbox
        self._histories = histories

    async def state_of(self, key: str) -> Conversation:
        """Return a conversation's state. A damaged one is as its next turn will make it."""
        try:
            return await self._store.conversation(key)
        except StoreDamaged:
            return Conversation(key)

    def agent_of(self, key: str) -> ResolvedAgent:
        config = self._config()
        agents = config.settings.agents
        message = Message(address=Address(API, key), text="", session_key=key, owner=True)
        id = agent_in_key(key, agents) or bound_agent(message, agents) or ""
        return config.agent(id) or config.default_agent

    def usual_model(self, agent: ResolvedAgent) -> str | None:
        """Return an agent's model. If the choice is pi's, that is None until a pi has started."""
        return configured_model(agent.settings) or self._host.default_model

    def model_in_use(self, state: Conversation, agent: ResolvedAgent) -> tuple[str, int]:
        """Return a conversation's model and its context window, as far as they are known."""
        running = self._inbox.queue(state.key).running
        if running and running.steps.model:
            return running.steps.model, running.steps.context_window
        model, local = state.model or self.usual_model(agent) or "", agent.settings.local_model
        if local and model == local_model_name(agent.settings):
            return model, local.context_window
        last, window = state.last_model or ("", 0)
        # The config may give a part of a name and a thinking level, or leave the choice to pi.
        is_part = "/" not in model and model.partition(":")[0].lower() in last.lower()
        is_same = is_part or last in (model, model.rpartition(":")[0])
        return model or last, window if is_same else 0

    async def read(self, key: str) -> ConversationSetup:
        state = await self.state_of(key)
        current = await self._store.session(key) or Session.of(key)
        earlier = await self._store.earlier_sessions(key)
        model, window = self.model_in_use(state, self.agent_of(key))
        is_in_use = self._inbox.queue(key).running is not None
        size = await context_size(self._store, self._histories / current.file, is_in_use=is_in_use)
        by_id = {each.id: each for each in earlier}
        left = [by_id[id].project for id in state.left_sessions if id in by_id]
        own = [each for each in earlier if each.project == current.project and each.title]
        return ConversationSetup(
            model=model,
            context_tokens=0 if size == "empty" else None if isinstance(size, str) else size,
            context_window=window or None,
            projects=list(dict.fromkeys([current.project, *left])),
            sessions=await self._summaries(current, own),
        )

    async def _summaries(self, current: Session, others: list[Session]) -> list[SessionSummary]:
        sessions = [current, *sorted(others, key=lambda each: -each.created)[:_MOST_SESSIONS]]
        files = [each.file for each in sessions]
        times = await self._store.history_times(files) or await anyio.to_thread.run_sync(
            self._last_written, files
        )
        used = sorted((e for e in sessions if e.file in times), key=lambda e: -times[e.file])
        return [
            SessionSummary(
                each.id,
                each.title,
                datetime.fromtimestamp(times[each.file]).astimezone() if each in used else None,
                current=each is current,
            )
            for each in (used if current in used else [current, *used])
        ]

    def _last_written(self, files: list[str]) -> dict[str, float]:
        times = {name: history.last_used(self._histories / name) for name in files}
        return {name: time for name, time in times.items() if time != float("inf")}
