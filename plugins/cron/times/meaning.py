"""The schedule that a time's parts mean. Where they can mean two, the person is asked which."""

from collections.abc import Mapping, Sequence
from datetime import date, datetime, time, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo

from ....core import Phrase
from ..entries import JobError
from ..schedule import Schedule, known_zone
from . import phrases
from .days import dates_meant, days_ahead, weekday_number, weekdays_meant
from .numerals import value_of
from .parts import DAY, Part

# The hours of each part of the day. Those from 24 on are past the midnight that ends it.
_PERIODS = {
    name: hours
    for names, hours in {
        "凌晨": range(7),
        "morning 清晨 早 早上 早晨 上午": range(1, 12),
        "中午": range(11, 15),
        "afternoon 下午": range(12, 20),
        "evening 傍晚": range(16, 25),
        "night tonight 晚 晚上": range(17, 28),
        "夜里 半夜 深夜": range(19, 30),
    }.items()
    for name in names.split()
}
_MORNING_UNLESS_SAID = range(9, 13)
_SMALL_HOURS = 4
_LONGEST = 3660 * DAY


class Contradiction(JobError):
    """The parts of a time cannot all hold, as in "18:00 in the morning"."""


class Meaning:
    """Works out one time. Its methods raise JobError, with what is wrong or unclear."""

    def __init__(self, parts: Sequence[Part], zone: str, now: float, in_chat: bool = False) -> None:
        self._in_chat = in_chat
        self._fields: Mapping[str, str] = {k: v for p in parts for k, v in p.fields.items()}
        self._slots = {part.slot for part in parts}
        self._seconds = round(sum(part.seconds for part in parts if part.slot == "length"))
        self._words = " ".join("".join(part.words for part in parts).split())
        self._zone = known_zone(self._fields.get("zone", zone).replace("北京时间", "Asia/Shanghai"))
        self._instant = now
        self._now = datetime.fromtimestamp(now, self._offset() or ZoneInfo(self._zone))

    def schedule(self) -> Schedule:
        if "length" in self._slots and not 0 < self._seconds <= _LONGEST:
            raise self._error(phrases.BAD_LENGTH)
        if self._slots == {"lead", "clock"} and self._words.lower().startswith(("in", "过", "再")):
            raise self._error(phrases.LENGTH_OR_CLOCK)
        if "every" in self._fields:
            return Schedule(kind="every", expr=self._interval(), timezone=self._zone)
        if "repeat" in self._slots:
            return Schedule(kind="cron", expr=self._cron_line(), timezone=self._zone)
        return Schedule(kind="at", expr=self._moment().isoformat(), timezone=self._zone)

    def _interval(self) -> str:
        if not self._seconds or "clock" in self._slots:
            raise self._error(phrases.BAD_REPEAT)
        if "period" in self._slots:
            raise Contradiction(400, phrases.BAD_REPEAT, words=self._words)
        left, pieces = self._seconds, []
        for unit, size in (("d", DAY), ("h", 3600), ("m", 60), ("s", 1)):
            count, left = divmod(left, size)
            pieces += [f"{count}{unit}"] if count else []
        return "".join(pieces)

    def _cron_line(self) -> str:
        if self._slots & {"day", "weekday"}:
            raise Contradiction(400, phrases.CONTRADICTS, words=self._words)
        since_midnight, repeat = self._time_of_day(), self._fields.get("repeat", "day")
        if since_midnight.seconds % 60 or self._offset():
            raise self._error(phrases.BAD_REPEAT)
        shift = since_midnight.days
        if repeat in ("day", "daily", "天", "日"):
            days = "*"
        elif repeat in ("weekday", "weekdays", "工作日"):
            days = f"{1 + shift}-{5 + shift}"
        else:
            days = str((weekday_number(repeat) + 1 + shift) % 7)
        hour, minute = divmod(since_midnight.seconds // 60, 60)
        return f"{minute} {hour} * * {days}"

    def _moment(self) -> datetime:
        date_text = self._fields.get("iso") or self._fields.get("date", "")
        is_bare_date = "clock" not in self._slots and _is_iso_date(date_text.upper())
        if is_bare_date and self._in_chat:  # Nobody wants a reminder at midnight unasked.
            raise self._error(phrases.NO_HOUR)
        if "iso" in self._fields:
            try:
                written = datetime.fromisoformat(self._fields["iso"].upper())
            except ValueError:
                raise self._error(phrases.NO_SUCH_TIME) from None
            return written if written.tzinfo else self._placed(written)
        if self._seconds and not self._slots & {"clock", "period"}:
            return datetime.fromtimestamp(round(self._instant + self._seconds), self._now.tzinfo)
        if is_bare_date and self._slots == {"day"}:
            return self._placed(datetime.fromisoformat(date_text))
        since_midnight, now = self._time_of_day(), self._now.replace(tzinfo=None)
        if days := self._days(since_midnight):
            moments = [datetime.combine(day, time()) + since_midnight for day in days]
            moments = [each for each in moments if each > now] or moments[:1]
        else:
            today = datetime.combine(now, time()) + since_midnight % timedelta(1)
            moments = [today if today > now else today + timedelta(1)]
        if len(moments) > 1:
            first, second = (f"{each:%Y-%m-%d %H:%M}" for each in moments[:2])
            raise self._error(phrases.WHICH, first=first, second=second)
        return self._placed(moments[0])

    def _days(self, since_midnight: timedelta) -> list[date]:
        """Return the days that may be meant, or none if no day is named."""
        fields, today, days = self._fields, self._now.date(), []
        if self._seconds:
            days = [today + timedelta(seconds=self._seconds)]
        elif "day" in fields:
            ahead = days_ahead(fields["day"])
            days = [today + timedelta(ahead)]
            # For someone who has not slept yet, "tomorrow" and "tonight" are a day earlier.
            if self._now.hour < _SMALL_HOURS and (ahead or since_midnight.days):
                days.insert(0, days[0] - timedelta(1))
        elif "day" in self._slots and not (days := dates_meant(fields, today)):
            raise self._error(phrases.NO_SUCH_TIME)
        if "weekday" not in fields:
            return days
        if not days:
            return weekdays_meant(fields["weekday"], fields.get("week", ""), today)
        if fitting := [day for day in days if day.weekday() == weekday_number(fields["weekday"])]:
            return fitting
        raise Contradiction(400, phrases.CONTRADICTS, words=self._words)

    def _time_of_day(self) -> timedelta:
        """Return the time since the midnight that begins the day. A night runs past 24 hours."""
        fields = self._fields
        if "clock" not in self._slots:
            raise self._error(phrases.NO_HOUR)
        minute = value_of(fields.get("minute") or fields.get("bare_minute") or "0")
        minute += 30 * ("half_past" in fields) + 15 * value_of(fields.get("quarters", "0"))
        if minute >= 60:
            raise self._error(phrases.NO_SUCH_TIME)
        hours = self._hours(int(minute))
        if len(hours) > 1:
            first, second = (f"{hour:02}:{minute:02.0f}" for hour in hours)
            raise self._error(phrases.WHICH, first=first, second=second)
        return timedelta(hours=hours[0], minutes=minute, seconds=int(fields.get("second", 0)))

    def _hours(self, minute: int) -> list[int]:
        """Return the one or two hours that may be meant."""
        fields = self._fields
        written, meridiem = fields.get("hour", "12"), fields.get("meridiem")
        if named := fields.get("named_hour"):
            meridiem = "a" if named == "midnight" else "p"
        if (hour := int(value_of(written))) > 24:
            raise self._error(phrases.NO_SUCH_TIME)
        period = _PERIODS.get(fields.get("period") or fields.get("day", ""))
        has_day = self._slots & {"day", "weekday", "length", "repeat"}
        if period or meridiem:
            cycle = 12 if 1 <= hour <= 12 else 24
            hours = [
                each
                for each in period or range(25 if has_day and hour == 12 else 24)
                if each % cycle == hour % cycle and meridiem in (None, "ap"[each % 24 // 12])
            ]
            if not hours:
                raise Contradiction(400, phrases.CONTRADICTS, words=self._words)
            return hours
        is_digital = "minute" in fields and not any(sign in self._words for sign in "点时")
        if not 1 <= hour <= 12 or written.startswith("0"):
            return [hour]
        now = (self._now.hour, self._now.minute)
        is_past = (hour, minute) <= now
        if is_digital and not has_day:
            # Typed at two in the afternoon, "3:30" is hardly the next night's.
            is_unclear = self._in_chat and is_past and now < (hour + 12, minute)
            return [hour, hour + 12] if is_unclear and hour not in _MORNING_UNLESS_SAID else [hour]
        is_today = not has_day or ("day" in fields and not days_ahead(fields["day"]))
        if hour in _MORNING_UNLESS_SAID and not (is_today and is_past):
            return [hour]
        return [hour + 12] if has_day and is_today and is_past and hour < 12 else [hour, hour + 12]

    def _placed(self, local: datetime) -> datetime:
        """Give a local time its zone, unless the clocks skip that time or pass it twice."""
        from dateutil.tz import datetime_exists

        moment = local.replace(tzinfo=self._now.tzinfo)
        try:
            exists = datetime_exists(moment)
        except OverflowError:
            raise self._error(phrases.NO_SUCH_TIME) from None
        if not exists:
            raise self._error(phrases.SKIPPED, when=f"{local:%Y-%m-%d %H:%M}", zone=self._zone)
        if (again := moment.replace(fold=1)).utcoffset() != moment.utcoffset():
            first, second = (each.isoformat(timespec="minutes") for each in (moment, again))
            raise self._error(phrases.TWICE, first=first, second=second)
        return moment

    def _offset(self) -> tzinfo | None:
        """Return the offset from UTC that the words name, if they name one."""
        written = self._fields.get("offset") or self._fields.get("utc", "")
        if not written.strip("z"):
            is_utc = written or ("zone" in self._slots and "zone" not in self._fields)
            return timezone(timedelta(0)) if is_utc else None
        digits = written[1:].replace(":", "")
        hours, minutes = (digits, "0") if len(digits) <= 2 else (digits[:-2], digits[-2:])
        if int(hours) > 14 or int(minutes) > 59:
            raise self._error(phrases.NO_SUCH_TIME)
        offset = timedelta(hours=int(hours), minutes=int(minutes))
        return timezone(-offset if written[0] == "-" else offset)

    def _error(self, why: Phrase, **fields: object) -> JobError:
        return JobError(400, why, words=self._words, **fields)


def _is_iso_date(text: str) -> bool:
    try:
        return bool(date.fromisoformat(text))
    except ValueError:
        return False
