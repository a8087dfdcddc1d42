"""The author and date that a web page declares."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from .metadata import author_of, date_of

_AUTHOR_TAGS = ("citation_author", "author", "article:author", "dc.creator", "dcterms.creator")
_DATE_TAGS = (
    *("citation_publication_date", "citation_date", "article:published_time", "datepublished"),
    *("dcterms.issued", "dc.date.issued", "dc.date", "pubdate", "publishdate", "date"),
)


def author_and_date(tree: Any) -> tuple[str, str]:
    """Return what a page's metadata states. A date that only stands in its text could be any."""
    tags: dict[str, list[Any]] = {}
    for meta in tree.iter("meta"):
        name = meta.get("name") or meta.get("property") or meta.get("itemprop") or ""
        tags.setdefault(name.lower(), []).append(meta.get("content"))
    linked = list(_linked_data(tree))
    authors = [*map(tags.get, _AUTHOR_TAGS), *(each.get("author") for each in linked)]
    dates = [value for name in _DATE_TAGS for value in tags.get(name, [])]
    dates += [each.get("datePublished") for each in linked]
    dates += tree.xpath("//time[@pubdate or @itemprop='datePublished']/@datetime")
    dates += tree.xpath("//article[count(//article) = 1]/header//time/@datetime")
    return next(filter(None, map(author_of, authors)), ""), next(
        filter(None, map(date_of, dates)), ""
    )


def _linked_data(tree: Any) -> Iterator[dict[str, Any]]:
    for script in tree.xpath("//script[@type='application/ld+json']"):
        with suppress(ValueError, RecursionError):
            data = json.loads(script.text or "")
            things = data.get("@graph", [data]) if isinstance(data, dict) else data
            if isinstance(things, list):
                yield from (each for each in things if isinstance(each, dict))
