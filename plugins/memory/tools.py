"""The agent's side of memory: the notes that it is sent, and ``remember`` and ``forget``."""

import time
from collections.abc import Sequence
from dataclasses import replace
from datetime import tzinfo
from pathlib import PurePath
from typing import Any, NamedTuple

import anyio
from pydantic import BaseModel, Field

from ...core import AgentTool, Note, NoteSource, PluginContext, TaskFailed, Turn, escaped
from . import phrases
from .notebook import (
    LONGEST_NOTE,
    Notebook,
    Notebooks,
    SavedNote,
    matching,
    refusal_to_change,
    search_of,
    zone_of,
)

_CONVERSATIONS_CACHED = 32
_IN_PROJECT = " (in this project)"
_MERGE = (
    "Merge notes now: call `remember` with one shorter note and those that it `replaces`, and"
    " `forget` what no longer holds."
)


class Remember(BaseModel):
    text: str = Field(description=f"One sentence, of at most {LONGEST_NOTE} characters.")
    replaces: list[str] = Field(
        [], max_length=100, description="The text of each note that it corrects or merges."
    )


class Forget(BaseModel):
    text: str = Field(description="The note's text, or a part that no other note has.")


class _OverBudget(TaskFailed):
    pass


class _Lines(NamedTuple):
    """Notes as the model gets them, how many do not fit, and all that they were made from."""

    notes: list[Note]
    left_out: int
    basis: object


class MemoryTools(NoteSource):
    """No argument names a scope, and no result quotes a note, since results stay in a history."""

    def __init__(self, context: PluginContext, notebooks: Notebooks) -> None:
        self._context = context
        self._notebooks = notebooks
        self._cache: dict[str, _Lines] = {}
        """By conversation, the one that was last used at the end."""

    @property
    def tools(self) -> list[AgentTool[Any]]:
        saving, removing = "Save a note for later sessions.", "Remove a saved note for good."
        return [
            AgentTool(name="remember", description=saving, arguments=Remember, run=self._remember),
            AgentTool(name="forget", description=removing, arguments=Forget, run=self._forget),
        ]

    async def notes_for(self, turn: Turn) -> list[Note]:
        # The store is read every time, since another daemon may have changed it.
        stored, zone = await self._notebooks.stored_for(turn), zone_of(self._context)
        key, basis = turn.message.session_key, (stored, turn.project, zone)
        lines = self._cache.pop(key, None)
        if not lines or lines.basis != basis:
            notebook = self._notebooks.from_stored(stored)
            lines = _Lines(*_lines_for_model(notebook, turn.project, zone), basis)
        if len(self._cache) >= _CONVERSATIONS_CACHED:
            del self._cache[next(iter(self._cache))]
        notes, left_out, _ = self._cache[key] = lines
        if left_out:
            missing = f"Memory is over its budget, so its {left_out} oldest notes are not shown."
            can_merge = not refusal_to_change(turn.message)
            return [*notes, Note(f"{missing} {_MERGE}" if can_merge else "(and more)", time.time())]
        return notes

    async def _remember(self, turn: Turn, call: Remember) -> str:
        note = await self._notebooks.new_note(turn, call.text, by_agent=True)

        def add(notebook: Notebook) -> tuple[SavedNote | None, list[SavedNote], bool]:
            old = [_the_note(notebook, turn, text) for text in call.replaces]
            if len(projects := {each.project for each in old} or {turn.project}) > 1:
                raise TaskFailed("Merge this project's notes apart from the others.")
            before = notebook.size(project := projects.pop())
            added = notebook.add(replace(note, project=project), old)
            # The note that fills memory is kept, and so is a correction. Nothing more is.
            if added and not old and before > notebook.budget:
                raise _OverBudget(f"Not saved: memory is over its budget. {_MERGE} Then try again.")
            return added, old, notebook.size(project) > notebook.budget

        with anyio.CancelScope(shield=True):  # A stop must not come between a note and its mark.
            try:
                added, old, is_over = await self._notebooks.change(turn, add)
            except _OverBudget:
                await self._context.say(turn, phrases.FULL(turn.language, text=escaped(note.text)))
                raise
            if added:
                await self._context.say(turn, saved_mark(turn, added, old))
        if not added:
            return "That is already noted."
        return f"Saved, but memory is over its budget. {_MERGE}" if is_over else "Saved."

    async def _forget(self, turn: Turn, call: Forget) -> str:
        def remove(notebook: Notebook) -> SavedNote:
            notebook.remove([note := _the_note(notebook, turn, call.text)])
            return note

        message = turn.message
        with anyio.CancelScope(shield=True):
            note = await self._notebooks.change(turn, remove)
            await self._context.say(turn, phrases.FORGOT(turn.language, text=escaped(note.text)))
            await search_of(self._context).hide(note.messages | {message.id: message.session_key})
        return "Forgotten."


def _lines_for_model(
    notebook: Notebook, project: str, zone: tzinfo | None
) -> tuple[list[Note], int]:
    """Return the general notes and a project's as the model gets them, and how many do not fit."""
    notes, left_out = list[Note](), 0
    for each in sorted({"", project}):
        shown, count = notebook.within_budget(each)
        notes += (Note(n.line(zone) + (_IN_PROJECT if each else ""), n.time) for n in shown)
        left_out += count
    return notes, left_out


def _the_note(notebook: Notebook, turn: Turn, text: str) -> SavedNote:
    """Return the one note of the turn's that a text names. Raises TaskFailed."""
    text = text.strip().removeprefix("> ").removesuffix(_IN_PROJECT)
    found = matching([each for each in notebook.notes if each.project in ("", turn.project)], text)
    if len({each.text for each in found}) != 1:
        problem = f"{len(found)} notes match" if found else "no note matches"
        raise TaskFailed(f"Nothing changed: {problem} {text[:100]!r}. Give a note's exact text.")
    return found[-1]


def saved_mark(turn: Turn, note: SavedNote, replaced: Sequence[SavedNote] = ()) -> str:
    """Return what shows a saved note and those that it replaces, so that nothing goes unseen."""
    phrase = phrases.NOTED_FOR_PROJECT if note.project else phrases.NOTED
    mark = phrase(turn.language, name=escaped(PurePath(note.project).name), text=escaped(note.text))
    gone = "\n".join(dict.fromkeys(f"- {escaped(each.text)}" for each in replaced))
    return f"{mark}\n\n{phrases.REPLACING(turn.language)}\n{gone}" if gone else mark
