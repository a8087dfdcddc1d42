"""Reading the blocks of a message as Markdown."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from .api import Json
from .mrkdwn import Names, as_markdown, link, mention

UNKNOWN_PART = "(a part that cannot be read"

# Outermost first. Bold and italic keep the marks that are typed for them in Slack.
_STYLES = (("strike", "~~"), ("bold", "*"), ("italic", "_"), ("code", "`"))
_WORDLESS = ("divider", "actions", "context_actions")
_MAX_INDENT = 8


@dataclass(frozen=True)
class BlockReader:
    """Reads one message's blocks. ``labels`` names its channels and user groups by id."""

    names: Names
    labels: Mapping[str, str]

    def read(self, blocks: Iterable[Json]) -> str:
        return "\n\n".join(filter(str.strip, map(self._block, blocks)))

    def _block(self, block: Json) -> str:
        match kind := block["type"]:
            case "rich_text":
                return "\n".join(self._parts(block["elements"])).strip("\n")
            case "table" | "data_table":
                return self._table(block["rows"])
            case "markdown":
                return str(block["text"])
        words = "\n".join(filter(None, self._texts_in(block)))
        return words if words or kind in _WORDLESS else _unknown(kind)

    def _texts_in(self, node: Any) -> Iterator[str]:
        """Yield the words of a block that is made of text objects, however it arranges them."""
        match node:
            case {"type": "mrkdwn", "text": str(text)}:
                yield as_markdown(text, self.names)
            case {"type": "plain_text" | "raw_text" | "raw_number", "text": str(text)}:
                yield text
            case {"type": "rich_text" | "table" | "data_table" | "markdown"}:
                yield self._block(node)
            case {"type": "image"}:
                yield f"(picture: {link(node.get('image_url', ''), node.get('alt_text'))})"
            case {"type": "button", "url": str(url)}:
                yield link(url, node["text"]["text"])
            case {"action_id": _}:  # The agent cannot use another app's controls.
                pass
            case dict() | list():
                for each in node.values() if isinstance(node, dict) else node:
                    yield from self._texts_in(each)

    def _table(self, rows: list[list[Json | None]]) -> str:
        cells = [[self._cell(cell) for cell in row] for row in rows]
        if not any(cells):
            return ""
        # Only the first row needs the full width: a reader of Markdown fills up the others.
        width = max(map(len, cells))
        cells[0] += [""] * (width - len(cells[0]))
        first, *rest = (f"| {' | '.join(row)} |" for row in cells)
        return "\n".join([first, "|---" * width + "|", *rest])

    def _cell(self, cell: Json | None) -> str:
        words = " ".join(self._texts_in(cell)) or str((cell or {}).get("value", ""))
        return words.strip().replace("|", r"\|").replace("\n", "<br>")

    def _parts(self, parts: Iterable[Json]) -> Iterator[str]:
        for part in parts:
            match part["type"]:
                case "rich_text_list":
                    yield "\n".join(self._items(part))
                case "rich_text_preformatted":
                    code = "".join(map(self._element, part["elements"])).removesuffix("\n")
                    fence = _backticks(code, 3)
                    yield f"{fence}{part.get('language') or ''}\n{code}\n{fence}"
                case "rich_text_quote":  # Without an empty line, what follows would be quoted too.
                    lines = self._styled(part["elements"]).rstrip("\n").split("\n")
                    yield "".join(f"> {line}\n" for line in lines)
                case _ if "elements" in part:
                    yield self._styled(part["elements"]).removesuffix("\n")
                case kind:
                    yield _unknown(kind)

    def _items(self, part: Json) -> Iterator[str]:
        indent = "> " * bool(part.get("border")) + "    " * min(part.get("indent", 0), _MAX_INDENT)
        for number, item in enumerate(self._parts(part["elements"]), part.get("offset", 0) + 1):
            yield indent + (f"{number}. " if part.get("style") == "ordered" else "- ") + item

    def _styled(self, elements: Iterable[Json], depth: int = 0) -> str:
        """Return a run of elements, with one pair of marks around each stretch of a style."""
        if depth == len(_STYLES):
            return "".join(map(self._element, elements))
        style, mark = _STYLES[depth]
        stretches = groupby(elements, lambda each: bool((each.get("style") or {}).get(style)))
        return "".join(
            _marked(self._styled(stretch, depth + 1), mark if is_on else "")
            for is_on, stretch in stretches
        )

    def _element(self, element: Json) -> str:
        match element:
            case {"user_id": str(user)}:
                return mention(user, self.names)
            case {"url": str(url)} if element["type"] != "date":
                return link(url, element.get("text"))
            case {"text": str(words)} | {"fallback": str(words)} | {"value": str(words)}:
                return words
            case {"type": "emoji", "name": str(name)}:
                return f":{name}:"
            case {"type": "channel", "channel_id": str(id)}:
                return f"#{self.labels.get(id, id)}"
            case {"usergroup_id": str(id)} | {"range": str(id)}:
                return f"@{self.labels.get(id, id)}"
        return _unknown(element["type"])


def _marked(text: str, mark: str) -> str:
    """Put marks around each line of a text, inside any spaces at its ends."""

    def around(words: re.Match[str]) -> str:
        if mark == "`" and "`" in words[0]:
            ticks = _backticks(words[0], 1)
            return f"{ticks} {words[0]} {ticks}"
        return mark + words[0] + mark

    return re.sub(r"\S(?:.*\S)?", around, text) if mark else text


def _backticks(code: str, fewest: int) -> str:
    return "`" * max([fewest, *(len(run) + 1 for run in re.findall("`+", code))])


def _unknown(kind: str) -> str:
    return f"{UNKNOWN_PART}: {kind})"
