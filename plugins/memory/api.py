"""The routes under /api/memory. They reach only the notes of the token's holder."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import anyio
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.requests import Request
from typing_extensions import TypedDict

from ...core import Address, Language, Message, Route, TaskFailed, Turn
from . import phrases
from .notebook import Notebook, Notebooks, SavedNote
from .people import People
from .settings import TOKEN_HOLDER

_NOTES = "/api/memory/notes"


class NoteBody(BaseModel):
    """A note's text. With ``everywhere``, a project's note applies outside it too."""

    text: str
    everywhere: bool = False


class ListedNote(TypedDict):
    """A note. ``id`` changes with it. ``leftOut`` is true if the budget keeps it from the model."""

    id: str
    number: int
    text: str
    time: float
    source: str
    leftOut: bool


class NoteGroup(TypedDict):
    """One project's notes, or with "" the general ones, the oldest first."""

    project: str
    size: int
    notes: list[ListedNote]


class Notes(TypedDict):
    """All notes. ``budget`` holds for each group, and ``linked`` names who shares them."""

    budget: int
    linked: list[str]
    groups: list[NoteGroup]


class NoteChange(TypedDict):
    """``changed`` is false if the note that was to be added is known already."""

    ok: bool
    changed: bool


class NotesApi:
    """The HTTP handlers for notes. Their docstrings are the summaries in the OpenAPI document."""

    def __init__(self, people: People, notebooks: Notebooks) -> None:
        self._people = people
        self._notebooks = notebooks
        one = _NOTES + "/{id}"
        self.routes = [
            Route(path=_NOTES, handle=self.listing, response=Notes),
            Route(path=_NOTES, method="POST", handle=self.add, body=NoteBody, response=NoteChange),
            Route(path=one, method="PATCH", handle=self.edit, body=NoteBody, response=NoteChange),
            Route(path=one, method="DELETE", handle=self.forget, response=NoteChange),
        ]

    async def listing(self, request: Request) -> Notes:
        """List the notes of the token's holder and of the accounts that are linked to it."""
        notebook = await self._notebooks.of(_turn_of(request))
        linked = await self._people.accounts_with(TOKEN_HOLDER) - {TOKEN_HOLDER}
        groups = await anyio.to_thread.run_sync(_groups, notebook)
        return {"budget": notebook.budget, "linked": sorted(linked), "groups": groups}

    async def add(self, request: Request, body: NoteBody) -> NoteChange:
        """Save a note that applies in every project."""
        turn = _turn_of(request)
        with _refusals():
            note = await self._new_note(turn, body.text)
            added = await self._notebooks.change(turn, lambda notebook: notebook.add(note))
        return {"ok": True, "changed": added is not None}

    async def edit(self, request: Request, body: NoteBody) -> NoteChange:
        """Replace a note."""
        turn = _turn_of(request)

        def put(notebook: Notebook) -> None:
            old = _named_note(notebook, request)
            notebook.add(replace(note, project="" if body.everywhere else old.project), [old])

        with _refusals():
            note = await self._new_note(turn, body.text)
            await self._notebooks.change(turn, put)
        return {"ok": True, "changed": True}

    async def forget(self, request: Request) -> NoteChange:
        """Remove a note, and take the turns that saved it out of search."""
        await self._notebooks.forget(_turn_of(request), lambda book: [_named_note(book, request)])
        return {"ok": True, "changed": True}

    async def _new_note(self, turn: Turn, text: str) -> SavedNote:
        # No stored message led to it, so there is none to hide when it is forgotten.
        return replace(await self._notebooks.new_note(turn, text, by_agent=False), messages={})


def _language_of(request: Request) -> Language:
    return "zh" if request.query_params.get("language") == "zh" else "en"


def _turn_of(request: Request) -> Turn:
    """Return a turn of the token's holder, so that the rules of ``/memory`` apply unchanged."""
    message = Message(address=Address("webchat", "memory"), text="", owner=True)
    return Turn(message=message, language=_language_of(request))


def _named_note(notebook: Notebook, request: Request) -> SavedNote:
    for note in notebook.notes:
        if note.id == request.path_params["id"]:
            return note
    raise HTTPException(404, phrases.GONE(_language_of(request)))


@contextmanager
def _refusals() -> Iterator[None]:
    try:
        yield
    except TaskFailed as refusal:
        raise HTTPException(400, str(refusal)) from None


def _groups(notebook: Notebook) -> list[NoteGroup]:
    groups: list[NoteGroup] = []
    for project in sorted({note.project for note in notebook.notes}):
        own = [note for note in notebook.notes if note.project == project]
        _, left_out = notebook.within_budget(project)
        notes = [_listed(note, index < left_out) for index, note in enumerate(own)]
        groups.append({"project": project, "size": notebook.size(project), "notes": notes})
    return groups


def _listed(note: SavedNote, is_left_out: bool) -> ListedNote:
    return {
        "id": note.id,
        "number": note.number,
        "text": note.text,
        "time": note.time,
        "source": note.source,
        "leftOut": is_left_out,
    }
