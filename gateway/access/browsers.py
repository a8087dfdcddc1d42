"""The credentials that signed-in browsers hold in place of the gateway's token."""

import hashlib
import hmac
import logging
import re
import secrets
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field, replace

import anyio
from anyio.abc import TaskGroup

from ..base.errors import StoreDamaged, StoreUnavailable
from ..base.peers import Peers
from ..base.tasks import keep_running
from ..config.snapshot import ConfigSnapshot
from ..store import Commit, Store
from ..store.records import dump, load

log = logging.getLogger(__name__)

BROWSERS, LAST_USES = "browsers", "browsers:used"
"""The spaces of the store. A use is written apart, so that it cannot undo a revocation."""

MAX_BROWSERS = 100
"""Of those signed in, and of those revoked. The one that was unused for longest makes room."""

_CREDENTIAL = re.compile(r"pgb_[0-9a-f]{64}")
_TOPIC = "browsers"
_USE_SECONDS = 60
_POLL_SECONDS = 5
_PATIENCE_SECONDS = 1
_PAUSE_SECONDS = 0.02


@dataclass(frozen=True, slots=True)
class Browser:
    """A browser or a program that has signed in. Its field names are stored."""

    name: str
    created_at: float
    seal: str
    """Ties it to the token that was in force, so that another token ends it."""
    revoked_at: float | None = None
    """The record stays, so that the browser can be told to erase what it has kept."""


@dataclass(eq=False)
class OpenRequest:
    """A request that is being served, and the browsers whose credentials it has shown."""

    end: Callable[[], None]
    ids: set[str] = field(default_factory=set)


_REQUEST: ContextVar[OpenRequest | None] = ContextVar("request", default=None)


def id_of(credential: str) -> str:
    """Return the hash under which a credential is stored and listed."""
    return hashlib.sha256(credential.encode(errors="replace")).hexdigest()


class Browsers:
    """Issues, checks and ends credentials.

    Every record is also in memory, so a credential works while the store does not. A daemon that
    is alone reads them once. One of several reads them for each request that brings a credential,
    when another daemon announces a change, and every few seconds in case that news was lost.
    """

    def __init__(
        self, tasks: TaskGroup, config: Callable[[], ConfigSnapshot], store: Store, peers: Peers
    ) -> None:
        self._tasks, self._config, self._store, self._peers = tasks, config, store, peers
        self._records: dict[str, Browser] = {}
        self._last_uses: dict[str, float] = {}
        self._unsaved_uses: set[str] = set()
        self._requests: set[OpenRequest] = set()
        self._is_current = False
        """Whether the last attempt to read the records succeeded."""
        self._swept_for: str | None = None
        """The token for which the records of all other tokens have been deleted."""
        self._outdated: set[str] = set()
        """The ids that a change of token has ended, until their records have been deleted."""
        self._one_at_a_time = anyio.Lock()
        self._wanted, self._next_round = anyio.Event(), anyio.Event()

    async def start(self) -> None:
        """Read the records, and from then on keep memory and the store in step."""
        self._peers.subscribe(_TOPIC, lambda _: self._wanted.set())
        await self._synchronise()
        self._tasks.start_soon(keep_running, "the list of browsers", self._keep_in_step)

    def follow_token(self) -> None:
        """End the credentials of any other token than the present one."""
        if self._config().token not in (None, self._swept_for):
            self._outdated |= self._records.keys() - self.signed_in()
        self._end_stale_requests()
        self._wanted.set()

    def signed_in(self) -> dict[str, Browser]:
        """Return the browsers whose credentials are valid, by id."""
        return {id: each for id, each in self._records.items() if self._is_valid(id)}

    def last_use(self, id: str) -> float:
        """Return when a browser last made a request, to within a minute."""
        return self._last_uses.get(id, self._records[id].created_at)

    def was_revoked(self, credential: str) -> bool:
        record = self._records.get(id_of(credential))
        return bool(record and record.revoked_at)

    def accepts(self, offered: str) -> bool:
        """Return whether a text is a valid credential, going by memory. Any thread may ask.

        If it is, the request that is being served will end when the credential does.
        """
        if not (_CREDENTIAL.fullmatch(offered) and self._is_valid(id := id_of(offered))):
            return False
        if request := _REQUEST.get():
            request.ids.add(id)
        if (now := time.time()) - self._last_uses.get(id, 0) > _USE_SECONDS:
            self._last_uses[id] = now
            self._unsaved_uses.add(id)
        return True

    async def admits(self, offered: str) -> bool:
        """Do as ``accepts``, after catching up with the store.

        Raises StoreUnavailable for an unknown credential that the store might know.
        """
        if not _CREDENTIAL.fullmatch(offered):
            return False
        if not await self.catch_up() and id_of(offered) not in self._records:
            raise StoreUnavailable("this browser's credential cannot be looked up")
        is_valid = self.accepts(offered)
        if self._unsaved_uses:
            self._wanted.set()
        return is_valid

    async def catch_up(self) -> bool:
        """Wait a moment for what other daemons have changed. Return whether memory has it all."""
        if self._is_current and not self._peers.node:
            return True
        self._wanted.set()
        with anyio.move_on_after(_PATIENCE_SECONDS) as patience:
            await self._next_round.wait()
        return self._is_current and not patience.cancelled_caught

    @contextmanager
    def serving(self, end: Callable[[], None]) -> Iterator[None]:
        """Have ``end`` called if a credential that was accepted in this block ends during it."""
        self._requests.add(request := OpenRequest(end))
        outer = _REQUEST.set(request)
        try:
            yield
        finally:
            _REQUEST.reset(outer)
            self._requests.discard(request)

    async def add(self, name: str, token: str) -> str:
        """Store a new browser, and return its credential. It is valid as long as ``token`` is."""
        id = id_of(credential := f"pgb_{secrets.token_hex(32)}")
        async with self._one_at_a_time:
            await self._read()
            unused = sorted(self.signed_in(), key=self.last_use, reverse=True)[MAX_BROWSERS - 1 :]
            new = Browser(name, time.time(), _seal(id, token))
            await self._write({**dict.fromkeys(unused), id: new})
        return credential

    async def end(self, id: str, *, revoking: bool) -> None:
        """End a credential, if it is valid. Its open requests end too, except the calling one."""
        if request := _REQUEST.get():
            request.ids.discard(id)
        async with self._one_at_a_time:
            await self._read()
            if not self._is_valid(id):
                return
            ended = replace(self._records[id], revoked_at=time.time()) if revoking else None
            times = [(each.revoked_at, key) for key, each in self._records.items()]
            revoked = sorted((when, key) for when, key in times if when)
            await self._write({**{key: None for _, key in revoked[: 1 - MAX_BROWSERS]}, id: ended})

    def _is_valid(self, id: str) -> bool:
        record = None if id in self._outdated else self._records.get(id)
        token = self._config().token
        return bool(record and token and not record.revoked_at and record.seal == _seal(id, token))

    def _end_stale_requests(self) -> None:
        for request in list(self._requests):
            if not all(map(self._is_valid, list(request.ids))):
                request.end()

    async def _keep_in_step(self) -> None:
        # The store's calls cannot be cancelled, so a request only ever waits for this task.
        while True:
            with anyio.move_on_after(_POLL_SECONDS if self._peers.node else None):
                await self._wanted.wait()
            this_round = self._next_round
            self._wanted, self._next_round = anyio.Event(), anyio.Event()
            await self._synchronise(this_round.set)
            await anyio.sleep(_PAUSE_SECONDS)  # Anyone can ask for a round.

    async def _synchronise(self, after_reading: Callable[[], None] = lambda: None) -> None:
        async with self._one_at_a_time:
            with suppress(StoreUnavailable):
                try:
                    await self._read()
                finally:
                    after_reading()
                await self._sweep()
                await self._save_uses()

    async def _read(self) -> None:
        if self._is_current and not self._peers.node:
            return
        try:
            stored, uses = await self._store.scan(BROWSERS), await self._store.scan(LAST_USES)
        except StoreUnavailable:
            self._is_current = False
            raise
        records = {}
        for id, text in stored.items():
            with suppress(StoreDamaged):  # Its browser has to sign in again.
                records[id] = load(Browser, str(text))
        for id, when in uses.items():
            if isinstance(when, float):
                self._last_uses[id] = max(when, self._last_uses.get(id, 0))
        self._records, self._is_current = records, True
        self._end_stale_requests()

    async def _write(self, changes: Mapping[str, Browser | None]) -> None:
        values = [(BROWSERS, id, dump(each) if each else None) for id, each in changes.items()]
        await self._store.commit(Commit(values=[*values, *((LAST_USES, e, None) for e in changes)]))
        self._records = {id: each for id, each in {**self._records, **changes}.items() if each}
        for id in changes:
            self._last_uses.pop(id, None)
        self._end_stale_requests()
        self._peers.publish(_TOPIC, None)

    async def _sweep(self) -> None:
        """Delete what an earlier token left, or going back to that token would revive it."""
        token, outdated = self._config().token, set(self._outdated)
        if token is None or (token == self._swept_for and not outdated):
            return
        revoked = {id for id, each in self._records.items() if each.revoked_at}
        if left := {*self._records, *self._last_uses} - {*self.signed_in(), *revoked}:
            await self._write(dict.fromkeys(left))
        self._swept_for = token
        self._outdated -= outdated

    async def _save_uses(self) -> None:
        ids, self._unsaved_uses = list(self._unsaved_uses), set()
        if values := [(LAST_USES, id, self.last_use(id)) for id in ids if self._is_valid(id)]:
            await self._store.commit(Commit(values=values))


def _seal(id: str, token: str) -> str:
    return hmac.new(token.encode(), id.encode(), "sha256").hexdigest()[:16]
