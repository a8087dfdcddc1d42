"""Bringing a request up to date with edits and deletions, just before the agent is given it."""

from dataclasses import replace

from ...core import Message
from ...core.endings import Ending
from ...core.revisions import Revision, is_deleted
from ..base.retry import retry_while_unavailable
from ..media.downloads import Downloads
from ..media.incoming import Unpacker
from ..queue.revisions import apply_revisions, latest
from ..store import Store
from .state import TurnState

MAX_CORRECTIONS = 20


async def catch_up(turn: TurnState, store: Store) -> bool:
    """Revise the turn's request, and note the corrections of earlier messages that go with it.

    A turn can wait long for a place or for its provider. If its message was deleted meanwhile, this
    stops it. Return whether the request has changed.
    """
    if not (turn.queue and (request := turn.request) and turn.message.platform_id):
        return False
    revisions = await apply_revisions(store, turn.queue.key, turn.queue.waiting)
    if own := [each for each in revisions if each.turn_id == request.id]:
        before = await retry_while_unavailable(store.message, request.id)
        now = await latest(store, request.id)
        if is_deleted(now) and request.id == turn.message.id:
            turn.control.stop(Ending("deleted"))
        elif before and (revised := _as_request(now, before, request)):
            await retry_while_unavailable(store.apply_revisions, now, own)
            turn.note_request(revised)
            revisions = [each for each in revisions if each not in own]
    news = [each for each in revisions if _is_news(each, turn) or (each in own and each.text)]
    turn.note_revisions(revisions, news[-MAX_CORRECTIONS:])
    return turn.request is not request


def _as_request(now: Message, before: Message, request: Message) -> Message | None:
    """Return a revised message as a request, unless the request was not in the sender's words."""
    command = before.text.removesuffix(request.text)  # As in "/new plan my week".
    if is_deleted(now) or not (before.text.endswith(request.text) and now.text.startswith(command)):
        return None
    return replace(now, text=now.text.removeprefix(command))


def _is_news(edit: Revision, turn: TurnState) -> bool:
    """Return whether a revision is an edit of something that the current session has been told."""
    changes = edit.text is not None and (edit.text != edit.before or bool(edit.added_files))
    is_in_session = edit.sent_at >= turn.conversation.state.reset_at
    return changes and is_in_session and not turn.config.find_command(edit.before)


async def with_added_files(prompt: Message, turn: TurnState, downloads: Downloads) -> Message:
    """Fetch the files that the turn's corrections add, and return the prompt with their pictures.

    Their paths go into the corrections, since they may be from someone other than the sender.
    """
    if not any(each.added_files for each in turn.corrections):
        return prompt
    files = Unpacker(turn.message, downloads, turn.agent.guard.workspace, turn.language)
    told = []
    for each in turn.corrections:
        found = await files.unpack(each.added_files)
        told.append(replace(each, text=found.under(each.text or "")))
    turn.note_revisions(turn.revisions, told)
    return replace(prompt, images=(*prompt.images, *files.images))
