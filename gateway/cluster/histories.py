"""pi's histories in the database, in pieces, and this daemon's copies of them."""

import logging
from contextlib import AbstractContextManager
from decimal import Decimal
from pathlib import Path
from typing import Any, NamedTuple

from ..conversations import history
from ..pi.interface import FileVersion
from .connection import Connection

log = logging.getLogger(__name__)

_COPIES_REMEMBERED = 5_000
_PIECES_REMEMBERED = 4  # Enough for one of them to outlast the rewind of a turn.
_SLICE_BYTES = 64 * 1024
_SLICES_AT_ONCE = 16

# A piece may be of any size. ``|| ''`` unpacks it once, where substr alone would unpack it from its
# beginning for every slice, and OFFSET 0 keeps the planner from undoing that.
_SLICES = f"""
    SELECT substr(data, generate_series(skip + 1, length(data), {_SLICE_BYTES}), {_SLICE_BYTES})
    FROM (
        SELECT data || '' AS data, greatest(? - start, 0)::integer AS skip
        FROM (
            SELECT start, data FROM histories WHERE name = ? AND start + length(data) > ?
            ORDER BY start
        ) packed OFFSET 0
    ) pieces
"""


class _Piece(NamedTuple):
    """A stored piece. A restored database gives out a ``seq`` again, but with another time."""

    seq: int
    saved: Decimal
    end: int


class StoredHistories:
    """Keeps the database and the files in one folder alike. Its methods block.

    The database has the truth, and a file is only a copy. A history changes only at its end, so as
    long as a piece exists, all that is stored up to that piece's end is as it was. A file that has
    not changed since it matched a piece is therefore right up to there. Any other file is compared
    with the stored history by checksums. A file may be damaged at any moment, so saving only cuts
    the stored history to a given length or extends it, unless the file is known to be a mended one.
    """

    def __init__(self, db: Connection, folder: Path) -> None:
        self._db = db
        self._folder = folder
        self._matched: dict[str, tuple[FileVersion | None, list[_Piece]]] = {}
        """By name, oldest first: the file's version when it last matched, and the last pieces."""
        self._mended: dict[str, int] = {}
        """By name, the inode of a file that was mended since it was last fetched."""

    def fetch(self, name: str) -> None:
        """Make the file equal to the stored history. One that is equal already is not touched."""
        # The lock keeps the history from being pruned while it is half read.
        path, last = self._folder / name, self._last_pieces(name, "FOR SHARE")
        self._mended.pop(name, None)
        if not last:
            if history.length(path) or not history.has_header(path):
                history.remove(path)
            return
        kept = self._known_length(name) or self._compared_length(name)
        if not kept == last[0].end == history.length(path):
            self._download(name, kept)
        self._note_match(name, last)

    def restore(self, name: str) -> int | None:
        """Fetch a history again unless the file begins with all of it, and return its length.

        This trusts nothing but checksums. Return None if no such history is stored.
        """
        if not (last := self._last_pieces(name, "FOR SHARE")):
            return None
        self._mended.pop(name, None)
        if (kept := self._compared_length(name)) < last[0].end:
            log.warning("the copy of the history %s is damaged, and is fetched again", name)
            self._download(name, kept)
            self._note_match(name, last)
        return last[0].end

    def tail(self, name: str, size: int) -> bytes:
        """Return the last bytes of a stored history, without touching its file."""
        last = self._last_pieces(name)
        with self._slices("slice", name, max(0, last[0].end - size) if last else 0) as rows:
            return b"".join(data for (data,) in rows)

    def note_mended(self, name: str) -> None:
        """Let the file, which was restored and then mended, replace the stored history."""
        if version := history.HistoryFile(self._folder / name).version():
            self._mended[name] = version.inode

    def save(self, name: str, length: int) -> None:
        """Make the stored history the first ``length`` bytes of the file's, if it has them."""
        path, last = self._folder / name, self._last_pieces(name)
        kept = stored = last[0].end if last else 0
        has_them = not length or (length <= history.length(path) and history.has_header(path))
        matches = has_them and self._is_same_file(name, last)
        if has_them and not matches and self._is_mended(name):
            kept, matches = self._compared_length(name), True
        if (kept := min(kept, length)) < stored or not stored:
            self._cut_back(name, kept)
        if has_them and length > kept:
            insert = "INSERT INTO histories (name, start, data) VALUES (?, ?, ?)"
            for data in history.read(path, kept, length):
                self._db.execute(insert, (name, kept, data))
                kept += len(data)
        if matches:
            self._note_match(name, self._last_pieces(name))
        else:
            self._matched.pop(name, None)  # The next fetch compares it.

    def clear_copies(self) -> None:
        """Start with an empty folder, since histories may have been erased while we were away."""
        self._folder.mkdir(mode=0o700, exist_ok=True)
        for path in history.files_in(self._folder):
            history.remove(path)

    def remove_copies(self, names: list[str]) -> None:
        for name in names:
            history.remove(self._folder / name)

    def _download(self, name: str, kept: int) -> None:
        with self._slices("slice", name, kept) as rows:
            history.replace_after(self._folder / name, kept, (data for (data,) in rows))

    def _is_mended(self, name: str) -> bool:
        version = history.HistoryFile(self._folder / name).version()
        return bool(version and version.inode == self._mended.get(name))

    def _note_match(self, name: str, last: list[_Piece]) -> None:
        self._matched.pop(name, None)
        self._matched[name] = history.HistoryFile(self._folder / name).version(), last
        if len(self._matched) > _COPIES_REMEMBERED:
            del self._matched[next(iter(self._matched))]

    def _is_same_file(self, name: str, last: list[_Piece]) -> bool:
        """Return whether the file is the one that matched these pieces, even if it has grown."""
        version, pieces = self._matched.get(name, (None, []))
        now = history.HistoryFile(self._folder / name).version()
        return not last or bool(version and now and (version.inode, pieces) == (now.inode, last))

    def _known_length(self, name: str) -> int:
        """Return how much of the file is known to be right, without reading it."""
        version, pieces = self._matched.pop(name, (None, []))
        if not version or version != history.HistoryFile(self._folder / name).version():
            return 0
        query = (
            "SELECT start + length(data) FROM histories"
            " WHERE seq = ? AND extract(epoch FROM saved) = ?"
        )
        for piece in pieces:
            if row := self._db.execute(query, (piece.seq, piece.saved)).fetchone():
                return min(piece.end, int(row[0]))
        return 0

    def _compared_length(self, name: str) -> int:
        """Return how much of the file has the checksums of the stored history."""
        if not history.has_header(path := self._folder / name):
            return 0
        with self._slices("length(slice), sha256(slice)", name, 0) as rows:
            return history.matching_length(path, rows)

    def _slices(self, columns: str, name: str, start: int) -> AbstractContextManager[Any]:
        """Select from each ``slice`` of the stored history after ``start``, in order."""
        query = f"SELECT {columns} FROM ({_SLICES}) slices (slice)"
        return self._db.stream(query, (start, name, start), _SLICES_AT_ONCE)

    def _cut_back(self, name: str, length: int) -> None:
        self._db.execute("DELETE FROM histories WHERE name = ? AND start >= ?", (name, length))
        self._db.execute(
            "UPDATE histories SET data = substr(data, 1, (? - start)::integer)"
            " WHERE name = ? AND start + length(data) > ?",
            (length, name, length),
        )

    def _last_pieces(self, name: str, lock: str = "") -> list[_Piece]:
        """Return the last few pieces of a history, newest first."""
        # Pruning misses a piece that is saved in the same moment. That alone is not a history.
        rows = self._db.execute(
            "SELECT seq, extract(epoch FROM saved), start + length(data) FROM histories"
            " WHERE name = ? AND EXISTS (SELECT 1 FROM histories WHERE name = ? AND start = 0)"
            f" ORDER BY start DESC LIMIT {_PIECES_REMEMBERED} {lock}",
            (name, name),
        )
        return [_Piece(*row) for row in rows]
