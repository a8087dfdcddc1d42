"""Pairing: the codes that unknown senders are given, and the senders who were approved."""

import secrets
import time
from dataclasses import asdict, dataclass, replace
from typing import Any

from ...core import Address, Language, Sender
from ..store import Store

MAX_PENDING = 3
CODE_SECONDS = 3600
REMINDER_SECONDS = 600

_ALPHABET = "ABCDEFGHJKLMNPQRSTUVWXYZ23456789"  # Nothing that can be mistaken for another.
_PENDING, _PAIRED, _CHATS = "pairing:pending", "pairing:approved", "owner-chats"


@dataclass(frozen=True, slots=True)
class Applicant:
    """Someone who has been given a pairing code. Its field names are stored."""

    origin: str
    id: str
    name: str
    chat: str
    language: Language
    code: str
    asked_at: float
    told_at: float

    @property
    def key(self) -> str:
        return f"{self.origin}:{self.id}"

    @property
    def person(self) -> str:
        """Their name in the form that ``owners`` lists, ``channel:id``."""
        return str(Address(Address.parse(self.chat).channel, self.id))


class Pairing:
    """The pairings in the store. It caches nothing, so the command line can change them too."""

    def __init__(self, store: Store) -> None:
        self._store = store

    async def is_paired(self, sender: Sender) -> bool:
        return await self._store.get(_PAIRED, f"{sender.address.origin}:{sender.id}") is not None

    async def apply(self, sender: Sender, language: Language) -> Applicant | None:
        """Record a sender's request to pair, and return it with its code.

        Return None if they were told their code a short while ago, or too many others are waiting.
        """
        origin, now = sender.address.origin, time.time()
        waiting = [each for each in await self.pending() if each.origin == origin]
        known = next((each for each in waiting if each.id == sender.id), None)
        was_just_told = known and now - known.told_at < REMINDER_SECONDS
        if was_just_told or (not known and len(waiting) >= MAX_PENDING):
            return None
        code = "".join(secrets.choice(_ALPHABET) for _ in range(8))
        name = "".join(filter(str.isprintable, sender.name))[:64]
        fresh = Applicant(origin, sender.id, name, str(sender.address), language, code, now, now)
        applicant = replace(known, told_at=now) if known else fresh
        await self._store.put(_PENDING, applicant.key, asdict(applicant))
        return applicant

    async def pending(self) -> list[Applicant]:
        """Return the applicants whose codes are still valid, and delete the others."""
        valid = []
        for applicant in await self._all(_PENDING):
            if time.time() - applicant.asked_at < CODE_SECONDS:
                valid.append(applicant)
            else:
                await self._store.put(_PENDING, applicant.key, None)
        return valid

    async def approved(self) -> list[Applicant]:
        return await self._all(_PAIRED)

    async def approve(self, applicant: Applicant) -> None:
        await self._store.put(_PAIRED, applicant.key, asdict(replace(applicant, code="")))
        await self._store.put(_PENDING, applicant.key, None)
        await self.note_chat(applicant.person, Address.parse(applicant.chat))

    async def revoke(self, applicant: Applicant) -> None:
        await self._store.put(_PAIRED, applicant.key, None)
        await self._store.put(_PENDING, applicant.key, None)

    async def note_chat(self, person: str, chat: Address) -> None:
        """Remember a person's direct chat, which most platforms do not derive from their id."""
        if await self.chat_of(person) != chat:
            await self._store.put(_CHATS, person, str(chat))

    async def chat_of(self, person: str) -> Address | None:
        written = await self._store.get(_CHATS, person)
        return Address.parse(written) if isinstance(written, str) else None

    async def _all(self, space: str) -> list[Applicant]:
        records: dict[str, Any] = await self._store.scan(space)
        return [Applicant(**record) for record in records.values()]
