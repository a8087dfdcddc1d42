"""Writing, for the model, the pieces of Markdown that carry a meaning."""

import re

_BACKTICKS = re.compile(r"`+")
_WORDS_OF_A_LINE = re.compile(r"\S(?:.*\S)?")


def struck(text: str) -> str:
    return _WORDS_OF_A_LINE.sub(r"~~\g<0>~~", text)


def code(text: str) -> str:
    ticks = "`" * (1 + _longest_ticks(text))
    return f"`{text}`" if ticks == "`" else f"{ticks} {text} {ticks}"


def code_block(text: str, language: str) -> str:
    fence, body = "`" * max(3, 1 + _longest_ticks(text)), text.removesuffix("\n")
    return f"{fence}{language}\n{body}\n{fence}"


def quote(text: str) -> str:
    return "\n".join(f"> {line}" for line in text.splitlines())


def link(text: str, target: str) -> str:
    return text if target in ("", text) else f"{text} ({target})"


def button(label: str, target: str) -> str:
    return f"(button: {link(label, target)})"


def table(rows: list[list[str]]) -> str:
    """Return a pipe table, with short rows filled up with empty cells."""
    width = max(map(len, rows), default=0)
    cells = [[" ".join(cell.replace("|", "\\|").split()) for cell in row] for row in rows]
    lines = [f"| {' | '.join(row + [''] * (width - len(row)))} |" for row in cells]
    return "\n".join([*lines[:1], "|" + "---|" * width, *lines[1:]]) if width else ""


def _longest_ticks(text: str) -> int:
    return max(map(len, _BACKTICKS.findall(text)), default=0)
