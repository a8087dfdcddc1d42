"""Reading a time zone as people type it: a zone's name, a city, an abbreviation or an offset."""

import re
import unicodedata
from datetime import UTC, datetime, timedelta
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from ...core.config.problems import did_you_mean

_EXPECTED = "a time zone such as Asia/Shanghai, Berlin or UTC+8"
_OFFSET = re.compile(r"(?:utc|gmt)?\s*([+-])\s*([0-9]{1,2})(?:[:.]?([0-5][0-9]))?")
# Whoever types EST or CET means their own clock, which changes in summer.
_OTHER_NAMES = {
    "Asia/Shanghai": "beijing peking shenzhen guangzhou hangzhou chengdu china "
    "北京 上海 深圳 广州 杭州 成都 中国 东八区",
    "Asia/Hong_Kong": "hkt 香港",
    "Asia/Taipei": "taiwan 台北 台湾",
    "Asia/Singapore": "sgt 新加坡",
    "Asia/Tokyo": "jst japan 东京 日本",
    "Asia/Seoul": "kst korea 首尔",
    "Asia/Kolkata": "india delhi newdelhi mumbai bangalore bengaluru",
    "Australia/Sydney": "aest aedt 悉尼",
    "Europe/London": "bst uk 伦敦",
    "Europe/Berlin": "cet cest germany munich",
    "Europe/Paris": "france",
    "America/New_York": "et est edt eastern nyc boston 纽约",
    "America/Chicago": "ct cdt central",
    "America/Denver": "mt mdt mountain",
    "America/Los_Angeles": "pt pst pdt pacific sanfrancisco seattle 洛杉矶 旧金山",
}
_AMBIGUOUS = {
    "cst": ["America/Chicago", "Asia/Shanghai"],
    "ist": ["Asia/Kolkata", "Europe/Dublin", "Asia/Jerusalem"],
    "mst": ["America/Denver", "America/Phoenix"],
}
_MOST_OFFERED = 4


def read_zone(typed: str) -> str:
    """Return the IANA name of a zone. Raises ValueError, whose text says what was expected."""
    text = unicodedata.normalize("NFKC", typed[:100]).strip(" \"'").replace("−", "-").lower()
    if found := _OFFSET.fullmatch(text):
        offset = timedelta(hours=int(found[2]), minutes=int(found[3] or 0))
        fitting = _with_offset(-offset if found[1] == "-" else offset)
    else:
        names = _by_name()
        word = _folded(re.sub(r"( standard)? time$|(标准)?时间$", "", text))
        fitting = _AMBIGUOUS.get(word) or ([names[word]] if word in names else [])
        if not fitting:
            near = did_you_mean(word, names).split('"')[1:2]
            raise ValueError(_EXPECTED + "".join(f"; did you mean {names[n]}?" for n in near))
    if len(fitting) == 1:
        return fitting[0]
    hint = f"; did you mean {' or '.join(fitting[:_MOST_OFFERED])}?" if fitting else ""
    raise ValueError(_EXPECTED + hint)


@cache
def _zones() -> list[str]:
    return sorted(available_timezones() - {"localtime", "Factory"})


@cache
def _by_name() -> dict[str, str]:
    zones = _zones()
    # Of namesakes, the shortest path wins: UTC before Etc/UTC.
    cities = {_folded(zone.rpartition("/")[2]): zone for zone in sorted(zones, key=len)[::-1]}
    whole = {_folded(zone): zone for zone in zones if "/" in zone}
    others = {name: zone for zone, names in _OTHER_NAMES.items() for name in names.split()}
    return cities | whole | others


def _with_offset(offset: timedelta) -> list[str]:
    hours, rest = divmod(offset, timedelta(hours=1))
    if not rest:
        name = f"Etc/GMT{-hours:+}" if hours else "UTC"  # These names have the opposite sign.
        return [name] if name in _zones() else []
    now = datetime.now(UTC)
    fitting = [zone for zone in _zones() if now.astimezone(ZoneInfo(zone)).utcoffset() == offset]
    return ["Asia/Kolkata"] if "Asia/Kolkata" in fitting else fitting


def _folded(name: str) -> str:
    """Return a name without case, accents or separators."""
    return re.sub(r"[\s_/.\u0300-\u036f]|-(?!\d)", "", unicodedata.normalize("NFD", name.lower()))
