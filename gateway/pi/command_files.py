"""Telling from the files alone whether pi may have commands of the user's, or new ones."""

import json
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from .launch import LaunchSpec
from .sandbox import settings_folder

_FOLDERS = ("prompts", "skills", "extensions")
_SETTINGS = ("settings.json", "trust.json")
_KEYS = frozenset({*_FOLDERS, "packages"})
_FLAGS = ("--prompt-template", "--skill", "--extension")
# An extension may keep other files beside itself, and write them whenever a session starts.
_SUFFIXES = (".md", ".ts", ".js", ".mjs")
_MAIN_FILES = ("SKILL.md", "index.ts", "index.js")


def commands_version(launch: LaunchSpec) -> int:
    """Return a number that changes with the usual places of templates, skills and extensions.

    It looks one level into each, and not into pi's packages. This blocks.
    """
    roots = _roots(launch)
    places = [
        *(root / name for root in roots for name in _FOLDERS),
        *(folder / ".agents/skills" for folder in (Path.home(), launch.workspace)),
        *_named(launch),
    ]
    facts: set[object] = set()
    for path in (file for place in places for file in _sources_in(place)):
        with suppress(OSError):
            found = path.stat()
            facts.add((path, found.st_ctime_ns, found.st_size))
    for path in (root / name for root in roots for name in _SETTINGS):
        with suppress(OSError):
            facts.add((path, path.read_bytes() if path.is_file() else None))
    return hash(frozenset(facts))


def may_have_commands(launch: LaunchSpec) -> bool:
    """Return whether any file, setting or option could give pi a command of the user's.

    What cannot be read may. This blocks.
    """
    roots, workspace = _roots(launch), launch.workspace
    folders = (
        # pi renames the older "commands" to "prompts" when it starts.
        *(root / name for root in roots for name in (*_FOLDERS, "commands")),
        *(each / ".agents/skills" for each in (Path.home(), workspace, *workspace.parents)),
    )
    try:
        return (
            bool(_named(launch))
            or any(each.is_dir() and any(each.iterdir()) for each in folders)
            or any(_names_sources(root / "settings.json") for root in roots)
        )
    except (OSError, ValueError, RecursionError):
        return True


def _names_sources(path: Path) -> bool:
    settings = json.loads(path.read_bytes()) if path.is_file() else {}
    return not isinstance(settings, dict) or any(map(settings.get, _KEYS))


def _roots(launch: LaunchSpec) -> tuple[Path, Path]:
    # pi takes a relative PI_CODING_AGENT_DIR from the folder that it runs in.
    return launch.workspace / settings_folder(dict(launch.environment)), launch.workspace / ".pi"


def _named(launch: LaunchSpec) -> list[Path]:
    named = (Path(value) for flag, value in pairwise(launch.arguments) if flag in _FLAGS)
    return [path for path in named if path not in launch.files]


def _sources_in(place: Path) -> Iterator[Path]:
    paths = [place]
    with suppress(OSError):
        paths += place.iterdir()
    for path in paths:
        yield from [path] if path.suffix in _SUFFIXES else (path / name for name in _MAIN_FILES)
