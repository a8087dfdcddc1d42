"""Putting files in the place of others, so that nothing is lost and all can be taken back."""

import errno
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path


class Replacing:
    """Moves files and folders into place, and what was there into the folder ``kept``."""

    def __init__(self, state: Path, kept: Path, undo: ExitStack) -> None:
        self._state, self._undo = state, undo
        self.kept = kept

    def put(self, new: Path, place: Path) -> None:
        if not place.is_symlink() and place.is_dir() and not any(place.iterdir()):
            place.rmdir()
            self._undo.callback(place.mkdir, 0o700)
        elif os.path.lexists(place):
            self._move(place, _unused(self.kept / self._name(place)))
        self._move(new, place)

    def set_aside(self, new: Path, place: Path) -> Path:
        """Keep a file that was meant for a place without putting it there. Return where it is."""
        self._move(new, aside := _unused(self.kept / "not-restored" / self._name(place)))
        return aside

    def make_folder(self, path: Path) -> None:
        for folder in reversed((path, *path.parents)):
            if not folder.exists():
                folder.mkdir(mode=0o700)
                self._undo.callback(_remove_if_empty, folder)

    def _name(self, place: Path) -> Path:
        if place.is_relative_to(self._state):
            return place.relative_to(self._state)
        return Path("outside", *place.parts[1:])

    def _move(self, source: Path, target: Path) -> None:
        self.make_folder(target.parent)
        try:
            source.rename(target)
        except OSError as error:
            if error.errno != errno.EXDEV:
                raise
            _move_between_disks(source, target)
        self._undo.callback(shutil.move, target, source)


@contextmanager
def replacing_in(state: Path) -> Iterator[Replacing]:
    """Yield a ``Replacing`` that keeps things in a state folder. A failure undoes every move."""
    kept = Path(tempfile.mkdtemp(prefix=time.strftime("replaced-%Y%m%d-%H%M%S-"), dir=state))
    with ExitStack() as undo:
        undo.callback(_remove_if_empty, kept)
        yield Replacing(state, kept, undo)
        undo.pop_all()
    _remove_if_empty(kept)


def _move_between_disks(source: Path, target: Path) -> None:
    """Unlike ``shutil.move``, this leaves no half of a copy when the disk fills up."""
    with tempfile.TemporaryDirectory(prefix=".restore-", dir=target.parent) as folder:
        draft, is_folder = Path(folder, "draft"), source.is_dir() and not source.is_symlink()
        if is_folder:
            shutil.copytree(source, draft, symlinks=True)
        else:
            shutil.copy2(source, draft, follow_symlinks=False)
        draft.rename(target)
    if is_folder:
        shutil.rmtree(source)
    else:
        source.unlink()


def _unused(path: Path) -> Path:
    while os.path.lexists(path):
        path = path.with_name(f"{path.name}~")
    return path


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
