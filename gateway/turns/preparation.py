"""What happens before the agent is given a message: the last checks, and fetching its files."""

from collections.abc import Callable
from dataclasses import replace

from ...core import Message, Phrase
from ...core.endings import Ending
from ..base.retry import retry_while_unavailable
from ..config.snapshot import ConfigSnapshot
from ..media.incoming import unpack
from ..media.workspace import FileProblem
from ..store import Store
from ..usage.tracker import SPENT
from . import phrases
from .replies import ReplyWriter
from .state import TurnState

_NO_MODEL = Phrase(
    "no model is set up; run `pi-gateway login` on the gateway's machine, and restart it",
    "还没有配置模型，请在网关所在的机器上运行 `pi-gateway login`，然后重启",
)


async def reason_not_to_ask(turn: TurnState, store: Store) -> Ending | None:
    """Return how a turn ends if the agent should not be asked after all."""
    message = turn.message
    if turn.config.agent(message.agent) is None:
        return turn.failure(phrases.NO_SUCH_AGENT(turn.language, id=message.agent))
    if askers := message.delegated_by:
        # Whoever asked is no longer waiting if their turn has ended, or their daemon has died.
        has_ended = await retry_while_unavailable(store.result, askers[-1])
        if has_ended or turn.recovered:
            return Ending("stopped")
    if turn.control.ending:
        return turn.control.ending
    if message.background and turn.config.demo:  # Its script would pass for the work's result.
        return turn.failure(_NO_MODEL(turn.language))
    if not await turn.usage.within_budget(turn.language):
        return turn.failure(SPENT(turn.language))
    return None


async def with_attachments(
    message: Message, turn: TurnState, replies: ReplyWriter, config: Callable[[], ConfigSnapshot]
) -> Message:
    """Return the message with its pictures, voice notes and files made part of it.

    The person is told of each file that fails. Raises FileProblem if nothing else is left.
    """
    await replies.count_rerun()
    found = await unpack(message, config, turn.agent.guard.workspace, turn.language)
    if found.problems and not (message.text.strip() or found.files or found.spoken):
        raise FileProblem("\n".join(found.problems))
    for problem in found.problems:
        await replies.say(turn.reply("notice", f"⚠️ {problem}"))
    return replace(message, text=found.under(message.text), images=(*message.images, *found.images))
