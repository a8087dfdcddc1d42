"""What a turn says in a chat that takes one message for each turn, such as a mailbox."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace

from ...core import Reply, Turn
from ...core.text.media_lines import PREFIX
from ..media.outgoing import Packed, as_one
from .review import is_progress
from .state import TurnState

LEFT_OUT = "one message"

_LONGEST_REMARK = 120
"""In bytes, since a Chinese character says about as much as three letters."""
_MOST_UNSENT_BYTES = 50 * 2**20
"""Files that wait for the end of a turn are in memory, so more than this is sent at once."""


class UnsentReplies:
    """A turn's replies that wait to go out together.

    They are part of its ``Progress``, so that a crash loses none. Their files are only in memory,
    and are read again after a restart.
    """

    def __init__(self, turn: TurnState) -> None:
        self._turn = turn
        self._packs: dict[int, Packed] = {}
        """By their place in ``Progress.unsent``."""

    async def add(
        self, new: Sequence[Reply], pack: Callable[[Reply], Awaitable[Packed]], *, is_due: bool
    ) -> Packed:
        """Add replies. If they are due, return all as one message, and otherwise an empty one."""
        turn = self._turn
        # Files are read now, since the agent may go on to change or delete them.
        fresh = [await pack(each) for each in new]
        packs = self._packs | dict(enumerate(fresh, len(turn.progress.unsent)))
        unsent = (*turn.progress.unsent, *new)
        size = sum(len(data) for each in packs.values() for data in each.files.values())
        is_due = is_due or size > _MOST_UNSENT_BYTES
        self._packs = {} if is_due else packs
        turn.note_progress(replace(turn.progress, unsent=() if is_due else unsent))
        if not is_due:
            return Packed()
        return as_one([packs.get(at) or await pack(each) for at, each in enumerate(unsent)])


def without_passing_remarks(reply: Reply) -> Reply:
    """Suppress a reply that only says what the agent is about to do.

    The test is strict, because what is written before a tool call may be the answer.
    """
    text = reply.text.strip()
    is_short = len(text.encode(errors="replace")) <= _LONGEST_REMARK and "\n" not in text
    is_remark = is_short and PREFIX not in text if reply.kind == "narration" else is_progress(text)
    is_dropped = is_remark and reply.kind in ("narration", "sent") and not reply.suppressed
    return reply.suppress(LEFT_OUT) if is_dropped else reply


def in_place_of_answer(turn: Turn) -> list[Reply]:
    """Return the last remark as the answer, if the agent has said nothing else."""
    remarks = [each for each in turn.replies if each.suppressed == LEFT_OUT]
    if not remarks or any(each.kind != "notice" for each in turn.delivered):
        return []
    return [Reply("closing", remarks[-1].text, remarks[-1].to)]
