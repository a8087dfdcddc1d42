"""Reaching whoever is in charge."""

from ...core import Address
from ..config.snapshot import ConfigSnapshot
from ..store import Store
from .pairing import Pairing


async def owner_chat(store: Store, setup: ConfigSnapshot) -> Address | None:
    for owner in setup.settings.owners:
        chat = await Pairing(store).chat_of(owner)
        if chat and chat.origin in setup.channels:
            return chat
    return None
