"""Looking up the channels and roles that are needed to read a Discord message."""

import logging
from collections import Counter
from typing import Any

import anyio

from ...core import RateLimited, Undeliverable
from .api import DiscordApi, Json
from .events import Place

log = logging.getLogger(__name__)

_MAX_ATTEMPTS = 5
_MAX_WAIT_SECONDS = 10
_MAX_CACHED = 10_000


class Directory:
    """Fetches from Discord's API with bounded retries, and caches channels and the bot's roles."""

    def __init__(self, api: DiscordApi, bot_id: str) -> None:
        self._api = api
        self._bot_id = bot_id
        self._places: dict[str, Place] = {}
        self._roles: dict[str, set[str]] = {}
        self._failures: Counter[str] = Counter()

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

    async def place_of(self, message: Json) -> Place | None:
        """Return the channel or thread of a live message, or None if it cannot be looked up.

        A message in a thread does not name the thread's parent channel.
        """
        id = message["channel_id"]
        if not (guild := message.get("guild_id")):
            return Place(id)
        if id not in self._places and (channel := await self.fetch(f"/channels/{id}")):
            if len(self._places) >= _MAX_CACHED:
                self._places.clear()
            self._places[id] = Place.of(channel, guild)
        return self._places.get(id)

    async def own_ids(self, message: Json, place: Place) -> set[str]:
        """Return the ids that mention the bot: its user's, and that of its role in the server."""
        if message.get("mention_roles") and place.guild not in self._roles:
            roles = await self.fetch(f"/guilds/{place.guild}/roles") or ()
            self._roles[place.guild] = {
                role["id"] for role in roles if role.get("tags", {}).get("bot_id") == self._bot_id
            }
        return {self._bot_id, *self._roles.get(place.guild, ())}
