"""The proxy variables for pi and its installers, which each understand only some spellings."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from ...core.proxies import LOOPBACK, goes_direct, is_refusing, proxies_in, with_plain_proxies
from .sandbox import settings_folder

_SETTINGS = ("settings.json", "models.json", "mcp.json")
_BY_ADDRESS = re.compile(r"https?://(?:[\d.]+|\[[\da-fA-F:]+\])")


def with_proxies_for_pi(environment: Mapping[str, str], model_url: str = "") -> dict[str, str]:
    """Return an environment with the proxy variables as pi needs them. This reads pi's settings.

    pi ignores ALL_PROXY and the ranges in NO_PROXY, and exempts no loopback by itself.
    """
    result = with_plain_proxies(environment)
    if is_refusing(result.get("all_proxy", "")):  # pi ignores it, and curl and git speak SOCKS4.
        result["all_proxy"] = result["ALL_PROXY"] = environment["ALL_PROXY"]
    elif "all_proxy" in result and "http_proxy" not in result:
        # pi falls back on this one for https too. curl and git ignore it, and so keep ALL_PROXY.
        result["HTTP_PROXY"] = result["all_proxy"].replace("socks5h://", "socks5://")
    named = "\n".join([model_url, *_read_settings(settings_folder(environment))])
    direct = result.get("no_proxy") or (",".join(LOOPBACK) if '"httpProxy"' in named else "")
    if direct and direct != "*":
        named += "".join(f"\n{value}" for name, value in result.items() if name.endswith("_URL"))
        hosts = dict.fromkeys([*direct.split(","), *_direct_addresses(named, direct)])
        result["no_proxy"] = result["NO_PROXY"] = ",".join(hosts)
    return result


def with_proxies_for_installers(environment: Mapping[str, str]) -> dict[str, str]:
    """Return an environment for pip and npm.

    npm ignores ALL_PROXY, and both let a SOCKS proxy look names up only if it is ``socks5h://``.
    """
    result, proxies = with_plain_proxies(environment), proxies_in(environment)
    if chosen := proxies.get("https") or proxies.get("all"):
        result["https_proxy"] = result["HTTPS_PROXY"] = chosen[1]
    return result


def _read_settings(folder: Path) -> Iterator[str]:
    for file in _SETTINGS:
        with suppress(OSError):
            yield (folder / file).read_text("utf-8", "replace")


def _direct_addresses(text: str, no_proxy: str) -> Iterator[str]:
    """Yield the IP address of each URL in a text that lies in one of NO_PROXY's ranges."""
    ranges = ",".join(entry for entry in no_proxy.split(",") if "/" in entry)
    for url in _BY_ADDRESS.findall(text):
        with suppress(ValueError):
            if goes_direct(url, ranges):
                yield urlsplit(url).hostname or ""
