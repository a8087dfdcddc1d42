"""Telling from the files alone whether pi's commands may have changed."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from .launch import LaunchSpec
from .sandbox import settings_folder

_FOLDERS = ("prompts", "skills", "extensions")
_SETTINGS = ("settings.json", "trust.json")
_FLAGS = ("--prompt-template", "--skill", "--extension")
# An extension may keep other files beside itself, and write them whenever a session starts.
_SUFFIXES = (".md", ".ts", ".js", ".mjs")
_MAIN_FILES = ("SKILL.md", "index.ts", "index.js")


def commands_version(launch: LaunchSpec) -> int:
    """Return a number that changes with the usual places of templates, skills and extensions.

    It looks one level into each, and not into pi's packages. This blocks.
    """
    roots = (settings_folder(dict(launch.environment)), launch.workspace / ".pi")
    named = (Path(value) for flag, value in pairwise(launch.arguments) if flag in _FLAGS)
    places = [
        *(root / name for root in roots for name in _FOLDERS),
        *(folder / ".agents/skills" for folder in (Path.home(), launch.workspace)),
        *(path for path in named if path not in launch.files),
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


def _sources_in(place: Path) -> Iterator[Path]:
    paths = [place]
    with suppress(OSError):
        paths += place.iterdir()
    for path in paths:
        yield from [path] if path.suffix in _SUFFIXES else (path / name for name in _MAIN_FILES)
