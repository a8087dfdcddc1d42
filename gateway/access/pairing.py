"""Pairing: the codes that unknown senders are given, and the senders who were approved."""

import secrets
import time
from dataclasses import asdict, dataclass, replace
from typing import Any

from ...core import Address, Language, Sender
from ..store import Store, Values

MAX_PENDING = 3
CODE_SECONDS = 3600
REMINDER_SECONDS = 600
ANNOUNCED_SECONDS = 86_400
REFUSAL_DAYS = 7

_ALPHABET = "ABCDEFGHJKLMNPQRSTUVWXYZ23456789"  # Nothing that can be mistaken for another.
_PENDING, _PAIRED, _CHATS = "pairing:pending", "pairing:approved", "owner-chats"
_ANNOUNCED, _REFUSED = "pairing:announced", "pairing:refused"
_REFUSAL_SECONDS = REFUSAL_DAYS * 86_400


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
    guest: bool = False
    """Whether they were approved as a guest."""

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

    async def paired(self, origin: str, id: str) -> Applicant | None:
        """Return the record of a sender who was approved on a channel's account."""
        return await self._one(_PAIRED, f"{origin}:{id}")

    async def apply(self, sender: Sender, language: Language) -> Applicant | None:
        """Record a sender's request to pair, and return it with its code.

        Return None if they were refused, or told their code a short while ago, or if too many
        others are waiting.
        """
        origin, now = sender.address.origin, time.time()
        refused = await self._one(_REFUSED, f"{origin}:{sender.id}")
        if refused and now - refused.asked_at < _REFUSAL_SECONDS:
            return None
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
        return await self._recent(_PENDING, CODE_SECONDS)

    async def announced(self) -> list[Applicant]:
        """Return the unanswered requests that an owner was told of in the last day."""
        return await self._recent(_ANNOUNCED, ANNOUNCED_SECONDS)

    def announcing(self, applicant: Applicant) -> Values:
        """Return the value to store with the notice that tells an owner of a request."""
        return [(_ANNOUNCED, applicant.key, asdict(replace(applicant, asked_at=time.time())))]

    async def waiting(self) -> list[Applicant]:
        """Return everyone whose request an owner can still answer in a chat."""
        everyone = [*await self.announced(), *await self.pending()]
        return list({each.key: each for each in everyone}.values())

    async def approved(self) -> list[Applicant]:
        return await self._all(_PAIRED)

    async def refused(self) -> list[Applicant]:
        return await self._recent(_REFUSED, _REFUSAL_SECONDS)

    async def find(self, wanted: str) -> list[Applicant]:
        """Return whom a ``channel:id`` names, once for each account that knows them.

        A code names someone only while their request is open, since old buttons still carry it.
        """
        waiting = [*await self.announced(), *await self.pending()]
        known = [*await self.refused(), *waiting, *await self.approved()]
        found = [each for each in waiting if wanted.upper() == each.code]
        found += [each for each in known if wanted in (each.key, each.person)]
        return list({each.key: each for each in found}.values())

    async def approve(self, applicant: Applicant, *, guest: bool = False) -> None:
        """Let someone in, or change whether they are a guest."""
        await self._store.put(_PAIRED, applicant.key, asdict(replace(applicant, guest=guest)))
        await self._forget(applicant, _PENDING, _ANNOUNCED, _REFUSED)
        await self.note_chat(applicant.person, Address.parse(applicant.chat))

    async def revoke(self, applicant: Applicant) -> None:
        """Forget someone, so that they are a stranger again."""
        await self._forget(applicant, _PAIRED, _PENDING, _ANNOUNCED, _REFUSED)

    async def refuse(self, applicant: Applicant) -> None:
        """Do as ``revoke``, and take no request of theirs for ``REFUSAL_DAYS``."""
        refused = replace(applicant, asked_at=time.time())
        await self._store.put(_REFUSED, applicant.key, asdict(refused))
        await self._forget(applicant, _PAIRED, _PENDING, _ANNOUNCED)

    async def note_chat(self, person: str, chat: Address) -> None:
        """Remember a person's direct chat, which most platforms do not derive from their id."""
        if await self.chat_of(person) != chat:
            await self._store.put(_CHATS, person, str(chat))

    async def chat_of(self, person: str) -> Address | None:
        written = await self._store.get(_CHATS, person)
        return Address.parse(written) if isinstance(written, str) else None

    async def _forget(self, applicant: Applicant, *spaces: str) -> None:
        for space in spaces:
            await self._store.put(space, applicant.key, None)

    async def _recent(self, space: str, seconds: float) -> list[Applicant]:
        valid = []
        for applicant in await self._all(space):
            if time.time() - applicant.asked_at < seconds:
                valid.append(applicant)
            else:
                await self._forget(applicant, space)
        return valid

    async def _one(self, space: str, key: str) -> Applicant | None:
        record: Any = await self._store.get(space, key)
        return Applicant(**record) if record else None

    async def _all(self, space: str) -> list[Applicant]:
        records: dict[str, Any] = await self._store.scan(space)
        return [Applicant(**record) for record in records.values() if record]
