"""The doctor's check of the proxy variables. No finding shows a user name or a password."""

import socket
from collections.abc import Iterator, Mapping
from urllib.parse import urlsplit

from ...core.proxies import proxies_in
from ..base.errors import explain
from .findings import Finding

_CONNECT_SECONDS = 5


def proxy_findings(variables: Mapping[str, str], *, offline: bool) -> Iterator[Finding]:
    """Yield a finding for each proxy that the variables name."""
    try:
        proxies = proxies_in(variables)
    except ValueError as error:
        remedy = "mend or unset it; the model and the channels were not contacted"
        yield Finding("broken", "proxy", str(error), remedy)
        return
    if proxies.keys() >= {"http", "https"}:
        proxies.pop("all", None)
    for url in dict.fromkeys(url for _, url in proxies.values()):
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
