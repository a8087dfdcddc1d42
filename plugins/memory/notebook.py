"""The notes that one turn can reach: finding one, the budget, and storing a change."""

import hashlib
import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass, field, replace
from datetime import datetime, tzinfo
from functools import cached_property
from typing import Any, TypeVar
from zoneinfo import ZoneInfo

import anyio

from ...core import Audience, Message, Phrase, PluginContext, Search, TaskFailed, Turn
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


@dataclass(frozen=True)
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

    @cached_property
    def folded(self) -> str:
        return _folded(self.text)

    @property
    def id(self) -> str:
        """Names this note as it stands. Unlike its number, it never comes to name another."""
        facts = (self.number, self.time, self.project, self.text)
        return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]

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
        """Add a note in place of others. Return None if it is known already."""
        assert self._own, "whoever may change notes has an audience"
        scopes, notes = ("", note.project), self._notes.values()
        same = [n for _, n in notes if n.folded == note.folded and n.project in scopes]
        if same and not replaces:
            owner, known = self._notes[same[0].number]
            self._put(owner, _with_messages_of(known, [note]), is_new=False)
            return None
        gone = [*replaces, *(each for each in same if each.project == note.project)]
        self.remove(gone)
        if gone:
            note = replace(_with_messages_of(note, gone), number=gone[0].number)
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


def _with_messages_of(note: SavedNote, others: Sequence[SavedNote]) -> SavedNote:
    messages = {id: key for each in (*others, note) for id, key in each.messages.items()}
    return replace(note, messages=dict(list(messages.items())[-_MOST_MESSAGES:]))


def matching(notes: Sequence[SavedNote], text: str) -> list[SavedNote]:
    """Return the notes that are a text, or else contain it, or else have all its words.

    Only whole words count, since "tea" must not remove the note about a team.
    """
    wanted = _folded(one_line(text[: 2 * LONGEST_NOTE]))

    def having(*parts: str) -> list[SavedNote]:
        wholes = [re.compile(rf"(?<![a-z\d]){re.escape(each)}(?![a-z\d])") for each in parts]
        return [n for n in notes if wanted and wholes and all(w.search(n.folded) for w in wholes)]

    exact = [note for note in notes if note.folded == wanted]
    return exact or having(wanted) or having(*re.findall(r"\w+", wanted))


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
        if refusal := refusal_to_change(turn.message):
            raise TaskFailed(refusal(turn.language))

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

    async def forget(
        self, turn: Turn, choose: Callable[[Notebook], Sequence[SavedNote]]
    ) -> Sequence[SavedNote]:
        """Remove some notes, and take the turns that saved them out of search. Return the notes."""

        def remove(notebook: Notebook) -> Sequence[SavedNote]:
            notebook.remove(notes := choose(notebook))
            return notes

        notes = await self.change(turn, remove)
        messages = {id: key for note in notes for id, key in note.messages.items()}
        await search_of(self._context).hide(messages)
        return notes

    async def new_note(self, turn: Turn, text: str, *, by_agent: bool) -> SavedNote:
        """Return a general note that comes from a turn. Raises TaskFailed for an unfit text."""
        message = turn.message
        if len(text) <= 10 * LONGEST_NOTE:
            text = await self._context.masked(one_line(text))
        if not 0 < len(text) <= LONGEST_NOTE:
            raise TaskFailed(phrases.NOTE_LENGTH(turn.language, most=LONGEST_NOTE))
        name = re.sub(r"[\[\]]", "", one_line(message.sender_name))[:30] if message.group else ""
        who, language = name or phrases.TYPED(turn.language), turn.language
        if by_agent:
            who = (phrases.AGENT_FOR if name else phrases.AGENT)(language, name=name)
        source = phrases.SOURCE(language, who=who, channel=message.address.channel)
        now = self._context.clock.now()
        return SavedNote(text, now, source, messages={message.id: message.session_key})


def refusal_to_change(message: Message) -> Phrase | None:
    """Return why a message's turn may not change notes, if it may not."""
    audience = Audience.of(message)
    # Nobody would see the mark of a note that a job, a webhook or another agent has saved.
    is_from_person = audience and (audience.kind == "person" or message.group or message.owner)
    if message.background or not is_from_person:
        return phrases.NOBODY_WATCHES
    # A guest's note would steer turns that have a shell.
    return phrases.NOT_FOR_GUESTS if message.group and message.guest else None


def search_of(context: PluginContext) -> Search:
    return context.services(Search)[0]  # type: ignore[type-abstract]


def zone_of(context: PluginContext) -> tzinfo | None:
    """Return the zone in which the agent is told the time. None: the machine's."""
    return next(iter(context.services(ZoneInfo)), None)
