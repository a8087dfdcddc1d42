"""A source's author and date, without the defaults that programs and templates fill in."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, date, datetime
from email.utils import parsedate_to_datetime
from typing import Any

from .blocks import label

AUTHOR_KEYS = ("author", "authors", "byline", "creator", "作者")
DATE_KEYS = (
    *("publisheddate", "datepublished", "publishedat", "publishedtime", "publicationdate"),
    *("published", "pubdate", "date", "pageage", "发布日期", "发布时间", "日期"),
)

_NOBODY = re.compile(
    r"\(?(python-\w+|openpyxl|xlsxwriter|steve canny|apache poi|pptxgenjs|sheetjs|php\w+|un-?named"
    r"|anonymous|unspecified|unknown( creator| author)?|none|null|author|owner|admin(istrator)?"
    r"|((microsoft )?office|windows|wps|microsoft)[ _]?(user|用户)?|user\d*|pc|dell|hp|lenovo|asus"
    r"|微软用户|用户|作者|管理员|佚名|未知|https?://.*)\)?",
    re.IGNORECASE,
)
# When the blank documents of python-docx, python-pptx, Excel and PowerPoint were made.
_TEMPLATE_DAYS = ("2013-12-23", "2013-01-27", "2006-09-16", "2015-06-05", "2006-08-16")
_YEAR_FIRST = re.compile(r"(\d{4}) ?[-/.年] ?(\d\d?) ?[-/.月] ?(\d\d?)(?!\d)")
_DIGITS_ONLY = re.compile(r"(?:D:)?(\d{4})(\d\d)(\d\d)(?:$|\d{4}(?:\d\d)?(?!\d))")
_SPELLED = ("%B %d, %Y", "%b %d, %Y", "%d %B %Y", "%d %b %Y")
_LONGEST_DATE = 40


def byline(fields: Mapping[str, Any]) -> tuple[str, str]:
    """Return the author and the date that a search result, front matter or the like names."""
    known = {plain_key(key): value for key, value in fields.items()}
    authors = (author_of(known.get(key)) for key in AUTHOR_KEYS)
    dates = (date_of(known.get(key)) for key in DATE_KEYS)
    return next(filter(None, authors), ""), next(filter(None, dates), "")


def plain_key(key: str) -> str:
    """Return a key without the case and separators in which APIs differ."""
    return re.sub(r"[-_ ]", "", key).lower()


def author_of(value: object) -> str:
    """Return the names in a string, an object with a ``name``, or a list of either."""
    people = value if isinstance(value, list) else [value]
    names = (each.get("name") if isinstance(each, dict) else each for each in people)
    shown = (label(name) for name in names if isinstance(name, str))
    return label(", ".join(dict.fromkeys(n for n in shown if n and not _NOBODY.fullmatch(n))))


def date_of(value: object) -> str:
    """Return a date in ISO 8601, or as it is given if its order cannot be told."""
    text = label(str(value)) if isinstance(value, str | int) else ""
    with suppress(ValueError):
        if re.fullmatch(r"1\d{9}(\d{3})?", text):  # Seconds or milliseconds since 1970.
            return datetime.fromtimestamp(int(text[:10]), UTC).date().isoformat()
        if found := _YEAR_FIRST.match(text) or _DIGITS_ONLY.match(text):
            return date(*map(int, found.groups())).isoformat()
    for spelling in _SPELLED:
        with suppress(ValueError):
            return datetime.strptime(text, spelling).date().isoformat()
    with suppress(ValueError, OverflowError):
        return parsedate_to_datetime(text).date().isoformat()
    # "2 days ago" is no longer true by the time that the report is read.
    return text if re.search(r"\d{4}|\d/\d+/\d", text) and len(text) <= _LONGEST_DATE else ""


def saved_on(*stamps: object) -> str:
    """Return the first of a document's time stamps that is a date, and not a template's."""
    days = (day for day in map(date_of, stamps) if re.fullmatch(r"\d{4}-\d\d-\d\d", day))
    return next((day for day in days if day > "1980-01-01" and day not in _TEMPLATE_DAYS), "")
