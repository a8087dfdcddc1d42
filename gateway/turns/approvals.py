"""Deciding whether a tool call that needs approval may run, and asking an owner if need be."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import anyio

from ...core import Address, Message, Phrase, ToolCall, escaped
from ...core.approvals import Rule, missing_rules
from ...core.conversation import Session
from ...core.questions import ALWAYS, APPROVAL_ANSWERS, APPROVAL_MARK, FOR_SESSION, NO, YES
from ...core.text.quoting import fenced
from ..access.owners import owner_chat
from ..access.standing_approvals import MAX_APPROVALS, Scope, StandingApprovals
from ..base.retry import retry_while_unavailable
from ..outbox.questions import Question
from ..pi.guard import FILE_TOOLS, as_pi_reads
from ..pi.interface import AgentSession
from ..store import Store
from . import phrases, refusals
from .call_preview import as_text, preview
from .live.output import LiveOutput
from .questions import Asker
from .replies import ReplyWriter
from .state import TurnState

_NO_OWNER = "This tool needs an owner's approval, and no owner can be reached."
_TIMED_OUT = "No owner approved this call in time, so it did not run."

_APPROVE = Phrase("May the agent use `{tool}` in {where}?", "允许助手在{where}中使用 `{tool}` 吗？")
_PROJECT = Phrase("the project **{name}**", "项目 **{name}** ")
_WORKSPACE = Phrase("its workspace", "工作区")
_GUESTS_FOLDER = Phrase("a guest's own folder", "访客自己的文件夹")
_ASKED_BY = Phrase("For {sender} in {chat}.", "来自 {chat} 中的 {sender}。")
_OFFER = Phrase(
    "“For this session” and “Always” also allow these here:",
    "选择“本次会话”或“总是”，还会在这里允许：",
)
_TOO_MANY = Phrase(
    "{count} approvals are kept already. Revoke some with `/approvals` to add more.",
    "已保存 {count} 条批准。请先用 `/approvals` 撤销一些，才能再添加。",
)
_REASON_HINT = Phrase("To refuse with a reason, type “no, …”.", "拒绝并说明原因，请回复“不，……”。")
_TO_THEIR_AGENT = Phrase("The reason goes to that person's agent.", "原因会转给对方的助手。")
_TO_JOBS_AGENT = Phrase("The reason goes to that job's agent.", "原因会转给执行该任务的助手。")
_LONGEST_NAME = 64


@dataclass(frozen=True, slots=True)
class _Request:
    """One call that needs approval, with what is known about it."""

    call: ToolCall
    file: Path | None
    """The real path that a file tool's call names."""
    project: Path
    origin: Message
    """What a person sent: the turn's message, or the one that it was delegated from."""
    scope: Scope | None
    """None unless an owner has sent that, since nobody else has standing approvals."""


class Approver:
    """Decides on one turn's calls. A call runs only by a rule or an owner's plain yes."""

    def __init__(
        self,
        turn: TurnState,
        session: AgentSession,
        live: LiveOutput,
        replies: ReplyWriter,
        asker: Asker,
        store: Store,
    ) -> None:
        self._turn = turn
        self._session = session
        self._live = live
        self._replies = replies
        self._asker = asker
        self._store = store
        self._standing = StandingApprovals(store)

    async def refusal_of(self, call: ToolCall, cwd: str) -> str | None:
        """Return what to tell the model, unless the call may run."""
        turn = self._turn
        if refusal := await refusals.from_earlier_run(self._store, turn, call):
            return refusal
        request = await self._request(call, cwd)
        if (await self._missing_rules(request))[0] == []:
            return None
        if (to := await self._where_an_owner_is(request.origin)) is None:
            return _NO_OWNER
        requester = request.origin.sender if request.scope else None
        question = Question(to, (), turn.language, addressee=None, requester=requester)
        if to == turn.message.address:  # What the agent has said may be the reason for the call.
            await self._replies.send_unsent()
        await self._show_status(request, "waiting")
        refusal = _TIMED_OUT
        with turn.control.until_stopped():
            async with self._asker.reserved(turn, self._session, question):
                refusal = await self._ask(request, question)
        await self._show_status(request, "refused" if refusal else "approved")
        return refusal

    async def _ask(self, request: _Request, question: Question) -> str | None:
        turn, language = self._turn, self._turn.language
        missing, is_full = await self._missing_rules(request)
        if missing == []:  # The answer to the question ahead of it has covered it.
            return None
        offered = missing if missing and request.scope else []
        if any(turn.config.mask(each.pattern) != each.pattern for each in offered):
            offered = []  # It would be stored with a secret in it, and shown without.
        lines = await anyio.to_thread.run_sync(self._describe, request, question.to)
        if offered and is_full:
            lines.append(_TOO_MANY(language, count=MAX_APPROVALS))
            offered = []
        if offered:
            lines += [_OFFER(language), fenced("\n".join(map(str, offered)))]
        answers = APPROVAL_ANSWERS if offered else (YES, NO)
        question.options = tuple(each(language) for each in answers)
        lines.append(_REASON_HINT(language))
        if not request.scope:
            lines.append((_TO_THEIR_AGENT if request.origin.sender else _TO_JOBS_AGENT)(language))
        text = "\n".join(lines)
        await self._asker.ask(turn, question, text, partial(self._record, request, offered))
        if (answer := question.answer) is None:
            return _TIMED_OUT
        if answer == NO(language):
            return refusals.for_model("")
        return None if answer in question.options else refusals.for_model(answer)

    async def _record(self, request: _Request, offered: list[Rule], answer: str) -> None:
        language, scope = self._turn.language, request.scope
        if scope and offered and answer in (FOR_SESSION(language), ALWAYS(language)):
            scope = scope.in_every_session if answer == ALWAYS(language) else scope
            await retry_while_unavailable(self._standing.give, scope, offered)
        elif answer != YES(language):
            words = "" if answer == NO(language) else answer
            await refusals.note(self._store, self._turn, request.call, words)

    async def _request(self, call: ToolCall, cwd: str) -> _Request:
        turn = self._turn
        origin, session = turn.message, turn.conversation.session
        if chain := origin.delegated_by:
            origin = await self._store.message(chain[0]) or replace(origin, owner=False)
            key = origin.session_key
            session = await self._store.session(key) or Session.of(key)
        file, project = await anyio.to_thread.run_sync(self._real_paths, call, cwd)
        # The others in a group write into the history that an owner's turn acts on there.
        group = str(replace(origin.address, thread="")) if origin.group else ""
        scope = Scope(turn.message.agent, str(project), group, session.id)
        is_owners = origin.owner and not origin.background
        return _Request(call, file, project, origin, scope if is_owners else None)

    def _real_paths(self, call: ToolCall, cwd: str) -> tuple[Path | None, Path]:
        path = str(call.arguments.get("path") or ".")
        file = as_pi_reads(path, cwd).resolve() if call.name in FILE_TOOLS else None
        return file, self._turn.agent.guard.workspace.resolve()

    async def _missing_rules(self, request: _Request) -> tuple[list[Rule] | None, bool]:
        """Return what ``missing_rules`` does, and whether there is no room to keep more."""
        allowed = self._turn.config.settings.agent.approvals.allow
        rules, kept = {Rule("bash", each) for each in allowed}, 0
        if scope := request.scope:
            standing = await retry_while_unavailable(self._standing.all)
            rules |= {e.rule for e in standing if e.scope in (scope, scope.in_every_session)}
            kept = sum(not each.scope.session for each in standing)
        missing = await anyio.to_thread.run_sync(
            missing_rules, request.call, rules, request.file, request.project
        )
        return missing, kept + len(missing or ()) > MAX_APPROVALS

    async def _where_an_owner_is(self, origin: Message) -> Address | None:
        if origin.owner and not origin.background:
            return origin.address
        chat = await owner_chat(self._store, self._turn.config)
        return chat or (origin.address if origin.group or origin.background else None)

    def _describe(self, request: _Request, to: Address) -> list[str]:
        """Return the question's first lines. This blocks."""
        turn, language, origin = self._turn, self._turn.language, request.origin
        where = _WORKSPACE(language)
        if turn.message.guest:
            where = _GUESTS_FOLDER(language)
        elif turn.conversation.session.project:
            where = _PROJECT(language, name=as_text(turn.agent.guard.workspace.name or "/"))
        lines = [
            f"{APPROVAL_MARK} {_APPROVE(language, tool=request.call.name, where=where)}",
            preview(
                request.call,
                request.file,
                request.project,
                turn.config.mask,
                language,
                is_private=to != origin.address or not (origin.group or origin.background),
            ),
        ]
        if to != origin.address or turn.message.guest:
            chat = escaped(str(origin.address))
            lines.append(_ASKED_BY(language, sender=_named(origin), chat=chat))
        return lines

    async def _show_status(self, request: _Request, status: str) -> None:
        name = request.call.name
        label = phrases.tool_label(name)(self._turn.language, name=name)
        approver = "sender" if request.scope else "owner"
        facts = {"status": status, "approver": approver, "name": name, "label": label}
        await self._live.emit("approval", facts)


def _named(message: Message) -> str:
    """Return a sender's id with their name, which they choose themselves and so proves nothing."""
    id, name = escaped(message.sender or "-"), message.sender_name[:_LONGEST_NAME]
    return f"{id} ({as_text(name)})" if name and not message.background else id
