"""Markdown for a terminal: read by the gateway's parser, and drawn by rich."""

from collections.abc import Iterator
from typing import ClassVar, Self

from markdown_it.token import Token
from rich.console import Console, ConsoleOptions, RenderableType, RenderResult
from rich.markdown import ListItem, Markdown, MarkdownElement, TableElement
from rich.table import Table
from rich.text import Text

from ...core import printable
from ...core.text.parser import is_whole, parser


def for_terminal(markdown: str) -> RenderableType:
    """Return Markdown as something to print, which says what a chat would show."""
    markdown = printable(markdown)
    if not is_whole(tokens := parser.parse(markdown)):
        return Text(markdown)
    for token in tokens:
        token.children = token.children and list(_spelled_out(token.children))
    drawn = _Markdown("")
    drawn.parsed = tokens
    return drawn


def _spelled_out(tokens: list[Token]) -> Iterator[Token]:
    """Keep line breaks, and write out the addresses of links and pictures."""
    address, label = "", ""
    for token in tokens:
        match token.type:
            case "softbreak":
                yield Token("hardbreak", "br", 0)
            case "link_open":
                address, label = token.meta["address"], ""
            case "link_close":
                if label != address.removeprefix("mailto:"):
                    yield Token("text", "", 0, content=f" ({address})")
            case "image":
                yield from _spelled_out(token.children or [])
                yield Token("text", "", 0, content=f" ({token.meta['address']})")
            case _:
                label += token.content
                yield token


class _OwnNumber(ListItem):
    """An item that shows its writer's number. rich would count from the first."""

    number = 0

    @classmethod
    def create(cls, markdown: Markdown, token: Token) -> Self:
        item = cls()
        item.number = int(token.info or 0)
        return item

    def render_number(
        self, console: Console, options: ConsoleOptions, number: int, last_number: int
    ) -> RenderResult:
        return super().render_number(console, options, self.number, max(self.number, last_number))


class _WholeCells(TableElement):
    """A table that folds a long word. rich would cut it short."""

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for table in super().__rich_console__(console, options):
            for column in table.columns if isinstance(table, Table) else ():
                column.overflow = "fold"
            yield table


class _Markdown(Markdown):
    elements: ClassVar[dict[str, type[MarkdownElement]]] = Markdown.elements | {
        "list_item_open": _OwnNumber,
        "table_open": _WholeCells,
    }
