"""Deciding which invitations the bot accepts."""

import logging
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import anyio

from ...core import Address, Link, PluginContext, RateLimited, Sender
from .api import MALFORMED, POLL_SECONDS, Homeserver, Json, Rejected, is_room_id, path
from .rooms import Rooms
from .settings import MatrixSettings
from .timeline import events_since_invitation

log = logging.getLogger(__name__)

MAX_STRANGERS = 20
_STRANGER_SECONDS = 3600
_MAX_OPEN = 200
_JOINS_AT_ONCE = 5


@dataclass
class _Invite:
    inviter: str
    is_direct: bool
    since: str = ""
    """The place of the start that found it, or of its last refusal. What is older is history."""
    due: float = 0
    was_logged: bool = False

    def sender(self, room: str) -> Sender:
        return Sender(address=Address("matrix", room), id=self.inviter, group=not self.is_direct)


class Invites:
    """Joins a room if its inviter may talk there, or may ask to pair in it.

    Any other invitation stays open, and is accepted once the inviter is let in.
    """

    def __init__(
        self,
        api: Homeserver,
        settings: MatrixSettings,
        context: PluginContext,
        rooms: Rooms,
        link: Link,
    ) -> None:
        self._api = api
        self._settings = settings
        self._context = context
        self._rooms = rooms
        self._link = link
        self._open: dict[str, _Invite] = {}

    def note(self, sync: Json, *, fresh: bool) -> None:
        """Take in the invitations of a sync, and drop those that it shows to have ended."""
        rooms, since = sync.get("rooms", {}), "" if fresh else sync["next_batch"]
        for room in (*rooms.get("join", {}), *rooms.get("leave", {})):
            self._open.pop(room, None)
        for room, invited in rooms.get("invite", {}).items():
            if not is_room_id(room):
                continue
            # The inviter's server makes up the other events, and ours adds the invitation last.
            for event in invited.get("invite_state", {}).get("events", []):
                with suppress(*MALFORMED):
                    if (event["type"], event["state_key"]) == ("m.room.member", self._api.user):
                        is_direct = event["content"].get("is_direct") is True
                        self._open[room] = _Invite(str(event["sender"]), is_direct, since)

    async def settle(self, place: str) -> None:
        """Accept what may be accepted now. A room that cannot be joined holds nothing else up."""
        joins, now = 0, anyio.current_time()
        for room, invite in reversed([*self._open.items()]):
            if invite.due > now or joins == _JOINS_AT_ONCE:
                continue
            invite.due = now + POLL_SECONDS
            try:
                if await self._may_join(room, invite):
                    joins += 1
                    await self._join(room, invite)
                else:
                    invite.since = place
                    self._pass_over(room, invite)
            except (Rejected, RateLimited, ConnectionError) as error:
                invite.due = now + (error.seconds if isinstance(error, RateLimited) else 600)
                log.warning("matrix: could not join %s, and will try again: %s", room, error)
            self._link.alive()

    def _pass_over(self, room: str, invite: _Invite) -> None:
        if len(self._open) > _MAX_OPEN:
            del self._open[room]  # The next start sees it again.
        elif not invite.was_logged:
            keys = "allowFrom and dmPolicy" if invite.is_direct else "groups and groupAllowFrom"
            log.info("matrix: not joining %s for %s; see %s", room, invite.inviter, keys)
        invite.was_logged = True

    async def _may_join(self, room: str, invite: _Invite) -> bool:
        if await self._link.admits(invite.sender(room)):
            return True
        may_pair = invite.is_direct and self._settings.dm_policy == "pairing"
        return may_pair and await self._place_stranger(room, invite.inviter)

    async def _place_stranger(self, room: str, user: str) -> bool:
        """Take one of the places for people who have yet to pair. Each has one room at most."""
        key, now = f"{self._api.user} strangers", self._context.clock.now()
        stored: Any = await self._context.storage.get(key) or []
        places = [
            each
            for each in stored
            if not await self._link.admits(_Invite(each["user"], True).sender(each["room"]))
        ]
        given_up = next((each for each in places if each["user"] == user), None)
        if not given_up and len(places) >= MAX_STRANGERS:
            if now - places[0]["at"] < _STRANGER_SECONDS:
                return False
            given_up = places[0]
        if given_up:
            places.remove(given_up)
            if given_up["room"] != room:
                await self._leave(given_up["room"], given_up["user"])
        await self._context.storage.put(key, [*places, {"room": room, "user": user, "at": now}])
        return True

    async def _join(self, room: str, invite: _Invite) -> None:
        since = invite.since if invite.is_direct else None
        await self._context.storage.put(_invitation_key(self._api, room), since)
        await self._rooms.list_as_direct(room, invite.inviter, listed=invite.is_direct)
        await self._api.post(path("rooms", room, "join"), {})
        del self._open[room]
        self._rooms.forget_members(room)
        sender = await self._rooms.sender(room, invite.inviter)
        if sender.group and not await self._link.admits(sender):  # It only claimed to be direct.
            await self._leave(room, invite.inviter)
        else:
            log.info("matrix: joined %s for %s", room, invite.inviter)

    async def _leave(self, room: str, inviter: str) -> None:
        await self._rooms.leave(room)
        await self._rooms.list_as_direct(room, inviter, listed=False)
        await self._context.storage.put(_invitation_key(self._api, room), None)

    async def written_since_invitation(self, room: str, place: str) -> list[Json]:
        """Return the events of a direct chat since the bot was invited, and none for a group.

        An app opens such a chat by sending the invitation and the first message together.
        """
        since = await self._context.storage.get(_invitation_key(self._api, room))
        if not isinstance(since, str):
            return []
        return await events_since_invitation(self._api, room, place, since)


def _invitation_key(api: Homeserver, room: str) -> str:
    return f"{api.user} invited {room}"
