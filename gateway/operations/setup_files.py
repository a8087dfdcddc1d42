"""Finding what `backup --all` takes besides the state: the config and the files that it names."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from ...core.config.loading import Config
from ...core.config.problems import KeyPath
from ..base.home import Home
from .manifest import Reference, Setup
from .paths import workspaces

# The folders under any other key hold pi's settings or the user's own work. Workspaces are apart.
_FOLDERS_TAKEN = frozenset({"dirs", "extensions", "skills", "promptTemplates"})
_NEVER_TAKEN = frozenset({"readable", "writable", "piCliPath"})


def survey(config: Config, home: Home) -> Setup:
    """Return where the config, the files that it needs and the outside workspaces lie."""
    source = Path(config.document.source.name)
    files, references = [home.plugins] if home.plugins.is_dir() else [], []
    for key, path in _references(config):
        references.append(Reference(key=key, path=str(path)))
        name = _name(key)
        if name in _FOLDERS_TAKEN or (name not in _NEVER_TAKEN and path.is_file()):
            files.append(path)
    return Setup(
        user_home=str(normal(Path.home())),
        state=str(normal(home.root)),
        config=str(normal(source)) if source.exists() else None,
        files=[str(each) for each in dict.fromkeys(map(normal, files)) if each.exists()],
        workspaces=_outside_workspaces(config, home),
        references=references,
        has_store=not config.settings.store.url,
    )


def left_out(setup: Setup) -> list[Reference]:
    """Return the config's paths whose content is not in the backup."""
    taken = [*setup.files, *setup.workspaces.values(), f"{setup.state}/workspaces"]
    return [
        each
        for each in setup.references
        if not any(Path(each.path).is_relative_to(root) for root in taken)
    ]


def normal(path: Path) -> Path:
    """Return an absolute path without ``..``. Unlike ``resolve``, this follows no link."""
    return Path(os.path.normpath(path.absolute()))


def path_named(text: str, config: Path) -> Path:
    """Return the path that a text stands for in a config file."""
    return normal(config.parent / os.path.expanduser(text))  # noqa: PTH111 - it never raises


def _outside_workspaces(config: Config, home: Home) -> dict[str, str]:
    found: dict[str, Path] = {}
    folders = workspaces(config.settings, home)
    for name, folder in sorted(folders.items(), key=lambda each: each[1].parts):
        taken = (normal(home.workspaces), *found.values())
        if folder.is_dir() and not any(map(normal(folder).is_relative_to, taken)):
            while name in found or (home.workspaces / name).exists():
                name += "-outside"
            found[name] = normal(folder)
    return {name: str(folder) for name, folder in found.items()}


def _references(config: Config) -> Iterator[tuple[KeyPath, Path]]:
    """Yield each path in the config with its key as written.

    The settings know which values are paths, but not where a key was moved or inherited from. So
    they are matched with the file by the key's last name and the path.
    """
    source, agent = Path(config.document.source.name), config.settings.agent
    known = {pair for each in (config.settings, *config.enabled.values()) for pair in _paths(each)}
    private = set(map(normal, config.private_files))
    # These two are text, which may or may not name a file.
    for name, text in (("systemPrompt", agent.system_prompt), ("piCliPath", agent.pi_cli_path)):
        if text and os.path.isfile(path := path_named(text, source)):  # noqa: PTH113
            known.add((name, path))
    for key, text in _texts(config.document.as_written):
        if "\0" not in text:
            path = path_named(text, source)
            if (_name(key), path) in known or path in private:
                yield key, path


def _paths(value: object, name: str = "") -> Iterator[tuple[str, Path]]:
    if isinstance(value, Path):
        yield name, normal(value)
    elif isinstance(value, BaseModel):
        for field, info in type(value).model_fields.items():
            yield from _paths(getattr(value, field), info.alias or field)
    elif isinstance(value, Mapping):
        for key, each in value.items():
            yield from _paths(each, str(key))
    elif isinstance(value, list | tuple | set | frozenset):
        for each in value:
            yield from _paths(each, name)


def _texts(value: Any, key: KeyPath = ()) -> Iterator[tuple[KeyPath, str]]:
    if isinstance(value, str):
        yield key, value
    elif isinstance(value, dict | list):
        for part, each in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _texts(each, (*key, part))


def _name(key: KeyPath) -> str:
    return next(part for part in reversed(key) if isinstance(part, str))
