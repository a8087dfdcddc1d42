"""Following the config file. A bad edit is reported, and the last good config keeps serving."""

import logging
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path

import anyio
import anyio.lowlevel
from watchfiles import awatch

from ...core.config.edit import with_value
from ...core.config.jsonc import Source
from ...core.config.loading import Config
from ...core.config.problems import ConfigError, KeyPath
from ..base.errors import GatewayError
from .file import ConfigFile, blank_problem, is_blank

log = logging.getLogger(__name__)

# Long enough for an editor to finish saving, and to keep an idle daemon from waking much.
_QUIET_MS = 200
# Polling covers file systems that send no events, such as WSL's Windows drives.
_POLL_MS = 5000
# Some editors empty or remove the file before they write it, so that has to last to be an edit.
_SAVE_SECONDS = 1
_LOOK_SECONDS = 0.1

Apply = Callable[[Config, Callable[[], Awaitable[None]]], Awaitable[None]]
"""Puts a config to use. It calls the function after its last check, and before its first change."""


class Reloader:
    """Applies the config file whenever its text changes, one change at a time."""

    def __init__(self, file: ConfigFile, first: Config, apply: Apply) -> None:
        self._file = file
        self._apply = apply
        self._started_with = first.settings
        self._in_use = first.document.source
        self._seen: Source | str = first.document.source
        self._error: str | None = None
        self._needs_restart: list[str] = []
        self._edits_seen = 0
        """How many edits have been applied or refused."""
        self._one_at_a_time = anyio.Lock()

    def describe(self) -> dict[str, object]:
        """Return the file's path, why the last edit failed, and how what is in use differs."""
        return {
            "path": str(self._file.path),
            "error": self._error,
            "needsRestart": self._needs_restart,
            "editsSeen": self._edits_seen,
            "bind": self._started_with.gateway.bind,
            "isBlank": is_blank(self._in_use),
        }

    async def watch(self, stop: anyio.Event) -> None:
        """Reload the file after every change, until ``stop`` is set.

        This watches the file's folder, since editors save by renaming another file over it.
        """
        paths = {self._file.path, Path(await anyio.Path(self._file.path).resolve())}
        await self.reload()
        async for _ in awatch(
            *{path.parent for path in paths},
            watch_filter=lambda change, name: Path(name).name in {path.name for path in paths},
            stop_event=stop,  # Its thread cannot be cancelled.
            recursive=False,
            step=_QUIET_MS,
            debounce=3 * _QUIET_MS,
            rust_timeout=_POLL_MS,
            yield_on_timeout=True,
        ):
            await self.reload()

    async def reload(self) -> None:
        """Apply the file if it has changed."""
        async with self._one_at_a_time:
            await self._follow_file()

    async def edit(self, key: KeyPath, value: object) -> None:
        """Change one value, in the file and in the running gateway.

        Raises ConfigError or OSError, and then neither has changed. The whole file has to be good
        after the edit, so a fault elsewhere in it refuses the edit too.
        """
        async with self._one_at_a_time:
            await self._follow_file()
            if isinstance(before := self._seen, str):
                raise ConfigError(before)
            after = await anyio.to_thread.run_sync(with_value, before, key, value)
            if after == before and not self._error:
                return
            save = partial(anyio.to_thread.run_sync, self._replace, before, after)
            await self._use(after, save)
            self._seen = after
            self._edits_seen += 1

    async def _follow_file(self) -> None:
        found = await self._read_once_saved()
        if found == self._seen:
            return
        self._seen = found
        try:
            if isinstance(found, str):
                raise ConfigError(found)
            await self._use(found, anyio.lowlevel.checkpoint)
        except ConfigError as error:
            self._error = str(error)
            log.error("the config was not applied; the last good one keeps serving:\n%s", error)
        self._edits_seen += 1

    async def _use(self, source: Source, accepted: Callable[[], Awaitable[None]]) -> None:
        config = await anyio.to_thread.run_sync(self._file.load, source)
        try:
            await self._apply(config, accepted)
        except GatewayError as error:
            raise ConfigError(str(error)) from None
        self._in_use, self._error = source, None
        log.info("the config was reloaded")
        self._note_restart(config)

    def _replace(self, before: Source, after: Source) -> None:
        # Trying a config can take seconds, in which someone may have saved the file.
        if self._read() != before:
            raise ConfigError(f"{self._file.path}: has just been changed; try again")
        if after != before:
            self._file.write(after)

    async def _read_once_saved(self) -> Source | str:
        """Do as ``_read``, but give a file that has just lost its text a moment to get another."""
        deadline = anyio.current_time() + _SAVE_SECONDS
        while True:
            found = await anyio.to_thread.run_sync(self._read)
            if isinstance(found, Source) or found == self._seen or anyio.current_time() > deadline:
                return found
            await anyio.sleep(_LOOK_SECONDS)

    def _read(self) -> Source | str:
        """Return the file's text, or why there is none to use.

        A file that is missing, empty or all comments is good only if the gateway has had no other.
        """
        try:
            source = self._file.read()
        except ConfigError as error:
            return str(error)
        return blank_problem(source) if is_blank(source) and not is_blank(self._in_use) else source

    def _note_restart(self, config: Config) -> None:
        old, new = self._started_with, config.settings
        changed = {
            ("gateway", "port"): old.gateway.port != new.gateway.port,
            ("gateway", "bind"): old.gateway.bind != new.gateway.bind,
            ("store", "url"): old.store != new.store,
        }
        self._needs_restart = [".".join(key) for key in changed if changed[key]]
        for key in filter(changed.get, changed):
            log.warning("%s", config.document.locate(key, "needs a restart to apply"))
