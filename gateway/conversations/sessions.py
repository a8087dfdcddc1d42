"""The service through which a running turn changes its conversation's project and session."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from anyio.to_thread import run_sync

from ...core import (
    ConversationError,
    Phrase,
    Project,
    SearchHit,
    SessionSummary,
    ToolCall,
    Turn,
    escaped,
)
from ...core.conversation import Session
from ...core.sessions import title_from
from ..base.retry import retry_while_unavailable
from ..pi import settings_files
from ..pi.agents import ResolvedAgent
from ..pi.sandbox import NoSandbox
from ..store import Store
from . import history, phrases, session_files
from .changes import TurnContext
from .session_files import TerminalSession

_MOST_FROM_TERMINAL = 50


class SessionService:
    """Implements ``core.Sessions``."""

    def __init__(
        self, store: Store, histories: Path, calling_turn: Callable[[], TurnContext | None]
    ) -> None:
        self._store = store
        self._histories = histories
        self._calling_turn = calling_turn

    def _context(self, turn: Turn) -> TurnContext:
        context = self._calling_turn()
        if not (context and context.message.id == turn.message.id):
            raise ConversationError("unavailable", "only a running turn can do this")
        if not context.conversation.exclusively or context.conversation.agent_session:
            raise ConversationError("unavailable", "the agent may be at work in this conversation")
        return context

    # Projects

    async def projects(self, turn: Turn) -> Sequence[Project]:
        context = self._context(turn)
        held, agent = context.conversation, _outside_projects(context)
        left = await held.sessions.with_ids(held.state.left_sessions)
        names = [each.project for each in (held.session, *left)]

        def describe(name: str) -> Project:
            folder = agent.folder_of(name)
            return Project(folder, not name, settings_files.is_trusted(folder, agent.settings))

        return await run_sync(lambda: [describe(name) for name in names])

    async def switch_project(self, turn: Turn, folder: Path | None) -> SessionSummary:
        context = self._context(turn)
        agent = _outside_projects(context)
        project = await run_sync(_checked_project, context, agent, folder) if folder else ""
        try:
            await agent.in_project(project)
        except NoSandbox as error:
            raise _refusal(context, phrases.NO_SANDBOX, cause=error) from None
        await context.conversation.switch_project(project, context.message.received_at)
        return await self._current(context)

    async def set_trust(self, turn: Turn, trusted: bool) -> None:
        context = self._context(turn)
        agent, project = _outside_projects(context), context.conversation.session.project
        try:
            folder = await run_sync(agent.folder_of, project)
            await run_sync(settings_files.save_trust, folder, trusted, agent.settings)
        except (OSError, ValueError) as error:
            cause = phrases.TRUST_NOT_SAVED(context.language, cause=error)
            raise ConversationError("failed", cause) from None
        for each in context.config.agents.values():
            each.forget_project(project)  # A sandbox shows only the settings that existed then.
        await context.conversation.end_live_session()

    # Sessions

    async def sessions(self, turn: Turn) -> Sequence[SessionSummary]:
        context = self._context(turn)
        own, mask = await self._own(context), context.config.mask
        found = await self._summaries(context, own)
        copied = {each.parent for each, shown in zip(own, found, strict=True) if shown.last_active}
        found = [each for each in found if each.last_active or each.current]
        found += [
            SessionSummary(
                each.id,
                title_from(each.words, mask),
                _time(context, each.modified),
                in_terminal=True,
            )
            for each in await self._in_terminal(context)
            if each.state not in copied
        ]
        # One in which nothing has been said is as new as can be, if it is the current one.
        now, never = _time(context, datetime.now().timestamp()), _time(context, 0)
        found.sort(key=lambda each: each.last_active or (now if each.current else never))
        return found[::-1]

    async def resume(self, turn: Turn, id: str) -> SessionSummary:
        context = self._context(turn)
        held, asked_at = context.conversation, context.message.received_at
        if own := next((each for each in await self._own(context) if each.id == id), None):
            await held.resume_session(own, asked_at)
            return await self._current(context)
        found = next((each for each in await self._in_terminal(context) if each.id == id), None)
        if not found:
            raise _refusal(context, phrases.NO_SUCH_SESSION)
        if found.format != session_files.FORMAT:
            raise _refusal(context, phrases.OTHER_FORMAT)
        title = title_from(found.words, context.config.mask)
        await self._go_on_in_copy(context, found.path, title, found.state)
        return await self._current(context)

    async def rename(self, turn: Turn, title: str) -> SessionSummary:
        context = self._context(turn)
        rows = context.conversation.sessions
        rows.set_title(rows.current, title_from(title, context.config.mask))
        return await self._current(context)

    async def fork(self, turn: Turn) -> SessionSummary:
        context = self._context(turn)
        held, original = context.conversation, await self._current(context)
        if not original.last_active:
            raise _refusal(context, phrases.NOTHING_TO_FORK)
        await held.end_live_session()
        await held.check_history(context.config, context.agent.guard.workspace)
        title = phrases.FORK_TITLE(context.language, title=original.title)
        title = title_from(title, context.config.mask)
        await self._go_on_in_copy(context, held.history_path, title, original.id)
        return await self._current(context)

    async def fork_before(self, turn: Turn, number: int) -> SessionSummary:
        context = self._context(turn)
        held = context.conversation
        id, length = await self._store.transcripts.history_before(held.state.key, number) or ("", 0)
        sessions = [held.session, *await held.sessions.others()]
        if not (original := next((each for each in sessions if each.id == id), None)):
            raise _refusal(context, phrases.SESSION_GONE)
        if original.project != held.session.project:
            raise _refusal(context, phrases.FORK_IN_OTHER_PROJECT)
        source = self._histories / original.file
        with history.reporting_unavailable():
            if original is not held.session:
                await self._store.restore_history(original.file)
            if await run_sync(history.length, source) < length:
                raise _refusal(context, phrases.SESSION_GONE)
        title = phrases.FORK_TITLE(context.language, title=original.title)
        title = title_from(title, context.config.mask) if length else ""
        await self._go_on_in_copy(context, source, title, original.id, length)
        return await self._current(context)

    async def reopen(self, turn: Turn, hit: SearchHit) -> SessionSummary:
        """Go on in the session of something that was found, or in a copy of another chat's."""
        context = self._context(turn)
        held, session = context.conversation, await self._session_of(context, hit)
        if session.project != held.session.project:
            if not context.message.owner:
                raise _refusal(context, phrases.IN_OTHER_PROJECT)
            await self.switch_project(turn, Path(session.project) if session.project else None)
        if session.conversation == held.state.key:
            await held.resume_session(session, context.message.received_at)
        else:
            source = self._histories / session.file
            await self._go_on_in_copy(context, source, session.title, session.id)
        return await self._current(context)

    async def _session_of(self, context: TurnContext, hit: SearchHit) -> Session:
        """Return a hit's session, with its file on this machine. Its text finds an old one."""
        current = await self._store.session(hit.conversation)
        sessions = [*filter(None, [current]), *await self._store.earlier_sessions(hit.conversation)]
        for each in (each for each in sessions if hit.session in (None, each.id)):
            path = self._histories / each.file
            with history.reporting_unavailable():
                await self._store.restore_history(each.file)
                words = "" if hit.session else hit.entry.text
                if await run_sync(session_files.mentions, path, words):
                    return each
        raise _refusal(context, phrases.SESSION_GONE)

    async def _go_on_in_copy(
        self, context: TurnContext, source: Path, title: str, parent: str, up_to: int | None = None
    ) -> None:
        held = context.conversation
        session = replace(held.sessions.new(), title=title, parent=parent)
        target, folder = self._histories / session.file, context.agent.guard.workspace
        with history.reporting_unavailable():
            length = await run_sync(session_files.copy_as_new, source, target, folder, up_to)
        await held.enter_session(session, length, context.message.received_at)

    async def _own(self, context: TurnContext) -> list[Session]:
        current = context.conversation.session
        others = await context.conversation.sessions.others()
        return [current, *(each for each in others if each.project == current.project)]

    async def _in_terminal(self, context: TurnContext) -> list[TerminalSession]:
        if context.message.group or not context.message.owner:
            return []
        agent = _outside_projects(context)

        def find() -> list[TerminalSession]:
            project = agent.folder_of(context.conversation.session.project)
            folder = settings_files.sessions_folder(project, agent.settings)
            return session_files.terminal_sessions(folder, project, _MOST_FROM_TERMINAL)

        return await run_sync(find)

    async def _current(self, context: TurnContext) -> SessionSummary:
        return (await self._summaries(context, [context.conversation.session]))[0]

    async def _summaries(
        self, context: TurnContext, sessions: list[Session]
    ) -> list[SessionSummary]:
        files = [each.file for each in sessions]
        stored = await retry_while_unavailable(self._store.history_times, files)
        summaries = []
        for session in sessions:
            path, used = self._histories / session.file, stored.get(session.file)
            used = used or await run_sync(_last_written, path)
            if used and not session.title:  # It is older than titles, or has only pi's own entries.
                await retry_while_unavailable(self._store.restore_history, session.file)
                words = await run_sync(session_files.title_words, path)
                title = title_from(words, context.config.mask)
                session = context.conversation.sessions.set_title(session, title)
            when = _time(context, used) if used and session.title else None
            is_current = session.id == context.conversation.session.id
            summaries.append(SessionSummary(session.id, session.title, when, is_current))
        return summaries


def _outside_projects(context: TurnContext) -> ResolvedAgent:
    return context.config.agents[context.agent.name]


def _checked_project(context: TurnContext, agent: ResolvedAgent, folder: Path) -> str:
    """Return the name under which a folder is a project, or raise if it cannot be one."""
    try:
        folder = folder.resolve()
        is_usable = folder.is_dir() and os.access(folder, os.R_OK | os.X_OK)
    except (OSError, ValueError, RuntimeError):
        is_usable = False
    if folder == agent.folder_of(""):
        return ""
    if not is_usable:
        raise _refusal(context, phrases.NO_FOLDER, folder=escaped(str(folder)[:300]))
    if agent.guard.forbids(ToolCall("ls", {"path": str(folder)}), "/"):
        raise _refusal(context, phrases.PRIVATE_FOLDER)
    return str(folder)


def _last_written(path: Path) -> float | None:
    with history.reporting_unavailable():
        return history.last_used(path) if history.length(path) else None


def _time(context: TurnContext, seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds).astimezone(context.config.zone)


def _refusal(context: TurnContext, phrase: Phrase, **fields: object) -> ConversationError:
    return ConversationError("invalid", phrase(context.language, **fields))
