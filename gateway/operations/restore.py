"""Putting a backup in place of the state, and keeping what was there."""

import gzip
import json
import os
import shutil
import sqlite3
import tarfile
import tempfile
import zlib
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from pydantic import ValidationError

from ...core.config.problems import ConfigError
from ..base.errors import GatewayError
from ..base.home import Home
from ..store.inspection import fault_in
from .backup import NOT_FOR_POSTGRES
from .manifest import MANIFEST, SETUP, Manifest, Setup
from .relocation import Relocation
from .replacing import replacing_in
from .restore_setup import SetupRestore

_PARTS = frozenset({MANIFEST, SETUP, "store", "histories", "token", "workspaces"})
_MOST_ENTRIES = 2_000_000
_NOT_WHOLE = "it is not a whole pi-gateway backup"
_CHUNK = 2**20
_BAD_ARCHIVE = (OSError, EOFError, ValueError, OverflowError, tarfile.TarError, zlib.error)


@dataclass(frozen=True)
class Choices:
    """What the command line and this machine's config say about a restore."""

    config: Path
    """The config file that the gateway would use."""
    is_named: bool = False
    """Whether the user named that file."""
    force: bool = False
    is_on_postgres: bool = False


@dataclass(frozen=True)
class Restored:
    """What a restore did."""

    kept: Path
    """The folder that holds what was replaced. It does not exist if nothing was."""
    notes: list[str]
    config: Path | None
    """The place of the backup's config, if it had one."""


def restore(home: Home, archive: Path, choices: Choices | None = None) -> Restored:
    """Replace the state with a backup. Raises GatewayError, and then nothing has changed."""
    choices = choices or Choices(home.root / "pi-gateway.jsonc")
    with home.claimed(), tempfile.TemporaryDirectory(prefix=".restore-", dir=home.root) as folder:
        new, rest, config = Home(Path(folder).resolve()), None, None
        try:
            _unpack(archive, new.root)
            setup = _validate(new)
            if choices.is_on_postgres and new.database.exists() and not (setup and choices.force):
                raise GatewayError(NOT_FOR_POSTGRES)
            if setup:
                places = Relocation(setup, home, choices.config, is_named=choices.is_named)
                rest = SetupRestore(setup, new, places)
                config = places.config if setup.config else None
            kept, notes = _put_in_place(home, new, rest, force=choices.force)
        except (*_BAD_ARCHIVE, ConfigError, sqlite3.Error) as error:
            raise GatewayError(f"cannot restore {archive}: {error}; nothing was changed") from None
        return Restored(kept, notes, config)


def _put_in_place(
    home: Home, new: Home, rest: SetupRestore | None, *, force: bool
) -> tuple[Path, list[str]]:
    notes = []
    with replacing_in(home.root) as replacing:
        for part in filter(Path.exists, (new.database.parent, new.histories, new.token)):
            replacing.put(part, home.root / part.name)
        for each in sorted(new.workspaces.glob("*")):
            place = (rest and rest.place_of_workspace(each.name)) or home.workspaces / each.name
            replacing.put(each, place)
            notes.append(f"The workspace {each.name} is in {place}.")
        if rest:
            rest.put_files(replacing, force=force)
    return replacing.kept, [*notes, *(rest.notes if rest else ())]


def _unpack(path: Path, root: Path) -> None:
    links = []
    with gzip.open(path) as stream, tarfile.open(fileobj=stream, mode="r|") as archive:
        for count, entry in enumerate(archive):
            parts = PurePosixPath(entry.name).parts
            if not parts or parts[0] not in _PARTS or ".." in parts:
                raise ValueError(f"{entry.name[:80]!r} does not belong in a pi-gateway backup")
            if count >= _MOST_ENTRIES:
                raise ValueError(f"it has over {_MOST_ENTRIES:,} files")
            target = root.joinpath(*parts)
            (target if entry.isdir() else target.parent).mkdir(0o700, parents=True, exist_ok=True)
            if entry.issym() and parts[0] == "workspaces" and len(parts) > 2:
                links.append((target, entry.linkname))
            elif entry.isfile():
                _write(archive, entry, target)
            elif not entry.isdir():
                raise ValueError(f"{entry.name[:80]!r} is neither a file nor a folder")
        while stream.read(_CHUNK):  # gzip compares its checksum only at the very end.
            pass
    # Last, when every folder exists, so that nothing can be written through a link.
    for link, destination in links:
        link.symlink_to(destination)


def _write(archive: tarfile.TarFile, entry: tarfile.TarInfo, target: Path) -> None:
    if entry.size > shutil.disk_usage(target.parent).free:
        raise ValueError("the disk has too little room for it")
    content = archive.extractfile(entry)
    assert content, "a regular file has content"
    with target.open("xb") as file:
        shutil.copyfileobj(content, file, _CHUNK)
    target.chmod(0o700 if entry.mode & 0o100 else 0o600)
    os.utime(target, (entry.mtime, entry.mtime))


def _validate(new: Home) -> Setup | None:
    """Raise ValueError unless a whole backup was unpacked. Return its setup, if it has one."""
    if not (manifest := new.root / MANIFEST).is_file():
        raise ValueError(_NOT_WHOLE)
    try:
        setup = Manifest.model_validate(json.loads(manifest.read_bytes())).setup
    except ValidationError:
        raise ValueError("this pi-gateway does not know its format") from None
    if not setup or setup.has_store:
        if not (new.database.is_file() and new.histories.is_dir()):
            raise ValueError(_NOT_WHOLE)
        if fault := fault_in(new.database):
            raise ValueError(f"its store {fault}")
    return setup
