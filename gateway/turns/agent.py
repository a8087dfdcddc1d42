"""Putting a message to the agent: borrow a worker, run, and end the turn whatever happens."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace

import anyio

from ...core import Message
from ..base.tasks import StoppableTask
from ..media.incoming import unpack
from ..media.workspace import FileProblem
from ..pi import history
from ..pi.worker import PiRefused, Worker, WorkerLost
from ..store import retry_while_unavailable
from ..usage.tracker import SPENT
from . import phrases
from .endings import failure, stopped, worker_lost
from .failover import Failover
from .lane import Lane
from .run import AgentRun, finish_with
from .turn import ActiveTurn

_SIGNAL_SECONDS = 0.05
_SHORTEST_OPEN_SECONDS = 10


class Stopped(Exception):
    """The person stopped a turn before pi had it."""


@asynccontextmanager
async def borrowed_worker(turn: ActiveTurn) -> AsyncIterator[Worker]:
    """A worker with the turn's conversation loaded. Raises Stopped, WorkerLost or PiRefused."""
    pool, worker = turn.pool, None
    with turn.until_stopped():
        if not turn.stopping:
            profile = turn.persona.profile(turn.message.address.channel)
            if turn.message.background:  # The other pool may have this history loaded.
                turn.runtime.forget(turn.history_path)
            worker = await pool.acquire(profile.serving(turn.history_path), turn.history_path)
    if worker is None:
        raise Stopped
    try:
        await turn.count_rerun()
        try:
            await _open(turn, worker)
        except PiRefused as error:
            if worker.history:
                raise
            raise PiRefused(phrases.DAMAGED_HISTORY(turn.view.language, cause=error)) from None
        yield worker
    except PiRefused as error:
        if "already processing" in str(error):  # One of the user's extensions has started a run.
            await pool.discard(worker)
        raise
    except Exception:
        await pool.discard(worker)
        raise
    except BaseException:
        pool.end(worker)  # The turn was taken from us, and pi must not go on with it.
        raise
    finally:
        pool.release(worker)


async def _open(turn: ActiveTurn, worker: Worker) -> None:
    if worker.has_open(turn.history_path, turn.conversation):
        return None
    seconds = max(turn.setup.settings.agent.timeout_ms / 1000, _SHORTEST_OPEN_SECONDS)
    with anyio.move_on_after(seconds), turn.until_stopped():
        return await worker.open(turn.history_path, turn.conversation)
    if turn.stopping:
        raise Stopped
    raise WorkerLost(phrases.NO_ACTIVITY(turn.view.language, seconds=seconds))


async def _with_attachments(turn: ActiveTurn, message: Message) -> Message:
    with turn.until_stopped():
        found = await unpack(
            message, lambda: turn.runtime.setup, turn.persona.guard.workspace, turn.view.language
        )
    if turn.stopping:
        raise Stopped
    if found.problems and not (message.text.strip() or found.files or found.spoken):
        raise FileProblem("\n".join(found.problems))
    for problem in found.problems:
        await turn.say(turn.reply("notice", f"⚠️ {problem}"))
    return replace(message, text=found.under(message.text), images=(*message.images, *found.images))


async def _check_allowed(turn: ActiveTurn) -> None:
    message, language = turn.message, turn.view.language
    if turn.setup.persona(message.agent) is None:
        raise PiRefused(phrases.NO_SUCH_AGENT(language, id=message.agent))
    askers = message.delegated_by
    ended = await retry_while_unavailable(turn.runtime.store.result, askers[-1]) if askers else None
    if ended or (askers and turn.recovered):
        turn.stop(stopped(turn))  # Whoever asked is no longer waiting.
    elif not await turn.within_budget():
        raise PiRefused(SPENT(language))


async def _shorten_history(turn: ActiveTurn) -> None:
    if not (most := turn.message.background and turn.message.background.remembered_turns):
        return
    if turn.conversation.turns >= most:
        await anyio.to_thread.run_sync(history.cut_back, turn.history_path, 0)
        await turn.remember(replace(turn.conversation, turns=0, history_length=0))
    turn.conversation = replace(turn.conversation, turns=turn.conversation.turns + 1)


@asynccontextmanager
async def _time_limit(turn: ActiveTurn) -> AsyncIterator[None]:
    async def stop_after(seconds: float) -> None:
        await anyio.sleep(seconds)
        turn.stop(failure(turn, phrases.TOO_LONG(turn.view.language, seconds=seconds)))

    seconds = turn.message.background and turn.message.background.seconds
    timer = StoppableTask(turn.runtime.tasks, stop_after, seconds) if seconds else None
    try:
        yield
    finally:
        if timer:
            await timer.stop()


async def ask_agent(lane: Lane, turn: ActiveTurn, message: Message) -> None:
    """``message`` is the turn's own, except under /retry."""
    turn.prompted = message
    run = None
    try:
        await _check_allowed(turn)
        if message.attachments:
            await turn.count_rerun()
            message = await _with_attachments(turn, message)
        await _shorten_history(turn)
        async with borrowed_worker(turn) as worker, _time_limit(turn):
            failover = Failover(turn, worker)
            prompt: Message | None = await failover.first(message)
            while prompt:
                run = AgentRun(lane, run.turn if run else turn, worker)
                conclusion = await run.follow(prompt)
                prompt = await failover.after(run.turn, conclusion, prompt)
    except (Stopped, WorkerLost, PiRefused, FileProblem) as error:
        turn = run.turn if run else turn
        if isinstance(error, WorkerLost):
            # A signal to the whole process tree may reach pi a moment before it reaches us.
            await anyio.sleep(_SIGNAL_SECONDS)
            if turn.runtime.draining and not turn.stopping:
                return  # The next start takes it from here.
        explain = worker_lost if isinstance(error, WorkerLost) else failure
        if turn.progress.answered:
            await turn.finish()
        else:
            await turn.finish(ending=turn.stopping or explain(turn, str(error)))
    else:
        await finish_with(run.turn if run else turn, conclusion)
