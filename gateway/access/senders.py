"""Whether a sender is let in, and as what, by the config and the pairings as they are now."""

from dataclasses import replace

from ...core import Address, Channel, ChannelSettings, Message, Sender
from ...core.access import Standing, Verdict, judge
from ..config.snapshot import ConfigSnapshot
from ..store import Store
from .pairing import Pairing


def person_of(sender: Sender) -> str:
    """Return a sender's name in the form that ``owners`` lists, ``channel:id``."""
    return str(Address(sender.address.channel, sender.id))


def is_owner(config: ConfigSnapshot, sender: Sender) -> bool:
    return sender.owner or person_of(sender) in config.settings.owners


async def check_access(
    store: Store, config: ConfigSnapshot, channel: Channel, sender: Sender
) -> Verdict:
    """Decide whether a sender may talk in a chat, is offered pairing, or is turned away."""
    if not isinstance(channel.settings, ChannelSettings):
        return "allow" if sender.owner else "deny"
    standing: Standing = "owner" if is_owner(config, sender) else "unknown"
    verdict = judge(channel.settings, sender, standing)
    # The store is asked last, so that those whom the config admits can stop a turn without it.
    may_be_paired = verdict != "allow" and standing == "unknown"
    if may_be_paired and (paired := await Pairing(store).paired(sender.address.origin, sender.id)):
        verdict = judge(channel.settings, sender, "paired")
        return "guest" if verdict == "allow" and paired.guest else verdict
    return verdict


async def with_pairing(store: Store, message: Message) -> Message:
    """Return the message as a guest's if its sender is paired as one, whatever else admits them."""
    if message.owner or message.guest or not message.sender:
        return message
    paired = await Pairing(store).paired(message.address.origin, message.sender)
    return replace(message, guest=True) if paired and paired.guest else message


async def access_revoked(store: Store, config: ConfigSnapshot, message: Message) -> bool:
    """Return whether the sender of a chat's message has lost rights since it was accepted."""
    channel = config.channels.get(message.address.origin)
    if not (message.interactive and channel and isinstance(channel.settings, ChannelSettings)):
        return False
    sender = Sender(
        address=message.address,
        id=message.sender,
        group=message.group,
        within=message.within,
        owner=message.sender_has_token,
    )
    if is_owner(config, sender):
        return judge(channel.settings, sender, "owner") != "allow"
    if message.owner:
        return True
    paired = await Pairing(store).paired(sender.address.origin, sender.id)
    if paired and paired.guest and not message.guest:
        return True
    return judge(channel.settings, sender, "paired" if paired else "unknown") != "allow"
