"""The built-in commands that would let a guest spoil others' work, or borrow their rights."""

from ...core import Phrase
from ..access import phrases
from ..base.retry import retry_while_unavailable
from ..store import Store
from .state import TurnState

# A summary drops most of a history, and its instructions choose what is kept.
_DISCARD_HISTORY = frozenset({"new", "compact"})


async def refusal_of_command(name: str, turn: TurnState, store: Store) -> Phrase | None:
    """Return why a built-in command may not run for the turn's sender, if it may not."""
    message, unfinished = turn.message, turn.conversation.state.unfinished
    if message.guest and message.group and name in _DISCARD_HISTORY:
        return phrases.NOT_FOR_GUESTS_IN_GROUP
    if name == "retry" and unfinished:
        # A request runs again with the rights and in the workspace of whoever sends /retry.
        request = await retry_while_unavailable(store.message, unfinished.message_id)
        if request and (request.guest or message.guest):
            is_theirs = (request.guest, request.sender) == (message.guest, message.sender)
            return None if is_theirs else phrases.RETRY_NOT_YOURS
    return None
