"""Taking one turn from its start to its outcome."""

import logging
from dataclasses import replace

import anyio

from ...core import ToAgent
from ...core.conversation import after_crash
from ..access.senders import access_revoked
from ..pi import history
from ..pi.worker import PiRefused, WorkerLost
from ..store import StoreUnavailable, retry_while_unavailable
from . import phrases
from .agent import Stopped, ask_agent
from .command_phrases import OWNERS_ONLY
from .commands import Command, find_claim, find_command
from .endings import failure
from .lane import Lane
from .turn import ActiveTurn, Ending

log = logging.getLogger(__name__)


async def play(lane: Lane, turn: ActiveTurn, note: str | None = None) -> None:
    """No fault in one turn, ours or a plugin's, may leave it open or reach another.

    A message that answered a question has done its work, and only ``note`` is left to say.
    """
    await turn.begin(await retry_while_unavailable(turn.runtime.store.conversation, lane.key))
    try:
        if turn.recovered and await _ended_by_crash(turn):
            return
        if note is not None:
            await turn.finish(*([turn.reply("notice", note)] if note else []))
        elif await retry_while_unavailable(
            access_revoked, turn.runtime.store, turn.setup, turn.message
        ):
            await turn.finish(ending=Ending("stopped", phrases.DENIED(turn.view.language)))
        elif command := find_command(turn.setup, turn.message.text) or await find_claim(
            turn.setup, turn.message
        ):
            await _run_command(lane, turn, *command)
        else:
            await ask_agent(lane, turn, turn.message)
    except (Exception, SystemExit):
        log.exception("turn %r failed", turn.message.id)
        last = lane.current if turn.in_line and lane.current else turn
        if not last.feed.result:
            await last.finish(ending=failure(last, phrases.INTERNAL_ERROR(last.view.language)))


async def _ended_by_crash(turn: ActiveTurn) -> bool:
    verdict = after_crash(turn.progress)
    if verdict == "run":
        if turn.in_line:
            length = turn.conversation.history_length
            await anyio.to_thread.run_sync(history.cut_back, turn.history_path, length)
            turn.runtime.forget(turn.history_path)
        return False
    turn.prompted = turn.message
    interrupted = Ending("interrupted", phrases.RESTARTED(turn.view.language))
    await turn.finish(ending=interrupted if verdict == "interrupted" else None)
    return True


async def _run_command(lane: Lane, turn: ActiveTurn, command: Command, argument: str) -> None:
    try:
        if turn.stopping:
            raise Stopped
        await turn.count_rerun()
        if command.owner_only and not turn.message.owner:
            answer: str | ToAgent | None = OWNERS_ONLY(turn.view.language)
        else:
            answer = await command.run(lane, turn, argument)
    except Stopped:
        await turn.finish(ending=turn.stopping)
    except (WorkerLost, PiRefused, StoreUnavailable) as error:
        await turn.finish(ending=failure(turn, str(error)))
    else:
        if isinstance(answer, ToAgent):
            turn.afterword = answer.afterword
            await ask_agent(lane, turn, replace(turn.message, text=answer.text))
        elif not turn.prompted:
            await turn.finish(*([turn.reply("notice", answer)] if answer else []))
