"""Reading the words of a card, such as another bot's alert, as Markdown."""

import html
import json
import re
from collections.abc import Iterator
from typing import Any

from .api import Json
from .posts import line_text, link

UNREADABLE_CARD = "(a card whose content cannot be read here)"

# What Feishu gives in place of a newer card, unless it is asked for the card as it was sent.
_PLACEHOLDER = "请升级至最新版本客户端"
# Not all that html.unescape takes, which would read the "&reg" in a link's "&region=".
_ENTITY = re.compile(r"&#?\w{1,30};")
_NOT_SHOWN = ("config", "confirm", "behaviors", "value")


def card_text(card: Json) -> str:
    """Return a card's words, whether it is as it was sent or in Feishu's simplified form."""
    if isinstance(as_sent := card.get("user_dsl"), str):
        card = json.loads(as_sent)
    # Feishu does not keep the order of the keys.
    headings = [card[key] for key in ("title", "header", "i18n_header") if key in card]
    rest = {key: value for key, value in card.items() if not key.endswith(("title", "header"))}
    parts = (text for each in (*headings, rest) for text in _texts(each, is_shown=True))
    text = "\n".join(filter(str.strip, parts))
    return text or UNREADABLE_CARD


def _texts(node: Any, *, is_shown: bool = False) -> Iterator[str]:
    match node:
        case str(text) if is_shown:
            yield text
        case {"tag": "markdown" | "lark_md", "content": str(text)}:
            yield _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)
        case {"tag": "plain_text", "content": str(text)} if text:
            yield text
        case {"tag": "button"}:
            if url := _target(node):  # Any other button says nothing without a press.
                yield link(" ".join(_texts(node.get("text"), is_shown=True)), url)
        case {"tag": "img"}:
            yield "(a picture, which a bot cannot fetch from a card)"
        case {"tag": "table", "columns": list(columns), "rows": list(rows)}:
            yield _table(columns, rows)
        case {"template_variable": dict(values)}:
            yield from (f"{name}: {_cell(value)}" for name, value in values.items())
        case {"tag": "text", "text": str(text)} if text.startswith(_PLACEHOLDER):
            yield UNREADABLE_CARD
        case {"tag": "text" | "a" | "at"}:
            yield line_text([node])
        case [_, _, *_] if all(map(_is_inline, node)):
            yield line_text(node)
        case list():
            for child in node:
                yield from _texts(child)
        case dict():
            for key, child in node.items():
                if key.startswith("i18n") and isinstance(child, dict):  # One language is enough.
                    yield from _texts(next(filter(None, child.values()), ""), is_shown=True)
                elif key not in _NOT_SHOWN:
                    yield from _texts(child)


def _is_inline(node: Any) -> bool:
    is_span = isinstance(node, dict) and node.get("tag") in ("text", "a", "at")
    return is_span and _PLACEHOLDER not in str(node.get("text"))


def _target(button: Json) -> str:
    opened = (each.get("default_url") for each in button.get("behaviors") or ())
    urls = (button.get("url"), (button.get("multi_url") or {}).get("url"), *opened)
    return next(filter(None, urls), "")


def _table(columns: list[Json], rows: list[Json]) -> str:
    cells = [[each.get("display_name") or "" for each in columns]]
    cells += [[row.get(each.get("name", "")) for each in columns] for row in rows]
    lines = ["| " + " | ".join(_cell(c).replace("|", r"\|") for c in row) + " |" for row in cells]
    return "\n".join([lines[0], "|---" * len(columns) + "|", *lines[1:]])


def _cell(value: Any) -> str:
    match value:
        case None:
            return ""
        case str():
            return " ".join(value.split())
        case list():
            return ", ".join(map(_cell, value))
        case {"text": str(text)}:
            return text
    return json.dumps(value, ensure_ascii=False)
