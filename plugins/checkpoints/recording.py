"""Taking a checkpoint before a turn's first change and after its last."""

import logging
import time

from ...core import History, PluginContext, ToolCall, Turn, TurnWatcher
from . import phrases, records
from .git import CheckpointError
from .projects import COMMAND_SECONDS, TURN_SECONDS, Projects
from .records import TurnRecord
from .store import CheckpointStore, Difference

log = logging.getLogger(__name__)

HARMLESS_TOOLS = frozenset(
    {"read", "grep", "find", "ls", "send_message", "send_media"}
    | {"remember", "forget", "search_history"}
)
"""The tools that cannot change a file. Any other might, whatever it is called."""


class Unavailable(Exception):
    """A turn's checkpoints cannot be used. The text tells the person why."""


class Recorder(TurnWatcher):
    """Keeps a record of each turn that could change files. A turn goes on whatever fails here."""

    def __init__(self, context: PluginContext, projects: Projects) -> None:
        self._context = context
        self._projects = projects
        self._open: dict[str, TurnRecord] = {}
        """By message id."""

    async def before_tool(self, turn: Turn, call: ToolCall) -> None:
        message = turn.message
        if call.name in HARMLESS_TOOLS or message.id in self._open:
            return
        branch = await history_of(self._context).read(turn, 2)
        exchange, follows, *_ = [*(each.id for each in branch.exchanges), "", ""]
        record = TurnRecord(
            root=await self._projects.root_of(turn),
            message=message.id,
            conversation=message.session_key,
            session=branch.session,
            exchange=exchange,
            follows=follows,
        )
        try:
            record.store, record.before = await self._projects.take(turn, record.root, is_end=False)
        except CheckpointError as error:
            if error.cause == "no-git":
                return
            log.warning("no checkpoint of %s was taken: %s", record.root, error)
            record.cause, record.detail = error.cause, str(error)
        self._open[message.id] = record
        await records.save(self._context.storage, record)

    async def before_outcome(self, turn: Turn) -> str | None:
        record = self._open.pop(turn.message.id, None)
        if not record and not turn.prompted_at:
            record = await self._left_by_crash(turn)
        if not record:
            return None
        try:
            await self._end(turn, record)
            found = await self._compare(turn, record, TURN_SECONDS)
        except Unavailable:
            return None
        except CheckpointError as error:
            log.warning("no checkpoint of %s was taken after the turn: %s", record.root, error)
            return None
        finally:
            record.ended = time.time()
            await records.save(self._context.storage, record)
        return phrases.changed_line(found.changes, turn) if found.changes else None

    async def difference(self, turn: Turn, record: TurnRecord) -> Difference:
        """Return what an earlier turn changed. Raises Unavailable or CheckpointError."""
        if record.is_idle:
            return Difference({}, [])
        if not record.after:
            record.is_late = True
            await self._end(turn, record)
            record.ended = time.time()
            await records.save(self._context.storage, record)
        await require_store(self._projects, turn, record)
        return await self._compare(turn, record, COMMAND_SECONDS)

    async def _left_by_crash(self, turn: Turn) -> TurnRecord | None:
        for each in await records.load(self._context.storage, await self._projects.root_of(turn)):
            if isinstance(each, TurnRecord) and each.message == turn.message.id:
                each.is_late = each.is_late or not each.after
                return each
        return None

    async def _end(self, turn: Turn, record: TurnRecord) -> None:
        if record.cause:
            cause = phrases.cause(record.cause, record.detail, turn.language)
            raise Unavailable(phrases.NOT_TAKEN(turn.language, cause=cause))
        if record.is_late:
            await require_store(self._projects, turn, record)
        if not record.after:
            _, record.after = await self._projects.take(turn, record.root, is_end=True)

    async def _compare(self, turn: Turn, record: TurnRecord, seconds: float) -> Difference:
        found = Difference({}, [])
        if record.before != record.after:
            found = await self._projects.use(
                turn, record.root, lambda store: store.difference(*record.checkpoints), seconds
            )
        record.is_idle = not (found.changes or found.uncovered)
        return found


async def require_store(projects: Projects, turn: Turn, record: records.Record) -> None:
    """Raise Unavailable unless this machine has a record's copies."""
    if await projects.use(turn, record.root, CheckpointStore.id, TURN_SECONDS) != record.store:
        raise Unavailable(phrases.ELSEWHERE(turn.language))


def history_of(context: PluginContext) -> History:
    return context.services(History)[0]  # type: ignore[type-abstract]
