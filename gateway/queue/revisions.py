"""Applying edits and deletions to the messages that the agent has yet to be given."""

from collections.abc import Iterable
from dataclasses import replace

from ...core.endings import Ending
from ...core.revisions import Revision
from ..base.retry import retry_while_unavailable
from ..store import Store
from .open_turns import OpenTurn


async def apply_revisions(store: Store, key: str, turns: Iterable[OpenTurn]) -> list[Revision]:
    """Give turns their edited messages, and stop those whose messages were deleted.

    Return the conversation's other revisions. Only the task that runs its queue may call this.
    """
    by_id, others = {turn.message.id: turn for turn in turns}, []
    for revision in await retry_while_unavailable(store.revisions, key):
        turn = by_id.get(revision.message_id)
        if not (turn and revision.replaces(turn.message)):
            others.append(revision)
            continue
        if revision.text is None:
            turn.control.stop(deleted := Ending("deleted"))
            await retry_while_unavailable(store.save_stops, {revision.message_id: deleted})
        message = revision.applied_to(turn.message)
        await retry_while_unavailable(store.apply_revision, revision, message)
        turn.pending = replace(turn.pending, message=message)
    return others
