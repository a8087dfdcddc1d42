"""Looking up the channels, roles, members and other messages needed to read a Discord message."""

import logging
import re
from collections import Counter
from typing import Any, TypeVar

import anyio

from ...core import RateLimited, Undeliverable
from .api import DiscordApi, Json
from .content import name_of
from .events import Place, is_service_message

log = logging.getLogger(__name__)

_MAX_ATTEMPTS = 5
_MAX_WAIT_SECONDS = 10
_MAX_CACHED = 1000
_ROLE_OR_CHANNEL = re.compile(r"<(?:@&|#)\d+>")

_T = TypeVar("_T")


class Directory:
    """Fetches from Discord's API with bounded retries, and caches what is needed again and again.

    An entry stays until an event concerns it, or newer ones push it out.
    """

    def __init__(self, api: DiscordApi, bot_id: str) -> None:
        self._api = api
        self._bot_id = bot_id
        self._places: dict[str, Place] = {}
        self._first_messages: dict[str, Json | None] = {}
        self._roles: dict[str, list[Json]] = {}
        self._channel_names: dict[str, dict[str, str]] = {}
        self._members: dict[str, Json] = {}
        self._file_urls: dict[str, str] = {}
        self._failures: Counter[str] = Counter()

    def forget_outdated(self, event: str, data: Json) -> None:
        """Drop what an event may have changed."""
        if event == "READY":  # Nothing tells a new session what happened before it.
            for cache in (self._places, self._first_messages, self._roles, self._channel_names):
                cache.clear()
            self._members.clear()
        elif event.startswith("GUILD_ROLE_"):
            self._roles.pop(data["guild_id"], None)
        elif event in ("CHANNEL_CREATE", "CHANNEL_UPDATE"):
            self._channel_names.pop(data.get("guild_id", ""), None)
        elif event == "THREAD_UPDATE":
            self._places.pop(data["id"], None)
        elif event.startswith("MESSAGE_"):
            for id in data.get("ids") or [data.get("id", "")]:
                self._first_messages.pop(id, None)

    async def fetch(self, path: str, body: Json | None = None) -> Any:
        """GET a path, or POST ``body`` to it, waiting out short rate limits.

        Return None if the bot may not see it, or once it has failed too many times in a row. Until
        then a ConnectionError is raised, as is RateLimited for a long limit.
        """
        while True:
            try:
                found = await self._api.call("POST" if body else "GET", path, body)
            except RateLimited as limit:
                if limit.seconds > _MAX_WAIT_SECONDS:
                    raise  # Nothing is read meanwhile, which the channel's status has to show.
                log.info("discord: reading is %s", limit)
                await anyio.sleep(limit.seconds)
                continue
            except Undeliverable as refusal:
                log.debug("discord: cannot read %s: %s", path, refusal)
                found = None
            except ConnectionError as error:
                self._failures[path] += 1
                if self._failures[path] < _MAX_ATTEMPTS:
                    raise
                log.warning(
                    "discord: gave up reading %s, so messages may be missed: %s", path, error
                )
                found = None
            del self._failures[path]
            return found

    async def place_of(self, event: Json) -> Place | None:
        """Return the channel or thread of a live event, or None if it cannot be looked up.

        A message in a thread does not name the thread's parent channel.
        """
        id = event["channel_id"]
        if not (guild := event.get("guild_id")):
            return Place(id)
        if id not in self._places and (channel := await self.fetch(f"/channels/{id}")):
            _remember(self._places, id, Place.of(channel, guild))
        return self._places.get(id)

    async def message(self, channel: str, id: str) -> Json | None:
        found: Json | None = await self.fetch(f"/channels/{channel}/messages/{id}")
        return found

    async def first_message(self, thread: Place) -> Json | None:
        """Return the message that a thread was started from or with, if there is one.

        It has the thread's id. A forum post holds it, and for other threads the parent does.
        """
        if thread.id not in self._first_messages:
            for channel in (thread.parent, thread.id):
                if found := await self.message(channel, thread.id):
                    break
            first = None if not found or is_service_message(found) else found
            _remember(self._first_messages, thread.id, first)
        return self._first_messages[thread.id]

    def note_file_url(self, ref: str, url: str) -> None:
        """Keep a file's address, for a channel in which its message may not be read again.

        The address grants access to the file, so it is not stored.
        """
        _remember(self._file_urls, ref, url)

    def file_url(self, ref: str) -> str | None:
        return self._file_urls.get(ref)

    def note_members(self, message: Json, place: Place) -> None:
        """Keep the memberships that a live message brings: its author's and those it mentions."""
        author = message["author"] | {"member": message.get("member")}
        for user in (author, *message.get("mentions", ())):
            if member := user.get("member"):
                _remember(self._members, f"{place.guild}/members/{user['id']}", member)

    async def member(self, user: Json, place: Place) -> Json:
        """Return a person's membership of a server, with their nickname and roles, or else {}.

        Messages that are fetched or replied to come without it.
        """
        if not (place.guild and user.get("id")) or user.get("bot"):
            return {}
        if (key := f"{place.guild}/members/{user['id']}") not in self._members:
            _remember(self._members, key, await self.fetch(f"/guilds/{key}") or {})
        return self._members[key]

    async def name(self, user: Json, place: Place) -> str:
        return name_of(user, await self.member(user, place))

    async def own_ids(self, message: Json, place: Place) -> set[str]:
        """Return the ids that mention the bot: its user's, and that of its role in the server."""
        roles = await self._roles_in(place.guild) if message.get("mention_roles") else []
        own = (role for role in roles if role.get("tags", {}).get("bot_id") == self._bot_id)
        return {self._bot_id, *(role["id"] for role in own)}

    async def names(self, message: Json, place: Place) -> dict[str, str]:
        """Return, by id, the names of the people, roles and channels that a message may mention."""
        users = {u["id"]: f"@{await self.name(u, place)}" for u in message.get("mentions", ())}
        if not (place.guild and _ROLE_OR_CHANNEL.search(message.get("content", ""))):
            return users
        roles = {role["id"]: f"@{role['name']}" for role in await self._roles_in(place.guild)}
        if place.guild not in self._channel_names:
            channels = await self.fetch(f"/guilds/{place.guild}/channels") or ()
            found = {channel["id"]: f"#{channel['name']}" for channel in channels}
            _remember(self._channel_names, place.guild, found)
        return users | roles | self._channel_names[place.guild]

    async def _roles_in(self, guild: str) -> list[Json]:
        if guild not in self._roles:
            _remember(self._roles, guild, await self.fetch(f"/guilds/{guild}/roles") or [])
        return self._roles[guild]


def _remember(cache: dict[str, _T], key: str, value: _T) -> None:
    cache.pop(key, None)
    if len(cache) >= _MAX_CACHED:
        del cache[next(iter(cache))]
    cache[key] = value
