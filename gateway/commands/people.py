"""Letting people in and shutting them out, for /pairing and for the HTTP API."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import Literal

import anyio

from ...core import Address, ChannelSettings, Phrase, Refused
from ...core.access import may_admit_unpaired
from ...core.config.problems import KeyPath
from ..access import phrases
from ..access.pairing import Applicant, Pairing
from ..config.snapshot import ConfigSnapshot
from ..outbox import Outbox
from ..store import Store

Action = Literal["guest", "trusted", "owner", "refuse", "revoke"]
Standing = Literal["waiting", "guest", "trusted", "owner", "refused"]


class People:
    """Lists and changes the pairings. Owners are named in the config, so it may edit that too."""

    def __init__(
        self,
        config: Callable[[], ConfigSnapshot],
        store: Store,
        outbox: Outbox,
        edit_config: Callable[[KeyPath, object], Awaitable[None]],
    ) -> None:
        self._config = config
        self._outbox = outbox
        self._edit_config = edit_config
        self.pairing = Pairing(store)
        self.one_at_a_time = anyio.Lock()
        """To be held from finding someone until they have been changed."""

    async def everyone(self) -> list[tuple[Applicant, Standing]]:
        """Return those who are waiting, then the paired, then the refused, each of them once."""
        found: list[tuple[Applicant, Standing]] = [
            *((each, "waiting") for each in await self.pairing.waiting()),
            *((each, self.level_of(each)) for each in await self.pairing.approved()),
            *((each, "refused") for each in await self.pairing.refused()),
        ]
        return list({each[0].key: each for each in found}.values())

    def level_of(self, paired: Applicant) -> Standing:
        is_owner = paired.person in self._config().settings.owners
        return "owner" if is_owner else "guest" if paired.guest else "trusted"

    async def change(self, found: Sequence[Applicant], action: Action) -> list[Phrase]:
        """Apply an action to one person's records, and return what to warn the owner of.

        Raises ConfigError or OSError if the config cannot be edited. Their rights then stay.
        """
        was_owner = found[0].person in self._config().settings.owners
        # The config goes first: it is the step that can be refused, and then nothing has changed.
        await self._set_owner(found[0].person, is_owner=action == "owner")
        for each in found:
            if action == "refuse":
                await self.pairing.refuse(each)
            elif action == "revoke":
                await self.pairing.revoke(each)
            else:
                await self._approve(each, guest=action == "guest")
        warnings = [phrases.FORMER_OWNER] if was_owner and action != "owner" else []
        if action in ("refuse", "revoke") and any(map(self._is_admitted_anyway, found)):
            warnings.append(phrases.STILL_ADMITTED)
        return warnings

    def cause_of(self, error: Exception) -> str:
        """Return why ``change`` failed, without any secret that the config holds."""
        return self._config().redact(str(error))

    async def _approve(self, applicant: Applicant, *, guest: bool) -> None:
        before = await self.pairing.paired(applicant.origin, applicant.id)
        await self.pairing.approve(applicant, guest=guest)
        if not before and self._outbox.reaches(chat := Address.parse(applicant.chat)):
            with suppress(Refused):
                welcome = phrases.PAIRED_AS_GUEST if guest else phrases.PAIRED
                await self._outbox.post(chat, welcome(applicant.language), kind="notice")

    async def _set_owner(self, person: str, *, is_owner: bool) -> None:
        owners = self._config().settings.owners
        if (person in owners) != is_owner:
            others = [each for each in owners if each != person]
            await self._edit_config(("owners",), [*others, person] if is_owner else others)

    def _is_admitted_anyway(self, applicant: Applicant) -> bool:
        channel = self._config().channels.get(applicant.origin)
        if not (channel and isinstance(settings := channel.settings, ChannelSettings)):
            return False
        return may_admit_unpaired(settings, applicant.id)
