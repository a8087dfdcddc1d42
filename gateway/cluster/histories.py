"""pi's histories in the database, a piece for each turn, and this daemon's copies of them."""

from pathlib import Path

from ..conversations import history
from .connection import Connection

_COPIES_REMEMBERED = 10_000


class StoredHistories:
    """Keeps the database and the files in one folder alike. Its methods block.

    The database has the truth. A file is only a copy, which is written anew unless it is known to
    be the stored version.
    """

    def __init__(self, db: Connection, folder: Path) -> None:
        self._db = db
        self._folder = folder
        self._current: dict[str, tuple[int, int]] = {}

    def fetch(self, name: str) -> None:
        """Make the file equal to the stored history, for turns that are about to change it."""
        path, stored = self._folder / name, self._version(name)
        if self._current.pop(name, None) != stored or history.length(path) != stored[1]:
            query = "SELECT data FROM histories WHERE name = ? ORDER BY start"
            history.replace(path, b"".join(data for (data,) in self._db.execute(query, (name,))))

    def note_current(self, name: str) -> None:
        """Remember that the file equals the stored history, so that it need not be fetched."""
        if len(self._current) > _COPIES_REMEMBERED:
            self._current.clear()
        self._current[name] = self._version(name)

    def save(self, name: str, length: int) -> None:
        """Make the stored history the first ``length`` bytes of the file's."""
        path, (_, stored) = self._folder / name, self._version(name)
        length = min(length, history.length(path))  # The file may have been pruned since.
        if length < stored:
            self._db.execute("DELETE FROM histories WHERE name = ? AND start >= ?", (name, length))
            self._db.execute(
                "UPDATE histories SET data = substr(data, 1, (? - start)::integer)"
                " WHERE name = ? AND start + length(data) > ?",
                (length, name, length),
            )
        elif length > stored:
            piece = (name, stored, history.read(path, stored, length))
            self._db.execute("INSERT INTO histories (name, start, data) VALUES (?, ?, ?)", piece)

    def clear_copies(self) -> None:
        """Start with an empty folder, since histories may have been erased while we were away."""
        self._folder.mkdir(mode=0o700, exist_ok=True)
        for path in history.files_in(self._folder):
            history.remove(path)

    def remove_copies(self, names: list[str]) -> None:
        for name in names:
            history.remove(self._folder / name)

    def _version(self, name: str) -> tuple[int, int]:
        """Return the last piece's number and the whole length. Any change alters one of them."""
        query = (
            "SELECT seq, start + length(data) FROM histories WHERE name = ?"
            " ORDER BY start DESC LIMIT 1"
        )
        return self._db.execute(query, (name,)).fetchone() or (0, 0)
