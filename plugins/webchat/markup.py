"""Rendering entries as the JSON and HTML that the page is given."""

from collections.abc import Sequence

import anyio

from ...core import as_html
from .records import Entry


async def rendered(entries: Sequence[Entry]) -> list[dict[str, object]]:
    """Return entries with their HTML.

    HTML is never stored, so a fix to the renderer applies to old messages too.
    """
    return await anyio.to_thread.run_sync(lambda: [_with_html(entry) for entry in entries])


def _with_html(entry: Entry) -> dict[str, object]:
    return {**entry.model_dump(mode="json"), "html": _html(entry.text) if entry.markdown else None}


def _html(markdown: str) -> str:
    # The page's policy forbids inline styles. A writer's own quotes are escaped, and cannot match.
    return as_html(markdown).replace(' style="text-align:', ' class="align-')
