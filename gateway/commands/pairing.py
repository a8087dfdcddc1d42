"""The /pairing command, with which an owner lets people in and shuts them out from a chat."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress

import anyio

from ...core import Address, ChannelSettings, ChatCommand, Language, Phrase, Refused, Turn, escaped
from ...core.access import may_admit_unpaired
from ...core.config.problems import ConfigError, KeyPath
from ...core.routing import person_behind
from ..access import phrases
from ..access.pairing import REFUSAL_DAYS, Applicant, Pairing
from ..config.snapshot import ConfigSnapshot
from ..outbox import Outbox
from ..store import Store

_LISTED = 100
_ACTIONS = {
    word: action
    for action, chinese in {
        "guest": "访客",
        "trusted": "信任",
        "owner": "所有者",
        "refuse": "拒绝",
        "revoke": "撤销",
    }.items()
    for word in (action, chinese)
}


class PairingCommand:
    """Lists and changes the pairings. Owners are named in the config, so it may edit that too."""

    def __init__(
        self,
        config: Callable[[], ConfigSnapshot],
        store: Store,
        outbox: Outbox,
        edit_config: Callable[[KeyPath, object], Awaitable[None]],
    ) -> None:
        self._config = config
        self._pairing = Pairing(store)
        self._outbox = outbox
        self._edit_config = edit_config
        self._one_at_a_time = anyio.Lock()
        self.command = ChatCommand(
            name="pairing", help=phrases.HELP, run=self._run, owner_only=True, immediate=True
        )

    async def _run(self, turn: Turn, argument: str) -> str:
        message, language = turn.message, turn.language
        if message.group:
            return phrases.NOT_IN_GROUP(language)
        match argument.split():
            case [] | ["list" | "列表"]:
                return await self._listing(language)
            case [word, who] if word.lower() in _ACTIONS:
                action = _ACTIONS[word.lower()]
            case [who, word] if word.lower() in _ACTIONS:
                action = _ACTIONS[word.lower()]
            case _:
                return phrases.USAGE(language)
        async with self._one_at_a_time:
            if not (found := await self._pairing.find(who)):
                phrase = phrases.UNKNOWN if ":" in who else phrases.CODE_CLOSED
                return phrase(language, who=escaped(who[:80]))
            if found[0].person == person_behind(message):
                return phrases.NOT_YOURSELF(language)
            return await self._change(found, action, language)

    async def _listing(self, language: Language) -> str:
        def waiting(each: Applicant) -> str:
            return f"- {_named(each)}: `{each.code}`"

        def paired(each: Applicant) -> str:
            is_owner = each.person in self._config().settings.owners
            level = "owner" if is_owner else "guest" if each.guest else "trusted"
            return f"- {_named(each)}: {phrases.LEVELS[level](language)}"

        def section(title: Phrase, lines: Sequence[str]) -> str:
            more = [phrases.MORE(language, count=len(lines) - _LISTED)] * (len(lines) > _LISTED)
            return "\n".join([title(language), *lines[:_LISTED], *more]) if lines else ""

        sections = [
            section(phrases.WAITING, [waiting(each) for each in await self._pairing.waiting()]),
            section(phrases.APPROVED, [paired(each) for each in await self._pairing.approved()]),
            section(phrases.REFUSED, [f"- {_named(e)}" for e in await self._pairing.refused()]),
        ]
        if not any(sections):
            return phrases.NOBODY(language)
        return "\n\n".join([*filter(None, sections), phrases.USAGE(language)])

    async def _change(self, found: list[Applicant], action: str, language: Language) -> str:
        was_owner = found[0].person in self._config().settings.owners
        # The config goes first: it is the step that can be refused, and then nothing has changed.
        try:
            await self._set_owner(found[0].person, is_owner=action == "owner")
        except (ConfigError, OSError) as error:
            cause = escaped(self._config().redact(str(error)))
            return phrases.OWNERS_NOT_CHANGED(language, cause=cause)
        for each in found:
            if action == "refuse":
                await self._pairing.refuse(each)
            elif action == "revoke":
                await self._pairing.revoke(each)
            else:
                await self._approve(each, guest=action == "guest")
        parts = [phrases.CHANGED[action](language, who=_named(found[0]), days=REFUSAL_DAYS)]
        if was_owner and action != "owner":
            parts.append(phrases.FORMER_OWNER(language))
        if action in ("refuse", "revoke") and any(map(self._is_admitted_anyway, found)):
            parts.append(phrases.STILL_ADMITTED(language))
        return "\n\n".join(parts)

    async def _approve(self, applicant: Applicant, *, guest: bool) -> None:
        before = await self._pairing.paired(applicant.origin, applicant.id)
        await self._pairing.approve(applicant, guest=guest)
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


def _named(applicant: Applicant) -> str:
    key = f"`{applicant.key}`"
    return f"{key} ({escaped(applicant.name)})" if applicant.name else key
