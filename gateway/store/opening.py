"""The store that a config asks for. PostgreSQL's driver is only loaded when it is the one."""

from contextlib import AbstractAsyncContextManager

from ...core.config.schema import StoreSettings
from ..base.home import Home
from .protocol import Store
from .sqlite import open_sqlite


def open_store(settings: StoreSettings, home: Home) -> AbstractAsyncContextManager[Store]:
    if settings.url is None:
        return open_sqlite(home.database)
    from ..cluster.store import open_postgres

    return open_postgres(settings.url.get_secret_value(), home)
