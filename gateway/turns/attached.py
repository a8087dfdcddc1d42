"""A turn's wait while its conversation is open in a terminal."""

from ...core import Phrase, Status
from ..base.errors import TurnAbandoned
from ..conversations import attach
from ..outbox import Outbox
from ..queue.inbox import Inbox
from ..queue.line import tell_of_wait
from ..store import Store
from .state import TurnState

_ATTACHED = Phrase(
    "⏳ This conversation is open in a terminal. Your message waits until pi is closed there.",
    "⏳ 这个对话正在终端里打开。你的消息会等到那边退出 pi 后再处理。",
)


async def wait_until_detached(turn: TurnState, store: Store, inbox: Inbox, outbox: Outbox) -> None:
    """Wait for the terminal and take in what was said there, unless the turn is stopped first."""
    with turn.control.until_stopped(), turn.control.external_wait():
        if not await attach.is_closed(store, turn.conversation):
            turn.feed.publish(Status("waiting", _ATTACHED(turn.language)))
            if not turn.recovered:
                await tell_of_wait(outbox, turn.message, _ATTACHED(turn.language))
        await attach.wait_for_terminal(store, turn.conversation, lambda: inbox.draining)
    if turn.control.ending:
        return
    if inbox.draining:
        raise TurnAbandoned  # It has left no trace, and the next start takes it up.
    await attach.take_back(store, turn.conversation)
