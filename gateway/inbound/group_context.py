"""What was said in a group without addressing the agent, kept as context for when someone does."""

import time
from dataclasses import asdict, replace
from typing import Any

from ...core import Address, Attachment, Message, Quoted
from ...core.header import person, said_by, signed
from ...core.messages import well_formed
from ...core.quotes import MAX_CHARACTERS as MAX_FORWARDED_CHARACTERS
from ...core.quotes import cut, with_quoted
from ..store import Store

MAX_LINES = 20
MAX_CHARACTERS = 500
MAX_AGE_SECONDS = 12 * 3600
# Files cost a download and many tokens, and "what is that?" is about a recent one.
MAX_FILES = 4
MAX_FILE_AGE_SECONDS = 15 * 60

_SPACE = "overheard"


async def note(store: Store, message: Message) -> None:
    """Store a group message that did not address the agent, keeping only the latest few.

    One that is there already keeps its place, and gets the new words.
    """
    forwards = [each for each in message.quoted if each.kind == "forward"]
    names = [f"[file: {each.name}]" for each in message.attachments]
    own = cut(" ".join(" ".join([message.text, *names]).split()), MAX_CHARACTERS)
    others = cut("\n".join(f"(forwarded) {signed(q)}" for q in forwards), MAX_FORWARDED_CHARACTERS)
    speaker = person(message.sender_name, message.sender)
    line = well_formed(said_by(speaker, f"{own}\n{others}".strip()))
    files = [*message.attachments, *(file for each in forwards for file in each.attachments)]
    entries = {each[0]: each for each in await _load(store, message.address)}
    entries[message.platform_id] = [message.platform_id, time.time(), line]
    entries[message.platform_id] += map(asdict, files[-MAX_FILES:])
    await store.put(_SPACE, str(message.address), list(entries.values())[-MAX_LINES:])


async def holds(store: Store, message: Message) -> bool:
    return any(each[0] == message.platform_id for each in await _load(store, message.address))


async def with_context(store: Store, message: Message) -> Message:
    """Return a message with its group's recent lines, and the latest files among them."""
    now, entries = time.time(), await _load(store, message.address)
    pointed_at = {each.id for each in message.quoted} | {message.platform_id}
    entries = [e for e in entries if e[1] > now - MAX_AGE_SECONDS and e[0] not in pointed_at]
    recent = (each[3:] for each in entries if each[1] > now - MAX_FILE_AGE_SECONDS)
    if files := tuple(Attachment(**file) for each in recent for file in each)[-MAX_FILES:]:
        message = with_quoted(
            message, (Quoted(kind="overheard", attachments=files), *message.quoted)
        )
    return replace(message, overheard=tuple(each[2] for each in entries))


async def forget(store: Store, group: Address) -> None:
    """Empty a group's context. The ids stay, since an edit may yet add a mention to a message."""
    entries = await _load(store, group)
    if any(each[1] for each in entries):
        await store.put(_SPACE, str(group), [[each[0], 0, ""] for each in entries])


async def remove(store: Store, group: Address, id: str) -> None:
    """Take a deleted message out of the context of a group, or of whichever of its threads."""
    chat = str(replace(group, thread=""))
    for key, entries in (await store.scan(_SPACE, chat)).items():
        is_here = key == chat or key.startswith(f"{chat}:thread:")
        found: list[Any] = entries if is_here and isinstance(entries, list) else []
        if len(kept := [each for each in found if each[0] != id]) < len(found):
            await store.put(_SPACE, key, kept or None)


async def _load(store: Store, group: Address) -> list[Any]:
    found = await store.get(_SPACE, str(group))
    return found if isinstance(found, list) else []
