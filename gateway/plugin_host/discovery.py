"""Finding plugins: in the user's folders first, then among the installed packages."""

import hashlib
import logging
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from importlib.metadata import EntryPoints, entry_points
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from typing import Any

from ...core import Plugin
from ...core.hookspecs import PROJECT

log = logging.getLogger(__name__)

RENAMED = "builtin-"
"""What a protected or later plugin's id begins with if another plugin has taken its own."""

_PROTECTED_GROUP = f"{PROJECT}.protected"
_LATER_GROUP = f"{PROJECT}.later"


def find_plugins(folders: Sequence[Path], default_folder: Path) -> dict[str, Plugin[Any]]:
    """Return every plugin by id. Raises ImportError for a broken file.

    The first plugin with an id wins, except that a protected one is kept under another id. So is a
    built-in one that is newer than the first release, unless another has its block in the config.
    """
    own = [_from_file(file) for folder in (*folders, default_folder) for file in _files(folder)]
    plugins: dict[str, Plugin[Any]] = {}
    for plugin in (*own, *_installed(PROJECT)):
        plugins.setdefault(plugin.id, plugin)
    taken = {each.key for each in plugins.values()}
    later = [each for each in _installed(_LATER_GROUP) if each.key not in taken]
    for plugin in (*later, *_installed(_PROTECTED_GROUP)):
        while plugin.id in plugins:
            plugin = replace(plugin, id=RENAMED + plugin.id)
        plugins[plugin.id] = plugin
    return plugins


def is_protected(plugin: Plugin[Any]) -> bool:
    """Return whether a plugin provides a part of the gateway that no other plugin may displace.

    These parts became plugins after the first release, so a user's plugin may well share an id, a
    route or a command with one of them without meaning to replace it.
    """
    return any(plugin.create is each.create for each in _installed(_PROTECTED_GROUP))


def is_built_in(plugin: Plugin[Any]) -> bool:
    """Return whether a plugin comes with the gateway."""
    return getattr(plugin.create, "__module__", "").startswith(f"{PROJECT}.plugins.")


@cache
def _entry_points() -> EntryPoints:
    found = entry_points()  # This reads every installed package, so it is done only once.
    groups = PROJECT, _LATER_GROUP, _PROTECTED_GROUP
    return EntryPoints(entry for group in groups for entry in found.select(group=group))


@cache
def _installed(group: str) -> list[Plugin[Any]]:
    plugins = []
    for entry in sorted(_entry_points().select(group=group), key=lambda entry: entry.name):
        try:
            plugins.append(_described(entry.load()))
        except Exception:
            log.exception("the installed plugin %s cannot be loaded and is skipped", entry.name)
    return plugins


def _files(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.glob("[!._]*")):
        file = path / "__init__.py" if path.is_dir() else path
        if file.suffix == ".py" and file.is_file():
            yield file


@cache
def _from_file(file: Path) -> Plugin[Any]:
    name = "pi_gateway_plugin_" + hashlib.sha256(bytes(file)).hexdigest()[:12]
    spec = spec_from_file_location(name, file)
    assert spec and spec.loader, "a .py file always has a loader"
    sys.modules[name] = module = module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
        return _described(getattr(module, "plugin", None))
    except (Exception, SystemExit) as error:
        raise ImportError(f"{file} cannot be loaded: {type(error).__name__}: {error}") from error


def _described(plugin: object) -> Plugin[Any]:
    if not isinstance(plugin, Plugin):
        raise TypeError("it must define `plugin = Plugin(...)`")
    return plugin
