"""Finding all that is new in a room, and nothing from before the bot came."""

import json
import logging
from contextlib import suppress

from .api import MALFORMED, Homeserver, Json, Rejected, path

log = logging.getLogger(__name__)

EVENT_TYPES = [
    "m.room.message",
    "m.room.encrypted",
    "m.room.redaction",
    "m.room.member",
    "m.sticker",
    "m.poll.start",
    "org.matrix.msc3381.poll.start",
]

_PAGE = 100
_MAX_PAGES = 20


async def new_events(
    api: Homeserver, room: str, timeline: Json, since: str
) -> tuple[list[Json], bool]:
    """Return a room's events after the cursor or the bot's joining, and whether it has just joined.

    A sync brings only the last few events, and marks the timeline as limited if there were more.
    """
    events: list[Json] = timeline.get("events", [])
    if timeline.get("limited") and _last(events, api.user, "join") is None:
        events = await _earlier(api, room, timeline.get("prev_batch"), since, "join") + events
    joined = _last(events, api.user, "join")
    return (events, False) if joined is None else (events[joined:], True)


async def events_since_invitation(api: Homeserver, room: str, now: str, since: str) -> list[Json]:
    """Return the events after the bot's last invitation, and after ``since`` if that is given."""
    events = await _earlier(api, room, now, since or None, "invite")
    invited = _last(events, api.user, "invite")
    return [] if invited is None and not since else events[invited:]


async def _earlier(
    api: Homeserver, room: str, start: str | None, end: str | None, membership: str
) -> list[Json]:
    """Page back from ``start`` to ``end``, or to where the bot got a membership. Oldest first."""
    events: list[Json] = []
    query = {"dir": "b", "to": end, "filter": json.dumps({"types": EVENT_TYPES})}
    for _ in range(_MAX_PAGES):
        try:
            route = path("rooms", room, "messages")
            page = await api.get(route, limit=_PAGE, **query, **{"from": start})
        except Rejected as error:
            log.warning("matrix: cannot read what was missed in %s: %s", room, error)
            break
        events += page["chunk"]
        if not (start := page.get("end")) or _last(page["chunk"], api.user, membership) is not None:
            break
    else:
        log.warning("matrix: only the last %d missed events of %s are read", len(events), room)
    return events[::-1]


def _last(events: list[Json], user: str, membership: str) -> int | None:
    """Return where a user last came by a membership. A change of their name does not count."""
    for index, event in reversed(list(enumerate(events))):
        with suppress(*MALFORMED):
            if (event["type"], event["state_key"]) == ("m.room.member", user):
                before = event.get("unsigned", {}).get("prev_content", {}).get("membership")
                if event["content"]["membership"] == membership != before:
                    return index
    return None
