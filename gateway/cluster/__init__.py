"""Several daemons as one gateway, on PostgreSQL. On SQLite none of this is imported."""

import shutil

import anyio
from anyio.abc import TaskGroup

from ..base.home import Home
from ..store import Store
from ..turns.runtime import Runtime
from .inbox import ClusterInbox
from .peers import PostgresPeers
from .store import PostgresStore


async def clustered(tasks: TaskGroup, home: Home, store: Store) -> Runtime:
    assert isinstance(store, PostgresStore)
    await store.share_token()
    await anyio.to_thread.run_sync(_set_copies_apart, home)
    peers = PostgresPeers(tasks, store.url, store.node)
    runtime = Runtime(tasks, home, store, peers)
    runtime.inbox = ClusterInbox(runtime, store, peers)
    return runtime


def _set_copies_apart(home: Home) -> None:
    """They are overwritten and removed at will, which a SQLite store's histories may not be."""
    home.histories = home.root / "history-copies"
    shutil.rmtree(home.histories, ignore_errors=True)  # Some may have been erased meanwhile.
    home.create()
