"""Scales, currencies and units of measure, by their English and Chinese names."""

import re
from collections.abc import Iterable
from decimal import Decimal
from typing import NamedTuple


class Unit(NamedTuple):
    """What a figure measures, and how many of that kind's base unit one of it is.

    A currency's kind starts with its symbol, so that ``$`` agrees with ``$US`` and with ``$HK``.
    """

    kind: str = ""
    size: Decimal = Decimal(1)

    def agrees_with(self, other: "Unit") -> bool:
        short, long = sorted((self.kind, other.kind), key=len)
        return short == long or (short in ("$", "¥") and long.startswith(short))


NONE, PERCENT, POINTS, TIMES = Unit(), Unit("%"), Unit("points"), Unit("times")

# A name of four or more small letters is found in any case and in the plural. "_" is a space.
_CURRENCIES = {
    "$": "$ dollar",
    "$US": "US$ USD US_dollar US_dollars U.S._dollars 美元 美金",
    "$HK": "HK$ HKD Hong_Kong_dollars 港元 港币",
    "$AU": "A$ AU$ AUD Australian_dollars 澳元",
    "$CA": "C$ CA$ CAD Canadian_dollars 加元",
    "$SG": "S$ SGD Singapore_dollars 新加坡元 新元",
    "$TW": "NT$ TWD 新台币",
    "¥": "¥",
    "¥CN": "CN¥ CNY RMB yuan renminbi 元 人民币 块钱",
    "¥JP": "JP¥ JPY yen 日元",
    "€": "€ EUR euro 欧元",
    "£": "£ GBP pound pounds_sterling 英镑",
    "₹": "₹ INR Rs Rs. rupee 卢比",
    "₩": "₩ KRW 韩元",
    "₽": "₽ RUB rouble ruble 卢布",
    "CHF": "CHF franc Swiss_francs 瑞士法郎",
    "BRL": "R$ BRL reais 雷亚尔",
    "peso": "MXN ARS CLP COP PHP peso Mexican_pesos 比索",
    "krona": "SEK NOK DKK krona kronor krone kroner 克朗",
    "PLN": "PLN zloty",
    "ZAR": "ZAR rand",
}
_MEASURES = {
    "%": {"1": "% percent per_cent pct prozent", "0.1": "‰"},
    "points": {
        "1": "percentage_point pp ppt 个百分点 百分点",
        "0.01": "basis_point bp bps 个基点 基点",
    },
    "times": {"1": "times fold x × 倍"},
    "mass": {
        "1e-6": "µg μg mcg microgram 微克",
        "1e-3": "mg milligram 毫克",
        "1": "g gram 克",
        "28.3495": "oz ounce 盎司",
        "453.592": "lb lbs 磅",
        "1e3": "kg kilogram kilo 千克 公斤",
        "1e6": "t ton tons tonne metric_ton 吨",
        "1e9": "kt kilotonne",
        "1e12": "Mt megatonne",
        "1e15": "Gt gigatonne",
    },
    "length": {
        "1e-9": "nm nanometre nanometer 纳米",
        "1e-6": "µm μm micron micrometre micrometer 微米",
        "1e-3": "mm millimetre millimeter 毫米",
        "0.01": "cm centimetre centimeter 厘米",
        "0.0254": "inch inches 英寸",
        "0.3048": "ft foot feet 英尺",
        "1": "m metre meter 米",
        "1e3": "km kilometre kilometer 公里 千米",
        "1609.344": "mi mile 英里",
    },
    "area": {
        "0.092903": "sq_ft square_feet 平方英尺",
        "1": "m² m2 m^2 sqm square_metre square_meter 平方米",
        "666.667": "亩",
        "4046.86": "acre 英亩",
        "1e4": "ha hectare 公顷",
        "1e6": "km² km2 km^2 sq_km square_kilometre square_kilometer 平方公里 平方千米",
        "2589988": "sq_mi square_mile 平方英里",
    },
    "volume": {
        "1e-3": "ml mL millilitre milliliter 毫升",
        "1": "L litre liter 升",
        "3.78541": "gallon 加仑",
        "158.987": "bbl barrel 桶",
        "1e3": "m³ m3 m^3 cubic_metre cubic_meter 立方米",
    },
    "speed": {"1": "km/h kph 公里/小时", "1.609344": "mph miles_per_hour", "3.6": "m/s"},
    "power": {
        "1e-3": "mW milliwatt 毫瓦",
        "1": "W watt 瓦",
        "1e3": "kW KW kilowatt 千瓦",
        "1e6": "MW megawatt 兆瓦",
        "1e9": "GW gigawatt 吉瓦",
        "1e12": "TW terawatt 太瓦",
    },
    "energy": {
        "1": "Wh watt_hour 瓦时",
        "1e3": "kWh KWh kilowatt_hour 千瓦时 度电",
        "1e6": "MWh megawatt_hour 兆瓦时",
        "1e9": "GWh gigawatt_hour 吉瓦时",
        "1e12": "TWh terawatt_hour 太瓦时",
    },
    "data": {
        "1": "byte 字节",
        "1e3": "kB KB KiB kilobyte",
        "1e6": "MB MiB megabyte",
        "1e9": "GB GiB gigabyte",
        "1e12": "TB TiB terabyte",
        "1e15": "PB PiB petabyte",
    },
    "bandwidth": {"1e3": "kbps Kbps", "1e6": "Mbps Mbit/s", "1e9": "Gbps Gbit/s"},
    "frequency": {"1": "Hz 赫兹", "1e3": "kHz", "1e6": "MHz", "1e9": "GHz"},
    "°C": {"1": "°C ℃ degrees_Celsius 摄氏度"},
    "°F": {"1": "°F ℉ degrees_Fahrenheit 华氏度"},
    "time": {
        "1e-3": "ms millisecond 毫秒",
        "1": "s sec second 秒",
        "60": "min mins minute 分钟",
        "3600": "h hr hrs hour 小时 个小时",
        "86400": "day days 天",
        "604800": "week 周 个星期",
        "2629800": "month 个月",
        "31557600": "yr yrs year 年 周年 岁",
        "315576000": "decade",
    },
}
_SCALES = {
    "12": "dozen",
    "100": "hundred",
    "1e3": "thousand k K 千",
    "1e4": "万",
    "1e5": "lakh",
    "1e6": "million M mn MM mln Mio Mio. millionen 百万",
    "1e7": "crore 千万",
    "1e8": "亿",
    "1e9": "billion B bn Bn bln Mrd Mrd. milliarden 十亿",
    "1e10": "百亿",
    "1e11": "千亿",
    "1e12": "trillion tn trn 万亿",
}
# After an amount of money these are scales. Elsewhere most of them are units.
MONEY_SCALES = {"m": "M", "mm": "M", "b": "B", "t": "tn", "T": "tn"}


def _names(listed: str) -> list[str]:
    return [name.replace("_", " ") for name in listed.split()]


def _is_word(name: str) -> bool:
    return len(name) > 3 and name.isascii() and name.islower()


def _pattern(names: Iterable[str]) -> str:
    def one(name: str) -> str:
        text = re.escape(name).replace(r"\ ", "[ -]")
        text = f"(?ai:{text}s?)" if _is_word(name) else text
        return text + "(?![A-Za-z0-9])" if name[-1].isascii() and name[-1].isalnum() else text

    return "|".join(map(one, sorted(names, key=len, reverse=True)))


_MONEY = {name: Unit(kind) for kind, names in _CURRENCIES.items() for name in _names(names)}
_UNITS = _MONEY | {
    name: Unit(kind, Decimal(size))
    for kind, sizes in _MEASURES.items()
    for size, names in sizes.items()
    for name in _names(names)
}
_SIZES = {name: Decimal(size) for size, names in _SCALES.items() for name in _names(names)}

UNIT = _pattern(_UNITS)
SCALE = rf"(?!千[米克瓦卡])(?:{_pattern(_SIZES)})"
CURRENCY_BEFORE = "|".join(
    re.escape(name)
    for name in sorted(_MONEY, key=len, reverse=True)
    if re.fullmatch(r"[A-Z]*\W|[A-Z]{3}|Rs\.?|人民币|新台币|港币", name)
)

_BRACKETED = re.compile(r"[(（\[]([^()（）\[\]]{1,60})[)）\]]|(?:\bin |单位[:： ]|[,/] ?)(.{1,40})")
_TOKEN = re.compile(rf"(?<![A-Za-z0-9,])(?:(?P<scale>{SCALE}|['’]?000s?\b)|(?P<unit>{UNIT}))")
# The tonne of "Price per tonne" is not the unit of its cells.
_NO_UNIT = re.compile(
    r"\btimes\Z|单元|\bper (?!cent)[^()（）]*|每[^()（）]*|(?<=[A-Za-z]{3})/[A-Za-z]+"
)
_LENGTH = re.compile(
    r"(?i:length|height|width|depth|distance|size|altitude|elevation|span|diameter|level)|[长高宽深距]"
)
_CODE_THEN_SCALE = re.compile(rf"(?<![A-Za-z])({CURRENCY_BEFORE}) ?(mm?|bn?|k|M)\b")
_BARE = re.compile(rf"(?<![A-Za-z])(?:{CURRENCY_BEFORE})(?![A-Z]).*|%|(?:{SCALE}|{UNIT})+\Z")


def unit_named(name: str) -> Unit:
    """Return the unit for a match of ``UNIT`` or ``CURRENCY_BEFORE``."""
    return _UNITS[_listed(name, _UNITS)]


def scale_named(name: str) -> Decimal:
    """Return the size of a match of ``SCALE``."""
    return _SIZES[_listed(name, _SIZES)]


def _listed(name: str, names: Iterable[str]) -> str:
    spaced = name.replace("-", " ")
    return next(each for each in (spaced, spaced.lower(), spaced.lower()[:-1]) if each in names)


def unit_in_label(label: str) -> tuple[Decimal, Unit] | None:
    """Return the scale and unit that a header gives its figures, as ``Revenue ($m)`` does."""
    label = re.sub(r"_(usd|eur|gbp|cny|rmb)(?![a-z])", lambda code: code[0].upper(), label)
    label = _CODE_THEN_SCALE.sub(
        lambda found: f"{found[1]} {MONEY_SCALES.get(found[2], found[2])}", label.replace("_", " ")
    )
    label = _NO_UNIT.sub("", label)
    if not _LENGTH.search(label):
        label = re.sub(r"(?<=\()m(?=\))|(?<=, )m\Z", "million", label)
    places = [found[1] or found[2] for found in _BRACKETED.finditer(label)]
    # Without brackets, the last word of "Fiscal year" or the last character of 上年 is no unit.
    bare = _BARE.search(label)
    is_word = bare and len(bare[0]) > 1 and " " in label
    if bare and (is_word or not bare[0].isalpha() or bare[0].endswith("元")):
        places.append(label[max(label.rfind(" ", 0, bare.start()), 0) :])
    for place in places:
        # The B of "Class B" is no billion.
        is_terse = len(place.strip()) < 3 or re.search(CURRENCY_BEFORE, place)
        tokens = [
            t for t in _TOKEN.finditer(place) if is_terse or not re.fullmatch("[A-Za-z]", t[0])
        ]
        scale = next((each["scale"] for each in tokens if each["scale"]), "")
        unit = next((unit_named(each["unit"]) for each in tokens if each["unit"]), NONE)
        if unit.kind == "time" and not re.fullmatch(rf"\s*(?:{UNIT})(?<!ear)(?<!年)\s*", place):
            unit = NONE
        if scale or unit.kind:
            size = Decimal(1000) if "000" in scale else scale_named(scale) if scale else Decimal(1)
            return size, unit
    return None
