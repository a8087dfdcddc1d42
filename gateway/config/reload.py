"""Following the config file. A bad edit is reported, and the last good config keeps serving."""

import logging
from collections.abc import Awaitable, Callable
from pathlib import Path

import anyio
from watchfiles import awatch

from ...core.config.jsonc import Source
from ...core.config.loading import Config
from ...core.config.problems import ConfigError, KeyPath
from ..base.errors import GatewayError
from .file import ConfigFile

log = logging.getLogger(__name__)

# Long enough for an editor to finish saving, and to keep an idle daemon from waking much.
_QUIET_MS = 200
# Polling covers file systems that send no events, such as WSL's Windows drives.
_POLL_MS = 5000


class Reloader:
    """Applies the config file whenever its text changes, one change at a time."""

    def __init__(
        self, file: ConfigFile, first: Config, apply: Callable[[Config], Awaitable[None]]
    ) -> None:
        self._file = file
        self._apply = apply
        self._started_with = first.settings
        self._seen: Source | str = first.document.source
        self._error: str | None = None
        self._needs_restart: list[str] = []
        self._edits_seen = 0
        """How many edits have been applied or refused."""
        self._one_at_a_time = anyio.Lock()

    def describe(self) -> dict[str, object]:
        """Return the file's path, why the last edit failed, and the keys that need a restart."""
        return {
            "path": str(self._file.path),
            "error": self._error,
            "needsRestart": self._needs_restart,
            "editsSeen": self._edits_seen,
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
            found = await anyio.to_thread.run_sync(self._read)
            if found is None or found == self._seen:
                return
            self._seen = found
            try:
                if isinstance(found, str):
                    raise ConfigError(found)
                config = await anyio.to_thread.run_sync(self._file.load, found)
                await self._apply(config)
            except (ConfigError, GatewayError) as error:
                self._error = str(error)
                log.error("the config was not applied; the last good one keeps serving:\n%s", error)
            else:
                self._error = None
                log.info("the config was reloaded")
                self._note_restart(config)
            self._edits_seen += 1

    async def edit(self, key: KeyPath, value: object) -> None:
        """Change the file and apply it. Raises ConfigError or OSError."""
        async with self._one_at_a_time:
            await anyio.to_thread.run_sync(self._file.set, key, value)
        await self.reload()
        if self._error:
            raise ConfigError(self._error)

    def _read(self) -> Source | str | None:
        """Return the text, or why it is unreadable, or None if it is missing or empty mid-save."""
        try:
            source = self._file.read()
        except ConfigError as error:
            return str(error) if self._file.path.exists() else None
        return source if source.text.strip() else None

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
