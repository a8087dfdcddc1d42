"""Noticing that the SQLite store was emptied or deleted, while its histories are still here."""

import logging
import tempfile
import time
from pathlib import Path

from ..base.home import Home
from ..conversations import history
from ..store.inspection import is_blank

log = logging.getLogger(__name__)

_PREFIX = "histories-of-lost-store-"


def is_store_lost(home: Home) -> bool:
    return is_blank(home.database) and bool(history.files_in(home.histories))


def set_histories_aside(home: Home) -> None:
    """Move a lost store's histories away, and warn of it.

    Only the store knew which were current. A new one would take up each conversation's first
    session again, with all that the person had put behind them with /new.
    """
    prefix = time.strftime(f"{_PREFIX}%Y%m%d-%H%M%S-")
    folder = home.histories.replace(tempfile.mkdtemp(prefix=prefix, dir=home.root))
    home.create()
    log.warning(
        "the store %s is empty or gone, so every conversation starts afresh. The histories have "
        "been moved to %s. If you have a backup, stop the gateway and run `pi-gateway restore`",
        home.database,
        folder,
    )


def folders_set_aside(home: Home) -> list[Path]:
    return sorted(home.root.glob(f"{_PREFIX}*"))
