"""Putting files back as a checkpoint has them. All of this blocks."""

import errno
import os
import shutil
import stat
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from .listing import folders_of
from .store import Checkpoint, CheckpointStore

# Always the same, so that a second try takes away what a crash has left.
_DRAFT = ".pi-gateway-undo"


def restore(
    store: CheckpointStore, found: Checkpoint, wanted: Checkpoint, kept_folders: Collection[str]
) -> dict[str, str]:
    """Replace the ``found`` files with the ``wanted`` ones, each in one step.

    Only a file that is still as it was found is touched, so whatever is replaced has a copy, and
    the call can be repeated after a crash. Return the paths that are not as wanted, each with the
    system's reason, or with "" if it has changed meanwhile.
    """
    changes = store.difference(found, wanted).changes
    unpacked = store.folder / "unpacked"
    shutil.rmtree(unpacked, ignore_errors=True)
    unpacked.mkdir()
    try:
        store.unpack(wanted, unpacked)  # If a copy is missing, this fails before any harm is done.
        now = store.current(changes)
        due = [path for path, each in changes.items() if now.get(path, False) == each.old]
        done = [path for path, each in changes.items() if now.get(path, False) == each.new]
        failures = dict.fromkeys(changes.keys() - {*due, *done}, "")
        for path in sorted(due, key=lambda path: changes[path].new is not None):
            try:
                if version := changes[path].new:
                    _put(unpacked / path, store.root, path, version.mode)
                else:
                    (store.root / path).unlink(missing_ok=True)
            except OSError as error:
                failures[path] = error.strerror or str(error)
    finally:
        shutil.rmtree(unpacked, ignore_errors=True)
    emptied = {f for path, each in changes.items() if not each.new for f in folders_of(path)}
    for folder in sorted(emptied.difference(kept_folders), reverse=True):
        with suppress(OSError):
            if (store.root / folder).resolve() == store.root / folder:
                (store.root / folder).rmdir()
    return failures


def _put(source: Path, root: Path, path: str, mode: int) -> None:
    target = root / path
    if any((root / each).is_symlink() for each in folders_of(path)):
        raise OSError(errno.ENOTDIR, os.strerror(errno.ENOTDIR))  # The link may lead anywhere.
    target.parent.mkdir(parents=True, exist_ok=True)
    if target.is_dir() and not target.is_symlink():
        for folder, _, _ in os.walk(target, topdown=False):
            Path(folder).rmdir()  # This fails if any file is left in it.
    draft = target.with_name(_DRAFT)
    draft.unlink(missing_ok=True)
    try:
        if stat.S_ISLNK(mode):
            draft.symlink_to(os.readlink(source))  # noqa: PTH115 - A Path would respell it.
        else:
            with source.open("rb") as content, draft.open("xb") as file:
                os.fchmod(file.fileno(), stat.S_IMODE(mode))
                shutil.copyfileobj(content, file)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
