"""A conversation in the hands of the turn that is running in it."""

import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import nullcontext, suppress
from dataclasses import replace
from pathlib import Path

import anyio
import anyio.lowlevel

from ...core import Address, Language, Message, escaped
from ...core.conversation import Conversation, Loss, Session, Unfinished, left_to_retry
from ...core.routing import is_in_own_chat
from ...core.sessions import title_from
from ...core.text.secret_mask import SecretMask
from ..base.retry import retry_while_unavailable
from ..config.snapshot import ConfigSnapshot
from ..pi.agents import ResolvedAgent
from ..pi.errors import AgentError
from ..pi.interface import Account, AgentHost, AgentSession, Checkpoint, SessionSpec, Waiting
from ..pi.sandbox import NoSandbox
from ..store import Commit, Store
from . import branches, history, phrases, session_files
from .history import CheckedHistory, HistoryDamaged, HistoryUnavailable, reporting_unavailable
from .session_rows import SessionRows

log = logging.getLogger(__name__)

_DAY = 86_400
_RECENT_ENTRIES = 50
_KNOWN_THREADS = 20
_PROJECTS_REMEMBERED = 50


class HeldConversation:
    """A conversation's settings, its current session, and that session in pi while it is open.

    Only the turn at the head of the queue holds it ``exclusively``. An immediate turn holds a copy
    to read, which is never saved. Changes stay in memory until they are stored with the turn's
    outcome, unless a history's file is changed first: by a rewind, or by pi after a reset.
    """

    def __init__(
        self,
        store: Store,
        host: AgentHost,
        histories: Path,
        state: Conversation,
        session: Session | None,
        *,
        exclusively: bool,
    ) -> None:
        self._store = store
        self._host = host
        self._histories = histories
        self._state = state
        self._exclusively = exclusively
        self._agent_session: AgentSession | None = None
        self._was_reset = False
        self._was_opened = False
        """Whether pi has had the history since its length was last found right."""
        self.lock = anyio.Lock(fast_acquire=True)
        """Held to make a change or to open the session, since a plugin may ask for two at once."""
        self.waiting: Waiting = nullcontext
        """Wraps any wait for a place in pi. The running turn sets it."""
        self.account: Account | None = None
        """The running turn sets this too."""
        self.before_effects: Callable[[], Awaitable[None]] = anyio.lowlevel.checkpoint
        """Keeps a crash from repeating the running turn, which sets it."""
        self.sessions = SessionRows(store, state.key, session)
        self._first_project = self.session.project
        self._lacks_project = False
        self._history = CheckedHistory(histories / self.session.file)

    @property
    def state(self) -> Conversation:
        return self._state

    @property
    def session(self) -> Session:
        """The current session, which names the project."""
        return self.sessions.current

    @property
    def exclusively(self) -> bool:
        return self._exclusively

    @property
    def history_path(self) -> Path:
        return self._history.path

    # The session in pi

    @property
    def agent_session(self) -> AgentSession | None:
        """The session while it is open in pi."""
        return self._agent_session

    async def open(
        self,
        config: ConfigSnapshot,
        agent: ResolvedAgent,
        channel: str,
        *,
        background: bool = False,
        default_model: bool = False,
        alone: bool = False,
    ) -> AgentSession:
        """Open the current session in pi, waiting for a place if need be. Raises AgentError.

        A damaged history is mended first, and ``take_loss_notice`` then says what that has cost.
        """
        self.require_project()
        limits = config.settings.agent
        spec = SessionSpec(
            launch=agent.launch(channel),
            history=self._history,
            model=None if default_model else self._state.model,
            thinking=self._state.thinking,
            background=background,
            alone=alone,
            waiting=self.waiting,
            account=self.account,
            quiet_seconds=limits.timeout_ms / 1000,
            tool_seconds=limits.tool_timeout_ms / 1000,
        )
        await self.close()
        await self.check_history(config, spec.launch.workspace)
        if self._was_reset:  # A crash must not leave pi's text in a file that no row names.
            await self.save()
        try:
            self._agent_session = await self._host.open(spec)
        except HistoryDamaged:
            await self._restore()
            await self._mend(spec.launch.workspace)
            self._agent_session = await self._host.open(spec)
        self._was_opened = True
        if not default_model:
            self.note_window(self._agent_session.model, self._agent_session.context_window)
        return self._agent_session

    async def check_history(self, config: ConfigSnapshot, workspace: Path) -> None:
        """Take in what something else has added to the history, or mend what it has lost."""
        if self._state.untold_loss or not self._history.ends_at(self._state.history_length):
            await self._restore()
            if await self._has_expired(config.settings.retention.history_days):
                self._state = replace(self._state, history_length=0)
            await self._mend(workspace)

    async def close(self) -> None:
        """Close the session in pi, if it is open. After this, pi adds nothing to the history."""
        session, self._agent_session = self._agent_session, None
        if session:
            await session.close()

    async def end_live_session(self) -> None:
        """End the closed session's MCP servers and extensions now, instead of when it is old."""
        await self._host.forget(self._history.path)

    # Settings

    def set_language(self, language: Language) -> None:
        if language != self._state.language:
            self._state = replace(self._state, language=language)

    def set_model(self, model: str | None) -> None:
        self._state = replace(self._state, model=model)

    def note_window(self, model: str, tokens: int) -> None:
        """Record the context window of the conversation's model."""
        if (model, tokens) != self._state.last_model:
            self._state = replace(self._state, last_model=(model, tokens))

    def set_thinking(self, level: str | None) -> None:
        self._state = replace(self._state, thinking=level)

    def set_role(self, role: str | None) -> None:
        self._state = replace(self._state, role=role)

    # Projects and sessions

    async def agent_in_project(self, agent: ResolvedAgent, message: Message) -> ResolvedAgent:
        """Return the agent as it works in the current project, for a message.

        If the folder cannot be used, ``require_project`` raises. A plain message that was written
        after the person was told so moves the conversation to the agent's workspace. So does any
        message of a former owner in their own chat, since they can no longer use /project.
        """
        if not (project := self.session.project):
            return agent
        may_move = self._exclusively and not self._state.attached
        if may_move and message.interactive and not message.owner and is_in_own_chat(message):
            await self.switch_project("", message.received_at)
            self._first_project, self._lacks_project = "", False
            return agent
        try:
            in_project = await agent.in_project(project)
            self._lacks_project = not await anyio.Path(project).is_dir()
        except (NoSandbox, OSError) as error:
            log.error("the project %s cannot be used: %s", project, error)
            in_project, self._lacks_project = agent, True
        state, is_plain = self._state, not (message.background or message.text.startswith("/"))
        may_leave = is_plain and may_move
        if self._lacks_project and may_leave and 0 < state.project_missed_at < message.received_at:
            await self.switch_project("", message.received_at)
            self._first_project, self._lacks_project, in_project = "", False, agent
        if state.project_missed_at and not self._lacks_project:
            self._state = replace(self._state, project_missed_at=0.0)
        return in_project

    def require_project(self, *, tells_person: bool = False) -> None:
        """Raise AgentError unless the turn's agent can work in the conversation's project."""
        if self.session.project != self._first_project:
            raise AgentError("the project has just been changed; send the message again")
        if self._lacks_project:
            name = escaped(Path(self.session.project).name)
            phrase = phrases.PROJECT_GONE_CHOICE if tells_person else phrases.PROJECT_GONE
            if tells_person:
                self._state = replace(self._state, project_missed_at=time.time())
            raise AgentError(phrase(self._state.language, name=name))

    async def switch_project(self, project: str, asked_at: float) -> None:
        """Go back to the session that was current in a project, or start its first."""
        if project == self.session.project:
            return
        left = [self.session, *await self.sessions.with_ids(self._state.left_sessions)]
        if found := next((each for each in left if each.project == project), None):
            await self.resume_session(found, asked_at)
        else:
            await self.enter_session(replace(self.sessions.new(), project=project), 0, asked_at)
        ids = tuple(each.id for each in left if each is not found)
        ids = ids[:_PROJECTS_REMEMBERED]
        self._state = replace(self._state, left_sessions=ids, project_missed_at=0.0)

    async def start_session(self, asked_at: float) -> None:
        """Make a new, empty session the current one."""
        await self.enter_session(self.sessions.new(), 0, asked_at)

    async def resume_session(self, session: Session, asked_at: float) -> None:
        """Make an earlier session the current one again."""
        if session.id == self.session.id:
            return
        earlier = CheckedHistory(self._histories / session.file)
        with reporting_unavailable():
            stored = await retry_while_unavailable(self._store.restore_history, session.file)
        if stored is not None:  # The copy may have the rest of a turn that another daemon undid.
            await earlier.rewind(Checkpoint(stored))
        if not (length := earlier.checkpoint()):  # It may have expired, and its title would lie.
            session = replace(session, title="")
        await self.enter_session(session, length, asked_at)

    async def enter_session(self, session: Session, length: int, asked_at: float) -> None:
        """Make a session whose history has this length the current one, and end the last in pi."""
        await self.end_live_session()
        self.sessions.enter(session)
        self._was_reset, self._was_opened = True, False
        self._history = CheckedHistory(self._histories / session.file)
        self._state = replace(self._state, history_length=length, unfinished=None, untold_loss=None)
        self._state = replace(self._state, reset_at=asked_at, known_threads=())

    async def give_title(self, text: str, mask: SecretMask) -> None:
        """Title a session that has no title by its first message, which ``text`` may be."""
        if self._state.history_length:
            text = await anyio.to_thread.run_sync(session_files.title_words, self._history.path)
        self.sessions.set_title(self.session, title_from(text, mask))

    # The history

    def note_thread_head(self, thread: Address) -> None:
        """Record that the session has been given the head of a thread."""
        others = (each for each in self._state.known_threads if each != str(thread))
        known = (*others, str(thread))[-_KNOWN_THREADS:]
        self._state = replace(self._state, known_threads=known)

    async def _restore(self) -> None:
        """Fetch the history again, if the store holds it and the file is a damaged copy."""
        if not self._exclusively:
            return
        with reporting_unavailable():
            stored = await retry_while_unavailable(
                self._store.restore_history, self._history.path.name
            )
        if stored and stored < self._state.history_length:  # A turn's entries never reached it.
            self._note_loss("latest")
            self._state = replace(self._state, history_length=stored)

    async def _mend(self, workspace: Path) -> None:
        """Take the history as it now is, mended if need be, and note what it has lost.

        It is saved even if it is sound, or a crash would cut away what something else has added,
        such as pi in a terminal.
        """
        if not self._exclusively:
            return
        path, unfinished = self._history.path, self._state.unfinished
        lengths = self._state.history_length, unfinished.history_length if unfinished else 0
        with reporting_unavailable():
            found = await anyio.to_thread.run_sync(history.examine, path, *lengths)
            if found.is_damaged:
                await self.end_live_session()  # Its last words may refer to entries that are lost.
                found = await anyio.to_thread.run_sync(history.mend, path, workspace, *lengths)
                self._store.note_mended_history(path.name)
                log.warning("mended the history %s, and kept the damaged file beside it", path)
        if found.loss:
            self._note_loss(found.loss)
        if unfinished:
            unfinished = replace(unfinished, history_length=found.moved_mark)
        end, self._was_opened = self._history.checkpoint(), False
        self._state = replace(self._state, history_length=end, unfinished=unfinished)
        await self.save()

    def _note_loss(self, loss: Loss) -> None:
        log.warning("the history of the conversation %r is not whole", self._state.key)
        if self._state.untold_loss != "everything":
            self._state = replace(self._state, untold_loss=loss)

    async def _has_expired(self, days: int | None) -> bool:
        """Return whether the history is gone because the config keeps it for only so long."""
        if not days or self._history.version():
            return False
        since = time.time() - days * _DAY
        said = await retry_while_unavailable(
            self._store.transcript, self._state.key, _RECENT_ENTRIES
        )
        return not any(each.role == "assistant" and each.time > since for each in said)

    def take_loss_notice(self) -> str | None:
        """Return, once, what to tell the person of a history that has lost something."""
        if not (loss := self._state.untold_loss):
            return None
        self._state = replace(self._state, untold_loss=None)
        return phrases.HISTORY_LOST[loss](self._state.language)

    async def rewind_crashed_turn(self) -> None:
        """Remove what a turn without an outcome left in the history, so that it can run again."""
        if self._exclusively:
            await self._history.rewind(Checkpoint(self._state.history_length))
            if not self._history.ends_at(self._state.history_length):
                await self._restore()

    async def rewind_unfinished_turn(self, unfinished: Unfinished) -> None:
        """Remove the turn that /retry is about to repeat, or it would be in the history twice."""
        await self._rewind(Checkpoint(unfinished.history_length))

    async def go_to(self, place: str, config: ConfigSnapshot, workspace: Path) -> bool:
        """Have the history go on from an earlier entry. Return False if it has no such entry."""
        await self.end_live_session()
        await self.check_history(config, workspace)
        with reporting_unavailable():
            if not await anyio.to_thread.run_sync(branches.branch_from, self.history_path, place):
                return False
        self._state = replace(self._state, unfinished=None, known_threads=())
        await self.save()
        return True

    async def count_turn(self, most: int, chat: Address) -> None:
        """Count a turn in a history that starts afresh after so many, or for another chat."""
        if self._state.turns >= most or self._state.counted_for not in ("", str(chat)):
            self._state = replace(self._state, turns=0)
            await self._rewind(Checkpoint(0))
        self._state = replace(self._state, turns=self._state.turns + 1, counted_for=str(chat))

    async def _rewind(self, checkpoint: Checkpoint) -> None:
        await self._history.rewind(checkpoint)
        self._was_opened = False
        kept = min(checkpoint, self._state.history_length)
        self._state = replace(self._state, history_length=kept)
        await self.save()  # A crash must not bring back the old length.

    # A terminal

    async def attach(self, config: ConfigSnapshot, agent: ResolvedAgent, token: str) -> None:
        """Bring the history to rest, and mark the conversation as lent to a terminal."""
        self.require_project()
        await self.end_live_session()
        await self.check_history(config, agent.guard.workspace)
        self._state = replace(self._state, attached=token)

    async def detach(self, entries: bytes) -> None:
        """Add the terminal's entries to the history as it was lent, and remove the mark."""
        if entries:
            await self._restore()
            path, kept = self._history.path, self._state.history_length
            with reporting_unavailable():
                kept = min(kept, await anyio.to_thread.run_sync(history.length, path))
                await anyio.to_thread.run_sync(history.replace_after, path, kept, [entries])
            self.note_other_turn()
        self._state = replace(self._state, attached="")

    # What /retry takes up

    def note_turn(
        self,
        request: Message,
        *,
        sent_at: float,
        began: bool,
        reached_agent: bool,
        started_tool: bool,
        cut_short: bool,
    ) -> None:
        """Record how the agent's work on a person's request ended."""
        length = self._state.history_length
        this = Unfinished(
            request.id, length, started_tool, time.time(), reached_agent=reached_agent
        )
        unfinished = left_to_retry(
            self._state.unfinished, this, cut_short=cut_short, began=began, sent_at=sent_at
        )
        self._state = replace(self._state, unfinished=unfinished)

    def note_other_turn(self) -> None:
        """Record that the history has grown by a turn that /retry must not cut away."""
        if unfinished := self._state.unfinished:
            self._state = replace(self._state, unfinished=replace(unfinished, overtaken=True))

    def forget_unfinished_turn(self) -> None:
        self._state = replace(self._state, unfinished=None)

    # Saving

    def between_turns(self) -> tuple[Conversation | None, list[Session]]:
        """Return the state and the new sessions to store with a turn's outcome."""
        if not self._exclusively:
            return None, []
        end = before = self._state.history_length
        with suppress(HistoryUnavailable):  # The outcome must be stored, and ``open`` looks again.
            end = self._history.checkpoint()
        if self._was_opened and (
            end < before or not (end or history.has_header(self.history_path))
        ):
            # Fetching the history again would hide that it lacks what pi has just written.
            self._note_loss("latest" if before else "everything")
        # If the file has shrunk, the stored length is what tells ``open`` how much is missing.
        self._state = replace(self._state, history_length=max(end, before))
        self._was_reset = False
        return self._state, self.sessions.take_unsaved()

    async def save(self) -> None:
        """Store the conversation now, with its history as it stands."""
        state, sessions = self.between_turns()
        await retry_while_unavailable(
            self._store.commit, Commit(conversation=state, sessions=sessions)
        )
