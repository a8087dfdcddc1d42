"""What can be seen from outside once the faults have ended."""

import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from .people import Person, ids_in, note_result, result_of
from .stage import Stage

_STALLED_SECONDS = 45
_QUIET_SECONDS = 1.5
_EXIT_SECONDS = 5


def settle(stage: Stage) -> None:
    """Wait until nothing is left to do, or nothing gets done. The checker tells the two apart."""
    least, changed_at = float("inf"), stage.clock
    busy_at = stage.clock
    while stage.clock - busy_at < _QUIET_SECONDS and stage.clock - changed_at < _STALLED_SECONDS:
        if left := _work_left(stage):
            busy_at = stage.clock
        if 0 < left < least:
            least, changed_at = left, stage.clock
        time.sleep(0.25)


def _work_left(stage: Stage) -> int:
    left = len(stage.telegram.updates)
    for node in stage.nodes:
        status = node.ask("/api/status")
        left += sum(status["queue"].values()) + status["outbox"]["waiting"] if status else 1
    return left


def of_conversation(stage: Stage, person: Person) -> dict[str, Any]:
    transcript = next(filter(None, (person.transcript(node, 20) for node in stage.nodes)), [])
    ids = ids_in(transcript)
    for entry in person.sent:
        if person.chat:
            entry["accepted"] = stage.telegram.acknowledged(entry.pop("telegramId"))
        if id := ids.get(entry["mark"]):
            for node in stage.nodes:
                note_result(entry, result_of(node, id, 20))
    shown = [
        {"text": each.text, "earlier": each.earlier, "deleted": each.deleted}
        for each in stage.telegram.messages
        if each.chat == person.chat
    ]
    return {
        "name": person.name,
        "sent": person.sent,
        "transcript": transcript,
        "shown": shown if person.chat else None,
    }


def processes_left(stage: Stage) -> list[str]:
    """Those that the nodes started and that outlived them. Ends the ones that surely are ours."""
    suspects = {each for node in stage.nodes for each in node.offspring}
    # A pi that began in the instant before a kill was never seen below its node.
    suspects |= {each for each in psutil.process_iter() if _works_in(each, stage.marks.parent)}
    deadline = stage.clock + _EXIT_SECONDS
    while (suspects := set(filter(_is_alive, suspects))) and stage.clock < deadline:
        time.sleep(0.1)
    left = []
    for process in suspects:
        with suppress(psutil.NoSuchProcess):
            left.append(f"{process.pid} {process.name()}")
            if any(process in node.offspring for node in stage.nodes):
                process.kill()
    return left


def _works_in(process: psutil.Process, folder: Path) -> bool:
    with suppress(psutil.Error):
        return Path(process.cwd()) == folder
    return False


def _is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return bool(process.is_running() and process.status() != psutil.STATUS_ZOMBIE)
    return False
