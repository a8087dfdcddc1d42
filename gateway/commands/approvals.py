"""The command /approvals, which lists and revokes standing approvals."""

import re
from dataclasses import replace
from itertools import groupby

from ...core import Language, Phrase, escaped
from ..access.standing_approvals import Scope, StandingApproval, StandingApprovals
from ..conversations.changes import TurnContext
from ..store import Store

APPROVALS_HELP = Phrase(
    "list what the agent may do without asking, or revoke it", "列出或撤销助手无需询问即可做的事"
)

_REVOKE = re.compile(r"(?:revoke|remove|撤销)\s*(.*)", re.IGNORECASE | re.DOTALL)
_NUMBERS = re.compile(r"\d{1,4}(?:[\s,，]+\d{1,4})*")

_NONE = Phrase("There are no standing approvals.", "没有长期有效的批准。")
_NONE_HERE = Phrase(
    "There are no standing approvals for this group. A direct chat lists all of them.",
    "这个群没有长期有效的批准。在私聊中可以查看全部。",
)
_NOTHING_ASKS = Phrase(
    "No tool needs approval, since `agent.approvals.tools` is empty.",
    "`agent.approvals.tools` 为空，因此没有工具需要批准。",
)
_HOW = Phrase(
    "Take one back with `/approvals revoke NUMBER`, or all with `/approvals revoke all`.",
    "用 `/approvals revoke 编号` 撤销一条，或用 `/approvals revoke all` 全部撤销。",
)
_NOT_FOUND = Phrase(
    "That names no approval in the list, so nothing was revoked.",
    "列表中没有这一项，未撤销任何批准。",
)
_REVOKED = Phrase("Revoked: {rules}", "已撤销：{rules}")
_IN_CONFIG = Phrase(
    "`agent.approvals.allow` in the config allows: {rules}",
    "配置中的 `agent.approvals.allow` 允许：{rules}",
)
_PLACE = Phrase("In {folder}, for the agent {agent}:", "在 {folder} 中，对助手 {agent}：")
_PLACE_IN_GROUP = Phrase(
    "In {folder}, for the agent {agent} in the group {group}:",
    "在 {folder} 中，对群 {group} 里的助手 {agent}：",
)
_ALWAYS = Phrase("always", "总是")
_THIS_SESSION = Phrase("this session", "本次会话")
_OTHER_SESSION = Phrase("another session", "其他会话")


class ApprovalsCommand:
    """In a group it shows and revokes only what was given there, so that no other is revealed."""

    def __init__(self, store: Store) -> None:
        self._standing = StandingApprovals(store)

    async def run(self, turn: TurnContext, argument: str) -> str:
        language, listed, said = turn.language, await self._listed(turn), []
        if argument.lower() not in ("", "list", "列表"):
            wanted = _REVOKE.fullmatch(argument)
            if chosen := wanted and _named(wanted[1].strip(), listed):
                await self._standing.revoke(chosen)
                listed = [each for each in listed if each not in chosen]
                rules = dict.fromkeys(_code(str(each.rule)) for each in chosen)
                said.append(_REVOKED(language, rules=", ".join(rules)))
            else:
                said.append(_NOT_FOUND(language))
        if listed:
            said += [*_sections(listed, turn), _HOW(language)]
        else:
            said.append((_NONE_HERE if turn.message.group else _NONE)(language))
        settings = turn.config.settings.agent.approvals
        if not settings.tools:
            said.append(_NOTHING_ASKS(language))
        elif settings.allow and not turn.message.group:
            said.append(_IN_CONFIG(language, rules=", ".join(map(_code, settings.allow))))
        return "\n\n".join(said)

    async def _listed(self, turn: TurnContext) -> list[StandingApproval]:
        listed = await self._standing.all()
        if turn.message.group:
            here = str(replace(turn.message.address, thread=""))
            listed = [each for each in listed if each.scope.group == here]
        places = list(dict.fromkeys(each.scope.in_every_session for each in listed))
        return sorted(listed, key=lambda each: places.index(each.scope.in_every_session))


def _named(words: str, listed: list[StandingApproval]) -> list[StandingApproval]:
    """Return the approvals that some numbers, a pattern or "all" stand for."""
    if words.lower() in ("all", "全部"):
        return listed
    if _NUMBERS.fullmatch(words):
        numbers = sorted({int(each) for each in re.findall(r"\d+", words)})
        are_listed = numbers[0] >= 1 and numbers[-1] <= len(listed)
        return [listed[number - 1] for number in numbers] if are_listed else []
    return [each for each in listed if str(each.rule) == words.strip("`")]


def _sections(listed: list[StandingApproval], turn: TurnContext) -> list[str]:
    sections, language = [], turn.language
    for place, run in groupby(enumerate(listed, 1), lambda each: each[1].scope.in_every_session):
        lines = [f"{n}. {_code(str(e.rule))} ({_duration(e, turn)(language)})" for n, e in run]
        sections += [_heading(place, language, in_group=turn.message.group), "\n".join(lines)]
    return sections


def _heading(place: Scope, language: Language, *, in_group: bool) -> str:
    folder = place.folder.rpartition("/")[2] if in_group else place.folder
    phrase = _PLACE_IN_GROUP if place.group and not in_group else _PLACE
    return phrase(
        language, folder=_code(folder), agent=escaped(place.agent), group=_code(place.group)
    )


def _duration(approval: StandingApproval, turn: TurnContext) -> Phrase:
    if not approval.scope.session:
        return _ALWAYS
    is_current = approval.scope.session == turn.conversation.session.id
    return _THIS_SESSION if is_current else _OTHER_SESSION


def _code(text: str) -> str:
    return f"`{text}`" if text.isprintable() and "`" not in text else escaped(text)
