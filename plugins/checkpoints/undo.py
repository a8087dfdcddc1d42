"""The /undo and /redo commands.

Each makes a ``_Plan``, asks first if the plan has doubts, and then stores it as a ``Restore`` with
a copy of every file that it replaces. Only then are files and history changed. A command that runs
again after a crash finds its ``Restore``, and finishes that instead of making another.
"""

import hashlib
import os
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import PurePath

import anyio

from ...core import Branch, ConversationError, PluginContext, Turn, escaped
from . import phrases, records
from .git import CheckpointError
from .listing import folders_of
from .projects import Projects
from .recording import HARMLESS_TOOLS, Recorder, Unavailable, history_of, require_store
from .records import PastTurn, Record, Restore, TurnRecord
from .restoring import restore
from .store import CheckpointStore, Version, Versions

_CODE_LENGTH = 5


@dataclass
class _Plan:
    """What a command is about to do, and what the person should know of it."""

    restore: Restore
    subject: str
    """The turn, in words."""
    expected: dict[str, Version | None] = field(default_factory=dict)
    """How its files are if nobody has touched them since."""
    wanted: dict[str, Version | None] = field(default_factory=dict)
    found: Versions = field(default_factory=dict)
    """How those files are now that have to be replaced."""
    uncovered: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    """The reasons to ask first, as sentences."""
    used_tools: bool = False

    @property
    def code(self) -> str:
        """The word that confirms exactly this plan, on exactly these files."""
        state = (self.restore.former_end, self.restore.reverses, self.doubts, [*self.found.items()])
        return hashlib.sha256(ascii(state).encode()).hexdigest()[:_CODE_LENGTH]


class UndoCommands:
    """Takes a session's turns back, the latest first, and brings them back again."""

    def __init__(self, context: PluginContext, projects: Projects, recorder: Recorder) -> None:
        self._context = context
        self._projects = projects
        self._recorder = recorder

    async def undo(self, turn: Turn, code: str) -> str | None:
        root, branch, everywhere, here = await self._read(turn)
        if begun := _begun_by(turn, here):
            return await self._carry_out(turn, _Plan(begun, phrases.LAST_TURN(turn.language)))
        if not (past := next(records.past_turns(branch, here), None)):
            return phrases.NOTHING_TO_UNDO(turn.language)
        if code.startswith(records.TURN_CODE):
            if code not in (each.code for each in past.records):
                return phrases.NOT_THE_LAST(turn.language)
            code = ""
        plan = _Plan(
            Restore(
                kind="undo",
                root=root,
                message=turn.message.id,
                conversation=turn.message.session_key,
                session=branch.session,
                place=past.exchange.start if past.exchange else None,
                former_end=branch.end,
                follows=past.follows,
                reverses=[each.key for each in past.records],
            ),
            phrases.turn_name(past.exchange, turn.language),
        )
        try:
            await self._add_changes(turn, plan, past)
        except Unavailable as reason:
            plan.expected, plan.wanted = {}, {}
            plan.doubts = [str(reason), phrases.HISTORY_ONLY(turn.language)]
        return await self._propose(turn, plan, code, everywhere, past.records)

    async def redo(self, turn: Turn, code: str) -> str | None:
        root, branch, everywhere, here = await self._read(turn)
        if begun := _begun_by(turn, here):
            return await self._carry_out(turn, _Plan(begun, ""))
        if not (undone := records.next_to_redo(branch.session, here)):
            return phrases.NOTHING_TO_REDO(turn.language)
        latest = branch.exchanges[0].id if branch.exchanges else ""
        # Going back to the old end would make the model forget what has been said since.
        returns = undone.kind == "undo" and undone.place is not None and latest == undone.follows
        plan = _Plan(
            Restore(
                kind="redo",
                root=root,
                message=turn.message.id,
                conversation=turn.message.session_key,
                session=branch.session,
                place=undone.former_end if returns else None,
                former_end=branch.end,
                reverses=[undone.key],
            ),
            "",
        )
        if undone.checkpoints:
            await require_store(self._projects, turn, undone)
            found = await self._projects.use(
                turn, root, lambda store: store.difference(*undone.checkpoints)
            )
            for path in undone.overwritten or found.changes:
                if change := found.changes.get(path):
                    plan.expected[path], plan.wanted[path] = change.new, change.old
        return await self._propose(turn, plan, code, everywhere, [])

    async def _read(self, turn: Turn) -> tuple[str, Branch, list[Record], list[Record]]:
        """Return the project, the history, the records of all projects, and this project's."""
        root = await self._projects.root_of(turn)
        branch = await history_of(self._context).read(turn, 2)
        everywhere = await records.load(self._context.storage)
        return root, branch, everywhere, [each for each in everywhere if each.root == root]

    # Planning

    async def _add_changes(self, turn: Turn, plan: _Plan, past: PastTurn) -> None:
        """Add the files that a turn changed to a plan. Raises Unavailable."""
        tools = past.exchange.tools if past.exchange else frozenset()
        plan.used_tools = bool(past.records or tools - HARMLESS_TOOLS)
        if plan.used_tools and not past.records:
            raise Unavailable(phrases.NO_CHECKPOINT(turn.language))
        for record in past.records:
            try:
                found = await self._recorder.difference(turn, record)
            except CheckpointError as error:
                cause = phrases.cause(error.cause, str(error), turn.language)
                raise Unavailable(phrases.NOT_READ(turn.language, cause=cause)) from None
            for path, change in found.changes.items():
                plan.wanted.setdefault(path, change.old)
                plan.expected[path] = change.new
            plan.uncovered += found.uncovered
        gone = await anyio.to_thread.run_sync(_missing, plan.restore.root, plan.uncovered)
        if gone and None in plan.wanted.values():  # A new file may be one of them, renamed.
            names = phrases.names(gone, turn.language)
            plan.doubts.append(phrases.MAY_BE_MOVED(turn.language, names=names))
        if plan.wanted:
            plan.restore.kept_folders = await self._folders_before(turn, plan, past.records[0])
            if any(each.is_late for each in past.records):
                plan.doubts.append(phrases.LATE(turn.language))
            elif not past.exchange:
                plan.doubts.append(phrases.NOT_IN_HISTORY(turn.language))

    async def _folders_before(self, turn: Turn, plan: _Plan, record: TurnRecord) -> list[str]:
        """Return the folders that were there before the turn, and that undoing it may empty."""
        before = await self._projects.use(
            turn, record.root, lambda store: store.uncovered(record.checkpoints[0])
        )
        created = (path for path, version in plan.wanted.items() if not version)
        return list(filter(before.has_folder, {f for path in created for f in folders_of(path)}))

    async def _compare_with_project(self, turn: Turn, plan: _Plan) -> None:
        """Copy the files that a plan would replace, and note those that have changed since."""
        now = await self._projects.use(
            turn, plan.restore.root, lambda store: store.current(plan.wanted)
        )
        plan.uncovered += plan.wanted.keys() - now.keys()
        plan.found = {path: now[path] for path in sorted(now) if now[path] != plan.wanted[path]}
        if changed := [path for path, each in plan.found.items() if each != plan.expected[path]]:
            names = phrases.names(changed, turn.language)
            plan.doubts.append(phrases.CHANGED_SINCE(turn.language, names=names))
            plan.restore.overwritten = changed if plan.restore.kind == "redo" else []

    async def _had_company(
        self, turn: Turn, root: str, everywhere: Sequence[Record], own: Sequence[TurnRecord]
    ) -> bool:
        """Return whether another conversation is at work in a folder, or was during these turns."""
        for other in everywhere:
            is_idle = other.is_idle if isinstance(other, TurnRecord) else not other.count
            is_own = other.conversation == turn.message.session_key or other in own
            if is_own or not _overlap(root, other.root):
                continue
            if other.ended is None and await self._context.is_open(other.message):
                return True
            ended = other.ended or other.started
            during = (other.started <= (e.ended or ended) and e.started <= ended for e in own)
            if not is_idle and any(during):
                return True
        return False

    async def _propose(
        self,
        turn: Turn,
        plan: _Plan,
        code: str,
        everywhere: Sequence[Record],
        own: Sequence[TurnRecord],
    ) -> str | None:
        """Carry a plan out if it has no doubts or ``code`` confirms it. Otherwise ask."""
        language, command = turn.language, plan.restore.kind
        if plan.wanted:
            if not await anyio.Path(plan.restore.root).is_dir():
                raise Unavailable(phrases.NO_FOLDER(language))
            await self._compare_with_project(turn, plan)
        if plan.found and await self._had_company(turn, plan.restore.root, everywhere, own):
            plan.doubts.append(phrases.COMPANY(language))
        # A code that no longer fits must do nothing, or a second press would undo one turn more.
        if code.lower() == (plan.code if plan.doubts else ""):
            await self._store(turn, plan)
            return await self._carry_out(turn, plan)
        if not plan.doubts:
            return phrases.NO_ARGUMENT(language, command=command)
        lines = [phrases.OUT_OF_DATE(language)] if code else []
        lines.append(phrases.ABOUT_TO[command](language, subject=plan.subject))
        if plan.found:
            names = phrases.names([*plan.found], language)
            lines.append(phrases.WOULD_REPLACE(language, names=names))
        answer = f"/{command} {plan.code}"
        parts = [
            phrases.joined(lines, language),
            *plan.doubts,
            phrases.CONFIRM(language, answer=answer),
        ]
        await self._context.say(turn, "\n\n".join(parts), options=[answer])
        return None

    # Doing it

    async def _store(self, turn: Turn, plan: _Plan) -> None:
        record = plan.restore

        def keep_copies(store: CheckpointStore) -> None:
            record.store, record.count = store.id(), len(plan.found)
            record.found = store.checkpoint_of(plan.found)
            record.wanted = store.checkpoint_of({path: plan.wanted[path] for path in plan.found})

        if plan.found:
            await self._projects.use(turn, record.root, keep_copies)
        await records.save(self._context.storage, record)

    async def _carry_out(self, turn: Turn, plan: _Plan) -> str:
        record, failures, problem = plan.restore, dict[str, str](), ""
        with anyio.CancelScope(shield=True):  # /stop must not leave it half done.
            if (found := record.found) and (wanted := record.wanted):
                await require_store(self._projects, turn, record)
                failures = await self._projects.use(
                    turn, record.root, lambda s: restore(s, found, wanted, record.kept_folders)
                )
            try:
                if record.place is not None:
                    await history_of(self._context).go_to(turn, record.place)
            except ConversationError as error:
                problem = escaped(str(error))
            record.ended = time.time()
            await records.save(self._context.storage, record)
        return _report(turn, plan, failures, problem)


def _report(turn: Turn, plan: _Plan, failures: dict[str, str], history_problem: str) -> str:
    language, record = turn.language, plan.restore
    is_undo, count = record.kind == "undo", record.count - len(failures)
    done = [phrases.UNDONE(language, subject=plan.subject)] if is_undo else []
    if count:
        paths = [path for path in plan.found if path not in failures]
        files = phrases.files(count, paths, language)
        done.append(phrases.FILES_BACK[record.kind](language, files=files))
    else:
        done.append(phrases.NO_FILES(language))
    if history_problem:
        done.append(phrases.HISTORY_FAILED(language, cause=history_problem))
    elif record.place is not None:
        done.append(phrases.HISTORY_BACK[record.kind](language))
    elif not is_undo:
        done.append(phrases.HISTORY_STAYS(language))
    if is_undo or record.overwritten:
        done.append(phrases.RECOVER[record.kind](language))
    parts = [phrases.joined(done, language)]
    for cause in sorted(set(failures.values())):
        names = phrases.names(sorted(p for p in failures if failures[p] == cause), language)
        cause = escaped(cause) or phrases.CHANGED_MEANWHILE(language)
        parts.append(phrases.NOT_RESTORED(language, names=names, cause=cause))
    if plan.uncovered:
        parts.append(phrases.NO_COPY(language, names=phrases.names(plan.uncovered, language)))
    if is_undo and (plan.used_tools or record.reverses):
        parts.append(phrases.NEVER_UNDONE(language))
    return "\n\n".join(parts)


def _missing(root: str, paths: Sequence[str]) -> list[str]:
    return [path for path in paths if not os.path.lexists(f"{root}/{path}")]


def _begun_by(turn: Turn, here: Sequence[Record]) -> Restore | None:
    restores = (each for each in here if isinstance(each, Restore))
    return next((each for each in restores if each.message == turn.message.id), None)


def _overlap(one: str, other: str) -> bool:
    return PurePath(one).is_relative_to(other) or PurePath(other).is_relative_to(one)
