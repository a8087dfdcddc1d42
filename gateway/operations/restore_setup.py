"""Putting back the config, the plugins and the outside workspaces of a `backup --all`."""

import filecmp
import json
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

from ...core.config.jsonc import Source
from ...core.config.problems import dotted
from ..access.standing_approvals import APPROVALS, StandingApproval
from ..base.errors import StoreDamaged
from ..base.home import Home
from ..store.records import dump, load, load_value
from .manifest import SETUP, Setup
from .relocation import Relocation
from .replacing import Replacing
from .service import variables_in
from .setup_files import left_out


class SetupRestore:
    """Puts back what only `backup --all` holds. ``notes`` says what was done, and what is left.

    Creating one changes only ``unpacked``, and raises ConfigError if its config cannot be read.
    """

    def __init__(self, setup: Setup, unpacked: Home, places: Relocation) -> None:
        self._setup, self._unpacked, self._places = setup, unpacked, places
        self._config = unpacked.root / SETUP / "config"
        self._source = Source("", "")
        self._changes: list[str] = []
        self.notes: list[str] = []
        if setup.config:
            self._source, changes = places.rewritten(self._config.read_bytes())
            self._config.write_bytes(self._source.encode())
            self._changes = [f"  {dotted(key)} is now {text}" for key, text in changes.items()]
        self._projects = self._move_projects() if setup.has_store else []

    def place_of_workspace(self, name: str) -> Path | None:
        """Return the folder in which the config expects an outside workspace, if that is free."""
        if name not in self._setup.workspaces:
            return None
        place = self._places.of(Path(self._setup.workspaces[name]))
        if not os.path.lexists(place) or (place.is_dir() and not any(place.iterdir())):
            return place
        self.notes.append(f"{place} has files of its own, and was left as it is.")
        return None

    def put_files(self, replacing: Replacing, *, force: bool) -> None:
        """Write the config and its files. One that differs is replaced only with ``force``."""
        if self._setup.config and self._put(self._config, self._places.config, replacing, force):
            self.notes += [f"The config is {self._places.config}.", *self._changes]
        for index, old in enumerate(self._setup.files):
            root, place = self._unpacked.root / SETUP / str(index), self._places.of(Path(old))
            done = [
                self._put(each, place / each.relative_to(root), replacing, force)
                for each in (sorted(root.rglob("*")) if root.is_dir() else [root])
                if each.is_file()
            ]
            if root.is_dir():
                replacing.make_folder(place)  # The config may name one that is empty.
            if done and all(done):
                self.notes.append(f"Put back {place}.")
        self.notes += self._missing()

    def _put(self, file: Path, place: Path, replacing: Replacing, force: bool) -> bool:
        if place.is_file() and filecmp.cmp(file, place, shallow=False):
            return True
        if os.path.lexists(place) and not force:
            self.notes.append(
                f"{place} differs from the backup's, and was left as it is; --force replaces it. "
                f"The backup's is {replacing.set_aside(file, place)}."
            )
            return False
        replacing.put(file, place.resolve())  # A link, as into a folder of dotfiles, stays one.
        return True

    def _move_projects(self) -> list[Path]:
        query = "SELECT DISTINCT project FROM sessions WHERE project != ''"
        with closing(sqlite3.connect(self._unpacked.database)) as db, db:
            # A project is stored under its real path.
            moves = {
                old: self._places.of(Path(old)).resolve() for (old,) in db.execute(query).fetchall()
            }
            db.create_function("moved", 1, lambda old: str(moves[old]))
            db.execute("UPDATE sessions SET project = moved(project) WHERE project != ''")
            self._move_approvals(db)
        return sorted(moves.values())

    def _move_approvals(self, db: sqlite3.Connection) -> None:
        query = "SELECT key, value FROM storage WHERE space = ?"
        update = "UPDATE OR REPLACE storage SET key = ?, value = ? WHERE space = ? AND key = ?"
        for key, text in db.execute(query, (APPROVALS,)).fetchall():
            with suppress(StoreDamaged):
                old = load(StandingApproval, str(load_value(APPROVALS, key, text)))
                if old.key == key:  # Any other is damaged, and has to go on approving nothing.
                    folder = self._places.of(Path(old.scope.folder)).resolve()
                    new = replace(old, scope=replace(old.scope, folder=str(folder)))
                    db.execute(update, (new.key, json.dumps(dump(new)), APPROVALS, key))

    def _missing(self) -> Iterator[str]:
        for each in left_out(self._setup):
            if not (place := self._places.of(Path(each.path))).exists():
                yield f"Not in the backup, and missing here: {place} ({dotted(each.key)})"
        for place in self._projects:
            if not place.is_dir():
                yield f"Not in the backup, and missing here: {place} (a project with sessions)"
        if unset := sorted(variables_in(self._source) - os.environ.keys()):
            yield f"The config uses variables that are not set here: {', '.join(unset)}"
