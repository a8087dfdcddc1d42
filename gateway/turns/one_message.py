"""What a turn says in a chat that takes one message for each turn, such as a mailbox."""

from ...core import Reply, Turn
from ...core.text.media_lines import PREFIX
from .review import is_progress

LEFT_OUT = "one message"

_LONGEST_REMARK = 120
"""In bytes, since a Chinese character says about as much as three letters."""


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
