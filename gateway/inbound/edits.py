"""Storing the edits and deletions that a channel reports.

A revision waits in the store, beside its message, for whichever daemon runs the conversation. There
``queue/revisions.py`` applies it, or the agent is told of it with the next message.
"""

from collections.abc import Callable
from dataclasses import replace

from ...core import Message, Phrase
from ...core.agents import with_agent
from ...core.endings import DENIED
from ...core.header import person
from ...core.language import language_of
from ...core.messages import well_formed
from ...core.revisions import Revision, added_files, emptied, is_deleted, with_edit
from ..config.snapshot import ConfigSnapshot
from ..outbox import Outbox
from ..store import Store
from . import phrases


class Edits:
    """Takes the edits and deletions of one channel, which it must be given in order."""

    def __init__(self, config: Callable[[], ConfigSnapshot], store: Store, outbox: Outbox) -> None:
        self._config = config
        self._store = store
        self._outbox = outbox
        self._last_refused = ("", "")

    async def note_edit(self, edited: Message) -> bool:
        """Store what an edit changes, if anything. Return False if its message is not known."""
        known, config = await self._store.piece(edited.id), self._config()
        if known is None or known.sender != edited.sender:
            return known is not None
        typed = edited.id, edited.text
        edited = with_agent(edited, config.settings.agents, config.commands, replied_to=known.agent)
        now = with_edit(known, replace(edited, text=well_formed(edited.text)))
        # Platforms also report a link's preview as an edit.
        if (now, edited.agent) == (known, known.agent) or typed == self._last_refused:
            return True
        if refusal := await self._refusal(known, now, edited.agent):
            # The sender has taken the old words back, so those must not run either.
            if not await self._store.result(known.id):
                await self.note_deletion(known.id)
            conversation = await self._store.conversation(known.session_key)
            notice = refusal(language_of(now.text, conversation.language))
            await self._outbox.post(known.address, notice, kind="notice")
        else:
            await self._store.revise(now, _revision(known, now))
        self._last_refused = typed if refusal else ("", "")
        return True

    async def _refusal(self, known: Message, now: Message, agent: str) -> Phrase | None:
        """Return why a message cannot take an edit. Its place in its queue depends on its kind."""
        config = self._config()
        if agent != known.agent:
            return phrases.AGENT_EDITED
        was, becomes = (config.find_command(each.text) for each in (known, now))
        if (was or becomes) and now.text != known.text:
            is_same = was and becomes and was[0].name == becomes[0].name
            if not is_same or await self._store.result(known.id):
                return phrases.COMMAND_EDITED
        hooks = config.hooks.on(now.address.channel)
        return None if await hooks.permit("admit_message", message=now) else DENIED

    async def note_deletion(self, id: str) -> None:
        """Store that a message was deleted. If its turn has ended, only search is affected."""
        if not (known := await self._store.piece(id)):
            return
        if await self._store.result(id):
            await self._store.search.hide({id: known.session_key})
        else:
            await self._store.revise(now := emptied(known), _revision(known, now))


def _revision(known: Message, now: Message) -> Revision:
    return Revision(
        message_id=known.id,
        sent_at=known.received_at,
        author=person(known.sender_name, known.sender),
        before=known.text,
        text=None if is_deleted(now) else now.text,
        added_files=added_files(known, now),
    )
