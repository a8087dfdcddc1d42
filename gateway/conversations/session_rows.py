"""A conversation's sessions as the store lists them, with a running turn's changes on top."""

import secrets
import time
from collections.abc import Iterable
from dataclasses import replace

from ...core.conversation import Session
from ..base.retry import retry_while_unavailable
from ..store import Store


class SessionRows:
    """Knows the current session, and which rows have to be stored with the turn's outcome."""

    def __init__(self, store: Store, key: str, stored: Session | None) -> None:
        self._store = store
        self._current = stored or Session.of(key, created=time.time())
        self._unsaved = {} if stored else {self._current.id: self._current}

    @property
    def current(self) -> Session:
        return self._current

    def new(self) -> Session:
        """Return another session in the current one's project. Nothing changes until ``enter``."""
        session = Session.of(self._current.conversation, secrets.token_hex(6), time.time())
        return replace(session, project=self._current.project)

    def enter(self, session: Session) -> None:
        """Make a new or an earlier session the current one."""
        self._unsaved |= {self._current.id: self._current, session.id: session}
        self._current = session

    def set_title(self, session: Session, title: str) -> Session:
        """Give any of the sessions a title, and return it as it now is."""
        session = self._unsaved[session.id] = replace(session, title=title)
        if session.id == self._current.id:
            self._current = session
        return session

    async def others(self) -> list[Session]:
        """Return the sessions of all projects, without the current one."""
        key = self._current.conversation
        stored = await retry_while_unavailable(self._store.earlier_sessions, key)
        found = {each.id: each for each in stored} | self._unsaved
        return [each for each in found.values() if each.id != self._current.id]

    async def with_ids(self, ids: Iterable[str]) -> list[Session]:
        """Return those of the other sessions that have these ids, in their order."""
        by_id = {each.id: each for each in await self.others()}
        return [by_id[id] for id in ids if id in by_id]

    def take_unsaved(self) -> list[Session]:
        """Return the rows to store. If there are any, the last is the current session's."""
        unsaved, self._unsaved = self._unsaved, {}
        others = [each for each in unsaved.values() if each.id != self._current.id]
        return [*others, self._current] if unsaved else []
