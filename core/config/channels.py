"""The keys that all chat channels share."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field

from .fields import AnyCase, PlatformId, PluginSettings, Settings
from .schema import AudioSettings, MessageMode

ANYONE = "*"
MAX_MEDIA_MB = 200


def _streaming(value: Any) -> Any:
    """Read a stream mode. The TypeScript gateway's other modes all meant that previews are on."""
    mode = value.lower() if isinstance(value, str) else value
    return "partial" if mode in ("block", "draft", "cardkit", "patch") else mode


GroupPolicy = Annotated[Literal["allowlist", "open", "disabled"], AnyCase]


class ChatSettings(PluginSettings):
    """The settings of any chat channel.

    Used on its own, it admits only senders who hold the gateway's token.
    """

    message_mode: Annotated[MessageMode, AnyCase] | None = None
    stream_mode: Annotated[Literal["partial", "off"], BeforeValidator(_streaming)] = "partial"
    media_max_mb: float = Field(20, gt=0, le=MAX_MEDIA_MB, description="The largest file taken in.")
    audio: AudioSettings | None = Field(None, description="Unset: media.audio.")


class TopicRule(Settings):
    """The settings of one topic or thread in a group."""

    role: str | None = None


class GroupRule(Settings):
    """One group's entry in the allow-list. What is unset follows the channel."""

    enabled: bool = True
    require_mention: bool | None = None
    group_policy: GroupPolicy | None = None
    allow_from: list[PlatformId] | None = Field(None, description='Who may speak; "*" is anyone.')
    role: str | None = None
    topics: dict[str, TopicRule] = {}


class ChannelSettings(ChatSettings):
    """The settings of a channel that strangers can reach, including who may talk to the agent."""

    has_lower_case_ids: ClassVar[bool] = False
    """Whether the channel reports senders in lower case, so that ``owners`` is read that way."""

    dm_policy: Annotated[Literal["pairing", "allowlist", "open", "disabled"], AnyCase] = "pairing"
    allow_from: list[PlatformId] = Field([], description="Senders who need no pairing.")
    group_policy: GroupPolicy = "allowlist"
    groups: dict[str, GroupRule] = Field({}, description='The allowed groups, by id or "*".')
    group_allow_from: list[PlatformId] = Field(
        [], description="Senders allowed in any group, or groups where anyone is."
    )
    require_mention: bool = True
    role: str | None = None
    reply_to_mode: Annotated[Literal["off", "first", "all"], AnyCase] | None = Field(
        None, description="Which replies quote the message. Unset: the first, in groups."
    )
    text_chunk_limit: int | None = Field(None, ge=200, description="Split sooner than needed.")

    def per_account(self) -> Mapping[str, Self]:
        """Return each account's settings by name. Override it for a block that holds several."""
        return {"": self}
