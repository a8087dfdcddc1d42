"""Applying edits and deletions to the messages that the agent has yet to be given."""

from collections.abc import Iterable
from dataclasses import replace

from ...core import Message
from ...core.merging import merged
from ...core.revisions import Revision
from ..base.retry import retry_while_unavailable
from ..store import Store
from .open_turns import OpenTurn


async def apply_revisions(store: Store, key: str, turns: Iterable[OpenTurn]) -> list[Revision]:
    """Give turns their messages as these now read, and return the conversation's other revisions.

    Only the task that runs the conversation's queue may call this.
    """
    others = await retry_while_unavailable(store.revisions, key)
    revised_ids = {each.turn_id for each in others}
    for turn in [each for each in turns if each.message.id in revised_ids]:
        own = [each for each in others if each.turn_id == turn.message.id]
        others = [each for each in others if each.turn_id != turn.message.id]
        message = await latest(store, turn.message.id)
        await retry_while_unavailable(store.apply_revisions, message, own)
        turn.pending = replace(turn.pending, message=message)
    return others


async def latest(store: Store, id: str) -> Message:
    """Return a turn's message, put together anew from its pieces as their sender now has them."""
    pieces = await retry_while_unavailable(store.pieces, id)
    return merged(pieces) if len(pieces) > 1 else pieces[0]
