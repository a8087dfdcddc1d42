"""Buttons that stand for typing their label. Only a person's latest set works, and only once."""

import secrets

from ...core import Button, Press, Reply, Sender
from ..base.retry import retry_while_unavailable
from ..config.snapshot import ConfigSnapshot
from ..store import Store

PREFIX = "say:"

_SPACE = "offers"
_LONGEST_LABEL = 60


async def offer(
    store: Store, config: ConfigSnapshot, reply: Reply, sender: str
) -> tuple[Button, ...]:
    """Store a reply's options and return their buttons, or none if the channel lacks room."""
    channel = config.channels.get(reply.to.origin)
    if not channel or len(reply.options) > channel.max_buttons:
        return ()
    id = secrets.token_hex(6)
    await retry_while_unavailable(store.put, _SPACE, f"{reply.to} {sender}", [id, *reply.options])
    labels = (option[:_LONGEST_LABEL] for option in reply.options)
    return tuple(Button(label, f"{PREFIX}{id}:{n}") for n, label in enumerate(labels))


async def chosen(store: Store, press: Press) -> tuple[str, str] | None:
    """Return a pressed offer's id, which makes a second press a repeat, and the button's text."""
    found = await store.get(_SPACE, _key(press.sender))
    id, *options = map(str, found) if isinstance(found, list) else [""]
    values = {f"{PREFIX}{id}:{n}": option for n, option in enumerate(options)}
    return (id, values[press.value]) if press.value in values else None


async def withdraw(store: Store, sender: Sender) -> None:
    if await store.get(_SPACE, _key(sender)):
        await store.put(_SPACE, _key(sender), None)


def _key(sender: Sender) -> str:
    return f"{sender.address} {sender.id}"
