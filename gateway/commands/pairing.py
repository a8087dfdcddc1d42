"""The /pairing command, with which an owner lets people in and shuts them out from a chat."""

from collections.abc import Sequence

from ...core import ChatCommand, Language, Phrase, Turn, escaped
from ...core.config.problems import ConfigError
from ...core.routing import person_behind
from ..access import phrases
from ..access.pairing import REFUSAL_DAYS, Applicant
from .people import Action, People

_LISTED = 100
_IN_CHINESE: dict[Action, str] = {
    "guest": "访客",
    "trusted": "信任",
    "owner": "所有者",
    "refuse": "拒绝",
    "revoke": "撤销",
}
_ACTIONS = {word: action for action, chinese in _IN_CHINESE.items() for word in (action, chinese)}


class PairingCommand:
    """Reads the command's words, and puts the list or the result into words."""

    def __init__(self, people: People) -> None:
        self._people = people
        self._pairing = people.pairing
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
        async with self._people.one_at_a_time:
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
            return f"- {_named(each)}: {phrases.LEVELS[self._people.level_of(each)](language)}"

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

    async def _change(self, found: list[Applicant], action: Action, language: Language) -> str:
        try:
            warnings = await self._people.change(found, action)
        except (ConfigError, OSError) as error:
            return phrases.OWNERS_NOT_CHANGED(language, cause=escaped(self._people.cause_of(error)))
        changed = phrases.CHANGED[action](language, who=_named(found[0]), days=REFUSAL_DAYS)
        return "\n\n".join([changed, *(each(language) for each in warnings)])


def _named(applicant: Applicant) -> str:
    key = f"`{applicant.key}`"
    return f"{key} ({escaped(applicant.name)})" if applicant.name else key
