"""The program that parses files, away from the daemon.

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
from importlib import import_module
from itertools import groupby

from . import phrases
from .blocks import ParsedSource
from .passage import Unreadable

_MAX_MEMORY = 2 * 2**30
_READERS = {
    "CSV": "delimited",
    "JSON": "json_values",
    "HTML": "markup",
    "PDF": "pdf",
    "DOCX": "word",
    "XLSX": "excel",
    "PPTX": "slides",
}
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
        return _source_json(_read(kind, charset, data))
    except Unreadable as error:
        problem = error
    except ImportError:
        return {"missing": True}
    except MemoryError:
        problem = Unreadable(phrases.TOO_MUCH_MEMORY)
    except RecursionError:
        problem = Unreadable(phrases.TOO_DEEP)
    except Exception:  # The libraries raise anything at all for a damaged file.
        problem = Unreadable(phrases.DAMAGED, kind=kind)
    return {"refused": _problem_json(problem)}


def _source_json(parsed: ParsedSource) -> dict[str, object]:
    left_out, parts = map(_problem_json, parsed.left_out), map(_source_json, parsed.parts)
    # A long table would otherwise repeat its heading for each of a million rows.
    groups = groupby(parsed.blocks, lambda block: (block.heading, block.page))
    blocks = [(*place, [(each.text, each.is_row) for each in group]) for place, group in groups]
    return vars(parsed) | {"blocks": blocks, "left_out": list(left_out), "parts": list(parts)}


def _problem_json(problem: Unreadable) -> list[object]:
    return [problem.why.en, problem.why.zh, problem.fields]


def _read(kind: str, charset: str, data: bytes) -> ParsedSource:
    read = import_module(f".{_READERS[kind]}", __package__).read
    parsed: ParsedSource = read(data, charset) if kind == "HTML" else read(data)
    return parsed


if __name__ == "__main__":
    main()
