"""When things go wrong. Faults in one track follow each other, and the tracks overlap."""

import time
from collections.abc import Callable, Sequence
from random import Random

from . import disk_faults, faults, provider_faults
from .stage import Facts, Stage

Fault = Callable[[Stage, Random], Facts | None]
"""Returns how much it has ``met``, and any other facts. None means that it has done nothing."""
Schedule = list[tuple[float, Fault]]

HOST_TRACK: list[Fault] = [
    faults.kill_host,
    faults.kill_host,
    faults.freeze_host_briefly,
    faults.freeze_host_for_long,
]
TRACKS: list[list[Fault]] = [
    HOST_TRACK,
    [
        faults.kill_node,
        faults.kill_node,
        faults.freeze_node_briefly,
        faults.freeze_node_for_long,
        faults.suspend_node,
    ],
    [disk_faults.make_store_unwritable, disk_faults.restart_database, disk_faults.fill_disk],
    [faults.edit_prompt, faults.edit_channel, faults.break_config],
    [provider_faults.fail_provider, provider_faults.take_provider_down],
    # Each of these waits for a conversation, which would hold up the rest of a track.
    [faults.limit_rate],
    [disk_faults.tear_history],
    [disk_faults.corrupt_history],
    [disk_faults.empty_history],
    [provider_faults.hang_provider],
    [provider_faults.hang_every_try],
    [provider_faults.refuse_message],
    [provider_faults.refuse_result],
    [provider_faults.refuse_history],
    [provider_faults.loop_model],
    [provider_faults.flood_chat],
]
NAMES = list(dict.fromkeys(fault.__name__ for track in TRACKS for fault in track))

_ROUND_SECONDS = 70
_TRIES = 6


def schedule(track: Sequence[Fault], random: Random, seconds: float) -> Schedule:
    """Spread a track over that time, each fault at least once."""
    rounds = max(round(seconds / _ROUND_SECONDS), 1)
    faults = [fault for _ in range(rounds) for fault in random.sample(track, len(track))]
    return [
        ((slot + random.uniform(0.1, 0.6)) * seconds / len(faults), fault)
        for slot, fault in enumerate(faults)
    ]


def inflict(stage: Stage, faults: Schedule, random: Random) -> list[Facts]:
    """Return what was done, from when and until when. A fault that meets nothing is repeated."""
    done = []
    for at, fault in faults:
        for tried in range(_TRIES):
            if not stage.wait_until(at):
                return done
            begun = {"fault": fault.__name__, "at": time.time()}
            if facts := fault(stage, random):
                done.append(begun | facts | {"until": time.time()})
                if facts["met"]:
                    break
            at = stage.clock + tried  # Whatever was in its way may need a moment to pass.
    return done
