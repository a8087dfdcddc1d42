"""One drill, from the first start to the record."""

import signal
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from random import Random
from typing import Any

from . import evidence, faults
from .node import Node
from .people import talk
from .plan import Conversation, plan
from .stage import Stage, staged

_MESSAGES_A_SECOND = 14
_SHORTEST_SECONDS = 12
_LONGEST_ANSWER_SECONDS = 6


def run(
    folder: Path, *, nodes: int, seed: int, messages: int, conversations: int, sabotage: bool
) -> dict[str, Any]:
    """The seed fixes the plan and the faults. Which turn a fault hits is up to the machine."""
    seconds = max(messages / _MESSAGES_A_SECOND, _SHORTEST_SECONDS)
    tracks = [
        faults.schedule(track, Random(f"{seed} {number}"), seconds)
        for number, track in enumerate([faults.HOST_TRACK, *faults.other_tracks(nodes)])
    ]
    # Each fault of a host comes with a rush, for as long as they take up under half the messages.
    rushes = [at for at, _ in tracks[0]][: messages // 2 // conversations]
    everyone = plan(Random(seed), messages, conversations, seconds, rushes)
    crowd, long_seconds = conversations // 4, min(seconds / 8, _LONGEST_ANSWER_SECONDS)
    chats = [each.chat for each in everyone if each.chat]
    with staged(folder, nodes, chats, crowd, long_seconds, sabotage=sabotage) as stage:
        with ThreadPoolExecutor() as threads:
            list(threads.map(Node.start, stage.nodes))
        stage.began = time.monotonic()
        sent, inflicted = _play(stage, everyone, tracks, seed)
        evidence.settle(stage)
        took = stage.clock
        seen = [evidence.of_conversation(stage, *pair) for pair in zip(everyone, sent, strict=True)]
        with ThreadPoolExecutor() as threads:
            list(threads.map(lambda node: node.stop(signal.SIGTERM), stage.nodes))
        return {
            "nodes": nodes,
            "seed": seed,
            "seconds": took,
            "faults": inflicted,
            "crowd": crowd,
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


def _play(
    stage: Stage, everyone: list[Conversation], tracks: list[faults.Schedule], seed: int
) -> tuple[list[Any], list[Any]]:
    """What each conversation sent, and the faults in the order in which they came."""
    with ThreadPoolExecutor(len(everyone) + len(tracks)) as threads:
        try:
            talks = [
                threads.submit(talk, stage, each, Random(f"{seed} {each.name}"))
                for each in everyone
            ]
            troubles = [
                threads.submit(faults.inflict, stage, track, Random(f"{seed} track {n}"))
                for n, track in enumerate(tracks)
            ]
            inflicted = [fault for each in troubles for fault in each.result()]
            return [each.result() for each in talks], sorted(inflicted, key=lambda f: f["at"])
        finally:
            stage.over.set()
