"""Posting a whole message: proactively, or as a reply where a group takes nothing else."""

from contextlib import suppress

from ...core import Held, Outgoing, OutgoingFile, RateLimited, Undeliverable
from .chats import Chat, Chats
from .connection import NOT_SUBSCRIBED, RESPOND, Connection, Json, Refusal, Unacknowledged
from .rate_limit import TOO_FREQUENT

_GROUP_REFUSES = 600039
_REQ_ID_IS_DEAD = {846604, 846605, 846608, NOT_SUBSCRIBED}
_LONGEST_HOLD_SECONDS = 600
_NEVER_WROTE = (
    f"WeCom refused it (code {TOO_FREQUENT}), as it does until somebody has written to the bot in "
    "that chat, and for a while after too many messages"
)
_ONLY_REPLIES = f"WeCom lets the bot only reply in this group (code {_GROUP_REFUSES}); mention it"


def require_room(chat: Chat) -> None:
    """Raise RateLimited if one more message would exceed the chat's limit."""
    if seconds := chat.rate.seconds_until_room():
        raise RateLimited(seconds)


async def reply(connection: Connection, chat: Chat, req_id: str, body: Json) -> None:
    """Send a frame in reply to a callback. Raises RateLimited, or as a request does."""
    try:
        await connection.request(RESPOND, body, req_id)
    except Refusal as refusal:
        if refusal.code == TOO_FREQUENT:
            raise RateLimited(chat.rate.note_refused()) from None
        raise
    chat.rate.note_sent()


async def post(
    connection: Connection, chats: Chats, body: Json, message: Outgoing | OutgoingFile
) -> None:
    """Post a message. Raises Held if WeCom takes none there until somebody writes."""
    require_room(chat := chats[message.to.chat])
    if chat.is_group and (answering := chats.answered_by(message)):
        with suppress(Undeliverable):
            return await reply(connection, chat, answering.req_id, body)
    try:
        await connection.request("aibot_send_msg", {"chatid": chat.id} | body)
    except Refusal as refusal:
        if refusal.code == _GROUP_REFUSES:
            return await _reply_late(connection, chat, await chats.latest_req_id(chat), body)
        if refusal.code != TOO_FREQUENT:
            raise
        if chat.has_written or not message.unprompted:
            raise RateLimited(chat.rate.note_refused()) from None
        raise Held(_NEVER_WROTE, chat.rate.note_refused(_LONGEST_HOLD_SECONDS)) from None
    return chat.rate.note_sent()


async def _reply_late(connection: Connection, chat: Chat, req_id: str, body: Json) -> None:
    try:
        if req_id:
            with suppress(Unacknowledged):
                return await reply(connection, chat, req_id, body)
    except Refusal as refusal:
        if refusal.code not in _REQ_ID_IS_DEAD:
            raise
    raise Held(_ONLY_REPLIES)
