"""Telling a person that their turn has to wait for a free place."""

import logging

from ...core import Language, Message, Refused
from ...core.messages import API
from ..base.errors import StoreUnavailable
from ..outbox import Outbox
from . import phrases

log = logging.getLogger(__name__)

# A shorter wait is over before the notice would have been read.
TELL_AFTER_SECONDS = 1


async def tell_place_in_line(
    outbox: Outbox, message: Message, language: Language, position: int
) -> str:
    """Tell the message's chat of its place, and return the words for its feed."""
    text = phrases.IN_LINE(language, position=position)
    if not outbox.takes_one_message(message.address):
        await tell_of_wait(outbox, message, text)
    return text


async def tell_of_wait(outbox: Outbox, message: Message, text: str) -> None:
    """Tell the message's chat why it waits, if a person is waiting there.

    The notice is no reply of the turn's, so it never counts as an answer.
    """
    if message.interactive and not message.background and message.address.channel != API:
        try:
            await outbox.post(message.address, text, kind="notice")
        except (Refused, StoreUnavailable) as error:
            log.warning("a chat was not told that it has to wait: %s", error)
