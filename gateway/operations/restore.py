"""Putting a backup in place of the state, and keeping what was there."""

import gzip
import json
import os
import shutil
import tarfile
import tempfile
import time
import zlib
from pathlib import Path, PurePosixPath

from ..base.errors import GatewayError
from ..base.home import Home
from ..store.inspection import fault_in
from .backup import FORMAT, MANIFEST

_PARTS = frozenset({MANIFEST, "store", "histories", "token", "workspaces"})
_MOST_ENTRIES = 2_000_000
_CHUNK = 2**20
_BAD_ARCHIVE = (OSError, EOFError, ValueError, OverflowError, tarfile.TarError, zlib.error)


def restore(home: Home, archive: Path) -> tuple[Path, list[str]]:
    """Replace the state with a backup. Raises GatewayError, and then nothing has changed.

    Returns the folder that holds what was replaced, and the names of the restored workspaces.
    """
    with home.claimed(), tempfile.TemporaryDirectory(prefix=".restore-", dir=home.root) as folder:
        new = Home(Path(folder).resolve())
        try:
            _unpack(archive, new.root)
            _validate(new)
        except _BAD_ARCHIVE as error:
            raise GatewayError(f"cannot restore {archive}: {error}; nothing was changed") from None
        workspaces = sorted(new.workspaces.glob("*"))
        parts = [new.database.parent, new.histories, new.token, *workspaces]
        names = [part.relative_to(new.root) for part in parts if part.exists()]
        return _swap(home.root, new.root, names), [each.name for each in workspaces]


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


def _validate(new: Home) -> None:
    manifest = new.root / MANIFEST
    if not (manifest.is_file() and new.database.is_file() and new.histories.is_dir()):
        raise ValueError("it is not a whole pi-gateway backup")
    facts = json.loads(manifest.read_bytes())
    if not isinstance(facts, dict) or facts.get("format") != FORMAT:
        raise ValueError("this pi-gateway does not know its format")
    if fault := fault_in(new.database):
        raise ValueError(f"its store {fault}")


def _swap(root: Path, new: Path, names: list[Path]) -> Path:
    kept = Path(tempfile.mkdtemp(prefix=time.strftime("replaced-%Y%m%d-%H%M%S-"), dir=root))
    moves = [(root / name, kept / name) for name in names if os.path.lexists(root / name)]
    moves += [(new / name, root / name) for name in names]
    done = []
    try:
        for source, target in moves:
            target.parent.mkdir(mode=0o700, exist_ok=True)
            done.append((source.rename(target), source))
    except BaseException as error:
        for moved, origin in reversed(done):
            moved.rename(origin)
        if isinstance(error, OSError):
            raise GatewayError(f"cannot restore: {error}; nothing was changed") from None
        raise
    return kept
