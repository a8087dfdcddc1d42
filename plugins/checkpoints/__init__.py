"""Checkpoints of a project's files around each turn, and /diff, /undo and /redo on top of them."""

import logging
import shutil
import time
from collections.abc import Awaitable, Callable
from functools import partial

import anyio

from ...core import ChatCommand, Plugin, PluginContext, PluginSettings, Route, Turn, hookimpl
from . import api, phrases, records
from .diff import DiffCommand
from .git import CheckpointError
from .projects import Projects, store_name
from .recording import Recorder, Unavailable
from .undo import UndoCommands

log = logging.getLogger(__name__)

_FIRST_PRUNING_SECONDS = 300
_PRUNING_SECONDS = 3600


class Checkpoints:
    """The plugin: it records turns, offers the commands, and prunes."""

    def __init__(self, context: PluginContext, settings: PluginSettings) -> None:
        self._context = context
        self._projects = Projects(context)
        self._recorder = Recorder(context, self._projects)

    @hookimpl
    async def register_services(self) -> list[object]:
        return [self._recorder]

    @hookimpl
    async def register_commands(self) -> list[ChatCommand]:
        diff = DiffCommand(self._context, self._projects, self._recorder)
        undo = UndoCommands(self._context, self._projects, self._recorder)
        return [
            ChatCommand(name=name, help=help, run=partial(_answer, run), owner_only=True)
            for name, help, run in (
                ("diff", phrases.HELP_DIFF, diff.run),
                ("undo", phrases.HELP_UNDO, undo.undo),
                ("redo", phrases.HELP_REDO, undo.redo),
            )
        ]

    @hookimpl
    async def register_routes(self) -> list[Route]:
        handle = partial(api.changes, self._context, self._projects)
        return [Route(path="/api/checkpoints/changes", handle=handle, in_openapi=False)]

    @hookimpl
    async def run_in_background(self) -> None:
        await anyio.sleep(_FIRST_PRUNING_SECONDS)
        while True:
            await self.prune(time.time())
            await anyio.sleep(_PRUNING_SECONDS)

    async def prune(self, now: float) -> None:
        """Forget the records that are too old or too many, and delete the copies of only those."""
        storage = self._context.storage
        for record in reversed(list(records.expired(await records.load(storage), now))):
            await storage.put(record.key, None)
        kept = await records.load(storage)
        async for id_file in anyio.Path(self._projects.folder).glob("*/id"):
            name, id = id_file.parent.name, await id_file.read_text()
            here = (each for each in kept if each.store == id and store_name(each.root) == name)
            try:
                await self._projects.prune(name, [c for e in here for c in e.checkpoints], now)
            except (CheckpointError, OSError) as error:
                log.warning("the checkpoints in %s could not be pruned: %s", id_file.parent, error)


async def _answer(
    run: Callable[[Turn, str], Awaitable[str | None]], turn: Turn, argument: str
) -> str | None:
    try:
        if not await anyio.to_thread.run_sync(shutil.which, "git"):
            raise CheckpointError("no-git")
        return await run(turn, argument.strip())
    except Unavailable as reason:
        return str(reason)
    except CheckpointError as error:
        cause = phrases.cause(error.cause, str(error), turn.language)
        return phrases.CANNOT(turn.language, cause=cause)


plugin = Plugin(id="checkpoints", create=Checkpoints)
