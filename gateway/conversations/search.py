"""The search service: it keeps the index up to date, and decides what each turn may find."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import anyio

from ...core import (
    Audience,
    ChannelSettings,
    ConversationError,
    Message,
    SearchHit,
    SearchQuery,
    SessionSummary,
    TranscriptEntry,
    Turn,
)
from ...core.agents import agent_in_key
from ...core.audience import TOKEN_HOLDER, is_main_key
from ...core.sessions import title_from
from ..base.errors import StoreUnavailable
from ..config.snapshot import ConfigSnapshot
from ..queue.inbox import Inbox
from ..store import Store
from ..store.search import Reach
from . import phrases
from .errors import public_errors
from .sessions import SessionService

_IDLE_SECONDS = 3
_PAUSE_SECONDS = 0.005
_PAUSE_FOR_TURNS_SECONDS = 0.2
_CATCH_UP_SECONDS = 0.2


class SearchService:
    """Implements ``core.Search``."""

    def __init__(
        self,
        config: Callable[[], ConfigSnapshot],
        store: Store,
        inbox: Inbox,
        sessions: SessionService,
    ) -> None:
        self._config = config
        self._index = store.search
        self._inbox = inbox
        self._sessions = sessions

    async def keep_indexed(self) -> None:
        while True:
            pause: float = _IDLE_SECONDS
            with suppress(StoreUnavailable):  # Every turn reports an outage, and so does /health.
                if await self._index_batch():
                    is_busy = self._inbox.running_count
                    pause = _PAUSE_FOR_TURNS_SECONDS if is_busy else _PAUSE_SECONDS
            await anyio.sleep(pause)

    async def _index_batch(self) -> bool:
        channels = self._config().channels.values()
        token_only = {c.name for c in channels if not isinstance(c.settings, ChannelSettings)}
        return await self._index.index_batch(token_only)

    async def _catch_up(self) -> bool:
        """Index what has just been said, and return whether nothing else is left."""
        with suppress(StoreUnavailable):  # What is indexed can be searched on a full disk too.
            deadline = anyio.current_time() + _CATCH_UP_SECONDS
            while anyio.current_time() < deadline:
                if not await self._index_batch():
                    return True
        return False

    async def find(
        self, query: SearchQuery, turn: Turn | None, linked: Sequence[Audience] = ()
    ) -> tuple[Sequence[SearchHit], bool]:
        reach = self._reach(turn.message, linked) if turn else Reach(None)
        if query.conversation and reach.conversation not in ("", query.conversation):
            return [], True
        reach = replace(reach, conversation=reach.conversation or query.conversation)
        with public_errors(self._config):
            is_complete = await self._catch_up()
            hits = await self._index.find(query, reach)
        return await anyio.to_thread.run_sync(self._masked, hits), is_complete

    def _reach(self, message: Message, linked: Sequence[Audience]) -> Reach:
        # What a guest has not seen of a group is as closed to them as its sessions are.
        is_job_in_group = message.background and all(each.kind == "chat" for each in linked)
        if not (own := Audience.of(message)) or (
            message.guest and (message.group or is_job_in_group)
        ):
            return Reach(())
        audiences = {own, Audience("chat", str(message.address)), *linked}
        # What is found stays in the history, so it must not be new to those who share that.
        is_in_others_chat = message.background and not message.background.remembered_turns
        is_shared = self._is_shared(message.session_key) or is_in_others_chat
        return Reach(sorted(map(str, audiences)), message.session_key if is_shared else "")

    def _is_shared(self, key: str) -> bool:
        return is_main_key(key) and self._config().settings.session.dm_scope == "main"

    def _masked(self, hits: Sequence[SearchHit]) -> list[SearchHit]:
        """Mask the secrets that people have typed, before anyone cuts one in two."""
        mask = self._config().mask

        def masked(entry: TranscriptEntry) -> TranscriptEntry:
            return replace(entry, text=mask(entry.text))

        return [
            replace(
                hit,
                entry=masked(hit.entry),
                title=title_from(hit.title, mask),
                before=hit.before and masked(hit.before),
                after=hit.after and masked(hit.after),
            )
            for hit in hits
        ]

    async def resume(
        self, number: int, turn: Turn, linked: Sequence[Audience] = ()
    ) -> SessionSummary:
        message, reach = turn.message, self._reach(turn.message, linked)
        with public_errors(self._config):
            if not (hit := await self._index.hit(number, reach)):
                raise ConversationError("invalid", phrases.NO_SUCH_HIT(turn.language))
            if (key := hit.conversation) != message.session_key:
                may_copy = self._may_copy(hit, message, reach)
                if not (may_copy and await self._index.is_all_within(key, reach)):
                    raise ConversationError("invalid", phrases.SESSION_NOT_YOURS(turn.language))
                if await self._inbox.entries(key):
                    raise ConversationError("invalid", phrases.SESSION_BUSY(turn.language))
            return await self._sessions.reopen(turn, hit)

    def _may_copy(self, hit: SearchHit, message: Message, reach: Reach) -> bool:
        """Return whether a turn may have another conversation's history, tools' output and all."""
        key, agents = hit.conversation, self._config().settings.agents
        if message.guest or hit.session == "" or self._is_shared(key):
            return False
        # It may have been shared earlier, by people whose messages are no longer in the index.
        if is_main_key(key) and str(TOKEN_HOLDER) not in (reach.audiences or ()):
            return False
        return message.owner or agent_in_key(key, agents) == agent_in_key(
            message.session_key, agents
        )

    async def hide(self, messages: Mapping[str, str]) -> None:
        with public_errors(self._config):
            await self._index.hide(messages)
