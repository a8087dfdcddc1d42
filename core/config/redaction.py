"""Finding a config's secrets, and masking them in text and in the config itself."""

import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from pydantic import BaseModel, SecretStr

from ..proxies import PROXY_VARIABLE
from ..text.secret_mask import MASK, SecretMask, masked_within
from .loading import Config

# Anything shorter would blot out ordinary words, and protects nothing anyway.
_SHORTEST_SECRET = 6
_SECRET_NAME = re.compile(r"(token|secret|password|api_?key|access_?key)$", re.IGNORECASE)
_URL_SECRET = re.compile(
    r"(://[^/:@\s]*:(?=[^/\s]+@)|[?&][\w-]*(?:key|token|secret|password)=)"
    r"((?<=:)[^/\s]+(?=@)|[^&#\s]+)",
    re.IGNORECASE,
)
# In a token such as "123456:AbC...", the number is a public id, and the rest is the secret.
_ID_AND_SECRET = re.compile(r"\d+:([\w-]{16,})")
# What local model servers are given because a client insists on some key.
_PLACEHOLDERS = frozenset({"ollama", "lm-studio", "not-needed", "no-key"})


class Redactor:
    """Masks a fixed set of secrets wherever they occur, for logs and error messages."""

    def __init__(self, secrets: Iterable[str] = ()) -> None:
        self._secrets = sorted(_worth_masking(secrets), key=len, reverse=True)

    def __call__(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, MASK)
        return text

    def within(self, value: Any) -> Any:
        """Return a JSON value with every string masked."""
        return masked_within(value, self)


def mask_for(config: Config, secrets: Iterable[str]) -> SecretMask:
    """Return the mask for replies, which also covers the secrets of plugins that are off."""
    known = _worth_masking([*secrets, *_secrets("", config.document.as_written)])
    url = config.settings.store.url
    if url and not _URL_SECRET.search(url.get_secret_value()):
        known.discard(url.get_secret_value())  # Without a password, it is only an address.
    return SecretMask(known)


def secrets_in(config: Config) -> set[str]:
    """Return every secret in the config, whether it was written out or came from a variable."""
    return {secret for model in _models(config) for secret in _secrets("", model.model_dump())}


def secrets_among(environ: Mapping[str, str]) -> set[str]:
    """Return the values of the variables named like secrets, and proxies' passwords."""
    proxies = [environ[name] for name in filter(PROXY_VARIABLE.fullmatch, environ)]
    named = {value for name, value in environ.items() if _SECRET_NAME.search(name)}
    return {*named, *_secrets("", proxies)}


def shown(config: Config) -> dict[str, Any]:
    """Return the settings in force, with defaults included and secrets masked."""
    tree = config.settings.model_dump(by_alias=True)
    for id, plugin in config.plugins.items():
        *parents, last = plugin.key
        holder = tree
        for part in parents:
            holder = holder.setdefault(part, {})
        settings = config.enabled.get(id)
        holder[last] = settings.model_dump(by_alias=True) if settings else {"enabled": False}
    return {key: _masked(key, value) for key, value in tree.items()}


def _worth_masking(secrets: Iterable[str]) -> set[str]:
    forms = {form for secret in secrets for form in (secret.strip(), unquote(secret).strip())}
    forms |= {found[1] for form in forms if (found := _ID_AND_SECRET.fullmatch(form))}
    return {form for form in forms if len(form) >= _SHORTEST_SECRET} - _PLACEHOLDERS


def _models(config: Config) -> list[BaseModel]:
    return [config.settings, *config.enabled.values()]


def _secrets(key: str, value: Any) -> Iterator[str]:
    if isinstance(value, SecretStr):
        yield value.get_secret_value()
        yield from (match[2] for match in _URL_SECRET.finditer(value.get_secret_value()))
    elif isinstance(value, str) and _SECRET_NAME.search(key):
        yield value
    elif isinstance(value, str):
        yield from (match[2] for match in _URL_SECRET.finditer(value))
    elif isinstance(value, dict):
        for name, item in value.items():
            yield from _secrets(str(name), item)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _secrets(key, item)


def _masked(key: str, value: Any) -> Any:
    if isinstance(value, SecretStr) or (isinstance(value, str) and _SECRET_NAME.search(key)):
        return MASK
    if isinstance(value, str | Path):
        return _URL_SECRET.sub(rf"\1{MASK}", str(value))
    if isinstance(value, dict):
        return {name: _masked(str(name), item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_masked(key, item) for item in value]
    return value
