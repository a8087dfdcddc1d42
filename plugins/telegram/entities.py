"""Reading a text and its entities, which hold its styles, links and mentions, as Markdown."""

from collections import deque
from collections.abc import Callable

from . import markdown
from .api import Json

Rewrite = Callable[[Json, str], str | None]
"""Given an entity and its text, returns what to write in its place, or None to keep it."""

_BLOCKS = ("pre", "blockquote", "expandable_blockquote")
_NEWLINE = "\n".encode("utf-16-le")


def with_entities(text: str, entities: list[Json], rewrite: Rewrite) -> str:
    """Return a text with its code, quotes, struck-out words and link targets written out."""
    units = text.encode("utf-16-le", "surrogatepass")  # Entities count in these.
    left = deque(sorted(entities, key=_outermost_first))

    def plain(start: int, end: int) -> str:
        return units[start:end].decode("utf-16-le", "replace")

    def read(position: int, limit: int) -> str:
        pieces = []
        while left and 2 * left[0]["offset"] < limit:
            entity = left.popleft()
            start = max(2 * entity["offset"], position)
            end = max(min(2 * (entity["offset"] + entity["length"]), limit), start)
            inner = read(start, end)
            styled = rewrite(entity, plain(start, end)) or _styled(entity, inner)
            if entity["type"] in _BLOCKS:
                before = "" if units[max(start - 2, 0) : start] in (b"", _NEWLINE) else "\n"
                after = "" if units[end : end + 2] in (b"", _NEWLINE) else "\n"
                styled = before + styled + after
            pieces += [plain(position, start), styled]
            position = end
        return "".join([*pieces, plain(position, limit)])

    return read(0, len(units))


def _outermost_first(entity: Json) -> tuple[int, int, bool]:
    return entity["offset"], -entity["length"], "blockquote" not in entity["type"]


def _styled(entity: Json, text: str) -> str:
    match entity["type"]:
        case "strikethrough":
            return markdown.struck(text)
        case "code" if "\n" not in text:
            return markdown.code(text)
        case "code":
            return f"\n{markdown.code_block(text, '')}\n"
        case "pre":
            return markdown.code_block(text, entity.get("language", ""))
        case "blockquote" | "expandable_blockquote":
            return markdown.quote(text)
        case "text_link":
            return markdown.link(text, entity["url"])
    return text
