"""The program that parses PDF, DOCX and HTML, away from the daemon.

A job is a JSON line ``[kind, charset, size, seconds]`` and then that many bytes. Its answer is a
JSON line.
"""

import json
import os
import queue
import resource
import signal
import sys
import threading
from contextlib import suppress

from . import phrases
from .blocks import ParsedSource
from .passage import Unreadable

_MAX_MEMORY = 2 * 2**30
_Job = tuple[str, str, bytes, int]


def main() -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(ValueError, OSError):  # macOS refuses.
        resource.setrlimit(resource.RLIMIT_AS, (_MAX_MEMORY, _MAX_MEMORY))
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # What a library prints must not pass for an answer.
    jobs: queue.Queue[_Job] = queue.Queue(1)
    threading.Thread(target=_receive, args=[jobs], daemon=True).start()
    while True:
        kind, charset, data, seconds = jobs.get()
        # Ends this process even if the daemon is gone and C code keeps the other thread waiting.
        signal.alarm(seconds + 5)
        print(json.dumps(_answer(kind, charset, data)), file=answers, flush=True)
        signal.alarm(0)


def _receive(jobs: queue.Queue[_Job]) -> None:
    """Queue the jobs from standard input. Exit when it closes, as it does if the daemon dies."""
    try:
        while line := sys.stdin.buffer.readline():
            kind, charset, size, seconds = json.loads(line)
            jobs.put((kind, charset, sys.stdin.buffer.read(size), seconds))
    finally:
        os._exit(0)


def _answer(kind: str, charset: str, data: bytes) -> dict[str, object]:
    try:
        return vars(_read(kind, charset, data))
    except Unreadable as error:
        why, fields = error.why, error.fields
    except ImportError:
        return {"missing": True}
    except Exception:  # The libraries raise anything at all for a damaged file.
        why, fields = phrases.DAMAGED, {"kind": kind}
    return {"why": [why.en, why.zh], "fields": fields}


def _read(kind: str, charset: str, data: bytes) -> ParsedSource:
    if kind == "PDF":
        from . import pdf

        return pdf.read(data)
    if kind == "DOCX":
        from . import word

        return word.read(data)
    from . import markup

    return markup.read(data, charset)


if __name__ == "__main__":
    main()
