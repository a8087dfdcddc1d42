"""Deciding whether, and in what words, the model's text is delivered."""

import re
from dataclasses import replace
from functools import partial
from itertools import zip_longest

from ...core import Reply, Turn
from ...core.messages import well_formed
from ...core.text.media_lines import PREFIX, take_media
from ...core.text.scaffolding import without_scaffolding
from ...core.text.secret_mask import SecretMask
from ..base.long_text import in_thread_if_long
from .state import TurnState

HELD = "background"

_PROGRESS_MARKS = ("🚀", "⏳")
_WORD = re.compile(r"\S+")


async def review(state: TurnState, reply: Reply) -> Reply:
    """Let the plugins change or suppress the model's text, then apply the gateway's own rules."""
    hooks, turn = state.hooks, state.view
    # File lines are set aside, or they would hide the token from being on the last line.
    words, files = await in_thread_if_long(_words_and_files, reply.text)
    revised = await hooks.revise("review_reply", "reply", reply.with_text(words), turn=turn)
    if files and not (revised.suppressed and revised.text):
        revised = reply.with_text(
            "\n".join(filter(None, [revised.text, *(PREFIX + path for path in files)]))
        )
    text = await in_thread_if_long(well_formed, revised.text)
    # The destination was fixed when the message arrived, and no plugin may move it.
    reply = replace(revised, to=reply.to, kind=reply.kind, text=text)
    reply = await masked(reply, state.config.mask)
    if not reply.suppressed and not reply.text.strip():
        reply = reply.suppress("empty")
    if turn.message.background and reply.to == turn.message.address:
        return _in_background(turn, reply)
    may_repeat = reply.kind in ("closing", "narration") and not reply.suppressed
    if may_repeat and await in_thread_if_long(partial(_was_delivered, turn), reply.text):
        return reply.suppress("repeat")
    return reply


async def masked(reply: Reply, mask: SecretMask) -> Reply:
    """Return a reply with its text and buttons masked, or the same one if they hold no secret."""
    text = await in_thread_if_long(mask, reply.text)
    changed = replace(reply, text=text, options=tuple(map(mask, reply.options)))
    return reply if changed == reply else changed


def is_progress(text: str) -> bool:
    """Return whether a message only says that work is under way. In doubt, it may be an alert."""
    return text.lstrip().startswith(_PROGRESS_MARKS) and "\n" not in text.strip()


def held_back(turn: Turn) -> tuple[Reply, ...]:
    """Return, as one reply, what background work had sent before it was cut short."""
    return _as_one(turn, [text for text in _held(turn) if not is_progress(text)])


def _words_and_files(text: str) -> tuple[str, list[str]]:
    return take_media(without_scaffolding(text))


def _was_delivered(turn: Turn, text: str) -> bool:
    return any(_same_words(text, sent.text) for sent in turn.delivered)


def _same_words(one: str, other: str) -> bool:
    """Compare two texts apart from their spacing, reading only as far as they agree."""
    pairs = zip_longest(_WORD.finditer(one), _WORD.finditer(other))
    return one == other or all(a and b and a[0] == b[0] for a, b in pairs)


def _in_background(turn: Turn, reply: Reply) -> Reply:
    """Hold replies back, and join all but the progress notes into the closing one."""
    if reply.kind != "closing":
        return reply if reply.suppressed else reply.suppress(HELD)
    held = _held(turn)
    texts = [text for text in held if not is_progress(text)]
    if reply.suppressed == "empty":
        texts += held[-1:]  # The run ended on that message, so it is final whatever its look.
    elif not reply.suppressed:
        texts.append(reply.text)
    for whole in _as_one(turn, texts):
        return replace(whole, options=reply.options, markdown=reply.markdown, files=reply.files)
    return reply


def _held(turn: Turn) -> list[str]:
    texts: list[str] = []
    for each in turn.replies:
        if each.kind == "closing" and not each.suppressed:
            texts = []
        elif each.kind == "sent" and each.suppressed == HELD:
            texts.append(each.text)
    return texts


def _as_one(turn: Turn, texts: list[str]) -> tuple[Reply, ...]:
    if not texts or not (background := turn.message.background):
        return ()
    if len(texts) > 1:
        texts = list({tuple(text.split()): text for text in texts}.values())
    reply = Reply("closing", "\n\n".join(texts), turn.message.address)
    return (reply if background.delivers else reply.suppress("undelivered"),)
