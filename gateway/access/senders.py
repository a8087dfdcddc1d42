"""Whether a sender is let in, by the config and the pairings as they are now."""

from ...core import Address, Channel, ChannelSettings, Message, Sender
from ...core.access import Standing, Verdict, judge
from ..config.snapshot import ConfigSnapshot
from ..store import Store
from .pairing import Pairing


def person_of(sender: Sender) -> str:
    """As ``owners`` lists people."""
    return str(Address(sender.address.channel, sender.id))


def is_owner(setup: ConfigSnapshot, sender: Sender) -> bool:
    return sender.owner or person_of(sender) in setup.settings.owners


async def check_access(
    store: Store, setup: ConfigSnapshot, channel: Channel, sender: Sender
) -> Verdict:
    if not isinstance(channel.settings, ChannelSettings):
        return "allow" if sender.owner else "deny"
    standing: Standing = "owner" if is_owner(setup, sender) else "unknown"
    if standing == "unknown" and await Pairing(store).is_paired(sender):
        standing = "paired"
    return judge(channel.settings, sender, standing)


async def access_revoked(store: Store, setup: ConfigSnapshot, message: Message) -> bool:
    """Whether the sender of a chat's message has lost access since it was accepted."""
    channel = setup.channels.get(message.address.origin)
    if not (message.interactive and channel and isinstance(channel.settings, ChannelSettings)):
        return False
    sender = Sender(
        address=message.address, id=message.sender, group=message.group, within=message.within
    )
    return await check_access(store, setup, channel, sender) != "allow"
