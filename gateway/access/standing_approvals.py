"""The approvals that owners have given for a session or for good."""

import hashlib
import json
import logging
import time
from collections.abc import Iterable
from dataclasses import astuple, dataclass, replace

from ...core.approvals import Rule
from ..store import Commit, Store, StoreUnavailable
from ..store.records import dump, load

log = logging.getLogger(__name__)

MAX_APPROVALS = 200
"""Of each kind. Those for a session then make room, the oldest first."""

APPROVALS = "approvals"
"""The space of the store that holds them."""


@dataclass(frozen=True, slots=True)
class Scope:
    """The turns of owners that an approval holds for. Its field names are stored."""

    agent: str
    folder: str
    group: str = ""
    """The group that it was given in. Empty: any direct chat."""
    session: str = ""
    """A session's id. Empty: every session."""

    @property
    def in_every_session(self) -> "Scope":
        return replace(self, session="")


@dataclass(frozen=True, slots=True)
class StandingApproval:
    """A rule that an owner has agreed to. Its field names are stored."""

    scope: Scope
    rule: Rule
    given_at: float = 0.0

    @property
    def key(self) -> str:
        what = json.dumps([astuple(self.scope), astuple(self.rule)])
        return hashlib.sha256(what.encode()).hexdigest()[:32]


class StandingApprovals:
    """Keeps each approval under a key of its own, so daemons never overwrite each other's."""

    def __init__(self, store: Store) -> None:
        self._store = store

    async def all(self) -> list[StandingApproval]:
        """Return them oldest first. A damaged one approves nothing."""
        found = []
        for key, text in (await self._store.scan(APPROVALS)).items():
            try:
                if (approval := load(StandingApproval, str(text))).key == key:
                    found.append(approval)
            except StoreUnavailable as damage:
                log.error("%s", damage)
        return sorted(found, key=lambda each: (each.given_at, str(each.rule)))

    async def give(self, scope: Scope, rules: Iterable[Rule]) -> None:
        now = time.time()
        new = [StandingApproval(scope, rule, now) for rule in rules]
        for_sessions = [each for each in (*await self.all(), *new) if each.scope.session]
        values = [
            *((APPROVALS, each.key, None) for each in for_sessions[:-MAX_APPROVALS]),
            *((APPROVALS, each.key, dump(each)) for each in new),
        ]
        await self._store.commit(Commit(values=values))

    async def revoke(self, approvals: Iterable[StandingApproval]) -> None:
        await self._store.commit(Commit(values=[(APPROVALS, each.key, None) for each in approvals]))
