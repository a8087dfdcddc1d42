"""Finding plugins: in the user's folders first, then among the installed packages."""

import hashlib
import logging
import sys
from collections.abc import Iterator, Sequence
from functools import cache
from importlib.metadata import entry_points
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from typing import Any

from ...core import Plugin
from ...core.hookspecs import PROJECT

log = logging.getLogger(__name__)


def find_plugins(folders: Sequence[Path], default_folder: Path) -> dict[str, Plugin[Any]]:
    """Every plugin by id; the first of an id wins. Raises ImportError for a broken file."""
    own = [_from_file(file) for folder in (*folders, default_folder) for file in _files(folder)]
    plugins: dict[str, Plugin[Any]] = {}
    for plugin in (*own, *_installed()):
        plugins.setdefault(plugin.id, plugin)
    return plugins


@cache
def _installed() -> list[Plugin[Any]]:
    plugins = []
    for entry in sorted(entry_points(group=PROJECT), key=lambda entry: entry.name):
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
