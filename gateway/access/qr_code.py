"""Drawing a QR code in a terminal."""

import locale
import os
from typing import TextIO

import segno

# A camera needs dark on light, whatever the terminal's theme. Themes leave these two colours alone.
_BLACK_ON_WHITE, _RESET = "\x1b[38;5;16;48;5;231m", "\x1b[0m"
_BACKGROUNDS = ("\x1b[48;5;231m", "\x1b[48;5;16m")
_HALF_BLOCKS = " ▄▀█"
_MARGINS = (4, 2, 1)  # The standard asks for four modules, and cameras make do with fewer.


def qr_lines(link: str, stream: TextIO) -> list[str]:
    """Draw a link's QR code. There are no lines for a terminal that cannot show it whole."""
    code = segno.make_qr(link, error="l")
    # In the C locale Python writes UTF-8 all the same, which the terminal may not read.
    encodings = (stream.encoding, locale.getencoding())
    has_blocks = all(each.lower().replace("-", "") == "utf8" for each in encodings)
    columns = (stream.isatty() and os.get_terminal_size(stream.fileno()).columns) or 80
    for margin in () if os.environ.get("TERM") == "dumb" else _MARGINS:
        rows = [list(row) for row in code.matrix_iter(border=margin)]
        if len(rows) * (1 if has_blocks else 2) <= columns:
            return _in_half_blocks(rows) if has_blocks else _in_spaces(rows)
    return []


def _in_half_blocks(rows: list[list[int]]) -> list[str]:
    pairs = zip(rows[::2], [*rows[1::2], [0] * len(rows)], strict=True)
    lines = ("".join(_HALF_BLOCKS[2 * a + b] for a, b in zip(*e, strict=True)) for e in pairs)
    return [_BLACK_ON_WHITE + line + _RESET for line in lines]


def _in_spaces(rows: list[list[int]]) -> list[str]:
    return ["".join(f"{_BACKGROUNDS[dark]}  " for dark in row) + _RESET for row in rows]
