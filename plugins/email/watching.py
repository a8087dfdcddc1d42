"""Following the folder: which mail is new, and which has to be tried again."""

import imaplib
import logging
import time
from datetime import UTC, datetime

import anyio
from pydantic import BaseModel

from ...core import Link, Refused, Storage
from .authentication import MAX_AGE_SECONDS
from .imap import Mailbox
from .providers import Account
from .reading import digest
from .receiving import Receiver

log = logging.getLogger(__name__)

POLL_SECONDS = 30

_RETRY_SECONDS = (0, 30, 60, 300, 900, 3600, 3600, 4 * 3600)
_MAX_RETRIES_WAITING = 100
_SHORTEST_WAIT = 0.25


class Cursor(BaseModel):
    """How far a folder has been read. Its field names are stored."""

    validity: int
    uid: int
    """Every mail up to this one has been dealt with, or is in ``retries``."""
    arrived: float
    """When the latest of them arrived, or the channel first started."""
    renumbered_to: int = 0
    """Mail up to this UID is from before the folder was renumbered, and may be old."""
    retries: dict[int, tuple[int, float]] = {}
    """By UID, how often a mail has failed and when it is due again."""


class Watcher:
    """Passes each new mail of an open folder to the receiver, and then saves the cursor."""

    _cursor: Cursor

    def __init__(
        self, account: Account, storage: Storage, mailbox: Mailbox, receiver: Receiver, link: Link
    ) -> None:
        self._key = f"cursor/{digest(f'{account.username} {account.imap.host} {account.folder}')}"
        self._storage = storage
        self._mailbox = mailbox
        self._receiver = receiver
        self._link = link

    async def start(self) -> None:
        """Load the cursor. The first time, all the mail that is there already counts as old."""
        mailbox, stored = self._mailbox, await self._storage.get(self._key)
        if stored is None:
            uid = await mailbox.last_uid()
            self._cursor = Cursor(validity=mailbox.validity, uid=uid, arrived=int(time.time()))
        elif (cursor := Cursor.model_validate(stored)).validity == mailbox.validity:
            self._cursor = cursor
        else:
            log.warning("email: the server has renumbered the folder; recent mail is read again")
            # A server counts its days in a time zone of its own.
            since = max(cursor.arrived, time.time() - MAX_AGE_SECONDS) - 2 * 86_400
            recent = await mailbox.uids_since(datetime.fromtimestamp(since, UTC).date())
            last = await mailbox.last_uid()
            self._cursor = Cursor(
                validity=mailbox.validity,
                uid=recent[0] - 1 if recent else last,
                arrived=cursor.arrived,
                renumbered_to=last,
            )
        await self._save()

    async def catch_up(self) -> bool:
        """Deal with all that is new or due, and return whether there was any."""
        cursor, found_any = self._cursor, False
        due = [uid for uid, (_, at) in cursor.retries.items() if at <= time.time()]
        while uids := due or await self._mailbox.uids_after(cursor.uid):
            due, found_any = [], True
            for uid in uids:
                self._link.alive()
                await self._take(uid)
        self._link.alive()
        return found_any

    async def wait(self, *, was_idle: bool) -> None:
        started = anyio.current_time()
        await self._mailbox.wait(POLL_SECONDS)
        if was_idle:  # A server that chatters during IDLE must not keep the gateway busy.
            await anyio.sleep_until(started + _SHORTEST_WAIT)

    async def _take(self, uid: int) -> None:
        cursor, failure = self._cursor, None
        try:
            listing = await self._mailbox.listing(uid)
            may_be_old = uid <= cursor.renumbered_to
            if listing and not (may_be_old and listing.arrived < cursor.arrived):
                await self._receiver.take(self._mailbox, listing)
                if not may_be_old:
                    cursor.arrived = max(cursor.arrived, min(listing.arrived, time.time()))
        except Refused:
            raise
        except Exception as error:  # One mail must not hold up those behind it.
            failure = error
        failures, _ = cursor.retries.pop(uid, (0, 0))
        if failure:
            self._put_off(uid, failures, failure)
        cursor.uid = max(cursor.uid, uid)
        await self._save()
        if isinstance(failure, OSError | imaplib.IMAP4.abort):
            raise failure

    def _put_off(self, uid: int, failures: int, error: Exception) -> None:
        retries = self._cursor.retries
        if failures < len(_RETRY_SECONDS) and len(retries) < _MAX_RETRIES_WAITING:
            retries[uid] = failures + 1, time.time() + _RETRY_SECONDS[failures]
            log.warning("email: mail %d will be tried again: %s", uid, error)
        else:
            log.error("email: giving up on mail %d, which has to be sent again: %s", uid, error)

    async def _save(self) -> None:
        await self._storage.put(self._key, self._cursor.model_dump(mode="json"))
