"""What is stored of each turn that could change files, and of each /undo and /redo.

Records lie in the gateway's store, which a cluster shares. The copies that they name lie on one
machine. A record holds no words of the conversation.
"""

import logging
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from ...core import Branch, Exchange, Storage
from .git import Cause
from .projects import store_name
from .store import Checkpoint

log = logging.getLogger(__name__)

KEPT_DAYS = 14
KEPT_IN_A_SESSION = 50
KEPT_IN_A_PROJECT = 1000
TURN_CODE = "turn-"


class _Work(BaseModel):
    root: str
    message: str
    conversation: str
    session: str
    store: str = ""
    """The id of the checkpoint store that has its copies."""
    started: float = Field(default_factory=time.time)
    ended: float | None = None

    @property
    def key(self) -> str:
        return f"{store_name(self.root)}/{self.started:017.6f}/{store_name(self.message)}"


class TurnRecord(_Work):
    """A turn, from its first tool that could change files."""

    kind: Literal["turn"] = "turn"
    exchange: str
    follows: str
    """The exchange before it, which places the turn even if the history has lost its own."""
    before: Checkpoint | None = None
    after: Checkpoint | None = None
    is_late: bool = False
    """Whether ``after`` was taken some time after the turn, as it is after a crash."""
    is_idle: bool = False
    """Whether it is known to have changed nothing."""
    cause: Cause | None = None
    """Why ``before`` is missing."""
    detail: str = ""

    @property
    def checkpoints(self) -> list[Checkpoint]:
        return [each for each in (self.before, self.after) if each]

    @property
    def code(self) -> str:
        """The word with which /undo takes back this turn or nothing."""
        return f"{TURN_CODE}{store_name(self.message)[:6]}"


class Restore(_Work):
    """An /undo or a /redo. It is stored before it touches a file, and has ended once it is done."""

    kind: Literal["undo", "redo"]
    found: Checkpoint | None = None
    """The files that it replaces."""
    wanted: Checkpoint | None = None
    count: int = 0
    kept_folders: list[str] = []
    place: str | None = None
    """Where the history goes on. None leaves it alone."""
    former_end: str | None = None
    follows: str = ""
    """The history's last exchange afterwards."""
    reverses: list[str] = []
    """The keys of the records that it takes back."""
    overwritten: list[str] = []
    """Of a /redo, the files that had been changed since the /undo."""

    @property
    def checkpoints(self) -> list[Checkpoint]:
        return [each for each in (self.found, self.wanted) if each]


Record = TurnRecord | Restore
_RECORD: TypeAdapter[Record] = TypeAdapter(Annotated[Record, Field(discriminator="kind")])


async def save(storage: Storage, record: Record) -> None:
    await storage.put(record.key, record.model_dump(mode="json"))


async def load(storage: Storage, root: str | None = None) -> list[Record]:
    """Return the records of one project or of all, the latest first."""
    records = []
    for key, value in (await storage.scan(f"{store_name(root)}/" if root else "")).items():
        try:
            records.append(_RECORD.validate_python(value))
        except ValidationError:
            log.warning("the checkpoint record %s is damaged, and is ignored", key)
    return sorted(records, key=lambda each: each.started, reverse=True)


@dataclass(frozen=True)
class PastTurn:
    """A turn as the history and the records have it. Either may lack it."""

    exchange: Exchange | None
    records: list[TurnRecord]
    """Oldest first. There are several if a command made the agent work on without a message."""
    follows: str


def past_turns(branch: Branch, records: Sequence[Record]) -> Iterator[PastTurn]:
    """Yield a session's turns that have not been taken back, the latest first."""
    turns = [each for each in records if isinstance(each, TurnRecord)]
    ids = [each.id for each in branch.exchanges]
    gone = undone(records)
    lost = [
        each
        for each in turns
        if each.session == branch.session and each.exchange not in ids and each.key not in gone
    ]
    for exchange, id, follows in zip(
        [*branch.exchanges, None], [*ids, ""], [*ids[1:], "", ""], strict=False
    ):
        yield from (PastTurn(None, [each], id) for each in lost if each.follows == id)
        if exchange:
            own = [each for each in reversed(turns) if each.exchange == id]
            yield PastTurn(exchange, own, follows)


def undone(records: Sequence[Record]) -> set[str]:
    """Return the keys of the records that have been taken back."""
    return {key for each in _standing(records) if each.ended for key in each.reverses}


def next_to_redo(session: str, records: Sequence[Record]) -> Restore | None:
    """Return a session's latest /undo that still stands, or a /redo that has overwritten files."""
    here = (each for each in _standing(records) if each.session == session)
    return next((each for each in here if each.kind == "undo" or each.overwritten), None)


def _standing(records: Sequence[Record]) -> list[Restore]:
    restores = [each for each in records if isinstance(each, Restore)]
    redone = {key for each in restores if each.ended for key in each.reverses}
    return [each for each in restores if each.key not in redone]


def expired(records: Sequence[Record], now: float) -> Iterator[Record]:
    """Yield the records that are too old or too many, of those that ``load`` has returned."""
    in_session, in_project = Counter[str](), Counter[str]()
    for each in records:
        in_session[each.session] += 1
        is_spare = in_session[each.session] > KEPT_IN_A_SESSION
        in_project[each.root] += not is_spare
        is_old = each.started < now - KEPT_DAYS * 86_400
        if is_old or is_spare or in_project[each.root] > KEPT_IN_A_PROJECT:
            yield each
