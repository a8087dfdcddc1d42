"""Text from a person at a prompt, or from a pipe."""

import codecs
import io
import sys
from collections.abc import Iterator
from contextlib import suppress

from ...core.config.jsonc import Source
from ..base.errors import GatewayError

LONGEST_LINE = 1_000_000


def whole_input() -> str:
    return Source.decode("standard input", sys.stdin.buffer.read()).text


def input_lines(*, prompt: bool) -> Iterator[str]:
    return _typed() if prompt and sys.stdin.isatty() else _piped()


def _typed() -> Iterator[str]:
    with suppress(ImportError):
        import readline  # noqa: F401 - gives input() editing and history

    with suppress(EOFError):
        while True:
            yield input("> ")
    print()


def _piped() -> Iterator[str]:
    """Yield piped lines as they arrive, so that a program can converse through the pipe."""
    raw = io.BufferedReader(io.FileIO(sys.stdin.fileno(), closefd=False))
    if not (start := raw.peek(2)):
        return  # A terminal gives the end of input only once.
    is_wide = start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = io.TextIOWrapper(raw, "utf-16" if is_wide else "utf-8-sig")
    try:
        while line := text.readline(LONGEST_LINE + 2):
            if len(line := line.removesuffix("\n")) > LONGEST_LINE:
                raise GatewayError(f"a line of the input has over {LONGEST_LINE:,} characters")
            yield line
    except UnicodeError:
        raise GatewayError("the input is neither UTF-8 nor UTF-16; save it as UTF-8") from None
