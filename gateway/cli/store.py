"""pi-gateway copy-store"""

from contextlib import closing

import click

from ..base.errors import GatewayError
from ..base.home import Home
from .base import config_file, config_option


@click.command("copy-store")
@config_option
def copy_store() -> None:
    """Copy this machine's SQLite store into the empty PostgreSQL database at store.url."""
    import sqlite3

    import anyio

    from ..operations.paths import sqlite_store
    from ..store import StoreUnavailable
    from ..store.migrations import migrate

    if (url := config_file().load().settings.store.url) is None:
        raise GatewayError("set store.url in the config first")
    from ..cluster import copying
    from ..cluster.store import open_postgres

    async def copy(source: sqlite3.Connection) -> None:
        async with open_postgres(url.get_secret_value(), home) as store:
            copied = copying.copy_store(source, home, store.connection)
            # Otherwise the first machine to start would share its own token, and lock clients out.
            await store.share_token()
        click.echo(
            f"Copied {', '.join(f'{count} {name}' for name, count in copied.items()) or 'nothing'}."
        )

    home = Home()
    with home.claimed(), closing(sqlite3.connect(sqlite_store(home))) as source:
        migrate(source)
        try:
            anyio.run(copy, source)
        except StoreUnavailable as error:
            raise GatewayError(f"nothing was copied: {error}") from None
