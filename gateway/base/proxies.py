"""Respelling this process's proxy variables, so that every library in it reads them alike."""

import logging
import os
from collections.abc import Mapping

from ...core.proxies import PROXY_VARIABLE, ProxyUnusable, unusable_in, with_plain_proxies

log = logging.getLogger(__name__)


def adopt_proxies() -> None:
    """Respell the variables, before any client is made. One that cannot work is warned of."""
    plain = _usable(os.environ, "the environment variable") | _of_the_system()
    for name in [*filter(PROXY_VARIABLE.fullmatch, os.environ)]:
        del os.environ[name]
    os.environ.update({name: plain[name] for name in filter(PROXY_VARIABLE.fullmatch, plain)})


def _usable(variables: Mapping[str, str], origin: str) -> dict[str, str]:
    """Respell the variables, with a proxy that refuses everything for each that cannot work."""
    refusing, as_written = {}, {}
    for name in unusable_in(variables):
        from .refusing_proxy import start_refusing

        log.warning("%s %s, so the connections that need it fail", origin, ProxyUnusable(name))
        refusing[name] = start_refusing(name)
        if name.upper() == "ALL_PROXY":  # Lower case wins. This is kept for the agent's commands.
            as_written["ALL_PROXY"] = variables[name]
    return with_plain_proxies({**variables, **refusing}) | as_written


def _of_the_system() -> dict[str, str]:
    """Return macOS's own settings as variables, since only NO_PROXY can exempt loopback from them.

    Python reads these names in any case. pi, which does not use the system's settings, reads only
    upper and lower case.
    """
    from urllib.request import getproxies, getproxies_environment

    if getproxies_environment():
        return {}
    settings = {f"{kind}_proxy": url for kind, url in getproxies().items()}
    plain = _usable(settings, "the system's setting for")
    return {name.title(): plain[name] for name in filter(PROXY_VARIABLE.fullmatch, plain)}
