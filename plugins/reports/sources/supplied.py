"""Results that a caller found or worked out beforehand, in whatever shape it has them."""

from typing import Any

from .blocks import ParsedSource, passages_of
from .passage import Passage


def from_supplied(search_results: list[dict[str, Any]], synthesis_results: Any) -> list[Passage]:
    """Convert a caller's search results and synthesis to passages.

    Raise Unreadable if one of them holds more text or cells than a file may.
    """
    from .flow import blocks_of  # The idle daemon does without the readers.
    from .json_values import search_result, tree_items

    passages = []
    for number, result in enumerate(map(search_result, search_results), 1):
        passages += passages_of(result, result.title or f"search_results[{number}]", result.url)
    synthesis = ParsedSource(blocks_of(tree_items(synthesis_results)))
    return passages + passages_of(synthesis, "synthesis_results")
