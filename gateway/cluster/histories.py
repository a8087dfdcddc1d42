"""pi's histories in the database, a piece for each turn. These functions block."""

import os
from pathlib import Path

from ..pi import history
from .connection import Connection


def version(db: Connection, name: str) -> tuple[int, int]:
    """The last piece's number and the whole length, which together change with every change."""
    query = (
        "SELECT seq, start + length(data) FROM histories WHERE name = ? ORDER BY start DESC LIMIT 1"
    )
    return db.execute(query, (name,)).fetchone() or (0, 0)


def save(db: Connection, path: Path, length: int) -> None:
    """Make the stored history the first ``length`` bytes of the file's."""
    _, stored = version(db, path.name)
    length = min(length, history.length(path))  # /retry can name one from before it was pruned.
    if length < stored:
        db.execute("DELETE FROM histories WHERE name = ? AND start >= ?", (path.name, length))
        db.execute(
            "UPDATE histories SET data = substr(data, 1, (? - start)::integer)"
            " WHERE name = ? AND start + length(data) > ?",
            (length, path.name, length),
        )
    elif length > stored:
        with path.open("rb") as file:
            file.readline()
            file.seek(stored, os.SEEK_CUR)
            piece = (path.name, stored, file.read(length - stored))
        db.execute("INSERT INTO histories (name, start, data) VALUES (?, ?, ?)", piece)


def restore(db: Connection, path: Path) -> None:
    pieces = db.execute("SELECT data FROM histories WHERE name = ? ORDER BY start", (path.name,))
    history.rewrite(path, b"".join(data for (data,) in pieces))
