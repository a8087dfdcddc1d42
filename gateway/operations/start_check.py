"""Finding out whether a daemon would start, while another one is still running."""

from urllib.parse import urlsplit

from ..base.errors import GatewayError
from ..base.home import Home
from ..config.file import ConfigFile
from ..config.snapshot import locate_pi
from ..http.server import bind
from .probes import try_start


def check(file: ConfigFile, home: Home, port: int | None, *, demo: bool) -> None:
    """Raise the ConfigError or GatewayError that a start would end with. Nothing is changed."""
    config = file.load()
    wanted, daemon = config.settings.gateway, home.running()
    port = wanted.port if port is None else port
    is_its_own = daemon and urlsplit(daemon.url).port == port
    bind(wanted.bind, 0 if is_its_own else port).close()
    if url := config.settings.store.url:
        from ..cluster.connection import connected
        from ..cluster.liveness import LIVING
        from ..cluster.schema import STEPS, format_of

        with connected(url.get_secret_value(), 0, format_of) as db:
            others = db.execute(LIVING).rowcount - bool(daemon)
            if (format_of(db) or len(STEPS)) < len(STEPS) and others > 0:
                raise GatewayError(
                    "the store has to be upgraded, but other daemons are using it; "
                    "stop all the daemons, then start them with this version"
                )
    try_start(file, config, locate_pi(config), demo=demo)
