"""The permissions that the channel needs, and which of them an app lacks."""

from dataclasses import dataclass

from .api import OpenApi
from .settings import FeishuSettings

_GRANTED = 1


@dataclass(frozen=True, slots=True)
class _Need:
    scope: str
    loss: str
    """What goes wrong without it."""
    others: tuple[str, ...] = ()
    """The wider and the older scopes that serve as well."""


_ALL_OF_GROUPS = ("im:message.group_msg", "im:message.group_msg:readonly")
_ALWAYS = (
    _Need("im:message:send_as_bot", "it cannot reply", ("im:message", "im:message:send")),
    _Need("im:message:readonly", "it cannot fetch quotes, forwards or files", ("im:message",)),
    _Need("im:resource", "it cannot send files", ("im:resource:upload",)),
    _Need("im:message.reactions:write_only", "it cannot show that it works", ("im:message",)),
    _Need("im:chat:read", "buttons can fail after a restart", ("im:chat", "im:chat:readonly")),
)
_DIRECT = (
    _Need("im:message.p2p_msg:readonly", "it gets no direct messages", ("im:message.p2p_msg",)),
)
_GROUPS = (
    _Need(
        "im:message.group_at_msg:readonly",
        "it gets no mentions in groups",
        ("im:message.group_at_msg", *_ALL_OF_GROUPS),
    ),
    _Need(
        "im:message.group_msg",
        "in groups it misses quotes, files, forwards and whatever does not mention it",
        _ALL_OF_GROUPS,
    ),
)


async def scope_warnings(api: OpenApi, settings: FeishuSettings) -> dict[str, str]:
    """Return each permission that these settings need and the app lacks, with its remedy."""
    listed = (await api.call("GET", "application/v6/scopes"))["scopes"]
    # One that is granted for signed-in users is of no use to a bot.
    ours = (each for each in listed if each.get("scope_type") != "user")
    granted = {each["scope_name"] for each in ours if each["grant_status"] == _GRANTED}
    needs = _ALWAYS + (_DIRECT if settings.dm_policy != "disabled" else ())
    if settings.groups or settings.group_allow_from or settings.group_policy == "open":
        needs += _GROUPS
    return {
        f"the app lacks the permission {need.scope}, so {need.loss}": (
            "add it under Permissions & Scopes (权限管理), and publish a version"
        )
        for need in needs
        if granted.isdisjoint({need.scope, *need.others})
    }
