"""Finding the messages at the front of a queue that make one turn, such as an album's pictures."""

import time

import anyio

from ...core.conversation import Progress
from ...core.merging import PAUSE_SECONDS, belongs_with
from ...core.pi_commands import split_slashed
from ...core.quotes import has_quoted
from ..config.snapshot import ConfigSnapshot
from .open_turns import ConversationQueue, OpenTurn


async def next_batch(queue: ConversationQueue, config: ConfigSnapshot) -> list[OpenTurn]:
    """Return the first waiting turn, and those behind it that belong with it.

    This waits only if the platform hinted that more is coming, never for a lone message.
    """
    first = queue.waiting[0].message
    may_have_company = first.platform_id and (first.partial or len(queue.waiting) > 1)
    # A plugin that has taken over the chat expects one input at a time.
    if not may_have_company or await config.hooks.claim(first):
        return [queue.waiting[0]]
    while True:
        turns = _front(queue, config)
        last = turns[-1].message
        left = min(last.received_at + PAUSE_SECONDS - time.time(), PAUSE_SECONDS)
        if not last.partial or left <= 0 or len(turns) < len(queue.waiting):
            return turns
        with anyio.move_on_after(left):
            await queue.grew.wait()


def _front(queue: ConversationQueue, config: ConfigSnapshot) -> list[OpenTurn]:
    waiting = iter(queue.waiting)
    turns = [first := next(waiting)]
    is_command = _may_be_command(first)
    if not _is_untouched(first) or (is_command and not first.message.partial):
        return turns
    # A command takes the rest of its own paste, album or burst, but no message that follows.
    collect = config.settings.queue.mode == "collect" and not is_command
    for turn in waiting:
        together = belongs_with(turns[-1].message, turn.message, collect=collect)
        if together and is_fresh_talk(turn):
            turns.append(turn)
        elif together and _is_comment_on(turns, turn):
            return [*turns, turn]
        else:
            break
    return turns


def _is_comment_on(forwards: list[OpenTurn], command: OpenTurn) -> bool:
    """Return whether a command came with these forwards. Some platforms send a comment last."""
    are_bare = all(has_quoted(e.message, "forward") and not e.message.text for e in forwards)
    gap = command.message.received_at - forwards[-1].message.received_at
    return are_bare and gap < PAUSE_SECONDS and _is_untouched(command)


def is_fresh_talk(turn: OpenTurn) -> bool:
    """Return whether a turn is plain words for the agent, and nothing has happened to it yet."""
    return _is_untouched(turn) and not _may_be_command(turn)


def _may_be_command(turn: OpenTurn) -> bool:
    """Go by the form alone, since pi's commands are known only once the turn has begun."""
    return split_slashed(turn.message.text) is not None


def _is_untouched(turn: OpenTurn) -> bool:
    pending = turn.pending
    has_begun = pending.progress != Progress() or pending.replies
    return not (has_begun or turn.control.ending or pending.change)
