"""Sending an earlier message again, with other words, in a fork of its session."""

from functools import partial

from ...core import (
    ConversationError,
    Handler,
    Message,
    Phrase,
    PluginContext,
    Sessions,
    ToAgent,
    Turn,
)
from .message_keys import read_key
from .records import CHANNEL

_FORKED = Phrase(
    "🌿 The agent goes on in a copy of the session, from just before the message that you edited. "
    "The original is among the sessions, and the files stay as they are.",
    "🌿 助手将在会话的副本中继续，从你编辑的那条消息之前开始。原会话仍在会话列表中，文件保持不变。",
)


def handler_for(context: PluginContext, message: Message) -> Handler | None:
    number = message.address.channel == CHANNEL and read_key(message.platform_id).replaces
    return partial(_fork, context, number) if number and message.sender_has_token else None


async def _fork(context: PluginContext, number: int, turn: Turn) -> str | ToAgent:
    try:
        await context.services(Sessions)[0].fork_before(turn, number)  # type: ignore[type-abstract]
    except ConversationError as error:
        if error.cause != "invalid":
            raise
        return str(error)
    await context.say(turn, _FORKED(turn.language))
    return ToAgent(turn.message.text)
