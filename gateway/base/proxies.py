"""Respelling this process's proxy variables, so that every library in it reads them alike."""

import os

from ...core.config.problems import ConfigError
from ...core.proxies import PROXY_VARIABLE, with_plain_proxies


def adopt_proxies() -> None:
    """Respell the variables, before any client is made. Raises ConfigError if one cannot work."""
    try:
        plain = with_plain_proxies(os.environ)
    except ValueError as error:
        raise ConfigError(f"the environment variable {error}") from None
    plain |= _of_the_system()
    forget_proxies()
    os.environ.update({name: plain[name] for name in filter(PROXY_VARIABLE.fullmatch, plain)})


def forget_proxies() -> None:
    for name in [*filter(PROXY_VARIABLE.fullmatch, os.environ)]:
        del os.environ[name]


def _of_the_system() -> dict[str, str]:
    """Return macOS's own settings as variables, since only NO_PROXY can exempt loopback from them.

    Python reads these names in any case. pi, which does not use the system's settings, reads only
    upper and lower case.
    """
    from urllib.request import getproxies, getproxies_environment

    if getproxies_environment():
        return {}
    settings = {f"{kind}_proxy": url for kind, url in getproxies().items()}
    try:
        plain = with_plain_proxies(settings)
    except ValueError as error:
        raise ConfigError(f"the system's setting for {error}") from None
    return {name.title(): plain[name] for name in filter(PROXY_VARIABLE.fullmatch, plain)}
