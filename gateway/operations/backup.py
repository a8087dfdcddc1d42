"""Writing the state to one archive while the daemon goes on."""

import json
import os
import shutil
import sqlite3
import stat
import tarfile
import tempfile
import time
from collections.abc import Collection, Iterator, Mapping, Set
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from ...core.config.loading import Config
from ...core.conversation import Progress, Session
from ..access.browsers import BROWSERS, LAST_USES
from ..base.errors import GatewayError, StoreDamaged
from ..base.home import Home
from ..conversations import history
from ..pi.guard import key_files
from ..store.inspection import fault_in
from ..store.migrations import migrate
from ..store.records import load, load_conversation
from ..store.sql import UNFINISHED
from ..store.sqlite import connect
from .manifest import MANIFEST, SETUP, Manifest, Setup
from .paths import sqlite_store, workspaces_in_state_folder
from .setup_files import survey

NOT_FOR_POSTGRES = "the store is PostgreSQL, histories included; use pg_dump and pg_restore"

_NOT_PART_OF_A_PLUGIN = frozenset({".git", "__pycache__"})


def back_up(
    home: Home, target: Path, workspaces: Mapping[str, Path], agent_dir: Path | None = None
) -> None:
    """Write an archive of the state and these workspaces. It appears whole or not at all.

    ``agent_dir`` is the folder of pi's settings, if the config names one.
    """
    with _writing(home, target, None) as (archive, scratch):
        skip = {scratch, *_never_taken(home, target, workspaces, agent_dir)}
        for name, root in workspaces.items():
            _add_workspace(archive, name, root, scratch, skip)


def back_up_all(home: Home, target: Path, config: Config) -> Setup:
    """Write an archive that also has every workspace, the config and the files that it needs."""
    setup = survey(config, home)
    outside = {name: Path(folder) for name, folder in setup.workspaces.items()}
    workspaces = workspaces_in_state_folder(home) | outside
    agent_dir = config.settings.agent.runtime.agent_dir
    with _writing(home, target, setup) as (archive, scratch):
        skip = {scratch, *_never_taken(home, target, workspaces, agent_dir)}
        for name, root in workspaces.items():
            _add_workspace(archive, name, root, scratch, skip)
        if setup.config:
            (scratch / "config").write_bytes(config.document.source.encode())
            archive.add(scratch / "config", f"{SETUP}/config")
            # It may also lie in a folder of plugins, from which it would come back unchanged.
            skip.add(Path(setup.config).resolve())
        for index, path in enumerate(setup.files):
            if Path(path).resolve() == home.root.resolve():
                raise GatewayError(
                    f"the config names the whole state folder, {path}; move those files to a "
                    "folder of their own"
                )
            _add_following_links(archive, Path(path), f"{SETUP}/{index}", scratch, skip)
    return setup


def _never_taken(
    home: Home, target: Path, workspaces: Mapping[str, Path], agent_dir: Path | None
) -> set[Path]:
    """Return the real paths of the state folder, the archive and the files with pi's keys."""
    # pi takes a relative PI_CODING_AGENT_DIR from the folder that it runs in.
    keys = (root / each for each in key_files(agent_dir) for root in (Path(), *workspaces.values()))
    return {Path(os.path.realpath(each)) for each in (home.root, target, *keys)}


@contextmanager
def _writing(
    home: Home, target: Path, setup: Setup | None
) -> Iterator[tuple[tarfile.TarFile, Path]]:
    """Yield an archive with the state in it, and a folder for scratch files."""
    database = None if setup and not setup.has_store else sqlite_store(home)
    try:
        with tempfile.TemporaryDirectory(prefix=".pi-gateway-", dir=target.parent) as folder:
            scratch = Path(folder).resolve()
            (copy := Home(scratch / "state")).root.mkdir()
            manifest = Manifest(format=2 if setup else 1, time=time.time(), setup=setup)
            if database:
                _copy_state(database, home, copy, manifest.time)
            (copy.root / MANIFEST).write_text(json.dumps(manifest.model_dump(exclude_none=True)))
            (draft := scratch / "archive").touch(mode=0o600)
            with draft.open("wb") as file:
                with tarfile.open(fileobj=file, mode="w:gz", compresslevel=3) as archive:
                    for path in sorted(copy.root.iterdir()):
                        archive.add(path, path.name)
                    yield archive, scratch
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
    except (OSError, sqlite3.Error) as error:
        raise GatewayError(f"no backup was written to {target}: {error}") from None


def _copy_state(database: Path, home: Home, copy: Home, moment: float) -> None:
    for folder in (copy.database.parent, copy.histories):
        folder.mkdir(parents=True)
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
        with db:  # A restore would otherwise let in the browsers that have been revoked since.
            db.execute("DELETE FROM storage WHERE space IN (?, ?)", (BROWSERS, LAST_USES))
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
    archive: tarfile.TarFile, name: str, root: Path, scratch: Path, skip: Collection[Path]
) -> None:
    for path in _walk(root := root.resolve(), skip):
        inside = str("workspaces" / Path(name) / path.relative_to(root))
        try:
            mode = path.lstat().st_mode
            if stat.S_ISDIR(mode) or stat.S_ISLNK(mode):
                archive.add(path, inside, recursive=False)
            elif stat.S_ISREG(mode):
                _add_file(archive, path, inside, scratch)
        except FileNotFoundError:
            continue  # The agent has removed it since it was listed.


def _add_following_links(
    archive: tarfile.TarFile, path: Path, inside: str, scratch: Path, skip: Set[Path]
) -> None:
    """Add a file or a folder with the content of its links, which the next machine may lack."""
    if not path.exists() or (real := path.resolve()) in skip:
        return
    if real.is_file():
        _add_file(archive, real, inside, scratch)
    elif real.is_dir():
        archive.add(real, inside, recursive=False)
        for each in sorted(real.iterdir()):
            if each.name not in _NOT_PART_OF_A_PLUGIN:
                above = {*skip, real, *real.parents}  # A link to one of these would never end.
                _add_following_links(archive, each, f"{inside}/{each.name}", scratch, above)


def _add_file(archive: tarfile.TarFile, path: Path, inside: str, scratch: Path) -> None:
    # A file that shrank while it was being added would spoil the whole archive.
    still = Path(shutil.copy2(path, scratch / "file"))
    archive.add(still, inside)
    still.unlink()


def _walk(root: Path, skip: Collection[Path]) -> Iterator[Path]:
    def unreadable(error: OSError) -> None:
        if not isinstance(error, FileNotFoundError):
            raise error

    for folder, folders, files in os.walk(root, onerror=unreadable):
        folders[:] = [name for name in folders if Path(folder, name) not in skip]
        paths = (Path(folder, name) for name in (*folders, *files))
        yield from (path for path in paths if path not in skip)
