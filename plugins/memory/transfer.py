"""``/memory export`` and ``/memory import``: getting the Markdown to the person, and from them."""

import os
import secrets
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import anyio
from anyio.to_thread import run_sync

from ...core import API, PluginContext, TaskFailed, Turn, escaped, fenced, printable
from . import phrases
from .markdown import TooMuch, from_markdown, to_markdown
from .notebook import MOST_NOTES, Notebook, Notebooks, SavedNote, zone_of

_MOST_BYTES = 2**20
_ENCODINGS = ["utf_8", "utf_16", "gb18030", "cp1252"]


async def send_notes(context: PluginContext, turn: Turn, notes: list[SavedNote]) -> str:
    """Send notes as the file MEMORY.md, and return what is left to say."""
    text = to_markdown(notes, zone_of(context))
    if turn.message.address.channel == API:  # It takes no files.
        return fenced(text.rstrip())
    relative = f".memory-{secrets.token_hex(8)}/MEMORY.md"
    try:
        path = await context.workspace(turn.workspace).save(relative, text.encode())
    except OSError:
        return fenced(text.rstrip())
    try:
        await context.say(turn, phrases.EXPORTED(turn.language, count=len(notes)), files=[path])
    finally:
        await _remove(path)
    return ""


async def import_notes(context: PluginContext, notebooks: Notebooks, turn: Turn, typed: str) -> str:
    """Add the notes in the attached files, or else in a named file or in the typed text."""
    like = replace(await notebooks.new_note(turn, "-", by_agent=False), messages={})
    notes: list[SavedNote] = []
    for name, text in await _sources(context, turn, typed):
        phrase = phrases.FROM_FILE if name else phrases.FROM_IMPORT
        source = replace(like, source=phrase(turn.language, name=name))
        try:
            notes += await run_sync(
                from_markdown, await context.masked(text), source, zone_of(context)
            )
        except TooMuch as error:
            raise TaskFailed(error.reason(turn.language, most=MOST_NOTES)) from None
    if not notes:
        raise TaskFailed(phrases.IMPORT_HOW(turn.language))

    def add(notebook: Notebook) -> int:
        return sum(notebook.add(each) is not None for each in notes)

    count = await notebooks.change(turn, add)
    return phrases.IMPORTED(turn.language, count=count, known=len(notes) - count)


async def _sources(context: PluginContext, turn: Turn, typed: str) -> list[tuple[str, str]]:
    """Return the name and the text of each thing to import."""
    workspace = context.workspace(turn.workspace)
    _, files = await workspace.receive(turn)
    try:
        if files:
            return [(_label(each), await run_sync(_read, each, turn)) for each in files]
    finally:
        for each in files:
            await _remove(each)
    if not typed or "\n" in typed or typed.startswith(("- ", "* ")):
        return [("", typed)]
    name = printable(typed.strip("\"'")[:4000])
    path = workspace.root / await run_sync(os.path.expanduser, name)  # Path's own may raise.
    if not turn.message.owner or await run_sync(workspace.is_private, path):
        raise TaskFailed(phrases.PATH_NOT_YOURS(turn.language))
    return [(_label(path), await run_sync(_read, path, turn))]


def _label(path: Path) -> str:
    return "".join(each for each in path.name if each.isalnum() or each in " ._-")[:40]


def _read(path: Path, turn: Turn) -> str:
    from charset_normalizer import from_bytes

    language, name = turn.language, escaped(path.name)
    try:
        if not path.is_file():
            raise FileNotFoundError
        if path.stat().st_size > _MOST_BYTES:
            raise TaskFailed(phrases.TOO_LARGE(language, name=name))
        text = from_bytes(path.read_bytes(), cp_isolation=_ENCODINGS).best()
    except OSError:
        raise TaskFailed(phrases.NO_FILE(language, name=escaped(str(path)[:300]))) from None
    if text is None or "\0" in str(text):
        raise TaskFailed(phrases.NOT_TEXT(language, name=name))
    return str(text)


async def _remove(path: Path) -> None:
    """Remove a file with its folder, since other people's turns may work in the same workspace."""
    with anyio.CancelScope(shield=True), suppress(OSError):
        await anyio.Path(path).unlink()
        await anyio.Path(path.parent).rmdir()
