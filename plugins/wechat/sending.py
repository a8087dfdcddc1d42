"""Sending a message and its files within the few sends that WeChat allows."""

import io
import math
import time
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import anyio

from ...core import (
    Held,
    Outgoing,
    Phrase,
    RateLimited,
    Splitter,
    Undeliverable,
    language_of,
    utf16_length,
)
from .api import EXPIRED, FROM_BOT, NOT_NOW, ApiError, BotApi, Item, Json
from .chats import QUOTA, Chat, Chats, Progress
from .markup import rendered
from .media import Media

PACE_SECONDS = 1.0
"""The pause after each send. Three within a second have been seen to start a throttle."""

_LONGEST_PART = 3850  # WeChat takes 4,000, and a part may have to carry _LAST_SEND.
_RESERVE = 4
"""The sends that unprompted messages leave while an answer may be on its way."""
_RESERVE_SECONDS = 300
"""How long after a chat was busy that is. A channel is not told when nothing more is to come."""
_SPARE = 2
"""The sends that a long message leaves for the next ones, by going as a file sooner."""
_CALL_SECONDS = 4
"""When one call stops beginning pieces. A reload, a shutdown and the outbox wait only so long for a
call, and a piece that they cut off would be sent twice."""
_FINISHED = 2

_LAST_SEND = Phrase(
    "(WeChat takes no more from the bot until you write. Anything else follows your next message.)",
    "（微信的发送次数已用完。如果还有后续内容，会在你发来下一条消息后送达。）",
)
_WHOLE_TEXT = Phrase("full-text.txt", "全文.txt")
_OTHER_FILES = Phrase("remaining-files.zip", "其余文件.zip")
_UNCONFIRMED = "WeChat gave a message no id, which usually means that it did not deliver it"

_File = tuple[str, bytes]


@dataclass(frozen=True, slots=True)
class _Piece:
    """What one send carries, and how much of its message has been sent after it."""

    after: Progress
    text: str = ""
    file: _File | None = None


class MessageSender:
    """Sends whole messages for one bot, each in as many pieces as its chat's quota allows.

    Progress is stored after each piece, so a message that is tried again goes on where it was.
    After a refusal nothing is tried in that chat until the person writes, since every try is
    reported to lengthen a throttle.
    """

    def __init__(self, api: BotApi, media: Media, chats: Chats) -> None:
        self._api = api
        self._media = media
        self._chats = chats
        self._one_at_a_time = anyio.Lock()
        self._next_send_at = 0.0

    async def send(self, message: Outgoing) -> str:
        """Send what is left of a message, and return the id of its last piece.

        Raises Held, or RateLimited to be called again for the rest.
        """
        person, ends_at = message.to.chat, math.inf
        done = self._chats[person].progress.get(message.key, Progress())
        splitter = await anyio.to_thread.run_sync(_splitter, message)
        while done.characters < len(message.text) or done.files < len(message.files):
            if anyio.current_time() > ends_at:
                raise RateLimited(PACE_SECONDS)
            ends_at = min(ends_at, anyio.current_time() + _CALL_SECONDS)
            chat = self._chats[person]
            room = _room(chat, can_wait=message.unprompted and not message.awaits_answer)
            is_last = chat.sends_left == 1
            plan = partial(_next_piece, message, splitter, done, room, is_last_send=is_last)
            piece = await anyio.to_thread.run_sync(plan)
            if not (piece.file or piece.text.strip()):
                done = piece.after
                continue
            done = piece.after._replace(id=await self._send_piece(message, piece))
            words = f"[file: {piece.file[0]}]" if piece.file else piece.text
            await self._chats.note_sent(person, message.key, done, words)
        return done.id

    async def _send_piece(self, message: Outgoing, piece: _Piece) -> str:
        person = message.to.chat
        written_at = self._chats[person].written_at
        try:
            item: Json = {"type": Item.TEXT, "text_item": {"text": piece.text}}
            if piece.file:
                item = await self._media.upload(person, *piece.file)
            client_id = f"{message.key}-{piece.after.characters}-{piece.after.files}"
            answer = await self._post(person, client_id, item)
        except ApiError as error:
            if error.code not in (
                NOT_NOW,
                EXPIRED,
            ):  # The poll tells whether the login has expired.
                raise
            await self._chats.note_refused(person, written_at, str(error))
            raise Held(str(error)) from None
        if not (id := answer.get("message_id")):
            await self._chats.note_refused(person, written_at, _UNCONFIRMED)
            raise Undeliverable(_UNCONFIRMED)
        return str(id)

    async def _post(self, person: str, client_id: str, item: Json) -> Json:
        async with self._one_at_a_time:
            await anyio.sleep_until(self._next_send_at)
            message = {
                "from_user_id": "",
                "to_user_id": person,
                "client_id": client_id,
                "message_type": FROM_BOT,
                "message_state": _FINISHED,
                "item_list": [item],
                "context_token": self._chats[person].context_token,
            }
            try:
                return await self._api.call("sendmessage", msg=message)
            finally:
                self._next_send_at = anyio.current_time() + PACE_SECONDS


def _room(chat: Chat, *, can_wait: bool) -> int:
    """Return how many more sends a message should take at most. Raises Held if it may take none."""
    if not chat.context_token:
        raise Held(
            "WeChat lets the bot write only to someone who has written to it since its login"
        )
    if chat.refusal:
        raise Held(chat.refusal)
    if chat.sends_left <= 0:
        raise Held(f"WeChat takes only {QUOTA} messages after each of theirs")
    seconds = chat.busy_at + _RESERVE_SECONDS - time.time()
    if not can_wait or seconds <= 0:
        return max(chat.sends_left - _SPARE, 1)
    if chat.sends_left <= _RESERVE:
        raise Held("the last sends are kept for answers until the chat has gone quiet", seconds)
    return chat.sends_left - _RESERVE


def _splitter(message: Outgoing) -> Splitter:
    def measure(part: str) -> int:
        return utf16_length(rendered(part, message.markdown))

    return Splitter(message.text, _LONGEST_PART, measure, markdown=message.markdown)


def _next_piece(
    message: Outgoing, splitter: Splitter, done: Progress, room: int, *, is_last_send: bool
) -> _Piece:
    """Return the next piece, chosen so that the rest fits in ``room`` sends. This blocks.

    A text that would not fit goes whole in one file, and files that would not fit in one archive.
    """
    language, length = language_of(message.text), len(message.text)
    files = [(each.name, each.data) for each in message.files[done.files :]]
    after_first_file = Progress(length, done.files + 1)
    if done.characters < length:
        part = splitter.part_at(done.characters)
        if part.end == length or room > (2 if files else 1):
            text = rendered(part.text, message.markdown)
            text += f"\n\n{_LAST_SEND(language)}" if is_last_send else ""
            return _Piece(Progress(part.end, done.files, done.id), text)
        # The mark at its start tells a phone's viewer that it is UTF-8.
        files.insert(0, (_WHOLE_TEXT(language), message.text.encode("utf-8-sig")))
        after_first_file = Progress(length, done.files)
    if room > 1 or len(files) == 1:
        return _Piece(after_first_file, file=files[0])
    archive = _OTHER_FILES(language), _zipped(files)
    return _Piece(Progress(length, len(message.files)), file=archive)


def _zipped(files: Sequence[_File]) -> bytes:
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for number, (name, data) in enumerate(files, 1):
            archive.writestr(f"{number}-{name}", data)  # Two may have the same name.
    return buffer.getvalue()
