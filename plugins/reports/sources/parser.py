"""Bytes to blocks. All but plain text goes to a child process, one for a whole batch.

pdfium is not thread-safe, a hostile file can crash or hang a parser, and the libraries' memory
is only given back when their process ends.
"""

import json
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import PurePath
from typing import Any, Literal, Self

import anyio
from anyio.abc import Process

from ....core import Phrase
from ..installing import install_command
from . import phrases
from .blocks import Block, ParsedSource
from .passage import Unreadable

Kind = Literal["text", "CSV", "JSON", "HTML", "PDF", "DOCX", "XLSX", "PPTX"]

SECONDS = 60
COMMAND = [sys.executable, "-P", "-m", f"{__package__}.parser_process"]
_INHERITED = ("HOME", "PYTHONHOME", "PYTHONPATH", "PYTHONUSERBASE", "LD_LIBRARY_PATH")
_SUFFIXES: dict[Kind, tuple[str, ...]] = {
    "text": (".md", ".markdown", ".mdx", ".txt", ".text", ".rst", ".log", ""),
    "CSV": (".csv", ".tsv"),
    "HTML": (".html", ".htm", ".xhtml"),
    "PDF": (".pdf",),
    "DOCX": (".docx",),
    "XLSX": (".xlsx", ".xlsm"),
    "PPTX": (".pptx",),
    "JSON": (".json", ".jsonl", ".ndjson"),
}
_SAVED_AS = {
    **dict.fromkeys((".doc", ".odt", ".rtf", ".wps"), ".docx"),
    **dict.fromkeys((".xls", ".xlsb", ".ods", ".et"), ".xlsx"),
    **dict.fromkeys((".ppt", ".odp", ".dps"), ".pptx"),
}


def kind_of(name: str) -> Kind:
    """Return the format that a file name's suffix implies.

    Raise Unreadable if it is unsupported.
    """
    suffix = PurePath(name).suffix.lower()
    for kind, suffixes in _SUFFIXES.items():
        if suffix in suffixes:
            return kind
    if suffix in _SAVED_AS:
        raise Unreadable(phrases.SAVE_AS, old=suffix, new=_SAVED_AS[suffix])
    raise Unreadable(phrases.UNSUPPORTED)


class Parser:
    """Parses files, using a child process for all but plain text.

    The child parses one file at a time. It starts on first need, and again after a file has crashed
    or hung it. Leaving the ``async with`` block kills it.
    """

    def __init__(self) -> None:
        self._child: Process | None = None
        self._lock = anyio.Lock()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self._stop()

    async def read(self, kind: Kind, data: bytes, charset: str = "") -> ParsedSource:
        """Parse a file's content. Raise Unreadable if that fails or takes too long."""
        if kind == "text":
            return await anyio.to_thread.run_sync(_read_text, data)
        async with self._lock:
            try:
                with anyio.fail_after(SECONDS):
                    answer = await self._ask(kind, data, charset)
            except (OSError, anyio.EndOfStream, anyio.BrokenResourceError) as error:
                await self._stop()
                why = phrases.TOO_SLOW if isinstance(error, TimeoutError) else phrases.CRASHED
                raise Unreadable(why, seconds=SECONDS) from None
        return await anyio.to_thread.run_sync(_parse_answer, kind, answer)

    async def _ask(self, kind: Kind, data: bytes, charset: str) -> bytearray:
        if self._child is None:
            environment = {name: os.environ[name] for name in _INHERITED if name in os.environ}
            with anyio.CancelScope(shield=True):
                self._child = await anyio.open_process(
                    COMMAND, env=environment, stderr=subprocess.DEVNULL, start_new_session=True
                )
        assert self._child and self._child.stdin and self._child.stdout
        await self._child.stdin.send(
            f"{json.dumps([kind, charset, len(data), SECONDS])}\n".encode()
        )
        await self._child.stdin.send(data)
        answer = bytearray()
        while not answer.endswith(b"\n"):
            answer += await self._child.stdout.receive()
        return answer

    async def _stop(self) -> None:
        child, self._child = self._child, None
        if child:
            with suppress(ProcessLookupError):
                child.kill()
            with anyio.move_on_after(5, shield=True):
                await child.aclose()


def _read_text(data: bytes) -> ParsedSource:
    from . import plain  # The idle daemon does without the readers.

    return plain.read(data)


def _parse_answer(kind: Kind, line: bytearray) -> ParsedSource:
    answer: dict[str, Any] = json.loads(line)
    if "missing" in answer:
        raise Unreadable(phrases.NEEDS_EXTRA, kind=kind, command=install_command())
    if "refused" in answer:
        raise _problem(*answer["refused"])
    return _source(answer)


def _source(answer: dict[str, Any]) -> ParsedSource:
    parts = [_source(each) for each in answer.pop("parts")]
    blocks = [
        Block(text, heading, page, is_row)
        for heading, page, group in answer.pop("blocks")
        for text, is_row in group
    ]
    left_out = [_problem(*each) for each in answer.pop("left_out")]
    return ParsedSource(blocks, left_out=left_out, parts=parts, **answer)


def _problem(english: str, chinese: str, fields: dict[str, object]) -> Unreadable:
    return Unreadable(Phrase(english, chinese), **fields)
