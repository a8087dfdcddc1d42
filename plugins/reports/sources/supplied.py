"""Results that a caller found or worked out beforehand, in whatever shape it has them."""

from collections.abc import Iterator
from typing import Any

from . import urls
from .blocks import Block, passages_of
from .passage import Passage
from .plain import text_blocks

_TITLES = ("title", "name", "source")
_LINKS = ("url", "link", "href", "source")
_TEXTS = ("raw_content", "content", "text", "body", "summary", "snippet", "description")


def from_supplied(search_results: list[dict[str, Any]], synthesis_results: Any) -> list[Passage]:
    """Convert a caller's search results and synthesis to passages."""
    passages = []
    for number, result in enumerate(search_results, 1):
        links = (each for each in _strings(result, _LINKS) if urls.is_web(each))
        url = urls.redacted(next(links, ""))
        titles = (each for each in _strings(result, _TITLES) if not urls.is_web(each))
        source = next(titles, url or f"search_results[{number}]")
        passages += passages_of(_result_blocks(result), source, url)
    return passages + passages_of(_leaves(synthesis_results), "synthesis_results")


def _strings(result: dict[str, Any], keys: tuple[str, ...]) -> list[str]:
    values = (result.get(key) for key in keys)
    return [value.strip() for value in values if isinstance(value, str) and value.strip()]


def _result_blocks(result: dict[str, Any]) -> Iterator[Block]:
    texts = list(dict.fromkeys(_strings(result, _TEXTS)))
    for text in texts:
        # A snippet usually repeats a part of the content.
        if not any(text in other for other in texts if other != text):
            yield from text_blocks(text)
    if not texts:
        yield from _leaves({key: result[key] for key in result if key not in _TITLES + _LINKS})


def _leaves(value: Any) -> Iterator[Block]:
    """Yield each value of a JSON tree as a block, prefixed with the keys that give it meaning."""
    waiting: list[tuple[tuple[str, ...], Any]] = [((), value)]
    while waiting:
        keys, value = waiting.pop()
        if isinstance(value, dict):
            waiting += reversed([((*keys[-2:], str(key)[:80]), value[key]) for key in value])
        elif isinstance(value, list):
            waiting += [(keys, each) for each in reversed(value)]
        elif value is not None and (text := str(value).strip()):
            text = urls.redacted(text) if urls.is_web(text) and " " not in text else text
            yield Block(f"{' / '.join(keys)}: {text}" if keys else text)
