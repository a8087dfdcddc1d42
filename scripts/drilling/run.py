"""One drill, from the first start to the record."""

import signal
import time
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from random import Random
from typing import Any

from . import evidence
from .node import Node
from .plan import Planned, plan
from .stage import Facts, Stage, staged
from .tracks import HOST_TRACK, TRACKS, Schedule, inflict, schedule

_MESSAGES_A_SECOND = 14
_LONG_ANSWER_SECONDS = (1.5, 6)


def run(
    folder: Path,
    *,
    nodes: int,
    seed: int,
    messages: int,
    conversations: int,
    faults: Collection[str],
    may_mount: bool,
    sabotage: bool,
) -> dict[str, Any]:
    """The seed fixes the plan and the faults. Which turn a fault hits is up to the machine."""
    seconds = messages / _MESSAGES_A_SECOND
    tracks = [
        schedule([f for f in track if f.__name__ in faults], Random(f"{seed} {number}"), seconds)
        for number, track in enumerate(TRACKS)
    ]
    # Each fault of a host brings a message from everyone. Those may be half of all messages.
    rushes = sum(fault in HOST_TRACK for track in tracks for _, fault in track)
    usual = max(messages - rushes * conversations, messages // 2, conversations)
    planned = plan(Random(seed), usual, conversations, seconds)
    shortest, longest = _LONG_ANSWER_SECONDS
    with staged(
        folder,
        nodes,
        conversations,
        long_seconds=min(max(seconds / 8, shortest), longest),
        disk_megabytes=64 + messages // 32 if "fill_disk" in faults else None,
        may_mount=may_mount,
        sabotage=sabotage,
    ) as stage:
        with ThreadPoolExecutor() as threads:
            list(threads.map(Node.start, stage.nodes))
        stage.began = time.monotonic()
        inflicted = _play(stage, planned, tracks, seed)
        evidence.settle(stage)
        took = stage.clock
        seen = [evidence.of_conversation(stage, person) for person in stage.people]
        with ThreadPoolExecutor() as threads:
            list(threads.map(lambda node: node.stop(signal.SIGTERM), stage.nodes))
        return {
            "nodes": nodes,
            "seed": seed,
            "seconds": took,
            "disk": stage.disks.name if stage.disks else "not tried",
            "planned": [fault.__name__ for track in tracks for _, fault in track],
            "faults": inflicted,
            "crowd": stage.crowd,
            "conversations": seen,
            "histories": stage.script.histories,
            "toolRuns": stage.marks.read_text().split(),
            "rateLimited": stage.telegram.refusals,
            "crashes": [crash for node in stage.nodes for crash in node.crashes],
            "processesLeft": evidence.processes_left(stage),
            "secrets": [
                stage.telegram.token,
                stage.nodes[0].gateway.config["gateway"]["auth"]["token"],
            ],
            "logs": {node.name: node.gateway.log for node in stage.nodes},
        }


def _play(stage: Stage, planned: list[Planned], tracks: list[Schedule], seed: int) -> list[Facts]:
    """Send every message, the last ones after the faults. Return the faults as they came."""
    with ThreadPoolExecutor(len(tracks)) as threads:
        try:
            troubles = [
                threads.submit(inflict, stage, track, Random(f"{seed} track {n}"))
                for n, track in enumerate(tracks)
            ]
            for message in planned:
                stage.wait_until(message.at)
                stage.people[message.conversation].say(message.kind, repeated=message.repeated)
            inflicted = [fault for each in troubles for fault in each.result()]
            for person in stage.people:
                person.say("last")
            for person in stage.people:
                person.finish()
            return sorted(inflicted, key=lambda fault: fault["at"])
        finally:
            stage.over.set()
