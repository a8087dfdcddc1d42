from contextlib import suppress
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pi_gateway.gateway.operations.typed_zones import read_zone

TYPED = {
    "Asia/Shanghai": ["asia/shanghai", "Beijing", "北京时间", "China Standard Time"],
    "America/New_York": ["new york", "America/New York", "EST", "Eastern Time"],
    "America/Sao_Paulo": ["São Paulo"],
    "America/Port-au-Prince": ["port au prince"],
    "Etc/GMT-8": ["UTC+8", "gmt +08:00", "+0800", "ＵＴＣ＋８", "Etc/GMT-8"],
    "Etc/GMT+5": ["UTC-5", "GMT−5"],
    "Asia/Kolkata": ["UTC+5:30", "India"],
    "UTC": ["utc", "UTC+0"],
}


def test_cities_abbreviations_and_offsets_are_read():
    for zone, spellings in TYPED.items():
        assert {each: read_zone(each) for each in spellings} == dict.fromkeys(spellings, zone)


@pytest.mark.parametrize(
    ("typed", "ending"),
    [
        ("Shangai", "did you mean Asia/Shanghai?"),
        ("Europe/Berln", "did you mean Europe/Berlin?"),
        ("CST", "did you mean America/Chicago or Asia/Shanghai?"),
        ("UTC+25", "or UTC+8"),
        ("y", "or UTC+8"),
    ],
)
def test_near_miss_or_ambiguity_gets_a_hint_and_no_guess(typed, ending):
    with pytest.raises(ValueError) as raised:
        read_zone(typed)
    assert str(raised.value).endswith(ending)


@settings(max_examples=40)
@given(st.text("UTC+-:0359/ é北\0", max_size=8))
def test_any_text_is_a_real_zone_or_refused(typed):
    zone = "UTC"
    with suppress(ValueError):
        zone = read_zone(typed)
    assert ZoneInfo(zone)
