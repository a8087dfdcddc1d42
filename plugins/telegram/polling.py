"""Polling for updates, and handing them to the gateway."""

import logging
import math
from contextlib import suppress
from dataclasses import dataclass, replace

import anyio

from ...core import Incoming, Link, RateLimited, Refused, Sender, Undeliverable
from .api import POLL_SECONDS, BotApi, Json
from .chats import Supergroups
from .drafts import Drafts
from .updates import MALFORMED, UpdateReader

log = logging.getLogger(__name__)

_STOPPED = "stopped_message_generation"
_KINDS = ["message", "edited_message", "callback_query", "my_chat_member", _STOPPED]
_REFUSED_SECONDS = 2
_LOOK_AHEAD_SECONDS = 0.15
_SAME_BURST_SECONDS = 5


@dataclass(frozen=True)
class Poller:
    """Receives for one bot.

    An update is confirmed to Telegram only after the gateway has taken it, so a crash can repeat an
    update but not lose one.
    """

    api: BotApi
    link: Link
    reader: UpdateReader
    supergroups: Supergroups
    drafts: Drafts
    group_advice: str
    """What to add to the log line about a group that the bot has been added to."""

    async def run(self) -> None:
        # No offset is saved: Telegram repeats what was not confirmed, and repeats are harmless.
        offset, wait = None, 0
        while True:
            updates = await self._poll(offset, wait)
            if any(map(self._depends_on_next, updates)):
                await anyio.sleep(_LOOK_AHEAD_SECONDS)
                # Telegram answers the same offset, asked again so soon, with only one update.
                updates = await self._poll(None if offset else updates[0]["update_id"], 0)
            # After a quiet week ids start anew, perhaps lower, so an offset is used only once.
            offset, wait = await self._handle_all(updates), POLL_SECONDS

    async def _poll(self, offset: int | None, wait: int) -> list[Json]:
        updates: list[Json] = await self.api.call(
            "getUpdates", offset=offset, timeout=wait, allowed_updates=_KINDS
        )
        self.link.alive()
        return updates

    def _depends_on_next(self, update: Json) -> bool:
        """Return whether the messages that come straight after an update can change its meaning.

        A comment comes just before its forwards, and nothing marks it as one. In a group, an album
        may have its mention on the last piece.
        """
        match update:
            case {"message": {"media_group_id": _, "chat": {"type": "group" | "supergroup"}}}:
                return True
            case {"message": {"text": str(text)} as message} if "forward_origin" not in message:
                return not (text.startswith("/") and text[1:] in self.link.commands)
        return False

    async def _handle_all(self, updates: list[Json]) -> int | None:
        """Hand updates over, and return the offset that confirms those which were accepted."""
        comments, pieces = _comments_on_forwards(updates), self._pieces_before_mention(updates)
        for index, update in enumerate(updates):
            id = update["update_id"]
            try:
                await self._handle(update, is_comment=id in comments, is_addressed=id in pieces)
            except Refused:
                for later in _stops_and_their_messages(updates[index + 1 :]):
                    with suppress(Refused):
                        await self._handle(later)
                await anyio.sleep(_REFUSED_SECONDS)
                return int(id)
        return updates[-1]["update_id"] + 1 if updates else None

    def _pieces_before_mention(self, updates: list[Json]) -> set[int]:
        """Return the ids of the pieces of albums and long pastes that address the bot further on.

        They would otherwise count as overheard, which keeps only a few files and words.
        """
        pieces, addressed_at = set(), dict[Sender, int]()
        for update in reversed(updates):
            with suppress(*MALFORMED):  # It is logged when its turn comes.
                message = update.get("message")
                if not message or message["chat"]["type"] == "private":
                    continue
                if not (incoming := self.reader.incoming(message, self.link.commands)):
                    continue
                sender, date = incoming.sender, message["date"]
                is_piece = incoming.partial and "forward_origin" not in message
                if addressed_at.pop(sender, math.inf) - date <= _SAME_BURST_SECONDS and is_piece:
                    pieces.add(update["update_id"])
                    addressed_at[sender] = date
                elif incoming.addressed and not incoming.text.startswith("/"):
                    addressed_at[sender] = date
        return pieces

    async def _handle(
        self, update: Json, *, is_comment: bool = False, is_addressed: bool = False
    ) -> None:
        query = update.get("callback_query")
        try:
            await self._follow_groups(update)
            press = self.reader.press(query) if query else None
            incoming = self._incoming(update)
        except MALFORMED:
            log.exception("telegram: skipped an update whose chat or sender could not be read")
            return
        if incoming:
            partial, addressed = incoming.partial or is_comment, incoming.addressed or is_addressed
            await self.link.receive(replace(incoming, partial=partial, addressed=addressed))
        if query and press:
            note = await self.link.press(press)
            with suppress(Undeliverable, RateLimited):  # A press that waited too long is refused.
                await self.api.call("answerCallbackQuery", callback_query_id=query["id"], text=note)

    def _incoming(self, update: Json) -> Incoming | None:
        if message := update.get("message"):
            return self.reader.incoming(message, self.link.commands)
        if message := update.get("edited_message"):
            return self.reader.edit(message, self.link.commands)
        if stopped := update.get(_STOPPED):
            stop = self.reader.stop(stopped)
            self.drafts.note_stop(stop.sender.address, stopped["draft_id"])
            return stop
        return None

    async def _follow_groups(self, update: Json) -> None:
        """Learn what an update says about a group itself, before anything is read from it."""
        holder = update.get("callback_query", update)
        event = next((holder[kind] for kind in _KINDS if kind in holder), None)
        if event is None or event["chat"]["type"] not in ("group", "supergroup"):
            return
        await self.supergroups.load()
        chat = str(event["chat"]["id"])
        match event:
            case {"migrate_to_chat_id": new}:
                await self.supergroups.follow(chat, str(new))
            case {"migrate_from_chat_id": old}:
                await self.supergroups.follow(str(old), chat)
            case {
                "old_chat_member": {"status": "left" | "kicked"},
                "new_chat_member": {"status": "member" | "administrator" | "restricted" as status},
            }:
                advice = "" if status == "administrator" else self.group_advice
                title, id = event["chat"].get("title"), self.supergroups.gateway_id(chat)
                log.info("telegram: the bot was added to %r, whose id is %s%s", title, id, advice)


def _comments_on_forwards(updates: list[Json]) -> set[int]:
    """Return the ids of the updates that their sender followed with a forward at once."""
    comments, latest = set(), dict[tuple[int, int], tuple[int, int]]()
    for update in updates:
        match update.get("message", {}):
            case {"chat": {"id": int(chat)}, "from": {"id": int(who)}, "date": int(date)} as it:
                before = latest.get((chat, who))
                if before and "forward_origin" in it and date - before[1] <= _SAME_BURST_SECONDS:
                    comments.add(before[0])
                latest[chat, who] = update["update_id"], date
    return comments


def _stops_and_their_messages(updates: list[Json]) -> list[Json]:
    """Return the stops, each after the earlier messages of its chat, which it may have to drop."""
    chosen, stopped_chats = [], set()
    for update in reversed(updates):
        match update.get("message") or update.get(_STOPPED, {}):
            case {"chat": {"id": int(chat)}} as event:
                if _STOPPED in update or "/stop" in str(event.get("text")).lower():
                    stopped_chats.add(chat)
                if chat in stopped_chats:
                    chosen.append(update)
    return chosen[::-1]
