"""Reading a rich message as Markdown. The apps send one for a formatted paste or a long text."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from . import markdown
from .api import Json
from .entities import Rewrite

_UNREADABLE = "(a part that cannot be read here)"
_MAX_COLUMNS = 20  # Telegram's limit, which bounds what spanning cells can add.
_MEDIA = ("animation", "audio", "document", "map", "photo", "video", "voice_note")


@dataclass(frozen=True)
class RichReader:
    """Writes out blocks. Of a kind that it does not know, it keeps any text and inner blocks."""

    rewrite: Rewrite
    read_media: Callable[[Json], str]
    """Takes a block that holds a file or a place, and returns the words that stand for it."""

    def blocks(self, blocks: list[Json], between: str = "\n\n") -> str:
        return between.join(filter(None, map(self._block, blocks)))

    def _block(self, block: Json) -> str:
        caption = block.get("caption")
        if isinstance(caption, dict) and "type" not in caption:  # A table's is bare text.
            caption = [caption["text"], self._credit(caption)]
        return "\n".join(filter(None, (self._body(block), self._text(caption))))

    def _body(self, block: Json) -> str:
        match block["type"]:
            case "heading":
                return f"{'#' * min(block['size'], 6)} {self._text(block['text'])}"
            case "pre":
                return markdown.code_block(self._text(block["text"]), block.get("language", ""))
            case "mathematical_expression":
                return f"$${block['expression']}$$"
            case "blockquote" | "expandable_blockquote" | "pullquote":
                return markdown.quote(self._inside(block) + self._credit(block))
            case "list":
                return "\n".join(map(self._item, block["items"]))
            case "table":
                return markdown.table(self._rows(block["cells"]))
            case "buttons":
                return " ".join(map(self._button, block["buttons"]))
            case "divider":
                return "---"
            case "anchor":
                return ""
            case kind if kind in _MEDIA:
                return self.read_media(block)
        return self._inside(block) if block.keys() & {"text", "blocks"} else _UNREADABLE

    def _inside(self, block: Json) -> str:
        parts = self._text(block.get("summary")), self._text(block.get("text"))
        return "\n\n".join(filter(None, (*parts, self.blocks(block.get("blocks", [])))))

    def _credit(self, holder: Json) -> str:
        return f"\n— {self._text(holder['credit'])}" if holder.get("credit") else ""

    def _item(self, item: Json) -> str:
        marker = item["label"] if "value" in item and item["label"] else "-"
        box = ("[x] " if item.get("is_checked") else "[ ] ") if item.get("has_checkbox") else ""
        body = self.blocks(item["blocks"], "\n").replace("\n", "\n" + " " * (len(marker) + 1))
        return f"{marker} {box}{body}"

    def _rows(self, cells: list[list[Json]]) -> list[list[str]]:
        """Return a table's rows, with an empty cell wherever another one spans."""
        rows: list[list[str]] = []
        taken_until: dict[int, int] = {}  # By column, the first row that is free again.
        for number, given in enumerate(cells):
            row: list[str] = []
            for cell in given:
                while taken_until.get(len(row), 0) > number:
                    row.append("")
                width = min(cell.get("colspan", 1), _MAX_COLUMNS)
                for column in range(len(row), len(row) + width):
                    taken_until[column] = number + cell.get("rowspan", 1)
                row += [self._text(cell.get("text")), *[""] * (width - 1)]
            rows.append(row)
        return rows

    def _button(self, button: Json) -> str:
        return markdown.button(self._text(button["text"]), button.get("url", ""))

    def _text(self, text: Any) -> str:
        if isinstance(text, list):
            return "".join(map(self._text, text))
        if not isinstance(text, dict):
            return text or ""
        inner = self._text(text.get("text"))
        if rewritten := self.rewrite(text, inner):
            return rewritten
        match text["type"]:
            case "strikethrough":
                return markdown.struck(inner)
            case "code":
                return markdown.code(inner)
            case "subscript":
                return f"_({inner})"
            case "superscript":
                return f"^({inner})"
            case "url" | "email_address" | "phone_number" as kind:
                return markdown.link(inner, text[kind])
            case "mathematical_expression":
                return f"${text['expression']}$"
            case "custom_emoji":
                return str(text["alternative_text"])
            case "button":
                return self._button(text["button"])
            case "anchor":
                return ""
        return inner if "text" in text else _UNREADABLE
