"""Finding the chat in which an owner can be reached."""

from ...core import Address, Language, Message, Phrase
from ...core.routing import session_key
from ..config.snapshot import ConfigSnapshot
from ..store import Store
from .pairing import Pairing

OWNERS_ONLY = Phrase(
    "Only an owner can do that. Owners are listed under `owners` in the config.",
    "只有所有者可以这样做。所有者列在配置文件的 `owners` 中。",
)


async def owner_chat(store: Store, config: ConfigSnapshot) -> Address | None:
    """Return the direct chat of the first owner who has one with a channel that is on."""
    found = await reachable_owner(store, config)
    return found[1] if found else None


async def reachable_owner(
    store: Store, config: ConfigSnapshot, *, not_on: str = ""
) -> tuple[str, Address] | None:
    """Do as ``owner_chat``, and also return that owner, as ``channel:id``."""
    for owner in config.settings.owners:
        chat = await Pairing(store).chat_of(owner)
        if chat and chat.origin in config.channels and chat.origin != not_on:
            return owner, chat
    return None


async def owner_language(
    store: Store, config: ConfigSnapshot, owner: str, chat: Address
) -> Language:
    """Return the language of an owner's conversation in their direct chat."""
    agent = config.settings.agents.default_id
    theirs = Message(address=chat, text="", sender=Address.parse(owner).chat, agent=agent)
    key = session_key(theirs, config.settings.session.dm_scope)
    return (await store.conversation(key)).language
