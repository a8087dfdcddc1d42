"""One connection to PostgreSQL that takes the SQL written for SQLite. All of it blocks."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from ..base.errors import GatewayError, StoreDamaged, StoreUnavailable
from ..store.database import Database

DEAD_AFTER_SECONDS = 8
"""How long a daemon may be silent before the others take over its work."""

# A frozen daemon must not keep its row locks, and a cut cable must not hang anyone.
_SESSION: dict[str, Any] = {
    "connect_timeout": 5,
    "keepalives_idle": 5,
    "keepalives_interval": 2,
    "keepalives_count": 3,
    "tcp_user_timeout": 15_000,
    "client_encoding": "UTF8",
    "application_name": "pi-gateway",
    "options": f"-c idle_in_transaction_session_timeout={DEAD_AFTER_SECONDS - 3}s",
}

# PostgreSQL's text cannot hold NUL, so it is written with a character that is not meant for text.
_ESCAPED = re.compile("\ufdd0([01])")
# libpq would take a part of such a password for the host or database, and quote it in its error.
_STRAY_AT = re.compile(r"\w+://[^@/]*[@/][^?]*@")


def session_for(url: str) -> dict[str, Any]:
    """Return the keywords to connect with. They replace the URL's, so its options are repeated."""
    given = conninfo_to_dict(url).get("options", os.environ.get("PGOPTIONS", ""))
    return _SESSION | {"options": f"{given} {_SESSION['options']}".lstrip()}


def to_stored(value: Any) -> Any:
    if isinstance(value, list):
        return [to_stored(each) for each in value]
    return (
        value.replace("\ufdd0", "\ufdd01").replace("\0", "\ufdd00")
        if isinstance(value, str)
        else value
    )


def _from_stored(value: Any) -> Any:
    if isinstance(value, str) and "\ufdd0" in value:
        return _ESCAPED.sub(lambda match: "\ufdd0" if match[1] == "1" else "\0", value)
    return value


def _rows(cursor: object) -> Callable[[Sequence[Any]], tuple[Any, ...]]:
    return lambda values: tuple(map(_from_stored, values))


def first_line(error: BaseException) -> str:
    """Return the first line of an error. The rest may quote the rows of a statement."""
    return str(error).strip().partition("\n")[0]


class Connection(Database):
    """A connection that is made again at the next transaction if it has broken."""

    def __init__(self, url: str, node: int) -> None:
        super().__init__()
        self._url = url
        self._node = node
        self.raw = self._connect()

    def _connect(self) -> psycopg.Connection[Any]:
        raw = psycopg.connect(
            self._url, autocommit=True, row_factory=_rows, **session_for(self._url)
        )
        raw.execute("SELECT set_config('gateway.node', %s, false)", (str(self._node),))
        return raw

    def execute(self, query: str, parameters: Sequence[Any] = (), /) -> Any:
        return self.raw.execute(
            query.replace("?", "%s").encode(), to_stored(list(parameters)) or None
        )

    @contextmanager
    def stream(
        self, query: str, parameters: Sequence[Any], at_once: int
    ) -> Iterator[Iterable[Any]]:
        """Give a query's rows, fetching so many at a time. It needs a transaction."""
        with self.raw.cursor("stream", binary=True) as cursor:
            cursor.itersize = at_once
            yield cursor.execute(query.replace("?", "%s").encode(), to_stored(list(parameters)))

    @contextmanager
    def unsynced_transaction(self) -> Iterator[None]:
        with self.transaction():
            self.execute("SET LOCAL synchronous_commit = off")
            yield

    @contextmanager
    def transaction(self) -> Iterator[None]:
        try:
            if self.raw.closed:
                self.raw = self._connect()
            with self.raw.transaction():
                yield
        except (psycopg.errors.DataCorrupted, psycopg.errors.IndexCorrupted) as error:
            raise StoreDamaged(first_line(error)) from None
        except psycopg.Error as error:
            if isinstance(error, psycopg.errors.ReadOnlySqlTransaction):
                self.raw.close()  # After a failover, the same address may lead to the new primary.
            raise StoreUnavailable(first_line(error)) from None

    def _close(self) -> None:
        self.raw.close()


def connected(url: str, node: int, prepare: Callable[[Connection], object]) -> Connection:
    """Connect, and run ``prepare`` in a transaction. Raises GatewayError, without the URL."""
    if _STRAY_AT.match(url):
        raise GatewayError("in store.url's user name and password, write @ as %40 and / as %2F")
    try:
        db = Connection(url, node)
        with db.transaction():
            prepare(db)
    except psycopg.ProgrammingError:
        raise GatewayError("store.url is not a valid PostgreSQL URL") from None
    except (psycopg.Error, StoreUnavailable) as error:
        raise GatewayError(f"cannot open the store: {first_line(error)}") from None
    return db
