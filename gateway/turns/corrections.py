"""Bringing a request up to date with edits and deletions, just before the agent is given it."""

from dataclasses import replace

from ...core import Message
from ...core.endings import Ending
from ...core.revisions import Revision
from ..base.retry import retry_while_unavailable
from ..queue.revisions import apply_revisions
from ..store import Store
from .state import TurnState

MAX_CORRECTIONS = 20


async def up_to_date(prompt: Message, turn: TurnState, store: Store) -> Message:
    """Return the prompt as its sender now has it, and note the corrections that go with it.

    A turn can wait long for a place or for its provider. If its message was deleted meanwhile, this
    stops it. New files are left in ``attachments``, for the caller to fetch.
    """
    if not (turn.queue and turn.request and turn.message.platform_id):
        return prompt
    revisions = await apply_revisions(store, turn.queue.key, turn.queue.waiting)
    corrections = []
    for each in revisions:
        is_whole = each.replaces(turn.request)
        is_own = is_whole or not await retry_while_unavailable(store.result, each.message_id)
        if each.text is None and is_whole and turn.request.id == turn.message.id:
            turn.control.stop(Ending("deleted"))
        elif is_own and (text := each.applied_within(prompt.text)):
            prompt = replace(prompt, text=text)
        elif is_own or _is_news(each, turn):
            corrections.append(each)
    corrections = corrections[-MAX_CORRECTIONS:]
    turn.note_revisions(revisions, corrections)
    files = tuple(file for each in corrections for file in each.attachments or ())
    return replace(prompt, attachments=files)


def _is_news(edit: Revision, turn: TurnState) -> bool:
    """Return whether a revision is an edit of something that the current session has been told."""
    changes = edit.text not in (None, edit.before) or edit.attachments is not None
    is_in_session = edit.sent_at >= turn.conversation.state.reset_at
    return changes and is_in_session and not turn.config.find_command(edit.before)
