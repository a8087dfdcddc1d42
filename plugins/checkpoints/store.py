"""One project's checkpoints, in a git repository of our own. All of this blocks."""

import hashlib
import json
import os
import secrets
import shutil
import stat
import time
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple

from ...core import Workspace
from .git import CheckpointError, Git
from .listing import Uncovered, folders_of, not_ignored, not_in_index

MAX_FILE_BYTES = 10 * 2**20
MAX_NEW_BYTES = 500 * 2**20

_FILES_AT_ONCE = 2000
_GRACE_SECONDS = 3600
_GITS_MODES = (0o100644, 0o100755, stat.S_IFLNK)
# This overrides every .gitattributes, so that bytes are stored and restored exactly.
_ATTRIBUTES = b"* -text -eol -filter -ident -working-tree-encoding !diff\n"


class Checkpoint(NamedTuple):
    """A set of files: git's tree of them, and the names of two notes on what git does not keep."""

    tree: str
    modes: str
    uncovered: str = ""


class Version(NamedTuple):
    """A file's content, as git's id for it, and its kind and permissions."""

    blob: str
    mode: int


Versions = Mapping[str, Version | None]
"""By path. None stands for no file."""


@dataclass(frozen=True, slots=True)
class Change:
    """How one file differs between two checkpoints. A binary one has no lines."""

    old: Version | None
    new: Version | None
    added: int
    removed: int


@dataclass(frozen=True, slots=True)
class Difference:
    """How two checkpoints differ."""

    changes: dict[str, Change]
    uncovered: list[str]
    """Paths that have or may have changed, and that one of the two has no copy of."""


class CheckpointStore:
    """The copies of one project's files, for one piece of work that must end by a deadline.

    Only one may be in use for a folder at a time. The repository has no commits and no refs. Its
    index holds the latest checkpoint, so that the next one reads only the files that have changed.
    Methods raise CheckpointError or OSError.
    """

    def __init__(self, folder: Path, root: Path, workspace: Workspace, deadline: float) -> None:
        """``root`` is the workspace's real path, and ``deadline`` is as ``time.monotonic()``."""
        self.folder = folder
        self.root = root
        self._workspace = workspace
        self._in_project = Git(root, deadline, folder)
        self._git = replace(self._in_project, folder=folder)

    # Taking checkpoints

    def id(self) -> str:
        """Return what tells this store from another machine's, or "" if it does not exist."""
        with suppress(FileNotFoundError):
            return (self.folder / "id").read_text()
        return ""

    def create(self) -> str:
        """Make the store unless it exists, and return its id."""
        if not self.id():
            shutil.rmtree(self.folder, ignore_errors=True)
            for each in (self.folder.parent, self.folder, self.folder / "info"):
                each.mkdir(mode=0o700, exist_ok=True)
            Git(self.folder, self._git.deadline).run("init", "--quiet", "--bare", "--template=")
            (self.folder / "info" / "attributes").write_bytes(_ATTRIBUTES)
            (self.folder / "notes").mkdir()
            self._write(self.folder / "id", secrets.token_hex(8).encode())
        return self.id()

    def take(self, *, keeps_ignored: bool = False) -> Checkpoint:
        """Take a checkpoint. With ``keeps_ignored``, it covers the last one's files regardless.

        One that runs out of time keeps what it has copied, so the next has less to do.
        """
        self.create()
        if not self.root.is_dir():
            return self.checkpoint_of({})
        (self.folder / "index.lock").unlink(missing_ok=True)  # A killed git leaves it.
        try:
            return self._take(keeps_ignored)
        except CheckpointError as error:
            if error.cause != "failed":
                raise
        # The index is damaged, or a file changed while git was reading it.
        for name in ("index", "modes"):
            (self.folder / name).unlink(missing_ok=True)
        return self._take(keeps_ignored)

    def _take(self, keeps_ignored: bool) -> Checkpoint:
        git = self._in_project
        known = set(git.items("ls-files"))
        wanted = not_ignored(git, known)
        if keeps_ignored:
            wanted |= known
        stale = wanted.intersection(git.items("diff-files", "--name-only")) | (wanted - known)
        found = self._examine(stale)
        copyable = {path: facts for path, facts in found.items() if self._can_copy(path, facts)}
        if sum(facts.st_size for facts in copyable.values()) > MAX_NEW_BYTES:
            raise CheckpointError("too-large")
        if dropped := (known - wanted) | (known & stale - copyable.keys()):
            git.run("update-index", "--force-remove", "-z", "--stdin", given=dropped)
        modes = self._update_modes(dropped, copyable)
        _add(git, copyable)
        large = {
            path: [facts.st_size, facts.st_mtime_ns]
            for path, facts in found.items()
            if facts.st_size > MAX_FILE_BYTES
        }
        uncovered = {"entries": not_in_index(git), "large": large}
        return Checkpoint(_tree(git), self._keep(modes), self._keep(_as_json(uncovered)))

    def _examine(self, paths: Iterable[str]) -> dict[str, os.stat_result]:
        """Return the facts of the paths that exist, are no folders and lead through no link."""

        @cache
        def is_real(folder: str) -> bool:
            return os.path.realpath(self.root / folder) == str(self.root / folder)

        found = {}
        for path in paths:
            self._git.seconds_left()
            with suppress(OSError):
                facts = os.lstat(f"{self.root}/{path}")
                if not stat.S_ISDIR(facts.st_mode) and is_real(path.rpartition("/")[0]):
                    found[path] = facts
        return found

    def _can_copy(self, path: str, facts: os.stat_result) -> bool:
        is_file = stat.S_ISREG(facts.st_mode) and facts.st_size <= MAX_FILE_BYTES
        is_readable = is_file and os.access(f"{self.root}/{path}", os.R_OK)
        return (is_readable or stat.S_ISLNK(facts.st_mode)) and not self._is_private(path)

    @cached_property
    def _is_private(self) -> Callable[[str], bool]:
        """A test for the gateway's own files. Asking about each file is slow, and seldom needed."""
        holds_private = cache(lambda folder: self._workspace.holds_private(self.root / folder))
        is_private = cache(lambda path: self._workspace.is_private(self.root / path))

        def test(path: str) -> bool:
            if not holds_private(""):
                return False
            self._git.seconds_left()
            for folder in reversed(list(folders_of(path))):
                if not holds_private(folder):
                    return False
                if is_private(folder):
                    return True
            return is_private(path)

        return test

    def _update_modes(self, dropped: Collection[str], added: Mapping[str, os.stat_result]) -> bytes:
        """Note the permissions that git would lose, such as a key's 0600, and return the note."""
        file, note = self.folder / "modes", b"{}"
        with suppress(FileNotFoundError):
            note = file.read_bytes()
        if dropped or added:
            modes = {path: mode for path, mode in _parsed(note).items() if path not in dropped}
            modes |= {path: _mode_of(facts) for path, facts in added.items()}
            self._write(file, note := _unusual(modes))
        return note

    def current(self, paths: Collection[str]) -> Versions:
        """Copy files as they are now, ignored or not. One that cannot be copied is left out."""
        found = self._examine(paths)
        copyable = [path for path, facts in found.items() if self._can_copy(path, facts)]
        versions: dict[str, Version | None] = {path: None for path in paths if path not in found}
        if copyable:
            _add(git := self._with_new_index(self._in_project), copyable)
            for line in git.items("ls-files", "--stage"):
                facts, _, path = line.partition("\t")
                versions[path] = Version(facts.split()[1], _mode_of(found[path]))
        return versions

    def checkpoint_of(self, versions: Versions) -> Checkpoint:
        """Return a checkpoint that has only these files, which are in the store already."""
        git, files = self._with_new_index(self._git), {p: v for p, v in versions.items() if v}
        lines = (f"{each.mode:o} {each.blob}\t{path}" for path, each in files.items())
        git.run("update-index", "-z", "--index-info", given=lines)
        modes = _unusual({path: each.mode for path, each in files.items()})
        return Checkpoint(_tree(git), self._keep(modes))

    # Reading them

    def difference(self, old: Checkpoint, new: Checkpoint) -> Difference:
        """Compare two checkpoints. A file that was only ignored is neither added nor deleted."""
        if old == new:
            return Difference({}, [])
        before, after = self.uncovered(old), self.uncovered(new)
        found = self._changes(old, new)
        doubtful = {
            path
            for path, each in found.items()
            if (not each.old and before.may_hold(path)) or (not each.new and after.may_hold(path))
        }
        large = before.large.keys() | after.large.keys()
        doubtful |= {path for path in large if before.large.get(path) != after.large.get(path)}
        removed = (each for each in before.entries - after.entries if not each.endswith("/."))
        doubtful |= {
            path
            for path in removed
            if not (path in found or after.may_hold(path) or os.path.lexists(self.root / path))
        }
        shown = {path for path in found.keys() | doubtful if not self._is_private(path)}
        changes = {p: each for p, each in found.items() if p in shown and p not in doubtful}
        return Difference(changes, sorted(doubtful & shown))

    def _changes(self, old: Checkpoint, new: Checkpoint) -> dict[str, Change]:
        if old.tree == new.tree:
            return {}
        items = self._git.items("diff-tree", "-r", "--raw", "--numstat", old.tree, new.tree)
        # Each file has two items in the raw part, and then one with its counts of lines.
        count = len(items) // 3
        old_modes, new_modes = self._note(old.modes), self._note(new.modes)
        changes = {}
        for number, lines in enumerate(items[2 * count :]):
            old_mode, new_mode, old_blob, new_blob, _ = items[2 * number][1:].split()
            added, removed, path = lines.split("\t", 2)
            changes[path] = Change(
                _version(old_blob, int(old_mode, 8), old_modes.get(path)),
                _version(new_blob, int(new_mode, 8), new_modes.get(path)),
                int(added.replace("-", "0")),
                int(removed.replace("-", "0")),
            )
        return changes

    def uncovered(self, checkpoint: Checkpoint) -> Uncovered:
        note = self._note(checkpoint.uncovered) if checkpoint.uncovered else {}
        return Uncovered(note.get("entries", []), note.get("large", {}))

    def patch(self, changes: Mapping[str, Change], most_bytes: int) -> tuple[str, bool]:
        """Return changes as a unified diff of whole lines, and whether that is all of it."""
        old = self.checkpoint_of({path: each.old for path, each in changes.items()})
        new = self.checkpoint_of({path: each.new for path, each in changes.items()})
        output = self.folder / "patch"
        try:
            self._git.run("diff-tree", "-p", f"--output={output}", old.tree, new.tree)
            with output.open("rb") as file:
                data, is_whole = file.read(most_bytes), not file.read(1)
        finally:
            output.unlink(missing_ok=True)
        return data[: data.rfind(b"\n") + 1].decode(errors="replace"), is_whole

    def unpack(self, checkpoint: Checkpoint, folder: Path) -> None:
        """Write a checkpoint's files into an empty folder."""
        git = self._with_new_index(replace(self._git, folder=folder))
        git.run("read-tree", checkpoint.tree)
        git.run("checkout-index", "--all")

    # Notes and scratch files

    def _keep(self, note: bytes) -> str:
        name = hashlib.sha256(note).hexdigest()[:32]
        try:
            os.utime(self.folder / "notes" / name)  # Pruning spares what was used lately.
        except FileNotFoundError:
            self._write(self.folder / "notes" / name, note)
        return name

    def _note(self, name: str) -> Any:
        return _parsed((self.folder / "notes" / name).read_bytes())

    def _write(self, path: Path, data: bytes) -> None:
        (draft := self.folder / "draft").write_bytes(data)
        draft.replace(path)

    def _with_new_index(self, git: Git) -> Git:
        for name in ("scratch-index", "scratch-index.lock"):
            (self.folder / name).unlink(missing_ok=True)
        return replace(git, index=self.folder / "scratch-index")


def prune_store(folder: Path, kept: Collection[Checkpoint], now: float, seconds: float) -> None:
    """Delete what none of these checkpoints needs, unless it was used within the last hour."""
    since = now - _GRACE_SECONDS
    needed = {name for each in kept for name in (each.modes, each.uncovered)}
    notes = list(folder.glob("notes/*"))
    old = [each for each in notes if each.name not in needed and each.stat().st_mtime < since]
    if not kept and len(old) == len(notes) and folder.stat().st_mtime < since:
        (folder / "id").unlink(missing_ok=True)  # What a crash leaves of it is then no store.
        shutil.rmtree(folder)
        return
    for each in old:
        each.unlink()
    git = Git(folder, time.monotonic() + seconds, folder)
    git.run("prune", f"--expire=@{since:.0f} +0000", "--", *{each.tree for each in kept})


def _add(git: Git, paths: Iterable[str]) -> None:
    paths = sorted(paths)
    for start in range(0, len(paths), _FILES_AT_ONCE):
        some = paths[start : start + _FILES_AT_ONCE]
        git.run("update-index", "--add", "--replace", "--remove", "-z", "--stdin", given=some)


def _tree(git: Git) -> str:
    return git.run("write-tree", "--missing-ok").decode().strip()


def _mode_of(facts: os.stat_result) -> int:
    return stat.S_IFLNK if stat.S_ISLNK(facts.st_mode) else stat.S_IFREG | facts.st_mode & 0o777


def _version(blob: str, gits_mode: int, noted_mode: int | None) -> Version | None:
    return Version(blob, noted_mode or gits_mode) if gits_mode else None


def _unusual(modes: Mapping[str, int]) -> bytes:
    return _as_json({path: mode for path, mode in modes.items() if mode not in _GITS_MODES})


def _as_json(value: object) -> bytes:
    return json.dumps(value, sort_keys=True).encode()


def _parsed(note: bytes) -> Any:
    try:
        return json.loads(note)
    except ValueError:
        raise CheckpointError("failed", "a file of the checkpoint is damaged") from None
