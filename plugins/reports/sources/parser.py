"""Bytes to blocks. PDF, DOCX and HTML go to a child process, one for a whole batch.

pdfium is not thread-safe, a hostile file can crash or hang a parser, and the libraries' memory
is only given back when their process ends.
"""

import json
import os
import shlex
import subprocess
import sys
from contextlib import suppress
from pathlib import PurePath
from typing import Any, Literal, Self

import anyio
from anyio.abc import Process

from ....core import Phrase
from . import phrases
from .blocks import Block, ParsedSource
from .passage import Unreadable
from .plain import read_csv, read_text

Kind = Literal["text", "CSV", "HTML", "PDF", "DOCX"]

SECONDS = 60
COMMAND = [sys.executable, "-P", "-m", f"{__package__}.parser_process"]
_INHERITED = ("HOME", "PYTHONHOME", "PYTHONPATH", "PYTHONUSERBASE", "LD_LIBRARY_PATH")
_PACKAGES = ("pypdfium2", "python-docx", "trafilatura")
_SUFFIXES: dict[Kind, tuple[str, ...]] = {
    "text": (".md", ".markdown", ".mdx", ".txt", ".text", ".rst", ".log", ""),
    "CSV": (".csv", ".tsv"),
    "HTML": (".html", ".htm", ".xhtml"),
    "PDF": (".pdf",),
    "DOCX": (".docx",),
}


def kind_of(name: str) -> Kind:
    """Return the format that a file name's suffix implies.

    Raise Unreadable if it is unsupported.
    """
    for kind, suffixes in _SUFFIXES.items():
        if PurePath(name).suffix.lower() in suffixes:
            return kind
    raise Unreadable(phrases.UNSUPPORTED)


class Parser:
    """Parses files, using a child process for PDF, DOCX and HTML.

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
        if kind in ("text", "CSV"):
            return await anyio.to_thread.run_sync(read_csv if kind == "CSV" else read_text, data)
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


def _parse_answer(kind: Kind, line: bytearray) -> ParsedSource:
    answer: dict[str, Any] = json.loads(line)
    if "missing" in answer:
        command = shlex.join([sys.executable, "-m", "pip", "install", *_PACKAGES])
        raise Unreadable(phrases.NEEDS_EXTRA, kind=kind, command=command)
    if "why" in answer:
        raise Unreadable(Phrase(*answer["why"]), **answer["fields"])
    return ParsedSource([Block(*each) for each in answer.pop("blocks")], **answer)
