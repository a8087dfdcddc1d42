"""/usage: what a conversation has spent and, for an owner, what everyone has."""

from datetime import date, datetime, timedelta

from ...core import Usage
from ..conversations.changes import TurnContext
from ..store import Store
from ..usage.tracker import UsageTracker
from . import phrases

_PERIODS = (7, 30)
"""In days, of which today is the last."""


async def describe_usage(store: Store, tracker: UsageTracker, turn: TurnContext) -> str:
    """Return the answer to /usage. Its days are those of the budget."""
    language, message, today = turn.language, turn.message, tracker.day()
    firsts = {days: str(date.fromisoformat(today) - timedelta(days - 1)) for days in _PERIODS}
    own = [phrases.USAGE(language, used=await store.usage(message.session_key))]
    everyones = []
    if message.owner:
        by_agent = {message.agent: Usage()} | await store.spending("agent", today)
        everyones.append(phrases.USAGE_TODAY(language, used=sum(by_agent.values(), Usage())))
        if turn.config.settings.agents.entries:
            everyones += [phrases.USAGE_OF(language, name=n, used=u) for n, u in by_agent.items()]
    for days, first in firsts.items():
        by_conversation = await store.spending("session_key", first)
        period = phrases.PERIOD(language, days=days, first=first, last=today)
        used = by_conversation.get(message.session_key, Usage())
        own.append(phrases.USAGE_OF(language, name=period, used=used))
        if message.owner and not message.group:
            used = sum(by_conversation.values(), Usage())
            # The empty line keeps it from continuing the list above it.
            everyones.append("\n" + phrases.USAGE_IN_ALL(language, period=period, used=used))
    offset = f"{datetime.fromtimestamp(turn.config.clock.now()).astimezone():%z}"
    zone = phrases.USAGE_ZONE(language, offset=f"{offset[:3]}:{offset[3:]}")
    return "\n\n".join(filter(None, ["\n".join(own), "\n".join(everyones), zone]))
