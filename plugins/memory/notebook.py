"""The notes that one turn can reach: finding one, the budget, and storing a change."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass, field, replace
from datetime import datetime, tzinfo
from typing import Any, TypeVar
from zoneinfo import ZoneInfo

import anyio

from ...core import Audience, PluginContext, TaskFailed, Turn
from . import phrases
from .people import People

T = TypeVar("T")
Stored = dict[Audience, Any]

LONGEST_NOTE = 400
MOST_NOTES = 1000

_MOST_MESSAGES = 50
_LABEL = re.compile(r"\[\d{4}-\d\d-\d\d, [^\]]{1,80}\] ")
# Persian and emoji need the two joiners. Other invisible characters could hide words in a note.
_JOINERS = "\u200c\u200d"
_SELECTORS = re.compile("[\ufe00-\ufe0e\U000e0100-\U000e01ef]")


@dataclass(frozen=True, slots=True)
class SavedNote:
    """A note. Its field names are stored."""

    text: str
    time: float
    source: str
    """Who saved it, and on which channel."""
    project: str = ""
    """The folder of the only project in which it applies, if any."""
    number: int = 0
    messages: dict[str, str] = field(default_factory=dict)
    """The messages that led to it, as ``Search.hide`` takes them."""

    def line(self, zone: tzinfo | None) -> str:
        """Return the note as the model is shown it, and as it is exported."""
        return f"[{datetime.fromtimestamp(self.time, zone):%Y-%m-%d}, {self.source}] {self.text}"


def one_line(text: str) -> str:
    """Return a text on one line, without what cannot be seen and without a note's label."""
    kept = (
        each
        for each in _SELECTORS.sub("", " ".join(text.split()))
        if each in _JOINERS or unicodedata.category(each) not in ("Cc", "Cf", "Cs")
    )
    text = "".join(kept).strip()
    return text[label.end() :] if (label := _LABEL.match(text)) else text


class Notebook:
    """The notes of one person or group, in all projects. No two of them have the same number."""

    def __init__(self, stored: dict[Audience, list[SavedNote]], budget: int) -> None:
        self.budget = budget
        self._own = next(iter(stored), None)
        self._stored = stored
        self._notes: dict[int, tuple[Audience, SavedNote]] = {}
        self._last_number = max((n.number for notes in stored.values() for n in notes), default=0)
        for audience in sorted(stored, key=str):
            for note in stored[audience]:
                # Two accounts that have been linked each had a first note.
                self._put(audience, note, is_new=note.number in self._notes)

    def _put(self, audience: Audience, note: SavedNote, *, is_new: bool) -> SavedNote:
        if is_new:
            self._last_number += 1
            note = replace(note, number=self._last_number)
        self._notes[note.number] = audience, note
        return note

    @property
    def notes(self) -> list[SavedNote]:
        """All of them, the oldest first."""
        return sorted((note for _, note in self._notes.values()), key=lambda n: (n.time, n.number))

    def size(self, project: str) -> int:
        """Return how much of its budget a project uses, or with "" the general notes."""
        return sum(_size(note) for note in self.notes if note.project == project)

    def within_budget(self, project: str) -> tuple[list[SavedNote], int]:
        """Return the latest of a project's notes that fit the budget, and how many do not."""
        notes, size = [n for n in self.notes if n.project == project], self.size(project)
        left_out = 0
        while size > self.budget:
            size, left_out = size - _size(notes[left_out]), left_out + 1
        return notes[left_out:], left_out

    def add(self, note: SavedNote, replaces: Sequence[SavedNote] = ()) -> SavedNote | None:
        """Add a note in place of others. Return None if that has changed nothing."""
        assert self._own, "whoever may change notes has an audience"
        wanted, scopes = _folded(note.text), ("", note.project)
        same = [
            n for _, n in self._notes.values() if n.project in scopes and _folded(n.text) == wanted
        ]
        if same and not replaces:
            return None
        gone = [*replaces, *(each for each in same if each.project == note.project)]
        messages = {id: key for each in (*gone, note) for id, key in each.messages.items()}
        note = replace(note, messages=dict(list(messages.items())[-_MOST_MESSAGES:]))
        self.remove(gone)
        if gone:
            note = replace(note, number=gone[0].number)
        return self._put(self._own, note, is_new=not gone)

    def remove(self, notes: Iterable[SavedNote]) -> None:
        for each in notes:
            self._notes.pop(each.number, None)

    def changes(self) -> dict[Audience, list[SavedNote]]:
        """Return the notes of each audience whose notes have changed, the turn's own first."""
        now = {
            audience: [note for owner, note in self._notes.values() if owner == audience]
            for audience in self._stored
        }
        return {each: notes for each, notes in now.items() if notes != self._stored[each]}


def matching(notes: Sequence[SavedNote], text: str) -> list[SavedNote]:
    """Return the notes that are a text, or else contain it, or else have all its words."""
    wanted = _folded(one_line(text[: 2 * LONGEST_NOTE]))
    words = set(re.findall(r"\w+", wanted))
    tests: tuple[Callable[[str], bool], ...] = (
        wanted.__eq__,
        lambda note: wanted in note,
        lambda note: words <= set(re.findall(r"\w+", note)),
    )
    found = ([note for note in notes if test(_folded(note.text))] for test in tests)
    return next(filter(None, found), []) if words else [n for n in notes if n.text == text.strip()]


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold().rstrip(".。")


def _size(note: SavedNote) -> int:
    return len("[2000-01-01, ] ") + len(note.source) + len(note.text)


class Notebooks:
    """Loads and stores notebooks. Each audience's notes are one stored value."""

    def __init__(self, context: PluginContext, people: People, budget: int) -> None:
        self._context = context
        self._people = people
        self._budget = budget

    async def of(self, turn: Turn) -> Notebook:
        return self.from_stored(await self.stored_for(turn))

    async def stored_for(self, turn: Turn) -> Stored:
        await self._people.note_direct_chat(turn.message)
        audiences = await self._people.audiences_of(turn.message)
        return {each: await self._context.storage.get(f"notes/{each}") for each in audiences}

    def from_stored(self, stored: Stored) -> Notebook:
        notes = {whose: [SavedNote(**n) for n in found or ()] for whose, found in stored.items()}
        return Notebook(notes, self._budget)

    async def change(self, turn: Turn, edit: Callable[[Notebook], T]) -> T:
        """Edit a turn's notebook and store it. Raises TaskFailed, and then stores nothing."""
        message = turn.message
        # Nobody would see the mark of a note that a job or a webhook has saved.
        is_watched = (message.interactive or message.owner) and not message.background
        if not is_watched or message.delegated_by:
            raise TaskFailed(phrases.NOBODY_WATCHES(turn.language))
        if message.group and message.guest:  # The note would steer turns that have a shell.
            raise TaskFailed(phrases.NOT_FOR_GUESTS(turn.language))

        async def work() -> T:
            count = len((notebook := await self.of(turn)).notes)
            result = await anyio.to_thread.run_sync(edit, notebook)  # An import is long work.
            if len(notebook.notes) > max(MOST_NOTES, count):
                raise TaskFailed(phrases.TOO_MANY(turn.language, most=MOST_NOTES))
            for audience, notes in notebook.changes().items():
                value: Any = [asdict(each) for each in notes]
                await self._context.storage.put(f"notes/{audience}", value or None)
            return result

        return await self._context.locked("notes", work)

    async def new_note(self, turn: Turn, text: str, *, by_agent: bool) -> SavedNote:
        """Return a general note that comes from a turn. Raises TaskFailed for an unfit text."""
        message = turn.message
        if len(text) <= 10 * LONGEST_NOTE:
            text = await self._context.masked(one_line(text))
        if not 0 < len(text) <= LONGEST_NOTE:
            raise TaskFailed(phrases.NOTE_LENGTH(turn.language, most=LONGEST_NOTE))
        name = re.sub(r"[\[\]]", "", one_line(message.sender_name))[:30] if message.group else ""
        who = f"the agent{name and f' for {name}'}" if by_agent else name or "typed"
        source = f"{who} on {message.address.channel}"
        now = self._context.clock.now()
        return SavedNote(text, now, source, messages={message.id: message.session_key})


def zone_of(context: PluginContext) -> tzinfo | None:
    """Return the zone in which the agent is told the time. None: the machine's."""
    return next(iter(context.services(ZoneInfo)), None)
