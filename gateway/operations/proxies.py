"""The doctor's check of the proxy variables. No finding shows a user name or a password."""

import socket
from collections.abc import Iterator, Mapping
from urllib.parse import urlsplit

from ...core.proxies import ProxyUnusable, proxies_in, unusable_in
from ..base.errors import explain
from .findings import Finding

_CONNECT_SECONDS = 5


def proxy_findings(variables: Mapping[str, str], *, offline: bool) -> Iterator[Finding]:
    """Yield a finding for each proxy that the variables name."""
    for name in unusable_in(variables):
        remedy = "mend or unset it; until then, the connections that need it fail"
        yield Finding("warning", "proxy", str(ProxyUnusable(name)), remedy)
    proxies = proxies_in(variables)
    if proxies.keys() >= {"http", "https"}:
        proxies.pop("all", None)
    for url in dict.fromkeys(url for _, url in proxies.values() if url):
        names = " and ".join(name for name, each in proxies.values() if each == url)
        yield _finding(names, url, offline=offline)


def _finding(names: str, url: str, *, offline: bool) -> Finding:
    proxy = urlsplit(url)
    login, _, address = proxy.netloc.rpartition("@")
    text = f"{proxy.scheme}://{address}, from {names}"
    try:
        if not offline:
            socket.create_connection((proxy.hostname, proxy.port or 0), _CONNECT_SECONDS).close()
    except (OSError, UnicodeError) as error:
        remedy = f"start the proxy, or mend or unset {names}"
        return Finding("broken", "proxy", f"{text}, does not answer: {explain(error)}", remedy)
    if proxy.scheme == "socks5h" and "%" in login:
        problem = "has a character in its login that pi cannot send to a SOCKS proxy"
        remedy = "use the proxy's HTTP port, or only letters, digits and -._~!$&'()*+,"
        return Finding("warning", "proxy", f"{text}, {problem}", remedy)
    return Finding("ok", "proxy", text)
