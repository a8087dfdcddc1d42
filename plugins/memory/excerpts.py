"""Choosing what to show of the results of a search."""

from collections.abc import Sequence

from ...core import SearchHit, query_units

_STEM_LENGTH = 5


def excerpt(text: str, query: str, size: int) -> str:
    """Return at most ``size`` characters of a text on one line, where it has most of the query."""
    text = " ".join(text.split())
    if len(text) <= size:
        return text
    # The index has matched stems, which the start of a word stands in for.
    stems = {term.rstrip("*")[:_STEM_LENGTH] for unit in query_units(query) for term in unit.terms}
    lowered = text.lower()
    starts = {max(at - size // 4, 0) for stem in stems if (at := lowered.find(stem)) >= 0}

    def matches(start: int) -> int:
        return sum(stem in lowered[start : start + size - 2] for stem in stems)

    start = min(max(sorted(starts), key=matches, default=0), len(text) - size + 2)
    end = start + size - 2
    return f"{'…' if start else ''}{text[start:end].strip()}{'…' if end < len(text) else ''}"


def without_overlaps(hits: Sequence[SearchHit]) -> list[SearchHit]:
    """Return the hits that match, and are not already shown beside a better one."""
    kept, shown = [], set[tuple[str, str, float]]()
    for hit in hits:
        if hit.matches and (hit.conversation, hit.entry.role, hit.entry.time) not in shown:
            kept.append(hit)
            shown.update((hit.conversation, e.role, e.time) for e in (hit.before, hit.after) if e)
    return kept
