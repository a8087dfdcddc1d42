"""The JSON reader. A list of records is a table, and any other value is named by its keys."""

import json
import re
from collections.abc import Iterator
from typing import Any

from ..rows import Cell
from . import phrases, urls
from .blocks import Block, ParsedSource
from .decoding import decode_within_limit
from .flow import Item, blocks_of, row_lines
from .headers import is_figure, names_units
from .metadata import AUTHOR_KEYS, DATE_KEYS, byline, plain_key
from .passage import Unreadable
from .plain import text_items
from .superscripts import written_out
from .tables import Table

_TITLES = ("title", "name", "source")
_LINKS = ("url", "link", "href", "source")
_TEXTS = ("raw_content", "content", "text", "body", "summary", "snippet", "description")
_UNIT_KEYS = ("unit", "units", "currency", "scale", "单位", "币种")
_SPACE = re.compile(r"\s*")
_LONGEST_KEY = 80
_Keys = tuple[str, ...]


def read(data: bytes) -> ParsedSource:
    """Parse JSON, or JSON Lines, that holds search results, records or any other tree."""
    values = list(_values(decode_within_limit(data)))
    tree = values[0] if len(values) == 1 else values
    fields = tree if isinstance(tree, dict) else {}
    parsed = ParsedSource([], "", *byline(fields))
    key = next((each for each in ("search_results", "results") if each in fields), "")
    results = fields.get(key, tree)
    if isinstance(results, list) and results and all(map(_is_result, results)):
        parsed.parts = [search_result(each) for each in results]
        tree = {each: fields[each] for each in fields if each != key}
    parsed.blocks = blocks_of(tree_items(tree))
    return parsed


def search_result(result: dict[str, Any]) -> ParsedSource:
    """Return the text, title, address, author and date of one search result."""
    url = urls.redacted(next(filter(urls.is_web, _strings(result, _LINKS)), ""))
    title = next((each for each in _strings(result, _TITLES) if not urls.is_web(each)), url)
    return ParsedSource(blocks_of(_result_items(result)), title, *byline(result), url=url)


def tree_items(tree: Any) -> Iterator[Item]:
    """Yield a tree's tables, and its other values with the keys that give them meaning."""
    waiting: list[tuple[_Keys, str, Any]] = [((), "", tree)]
    while waiting:
        keys, units, value = waiting.pop()
        place = " · ".join(filter(None, (" / ".join(keys), units)))
        if isinstance(value, dict) and _is_split(value):
            yield _table([value["columns"], *value["data"]], place, header_rows=1)
            waiting.append(
                (keys, units, {k: value[k] for k in value if k not in ("columns", "data")})
            )
        elif isinstance(value, dict) and _is_by_column(value):
            yield _table([list(value), *map(list, zip(*value.values(), strict=True))], place, 1)
        elif isinstance(value, dict) and len(value) > 1 and all(map(_is_row, value.values())):
            for key, record in value.items():
                lines = row_lines([Cell("", written_out(str(key))), *_cells(record)])
                yield from (Block(line, place, is_row=True) for line in lines)
        elif isinstance(value, dict):
            units = _units(value) or units
            waiting += [(_under(keys, key), units, value[key]) for key in reversed(value)]
        elif isinstance(value, list) and value and all(map(_is_record, value)):
            for record in value:
                lines = row_lines(list(_cells(record)))
                yield from (Block(line, place, is_row=True) for line in lines)
        elif isinstance(value, list) and len(value) > 1 and all(map(_is_flat_list, value)):
            yield _table(value, place)
        elif isinstance(value, list):
            waiting += [(_owned(keys, each), units, each) for each in reversed(value)]
        elif text := _text(value):
            yield Block(f"{' / '.join(keys)}: {text}" if keys else text, units)


def _values(text: str) -> Iterator[Any]:
    # Numbers stay as they were written: a float would turn 1.10 into 1.1.
    decoder = json.JSONDecoder(parse_float=_number, parse_int=str, parse_constant=lambda _: None)
    at = 0
    while (space := _SPACE.match(text, at)) and space.end() < len(text):
        try:
            value, at = decoder.raw_decode(text, space.end())
        except json.JSONDecodeError as error:
            raise Unreadable(phrases.BAD_JSON, line=error.lineno) from None
        yield value


def _number(text: str) -> str:
    return text.removesuffix(".0")


def _is_result(value: Any) -> bool:
    if not isinstance(value, dict) or not _strings(value, _TEXTS):
        return False
    # A product with a link, a description and a price is a record, and must keep its price.
    is_worded = bool(_strings(value, ("raw_content", "content", "snippet")))
    known = {*map(plain_key, _TITLES + _LINKS + _TEXTS), *AUTHOR_KEYS, *DATE_KEYS, "id", "score"}
    has_link = any(map(urls.is_web, _strings(value, _LINKS)))
    is_named = has_link or "title" in value
    return (has_link and is_worded) or (is_named and set(map(plain_key, value)) <= known)


def _result_items(result: dict[str, Any]) -> Iterator[Item]:
    texts = list(dict.fromkeys(_strings(result, _TEXTS)))
    for text in texts:
        # A snippet usually repeats a part of the content.
        if not any(text in other for other in texts if other != text):
            yield from text_items(text)
    if not texts:
        yield from tree_items({key: result[key] for key in result if key not in _TITLES + _LINKS})


def _strings(result: dict[str, Any], keys: _Keys) -> list[str]:
    values = (result.get(key) for key in keys)
    return [value.strip() for value in values if isinstance(value, str) and value.strip()]


def _units(fields: dict[str, Any]) -> str:
    texts = ((key, text) for key, text in fields.items() if isinstance(text, str))
    return ", ".join(
        f"{key}: {text}"
        for key, text in texts
        if len(text) < 100 and (key.lower() in _UNIT_KEYS or names_units(text))
    )[:200]


def _is_record(value: Any) -> bool:
    """Return whether a value is an object with several fields and no table inside it."""
    return isinstance(value, dict) and len(value) > 1 and _is_flat(value, depth=3)


def _is_row(value: Any) -> bool:
    return _is_record(value) and _is_flat_list(list(value.values()))


def _is_by_column(fields: dict[str, Any]) -> bool:
    """Return whether an object is a table given as lists of one length, with figures in one."""
    columns = list(fields.values())
    if len(columns) < 2 or not all(map(_is_flat_list, columns)) or len({*map(len, columns)}) > 1:
        return False
    return any(column and all(is_figure(_text(each)) for each in column) for column in columns)


def _owned(keys: _Keys, value: Any) -> _Keys:
    """Add the first text of an object in a list to the keys, since it says whose values follow."""
    fields = value.values() if isinstance(value, dict) and len(value) > 1 else ()
    name = next((each for each in fields if isinstance(each, str) and each.strip()), None)
    return _under(keys, _text(name)) if name else keys


def _is_flat(value: Any, depth: int) -> bool:
    if isinstance(value, dict):
        return depth > 0 and all(_is_flat(each, depth - 1) for each in value.values())
    return not isinstance(value, list) or _is_flat_list(value)


def _is_flat_list(value: Any) -> bool:
    return isinstance(value, list) and not any(isinstance(each, dict | list) for each in value)


def _is_split(fields: dict[str, Any]) -> bool:
    """Return whether an object is a table given as ``columns`` and ``data``, as pandas writes."""
    rows = fields.get("data")
    return isinstance(rows, list) and all(map(_is_flat_list, [fields.get("columns"), *rows]))


def _table(rows: list[list[Any]], heading: str, header_rows: int = 0) -> Table:
    return Table([[_text(cell) for cell in row] for row in rows], heading, header_rows=header_rows)


def _cells(record: dict[str, Any], keys: _Keys = ()) -> Iterator[Cell]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _cells(value, _under(keys, key))
        else:
            text = ", ".join(map(_text, value)) if isinstance(value, list) else _text(value)
            yield Cell(" ".join(_under(keys, key))[-150:], written_out(text))


def _under(keys: _Keys, key: object) -> _Keys:
    return (*keys[-2:], str(key)[:_LONGEST_KEY])


def _text(value: Any) -> str:
    if isinstance(value, bool | float):
        return _number(json.dumps(value))
    text = "" if value is None else str(value).strip()
    return urls.redacted(text) if urls.is_web(text) and " " not in text else text
