"""Whose memory a message has: its audience, and the accounts that are linked to that."""

import hashlib
import secrets
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from typing import Any

from ...core import Audience, Message, PluginContext

CODE_MINUTES = 10

_CODE_LENGTH = 10
_CODE_LETTERS = "ABCDEFGHJKLMNPQRSTUVWXYZ23456789"
_LINKS, _OFFERS = "links", "offers"


@dataclass(frozen=True, slots=True)
class Offer:
    """An account's offer to be linked, which whoever has its code may take up."""

    account: str
    chat: str
    expires: float


class People:
    """Knows which accounts are one person. Everything stays stored under the account that it came
    from, so undoing a link gives each account back its own.
    """

    def __init__(self, context: PluginContext, configured: Sequence[Sequence[str]]) -> None:
        self._context = context
        self._storage = context.storage
        self._configured = configured

    async def audiences_of(self, message: Message) -> list[Audience]:
        """Return the audiences whose notes and words a message's turn has, its own first."""
        if not (own := Audience.of(message)):
            return []
        account = own.name if own.kind == "person" else await self._account_behind_job(message)
        others = sorted(await self.accounts_with(account) - {account}) if account else []
        people = [Audience("person", each) for each in (account, *others) if each]
        return people if own.kind == "person" else [own, *people]

    async def note_direct_chat(self, message: Message) -> None:
        """Record whose direct chat a message is from, for the jobs that answer there."""
        own, key = Audience.of(message), f"direct/{message.address}"
        # Several people can write to one API chat.
        is_direct = own and own.kind == "person" and message.platform_id
        if own and is_direct and await self._storage.get(key) != own.name:
            await self._storage.put(key, own.name)

    async def _account_behind_job(self, message: Message) -> str:
        """Return the person in whose direct chat a job answers, if it may have their memory."""
        if not (message.background and message.background.remembered_turns):
            return ""
        account = str(await self._storage.get(f"direct/{message.address}") or "")
        is_theirs = account == f"{message.address.channel}:{message.sender}"
        return account if is_theirs or message.background.for_owner else ""

    async def accounts_with(self, account: str) -> set[str]:
        """Return an account together with all that are linked to it, directly or not."""
        found, links = {account}, [*self._configured, *await self._links()]
        while (
            more := {each for link in links if not found.isdisjoint(link) for each in link} - found
        ):
            found |= more
        return found

    async def _links(self) -> list[list[str]]:
        links: Any = await self._storage.get(_LINKS)
        return list(links or ())

    async def offer_link(self, account: str, chat: str) -> str:
        """Return a new code for linking another account to this one. Its earlier code ends."""
        code = "".join(secrets.choice(_CODE_LETTERS) for _ in range(_CODE_LENGTH))
        offer = Offer(account, chat, self._context.clock.now() + 60 * CODE_MINUTES)

        async def add() -> None:
            others = {
                k: each for k, each in (await self._offers()).items() if each.account != account
            }
            await self._save_offers(others | {_digest(code): offer})

        await self._context.locked(_LINKS, add)
        return code

    async def offer_for(self, code: str) -> Offer | None:
        return (await self._offers()).get(_digest(code))

    async def link(self, account: str, code: str) -> bool:
        """Use a code up, and link an account to the one that offered it."""

        async def take() -> bool:
            offers = await self._offers()
            if offer := offers.pop(_digest(code), None):
                links: Any = [*await self._links(), [offer.account, account]]
                await self._save_offers(offers)
                await self._storage.put(_LINKS, links)
            return offer is not None

        return await self._context.locked(_LINKS, take)

    async def unlink(self, account: str) -> None:
        """End every link that was made by a code between an account and another."""

        async def remove() -> None:
            kept: Any = [link for link in await self._links() if account not in link]
            await self._storage.put(_LINKS, kept or None)

        await self._context.locked(_LINKS, remove)

    async def _offers(self) -> dict[str, Offer]:
        stored: Any = await self._storage.get(_OFFERS) or {}
        offers = {key: Offer(*fields) for key, fields in stored.items()}
        return {
            key: each for key, each in offers.items() if each.expires > self._context.clock.now()
        }

    async def _save_offers(self, offers: dict[str, Offer]) -> None:
        stored: Any = {key: list(astuple(each)) for key, each in offers.items()}
        await self._storage.put(_OFFERS, stored or None)


def _digest(code: str) -> str:
    return hashlib.sha256(code.upper().encode(errors="replace")).hexdigest()
