"""Writing the state to one archive while the daemon goes on."""

import json
import mmap
import os
import shutil
import sqlite3
import stat
import tarfile
import tempfile
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import closing
from pathlib import Path

from ...core.conversation import Conversation, Progress
from ...core.messages import Message
from ..base.errors import GatewayError
from ..base.home import Home
from ..pi import history
from ..store.records import load
from .database import fault_in, read_only
from .paths import sqlite_store

MANIFEST = "pi-gateway-backup.json"
FORMAT = 1


def back_up(home: Home, target: Path, workspaces: Mapping[str, Path]) -> None:
    """``target`` appears whole or not at all."""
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
    with read_only(database) as source, closing(sqlite3.connect(copy.database)) as snapshot:
        source.backup(snapshot)  # In one step, which sees one moment and holds no writer up.
        snapshot.execute("PRAGMA journal_mode = DELETE")
        lengths = _history_lengths(snapshot)
    if fault := fault_in(copy.database):
        raise GatewayError(f"no backup was written, because the store {fault}")
    for path in home.histories.glob("*.jsonl"):
        try:
            # One that the snapshot does not name is either closed, or was begun after it.
            if path.name in lengths or path.stat().st_mtime < moment:
                _copy_history(path, copy.histories / path.name, lengths.get(path.name))
        except FileNotFoundError:
            continue
    if home.token.exists():
        shutil.copy(home.token, copy.token)
    (copy.root / MANIFEST).write_text(json.dumps({"format": FORMAT, "time": moment}))


def _history_lengths(db: sqlite3.Connection) -> dict[str, int | None]:
    """How much of each history the store knows of, by file name. None is all of it."""
    stored = (load(Conversation, body) for (body,) in db.execute("SELECT body FROM conversations"))
    conversations = {each.key: each for each in stored}
    lengths: dict[str, int | None] = {
        each.history_name: each.history_length for each in conversations.values()
    }
    unfinished = "SELECT body, progress FROM messages WHERE result IS NULL AND merged_into IS NULL"
    for body, stage in db.execute(unfinished):
        # As after a crash, such a turn will not run again, so the agent must know what it did.
        if (progress := load(Progress, stage)).started_tool or progress.answered:
            key = load(Message, body).session_key
            lengths[conversations.get(key, Conversation(key)).history_name] = None
    return lengths


def _copy_history(source: Path, copy: Path, length: int | None) -> None:
    shutil.copyfile(source, copy)
    if length is not None:
        history.cut_back(copy, length)
    if copy.stat().st_size:  # pi may have been in the middle of a line.
        with copy.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            end = data.rfind(b"\n") + 1
        os.truncate(copy, end)
    shutil.copystat(source, copy)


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
            continue  # The agent is at work.


def _walk(root: Path, skip: Collection[Path]) -> Iterator[Path]:
    def unreadable(error: OSError) -> None:
        if not isinstance(error, FileNotFoundError):
            raise error

    for folder, folders, files in os.walk(root, onerror=unreadable):
        folders[:] = [name for name in folders if Path(folder, name) not in skip]
        yield from (Path(folder, name) for name in (*folders, *files))
