"""Faults of storage: the store, the disk and the histories."""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from random import Random

from .model import FILLER, MARK
from .people import Person
from .stage import Facts, Stage

Damage = Callable[[bytes, Random], tuple[bytes, bytes]]
"""Gives what is left of a history, and the lines that have suffered."""

_BACKLOG_SECONDS = 120


def make_store_unwritable(stage: Stage, random: Random) -> Facts:
    seconds = random.uniform(5.5, 7)  # SQLite itself waits 5 s for a lock.
    return _without_store(stage, random, stage.unwritable_store(), seconds)


def restart_database(stage: Stage, random: Random) -> Facts:
    @contextmanager
    def stopped() -> Iterator[None]:
        assert stage.postgres
        stage.postgres.stop()
        yield
        stage.postgres.start()

    return _without_store(stage, random, stopped(), random.uniform(0.5, 2))


def _without_store(
    stage: Stage, random: Random, outage: AbstractContextManager[None], seconds: float
) -> Facts:
    """Meets the messages that are sent during the outage, and that it holds up."""
    with outage:
        marks = [person.say("plain") for person in stage.pair(random)]
        time.sleep(seconds)
        return {"met": sum(not stage.script.requests_for(mark) for mark in marks)}


def fill_disk(stage: Stage, random: Random) -> Facts | None:
    """Fill it while an answer is on its way to a history. Meets the lines that it tears."""
    person, script, disks = random.choice(stage.people), stage.script, stage.disks
    assert disks
    mark = person.say("bulky")
    if not stage.wait_for(lambda: script.requests_for(mark), _BACKLOG_SECONDS):
        return None
    if script.requests_for(mark)[-1]["error"] or not (paths := _histories_of(stage, person)):
        return None
    size = max(len(_read(each)) for each in paths) + len(FILLER) // 2

    def tears() -> bool:
        disks.fill(size)
        return any(_read(each).endswith(FILLER[:10].encode()) for each in paths)

    at = time.time()
    try:
        is_torn = stage.wait_for(tears, 2 * script.long_seconds + 1)
        for each in stage.pair(random):
            each.say("plain")
        stage.wait_for(lambda: disks.fill(size), random.uniform(1, 2))
    finally:
        disks.free()
    return {"at": at, "met": int(is_torn)}


def tear_history(stage: Stage, random: Random) -> Facts | None:
    def tear(data: bytes, random: Random) -> tuple[bytes, bytes]:
        lines = data.splitlines(keepends=True)[-random.randint(1, 3) :]
        lost = b"".join(lines)
        return data[: random.randrange(1, len(lines[0]) - 1) - len(lost)], lost

    return _damage(stage, random, tear)


def corrupt_history(stage: Stage, random: Random) -> Facts | None:
    def change_byte(data: bytes, random: Random) -> tuple[bytes, bytes]:
        lines = data.splitlines(keepends=True)
        line = lines[number := random.randrange(len(lines))]
        # No gateway could notice a changed mark, and the checker would take it for another one.
        marks = MARK.finditer(line.decode("latin-1"))
        spared = {place for each in marks for place in range(each.start(), each.end() + 1)}
        byte = random.choice(b'\0\xff"')
        place = random.choice([n for n, was in enumerate(line) if n not in spared and was != byte])
        lines[number] = line[:place] + bytes([byte]) + line[place + 1 :]
        return b"".join(lines), line

    return _damage(stage, random, change_byte)


def empty_history(stage: Stage, random: Random) -> Facts | None:
    return _damage(stage, random, lambda data, _: (b"", data))


def _damage(stage: Stage, random: Random, damage: Damage) -> Facts | None:
    """Damage every node's copy of a history between two turns, and then use it."""
    person = random.choice(stage.people)

    def strike() -> Facts | None:
        paths, at, marks = _histories_of(stage, person), time.time(), set()
        for path in paths:
            with suppress(FileNotFoundError), path.open("r+b") as file:
                left, suffered = damage(file.read(), random)
                file.seek(0)
                file.write(left)
                file.truncate()
                marks.update(MARK.findall(suffered.decode("latin-1")))
        facts = {"at": at, "met": len(paths), "conversation": person.name, "marks": sorted(marks)}
        return facts if paths else None

    person.say("plain")
    facts = person.between_turns(strike)
    person.say("plain")
    return facts


def _histories_of(stage: Stage, person: Person) -> list[Path]:
    paths = (p for node in stage.nodes for p in node.gateway.home.glob("histor*/*.jsonl"))
    return [each for each in paths if f"\\n{person.name}m".encode() in _read(each)]


def _read(path: Path) -> bytes:
    with suppress(FileNotFoundError):
        return path.read_bytes()
    return b""
