"""Writing the state to one archive while the daemon goes on."""

import json
import os
import shutil
import sqlite3
import stat
import tarfile
import tempfile
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import closing, suppress
from pathlib import Path

from ...core.conversation import Progress, Session
from ..base.errors import GatewayError, StoreDamaged
from ..base.home import Home
from ..conversations import history
from ..store.inspection import fault_in
from ..store.migrations import migrate
from ..store.records import load, load_conversation
from ..store.sql import UNFINISHED
from ..store.sqlite import connect
from .paths import sqlite_store

MANIFEST = "pi-gateway-backup.json"
FORMAT = 1


def back_up(home: Home, target: Path, workspaces: Mapping[str, Path]) -> None:
    """Write an archive of the state and these workspaces. It appears whole or not at all."""
    database = sqlite_store(home)
    try:
        with tempfile.TemporaryDirectory(prefix=".pi-gateway-", dir=target.parent) as folder:
            scratch = Path(folder).resolve()
            _copy_state(database, home, copy := Home(scratch / "state"))
            (draft := scratch / "archive").touch(mode=0o600)
            with draft.open("wb") as file:
                with tarfile.open(fileobj=file, mode="w:gz", compresslevel=3) as archive:
                    for path in sorted(copy.root.iterdir()):
                        archive.add(path, path.name)
                    for name, root in workspaces.items():
                        _add_workspace(archive, name, root.resolve(), home, scratch)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
    except (OSError, sqlite3.Error) as error:
        raise GatewayError(f"no backup was written to {target}: {error}") from None


def _copy_state(database: Path, home: Home, copy: Home) -> None:
    for folder in (copy.database.parent, copy.histories):
        folder.mkdir(parents=True)
    moment = time.time()
    copy.database.touch()
    with (
        closing(connect(database, read_only=True)) as source,
        closing(connect(copy.database)) as db,
    ):
        source.backup(db)  # In one step, which sees one moment and holds no writer up.
        db.execute("PRAGMA journal_mode = DELETE")
        if fault := fault_in(copy.database):
            raise GatewayError(f"no backup was written, because the store {fault}")
        migrate(db)  # The daemon may not have run since an upgrade.
        lengths = _history_lengths(db)
    for path in history.files_in(home.histories):
        try:
            # A history that the snapshot does not name is closed, or was begun after it.
            if path.name in lengths or history.last_used(path) < moment:
                history.copy(path, copy.histories / path.name, lengths.get(path.name))
        except FileNotFoundError:
            continue
    if home.token.exists():
        shutil.copy(home.token, copy.token)
    (copy.root / MANIFEST).write_text(json.dumps({"format": FORMAT, "time": moment}))


def _history_lengths(db: sqlite3.Connection) -> dict[str, int | None]:
    """Return how much of each current history the store knows of, by file. None is all of it."""
    files = dict(db.execute("SELECT conversation, file FROM sessions WHERE is_current = 1"))
    lengths: dict[str, int | None] = dict.fromkeys(files.values())
    for key, body in db.execute("SELECT key, body FROM conversations"):
        with suppress(StoreDamaged):
            lengths[files.get(key, Session.of(key).file)] = load_conversation(
                key, body
            ).history_length
    for key, stage in db.execute(f"SELECT session_key, progress FROM messages WHERE {UNFINISHED}"):
        # As after a crash, such a turn will not run again, so the agent must know what it did.
        with suppress(StoreDamaged):
            if (progress := load(Progress, stage)).started_tool or progress.answered:
                lengths[files.get(key, Session.of(key).file)] = None
    return lengths


def _add_workspace(
    archive: tarfile.TarFile, name: str, root: Path, home: Home, scratch: Path
) -> None:
    for path in _walk(root, skip={home.root.resolve(), scratch}):
        inside = str("workspaces" / Path(name) / path.relative_to(root))
        try:
            mode = path.lstat().st_mode
            if stat.S_ISDIR(mode) or stat.S_ISLNK(mode):
                archive.add(path, inside, recursive=False)
            elif stat.S_ISREG(mode):
                # A file that shrank while it was being added would spoil the whole archive.
                still = Path(shutil.copy2(path, scratch / "file"))
                archive.add(still, inside)
                still.unlink()
        except FileNotFoundError:
            continue  # The agent has removed it since it was listed.


def _walk(root: Path, skip: Collection[Path]) -> Iterator[Path]:
    def unreadable(error: OSError) -> None:
        if not isinstance(error, FileNotFoundError):
            raise error

    for folder, folders, files in os.walk(root, onerror=unreadable):
        folders[:] = [name for name in folders if Path(folder, name) not in skip]
        yield from (Path(folder, name) for name in (*folders, *files))
