"""Ending a turn whose own machinery has failed, with nothing but the store and the outbox."""

import logging
import time
from contextlib import suppress

from ...core import Reply, Result, Said
from ...core.endings import Ending
from ...core.language import language_of
from ...core.messages import API
from ..base.errors import StoreDamaged
from ..base.retry import retry_while_unavailable
from ..conversations.service import ConversationRepaired
from ..outbox import Outbox
from ..queue.open_turns import OpenTurn
from ..store import Commit, OutboxItem, Store
from . import phrases
from .policy import TurnPolicy

log = logging.getLogger(__name__)


async def store_failure(turn: OpenTurn, error: Exception, store: Store, outbox: Outbox) -> Result:
    """Store the outcome ``failed``, tell the chat, and return the result.

    This calls no plugin, reads nothing from the store, and never raises. If even this write fails,
    the person is still told, and the message is left for the next start.
    """
    message = turn.message
    language = "zh" if message.language == "zh" else language_of(message.text)
    if isinstance(error, ConversationRepaired):
        cause = phrases.CONVERSATION_REPAIRED(language)
    elif isinstance(error, StoreDamaged):
        log.error("turn %r failed, because the store is damaged: %s", message.id, error)
        cause = phrases.STORE_DAMAGED(language)
    else:
        log.error("turn %r failed", message.id, exc_info=error)
        cause = phrases.INTERNAL_ERROR(language)
    text = TurnPolicy.of(message).notice(Ending("failed", cause), language, "", can_retry=False)
    replies = [Reply("notice", text, message.address)] if text else []
    items = [OutboxItem(r.to, r.text, is_notice=True) for r in replies if r.to.channel != API]
    for reply in replies:
        turn.feed.publish(Said(reply.text))
    result = Result(
        id=message.id,
        session_key=message.session_key,
        outcome="failed",
        messages=tuple(event.text for event in turn.feed.events if isinstance(event, Said)),
        seconds=time.time() - message.received_at,
        error=cause,
        started_tool=True,  # It is not known, so nobody should repeat the turn unasked.
    )
    try:
        commit = Commit(
            message=message, replies=replies, first_items=items, items=items, result=result
        )
        await retry_while_unavailable(store.commit, commit)
    except Exception as failure:
        log.error("the outcome of turn %r could not be stored: %s", message.id, failure)
    for item in items:
        with suppress(Exception):
            outbox.dispatch(item)
    return result
