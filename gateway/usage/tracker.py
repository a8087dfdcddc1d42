"""What has been spent, and whether the day's budget allows more."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from datetime import datetime
from typing import Any

from ...core import Address, Language, Message, Phrase, Refused, Usage
from ...core.config.operations import Budget
from ...core.routing import person_behind
from ..access.owners import owner_chat
from ..base.retry import retry_while_unavailable
from ..config.snapshot import ConfigSnapshot
from ..outbox import Outbox
from ..store import Charge, Commit, Store, Values
from .guests import GuestSpending

log = logging.getLogger(__name__)

SPENT = Phrase(
    "today's budget is spent; work resumes tomorrow, or when `budget` is raised in the config",
    "今天的预算已用完；明天恢复，或者在配置中调高 `budget`",
)
_ALERT = Phrase(
    "💸 Today's budget is spent ({used.tokens:,} tokens, ${used.cost:.2f}). No model is called "
    "until tomorrow, or until you raise `budget` in the config.",
    "💸 今天的预算已用完（{used.tokens:,} 个 token，${used.cost:.2f}）。"
    "在明天之前，或在您调高配置中的 `budget` 之前，不会再调用模型。",
)
_DAYS_SHOWN = 30
_NAMES_SHOWN = 20
_ALERTED = "budget"


class UsageTracker:
    """Reads what has been spent from the store, and holds model calls to the day's budget."""

    def __init__(self, store: Store, outbox: Outbox, config: Callable[[], ConfigSnapshot]) -> None:
        self._store = store
        self._outbox = outbox
        self._config = config
        self._logged = ""
        self._alerted = ""

    def day(self, ago: int = 0) -> str:
        """Return today's date, or an earlier one, in the machine's time zone."""
        return datetime.fromtimestamp(self._config().clock.now() - ago * 86_400).date().isoformat()

    def charge(self, session_key: str, agent: str, model: str, usage: Usage) -> Charge:
        return Charge(session_key, self.day(), agent, model, usage)

    async def save(self, charge: Charge, values: Values = ()) -> None:
        await retry_while_unavailable(self._store.commit, Commit(charges=[charge], values=values))

    def spending_of(self, message: Message) -> GuestSpending | None:
        """Return a new count of a turn's spending, if it is a guest's and guests have a budget."""
        if message.guest and _is_set(self._config().settings.guests.budget):
            return GuestSpending(self._store, person_behind(message))
        return None

    async def allows_guest_more(self, spending: GuestSpending) -> bool:
        used = await retry_while_unavailable(spending.total, self.day())
        return not _exceeds(used, self._config().settings.guests.budget)

    async def today(self) -> Usage:
        return await retry_while_unavailable(self._store.spent_since, self.day())

    async def allows_more(
        self,
        unsaved: Iterable[Charge] = (),
        language: Language = "en",
        fallback_chat: Address | None = None,
    ) -> bool:
        """Return whether a model may be called. The first refusal of a day is told to the owner.

        If no owner has a chat, it is told in ``fallback_chat``.
        """
        if not _is_set(self._config().settings.budget):
            return True
        used = sum((each.usage for each in unsaved), await self.today())
        if self._is_over(used):
            await self._alert(used, language, fallback_chat)
        return not self._is_over(used)

    async def describe(self) -> dict[str, Any]:
        budget, since = self._config().settings.budget, self.day(_DAYS_SHOWN - 1)
        models: defaultdict[str, dict[str, Usage]] = defaultdict(dict)
        for (day, model), used in (await self._store.daily_spending(since)).items():
            models[day][model] = used
        days = {day: sum(each.values(), Usage()) for day, each in models.items()}
        latest_first = sorted(_rows(days), key=lambda row: row["name"], reverse=True)
        today = days.get(self.day(), Usage())
        return {
            "today": {"tokens": today.tokens, "cost": today.cost},
            "budget": budget.model_dump(by_alias=True) | {"spent": self._is_over(today)},
            "period": {"first": since, "last": self.day()},
            "days": [row | {"models": _rows(models[row["name"]])} for row in latest_first],
            "agents": _rows(await self._store.spending("agent", since))[:_NAMES_SHOWN],
            "conversations": _rows(await self._store.spending("session_key", since))[:_NAMES_SHOWN],
        }

    def _is_over(self, used: Usage) -> bool:
        return _exceeds(used, self._config().settings.budget)

    async def _alert(self, used: Usage, language: Language, fallback_chat: Address | None) -> None:
        occasion = f"{self.day()} {self._config().settings.budget}"
        if self._logged != occasion:
            self._logged = occasion
            log.warning("%s", _ALERT("en", used=used))
        owner = await retry_while_unavailable(owner_chat, self._store, self._config())
        if self._alerted == occasion or not (chat := owner or fallback_chat):
            return
        self._alerted = occasion
        if await retry_while_unavailable(self._store.get, _ALERTED, "") != occasion:
            # The figures are for an owner's eyes.
            text = _ALERT(language, used=used) if owner else f"💸 {SPENT(language)}"
            with suppress(Refused):
                await retry_while_unavailable(self._outbox.post, chat, text, kind="notice")
            await retry_while_unavailable(self._store.put, _ALERTED, "", occasion)


class TurnUsage:
    """What one turn has spent. Its charges wait here for the turn's next write to the store."""

    def __init__(self, tracker: UsageTracker, message: Message) -> None:
        self._tracker = tracker
        self._payer = (message.session_key, message.agent)
        self._unsaved: list[Charge] = []
        self._guest = tracker.spending_of(message)
        self.total = Usage()

    def add(self, model: str, usage: Usage) -> None:
        if usage != Usage():
            self._unsaved.append(self._count(model, usage))

    async def charge(self, model: str, usage: Usage) -> None:
        """Store a charge at once, since the turn may be over or far from its next write."""
        if usage != Usage():
            await self._tracker.save(self._count(model, usage), self.values())

    def _count(self, model: str, usage: Usage) -> Charge:
        charge = self._tracker.charge(*self._payer, model, usage)
        self.total += usage
        if self._guest:
            self._guest.add(charge.day, usage)
        return charge

    def values(self) -> Values:
        """Return what to store beside the charges, which is a guest's own count."""
        return self._guest.values() if self._guest else ()

    def take_unsaved(self) -> list[Charge]:
        charges, self._unsaved = self._unsaved, []
        return charges

    async def within_budget(self, language: Language = "en") -> bool:
        if self._guest and not await self._tracker.allows_guest_more(self._guest):
            return False
        return await self._tracker.allows_more(self._unsaved, language)


def _is_set(budget: Budget) -> bool:
    return budget.daily_usd is not None or budget.daily_tokens is not None


def _exceeds(used: Usage, budget: Budget) -> bool:
    limits = ((used.cost, budget.daily_usd), (used.tokens, budget.daily_tokens))
    return any(limit is not None and spent >= limit for spent, limit in limits)


def _rows(spent: Mapping[str, Usage]) -> list[dict[str, Any]]:
    dearest = sorted(spent.items(), key=lambda each: (each[1].cost, each[1].tokens), reverse=True)
    return [
        {"name": name or "-", "tokens": used.tokens, "cost": used.cost} for name, used in dearest
    ]
