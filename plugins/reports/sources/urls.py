"""Recognising web URLs, and removing secrets from them before they are shown."""

import re

_WEB = re.compile(r"https?://", re.IGNORECASE)
_USER = re.compile(r"(?<=://)[^/?#]*@")
# A password with a bare "/", "?" or "#" in it makes the URL invalid, but is a secret all the same.
_UNESCAPED_USER = re.compile(r"^(\w+://)[^/:@\[]*:(?!\d+(?:[/?#]|$)).*@")
_SECRET_NAME = re.compile(
    r"(^|[_-])(key|apikey|sig|auth|pwd)$|token|secret|passw|signature|credential|accesskey",
    re.IGNORECASE,
)
_LONGEST = 4000


def is_web(text: str) -> bool:
    return bool(_WEB.match(text))


def redacted(url: str) -> str:
    """Return a URL without its user, its password and any parameters named like secrets."""
    url = _UNESCAPED_USER.sub(r"\1", _USER.sub("", url, count=1))
    url, _, fragment = "%20".join(url[:_LONGEST].split()).partition("#")
    url, _, query = url.partition("?")
    return url + _without_secrets("?", query) + _without_secrets("#", fragment)


def _without_secrets(mark: str, parameters: str) -> str:
    kept = "&".join(
        each
        for each in parameters.split("&")
        if "=" not in each or not _SECRET_NAME.search(each.partition("=")[0])
    )
    return mark + kept if kept else ""
