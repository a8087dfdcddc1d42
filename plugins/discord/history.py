"""Finding what was written while no session was listening. Discord keeps no events for a bot."""

import logging

from ...core import Link
from .api import Json
from .cursors import Cursors, position_at
from .directory import Directory
from .events import Place
from .settings import DiscordSettings

log = logging.getLogger(__name__)

MAX_MISSED = 500
"""The most messages that are caught up on in one chat."""

_PAGE = 100
_HAVE_THREADS = (0, 5, 15, 16)
_FORUMS = (15, 16)  # These hold nothing but threads.
_SOONEST_ARCHIVING_SECONDS = 3600


class History:
    """Reads missed messages from the history of the chats that the bot may answer in."""

    def __init__(self, settings: DiscordSettings, directory: Directory, cursors: Cursors) -> None:
        self._settings = settings
        self._fetch = directory.fetch
        self._cursors = cursors

    async def places(self, link: Link, floor: int, now: float) -> list[Place]:
        """Return the chats that may hold messages above the floor."""
        found = await self._direct_chats(link)
        archived = floor < position_at(now - _SOONEST_ARCHIVING_SECONDS)
        guilds = await self._fetch("/users/@me/guilds") if self._settings.uses_servers else ()
        for guild in guilds or ():
            found += await self._in_server(guild["id"], floor, archived=archived)
        return found

    async def missed(self, place: Place, floor: int) -> list[Json]:
        """Return a chat's unread messages, oldest first.

        Pages are read backwards, so the oldest messages are left out if there are too many.
        """
        start, before = max(floor, await self._cursors.of(place)), ""
        found: list[Json] = []
        while len(found) < MAX_MISSED:
            page = await self._fetch(f"/channels/{place.id}/messages?limit={_PAGE}{before}") or ()
            found += (fresh := [message for message in page if int(message["id"]) > start])
            if len(fresh) < _PAGE:
                break
            before = f"&before={fresh[-1]['id']}"
        else:
            log.warning("discord: reading only the last %d messages of %s", MAX_MISSED, place.id)
        return found[::-1]

    async def _direct_chats(self, link: Link) -> list[Place]:
        chats = await self._cursors.direct_chats()
        # Someone on the list may have written for the very first time.
        for person in filter(str.isdecimal, set(self._settings.allow_from) - chats.keys()):
            if opened := await self._fetch("/users/@me/channels", {"recipient_id": person}):
                chats[person] = Place(opened["id"])
                await self._cursors.note_direct_chat(person, chats[person])
        return [chat for id, chat in chats.items() if await link.admits(chat.sender({"id": id}))]

    async def _in_server(self, guild: str, floor: int, *, archived: bool) -> list[Place]:
        def is_allowed(channel: Json) -> bool:
            return Place.of(channel, guild).is_served(self._settings)

        channels = list(filter(is_allowed, await self._fetch(f"/guilds/{guild}/channels") or ()))
        lists = [f"/guilds/{guild}/threads/active"] if channels else []
        if archived:
            parents = (each["id"] for each in channels if each["type"] in _HAVE_THREADS)
            lists += (f"/channels/{id}/threads/archived/public" for id in parents)
        for path in lists:
            channels += filter(is_allowed, (await self._fetch(path) or {}).get("threads", ()))
        return [
            Place.of(each, guild)
            for each in channels
            if each["type"] not in _FORUMS and int(each.get("last_message_id") or 0) > floor
        ]
