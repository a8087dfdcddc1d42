"""Storing the edits and deletions that a channel reports.

A revision waits in the store, beside its message, for whichever daemon runs the conversation. There
``queue/revisions.py`` applies it, or the agent is told of it with the next message.
"""

from dataclasses import replace

from ...core import Message
from ...core.agents import with_agent
from ...core.header import person
from ...core.language import language_of
from ...core.messages import well_formed
from ...core.revisions import Revision, new_files
from ..config.snapshot import ConfigSnapshot
from ..outbox import Outbox
from ..store import Store
from . import phrases


async def note_edit(store: Store, outbox: Outbox, config: ConfigSnapshot, edited: Message) -> bool:
    """Store what an edit changes, if anything. Return False if its message is not known."""
    known, before = await store.message(edited.id), await store.words_of(edited.id)
    if known is None or before is None or known.sender != edited.sender:
        return known is not None
    edited = with_agent(edited, config.settings.agents, config.commands, replied_to=known.agent)
    text, files = well_formed(edited.text), new_files(known, edited)
    if text == before and files is None:  # Platforms also report a link's preview as an edit.
        return True
    is_command = any(map(config.find_command, (before, text)))
    if is_command and await store.result(known.id):
        notice = phrases.COMMAND_EDITED
    elif edited.agent != known.agent:
        notice = phrases.AGENT_EDITED
    else:
        await store.revise(replace(_revision(known, before), text=text, attachments=files))
        return True
    await store.reword(known.id, text)  # So that a repeat of this edit changes nothing.
    language = language_of(text, (await store.conversation(known.session_key)).language)
    await outbox.post(known.address, notice(language), kind="notice")
    return True


async def note_deletion(store: Store, id: str) -> None:
    """Store that a message was deleted, if its turn has yet to end."""
    known, before = await store.message(id), await store.words_of(id)
    if known is None or before is None:
        return
    if not await store.result(id):
        await store.revise(_revision(known, before))


def _revision(message: Message, before: str) -> Revision:
    return Revision(
        message_id=message.id,
        sent_at=message.received_at,
        author=person(message.sender_name, message.sender),
        before=before,
        text=None,
    )
