"""Building blocks for the gateway's settings and for plugins' own."""

from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    SecretStr,
    ValidationInfo,
)
from pydantic.alias_generators import to_camel

from ..messages import Address

PI_TOOLS = ("bash", "read", "write", "edit", "grep", "find", "ls")


class Settings(BaseModel):
    """A block of the config file: snake_case in Python, camelCase in the file."""

    model_config = ConfigDict(
        alias_generator=to_camel,
        extra="forbid",
        frozen=True,
        defer_build=True,
    )


class PluginSettings(Settings):
    """The base of every plugin's settings."""

    enabled: bool = True

    def covers(self, channel: str) -> bool:
        """Return whether the plugin's turn hooks and prompt segment apply to a channel."""
        return True

    def private_files(self) -> list[Path]:
        """Return the plugin's files of secrets, which are kept from the agent as the config is."""
        return []


def _lowered(value: Any) -> Any:
    return value.lower() if isinstance(value, str) else value


def _beside_config(path: Path, info: ValidationInfo) -> Path:
    if any(character < " " for character in str(path)):
        raise ValueError(r"a backslash in this path became a control character; write \\ or /")
    try:
        return Path((info.context or {}).get("folder", "")) / path.expanduser()
    except RuntimeError:
        raise ValueError("there is no such user after the ~") from None


def _web_url(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError("expected a URL that starts with http:// or https://")
    return url.rstrip("/")


def _as_id(value: Any) -> Any:
    if isinstance(value, int) and not isinstance(value, bool):
        return str(value)
    return value.strip() if isinstance(value, str) else value


def _model_name(name: str) -> str:
    provider, _, model = name.partition("/")
    if not provider or not model:
        raise ValueError('expected "provider/model"')
    return name


def _tool_name(name: str) -> str:
    return name.lower() if name.lower() in PI_TOOLS else name


def _sendable(secret: SecretStr) -> SecretStr:
    text = secret.get_secret_value()
    if not text or not text.isascii() or not text.isprintable() or text != text.strip():
        raise ValueError("expected printable ASCII with no space at either end")
    return secret


AnyCase = BeforeValidator(_lowered)
"""An annotation that lower-cases a text before it is validated."""
ConfigPath = Annotated[Path, AfterValidator(_beside_config)]
"""A path that may start with ``~``; a relative one starts at the config file's folder."""
WebUrl = Annotated[str, AfterValidator(_web_url)]
"""An http or https URL, with any trailing slash removed."""
HeaderSecret = Annotated[SecretStr, AfterValidator(_sendable)]
"""A secret that fits in an HTTP header: printable ASCII with no space at either end."""
ChannelName = Annotated[str, AnyCase]
Target = Annotated[str, AfterValidator(lambda text: str(Address.parse(text)))]
"""An address in its written form, such as ``telegram:123456``."""
Milliseconds = Annotated[int, Field(gt=0, le=10**10)]
ModelName = Annotated[str, AfterValidator(_model_name)]
"""A model's name, as ``provider/model``."""
ToolName = Annotated[str, AfterValidator(_tool_name)]
PlatformId = Annotated[str, BeforeValidator(_as_id, json_schema_input_type=str | int)]
"""An id, which people write with or without quotes."""
