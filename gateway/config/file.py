"""Finding, reading and editing the config on disk."""

import os
import re
import stat
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic.alias_generators import to_camel

from ...core.config import edit, jsonc
from ...core.config.document import Document
from ...core.config.jsonc import Source
from ...core.config.loading import Config, load
from ...core.config.problems import ConfigError, KeyPath, Problem, dotted
from ..base.home import Home, write_atomically
from ..plugin_host.discovery import find_plugins
from ..plugin_host.extras import how_to_install

_FOLDERS = (".", "~/.pi/agent/pi-gateway", "~/.pi/gateway")
_CLUSTER = "pi-gateway[cluster]"
_LOOKS_LIKE_A_PATH = re.compile(r"(\.{0,2}|~)/\S+|\S+\.(md|txt)")


class ConfigFile:
    """The file that lookup found, or the place where one would be created."""

    def __init__(self, named: Path | None, home: Home) -> None:
        self._home = home
        chosen = named or os.environ.get("PI_GATEWAY_CONFIG")
        self._required = bool(chosen)
        found = chosen or next(_existing(home), home.root / "pi-gateway.jsonc")
        self.path = Path(found).expanduser().absolute()

    def read(self) -> Source:
        """Return the file's text. Raises ConfigError.

        A missing file counts as empty, unless the user named it.
        """
        try:
            with self.path.open("rb") as file:
                return Source.decode(str(self.path), file.read(jsonc.MAX_BYTES + 1))
        except OSError as error:
            if isinstance(error, FileNotFoundError) and not self._required:
                return Source(str(self.path), "")
            raise ConfigError(f"{self.path}: cannot be read: {error.strerror}") from None

    def read_for_edit(self) -> Source:
        """Do as ``read``, but take any missing file as empty, since the edit will create it."""
        return self.read() if self.path.exists() else Source(str(self.path), "")

    def load(self, source: Source | None = None) -> Config:
        """Return the checked config of the file, or of ``source``. Raises ConfigError."""
        document = Document(source or self.read(), os.environ)
        config = load(document, lambda dirs: find_plugins(dirs, self._home.plugins))
        _check_paths(config)
        _check_extras(config)
        return config

    def set(self, key: KeyPath, *candidates: Any) -> None:
        """Write the first candidate value that adds no problem, or raise and write nothing."""
        before = self.read_for_edit()
        edits = (edit.with_value(before, key, value) for value in candidates)
        self._write_first_valid(before, edits, [key])

    def set_all(self, values: Mapping[KeyPath, Any]) -> None:
        """Write several keys at once, as ``set`` does. One that ends in a number adds to a list."""
        before = self.read_for_edit()
        self._write_first_valid(before, [edit.with_values(before, values)], values)

    def _write_first_valid(
        self, before: Source, edits: Iterable[Source], keys: Collection[KeyPath]
    ) -> None:
        # Problems that were there already do not block the edit: it may be one step of the repair.
        known = {_wording(problem) for problem in self._problems(before)}
        complaints = []
        for after in edits:
            new = [p for p in self._problems(after) if _wording(p) not in known or _about(p, keys)]
            if not new:
                return self.write(after)
            complaints.append(new)
        raise ConfigError(*complaints[0])

    def write(self, source: Source) -> None:
        """Replace the file's text. Its mode stays, and so does a link that leads to it."""
        target = self.path.resolve()
        mode = stat.S_IMODE(target.stat().st_mode) if target.exists() else 0o600
        write_atomically(target, source.encode(), mode)

    def _problems(self, source: Source) -> tuple[Problem | str, ...]:
        try:
            self.load(source)
        except ConfigError as error:
            return error.problems
        return ()


def readings(typed: str) -> list[Any]:
    """Return what a value typed in a shell may mean: its JSON value, if any, then the text."""
    with suppress(ConfigError):
        parsed = jsonc.parse(Source("", f"{{value: {typed}\n}}")).value
        if list(parsed) == ["value"]:
            return [parsed["value"], typed]
    return [typed]


def is_blank(source: Source) -> bool:
    """Return whether a config has nothing but space and comments."""
    return jsonc.skip_blank(source.text, 0) == len(source.text)


def blank_problem(source: Source) -> str:
    """Return the complaint about a blank config that has replaced one with settings."""
    exists = os.path.exists(source.name)  # noqa: PTH110
    state = "has only comments" if source.text.strip() else "is empty" if exists else "is gone"
    return f"{source.name}: {state}; put the config back, or write {{}} for the defaults"


def _existing(home: Home) -> Iterator[Path]:
    for folder in (*_FOLDERS, home.root):
        for suffix in ("jsonc", "json"):
            if (path := Path(folder, f"pi-gateway.{suffix}").expanduser()).exists():
                yield path


def _wording(problem: Problem | str) -> str:
    return problem.message if isinstance(problem, Problem) else problem


def _about(problem: Problem | str, keys: Collection[KeyPath]) -> bool:
    return _wording(problem).startswith(tuple(f"{dotted(key)}:" for key in keys))


def _check_paths(config: Config) -> None:
    """Raise ConfigError for paths that do not exist, which pi would skip silently or fail on."""
    agent, dirs = config.settings.agent, config.settings.plugins.dirs
    listed: dict[KeyPath, list[Path]] = {
        ("agent", "extensions"): agent.extensions,
        ("agent", "skills"): agent.skills,
        ("agent", "promptTemplates"): agent.prompt_templates,
        ("agent", "sandbox", "readable"): agent.sandbox.readable,
        ("agent", "sandbox", "writable"): agent.sandbox.writable,
        ("guests", "extensions"): config.settings.guests.extensions,
        ("plugins", "dirs"): dirs,
    }
    for index, entry in enumerate(config.settings.agents.entries):
        for name in ("skills", "extensions"):
            listed["agents", "list", index, name] = getattr(entry, name)
    for role, extra in config.settings.roles.capabilities.items():
        for name, paths in extra:
            listed["roles", "capabilities", role, to_camel(name)] = paths
    prompt = agent.system_prompt or ""
    if _LOOKS_LIKE_A_PATH.fullmatch(prompt):
        path = Path(config.document.source.name).parent / os.path.expanduser(prompt)  # noqa: PTH111
        if not os.path.exists(path):  # noqa: PTH110
            raise config.error(("agent", "systemPrompt"), f"{path} does not exist")
    errors = []
    for key, paths in listed.items():
        # Unlike Path.exists, this never raises.
        missing = {at: path for at, path in enumerate(paths) if not os.path.exists(path)}  # noqa: PTH110
        # The TypeScript gateway's example names some of its author's own.
        may_skip = config.document.is_legacy and key[-1] in ("skills", "extensions")
        for at, path in missing.items():
            if may_skip:
                paths.remove(path)
                config.document.warn((*key, at), f"has no effect; {path} is missing, so check it")
            else:
                errors.append(config.document.locate((*key, at), f"{path} does not exist"))
    if errors:
        raise ConfigError(*errors)


def _check_extras(config: Config) -> None:
    if config.settings.store.url and (command := how_to_install(_CLUSTER)):
        raise config.error(("store", "url"), f"needs {_CLUSTER}; install it with: {command}")
    for plugin in (config.plugins[id] for id in config.enabled):
        if plugin.extra and (command := how_to_install(plugin.extra)):
            raise config.error(plugin.key, f"needs {plugin.extra}; install it with: {command}")
