"""What Discord's documentation describes and ``discord.types`` does not. Parsed, never imported.

A class named ``MoreOfX`` adds fields to discord.py's ``X``, or corrects them.
"""

from typing import Literal, NotRequired, TypedDict

from discord.types.channel import DMChannel, GuildChannel
from discord.types.command import ApplicationCommand
from discord.types.components import ActionRow, Component
from discord.types.member import Member
from discord.types.message import AllowedMentions, MessageSnapshot
from discord.types.role import Role
from discord.types.snowflake import Snowflake
from discord.types.threads import Thread, ThreadMember
from discord.types.user import User

Channel = GuildChannel | DMChannel
Channels = list[GuildChannel]
Commands = list[ApplicationCommand]
Roles = list[Role]
Heartbeat = int | None


class Snapshot(TypedDict):
    message: MessageSnapshot


class MoreOfMessage(TypedDict, total=False):
    message_snapshots: list[Snapshot]
    components: list[Component]


class MoreOfMessageSnapshot(TypedDict, total=False):
    components: list[Component]


class MoreOfAttachment(TypedDict, total=False):
    title: str


class MoreOfUnfurledMediaItem(TypedDict, total=False):
    attachment_id: Snowflake


class MoreOfPollMedia(TypedDict, total=False):
    text: str


class MoreOfAllowedMentions(TypedDict, total=False):
    roles: list[Snowflake]
    users: list[Snowflake]


class MoreOf_BaseDMChannel(TypedDict, total=False):
    name: str


class MoreOfThreadChannel(TypedDict, total=False):
    nsfw: bool


class MoreOf_BaseInteraction(TypedDict, total=False):
    member: Member
    user: User


class OwnGuild(TypedDict):
    id: Snowflake
    name: str
    icon: str | None
    banner: str | None
    owner: bool
    permissions: str
    features: list[str]


OwnGuilds = list[OwnGuild]


class Threads(TypedDict):
    threads: list[Thread]
    members: list[ThreadMember]
    has_more: NotRequired[bool]


class Hello(TypedDict):
    heartbeat_interval: int


class ConnectionProperties(TypedDict):
    os: str
    browser: str
    device: str


class Identify(TypedDict):
    token: str
    properties: ConnectionProperties
    intents: int


class Resume(TypedDict):
    token: str
    session_id: str
    seq: int


class OpenDirectChat(TypedDict):
    recipient_id: Snowflake


class Upload(TypedDict):
    id: Snowflake
    filename: NotRequired[str]
    title: NotRequired[str]


class ReplyReference(TypedDict):
    message_id: Snowflake
    fail_if_not_exists: NotRequired[bool]


class EditMessage(TypedDict, total=False):
    content: str
    flags: int
    allowed_mentions: AllowedMentions
    components: list[ActionRow]
    attachments: list[Upload]


class CreateMessage(EditMessage, total=False):
    nonce: str | int
    enforce_nonce: bool
    message_reference: ReplyReference


class InteractionResponse(TypedDict):
    type: Literal[4, 5, 6, 7]
    data: NotRequired[EditMessage]
