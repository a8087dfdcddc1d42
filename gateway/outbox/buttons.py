"""Buttons that stand for typing something.

Of the options that replies offer, only a person's latest set works, and only once. A lasting button
carries its own text, so any number of them can wait side by side.
"""

import secrets
from collections.abc import Callable, Mapping

from ...core import Address, Button, Message, Press, Reply, Sender
from ...core.messages import OPTION_PREFIX
from ..base.retry import retry_while_unavailable
from ..config.snapshot import ConfigSnapshot
from ..store import Store

_LASTING = "type:"
_SPACE = "offers"
_LONGEST_LABEL = 60


async def offer(
    store: Store,
    config: ConfigSnapshot,
    reply: Reply,
    sender: str,
    agent: str,
    text_of: Callable[[str], str],
) -> tuple[Button, ...]:
    """Store a reply's options and return their buttons, or none if the channel lacks room.

    With an ``agent``, a press is addressed to that one, instead of to the chat's usual agent.
    """
    channel = config.channels.get(reply.to.origin)
    if not channel or len(reply.options) > channel.max_buttons:
        return ()
    id = secrets.token_hex(6)
    texts = [f"/{agent} {text}" if agent else text for text in map(text_of, reply.options)]
    await retry_while_unavailable(store.put, _SPACE, f"{reply.to} {sender}", [id, *texts])
    labels = (option[:_LONGEST_LABEL] for option in reply.options)
    return tuple(Button(label, f"{OPTION_PREFIX}{id}:{n}") for n, label in enumerate(labels))


def lasting(config: ConfigSnapshot, to: Address, texts: Mapping[str, str]) -> tuple[Button, ...]:
    """Return a button for each label and its short text, or none if the channel lacks room."""
    channel = config.channels.get(to.origin)
    if not channel or len(texts) > channel.max_buttons:
        return ()
    return tuple(Button(label, _LASTING + config.qualify(text)) for label, text in texts.items())


async def chosen(store: Store, press: Press) -> tuple[str, str] | None:
    """Return a pressed offer's id, which makes a second press a repeat, and the button's text."""
    if press.value.startswith(_LASTING):
        return secrets.token_hex(6), press.value.removeprefix(_LASTING)
    found = await store.get(_SPACE, _key(press.sender))
    id, *options = map(str, found) if isinstance(found, list) else [""]
    values = {f"{OPTION_PREFIX}{id}:{n}": option for n, option in enumerate(options)}
    return (id, values[press.value]) if press.value in values else None


def is_press(message: Message) -> bool:
    """Return whether a message stands for the press of one of these buttons."""
    return not message.platform_id and f":{message.address.chat}:{OPTION_PREFIX}" in message.id


async def withdraw(store: Store, sender: Sender) -> None:
    if await store.get(_SPACE, _key(sender)):
        await store.put(_SPACE, _key(sender), None)


def _key(sender: Sender) -> str:
    return f"{sender.address} {sender.id}"
