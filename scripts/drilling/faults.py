"""What goes wrong. Faults in one track follow each other, and the tracks overlap."""

import signal
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from random import Random
from typing import Any

import psutil

from pi_gateway.gateway.testing import Fail, Say

from .node import freeze
from .stage import PATIENCE_SECONDS, Stage

Facts = dict[str, Any]
Fault = Callable[[Stage, Random], Facts | None]
Schedule = list[tuple[float, Fault]]

_ROUND_SECONDS = 70
_CROWD_SECONDS = 8
_TAKEN_FOR_DEAD_SECONDS = 12
_PROVIDER_ERRORS = (Fail(500), Fail(429), Fail(400), Say(["[NO", "_RE"], pause=0.05, cut=True))


def kill_node(stage: Stage, random: Random) -> None:
    node = random.choice(stage.nodes)
    node.stop(signal.SIGKILL)
    node.start()


def freeze_node_briefly(stage: Stage, random: Random) -> None:
    random.choice(stage.nodes).freeze(random.uniform(0.5, 2))


def freeze_node_for_long(stage: Stage, random: Random) -> None:
    """Until the others have taken over or, if there are none, its own timers have run out."""
    seconds = _TAKEN_FOR_DEAD_SECONDS if len(stage.nodes) > 1 else PATIENCE_SECONDS + 1
    random.choice(stage.nodes).freeze(seconds)


def kill_host(stage: Stage, random: Random) -> Facts:
    return _strike_host(stage, psutil.Process.kill)


def freeze_host_briefly(stage: Stage, random: Random) -> Facts:
    """For less than it takes to give the host up, though perhaps longer than a turn's patience."""
    seconds = random.uniform(1, PATIENCE_SECONDS + 2)
    return _strike_host(stage, lambda host: freeze(host, seconds))


def freeze_host_for_long(stage: Stage, random: Random) -> Facts:
    return _strike_host(stage, lambda host: freeze(host, _TAKEN_FOR_DEAD_SECONDS))


def _strike_host(stage: Stage, strike: Callable[[psutil.Process], None]) -> Facts:
    """Wait a while for a host with a crowd of turns, and then take the busiest."""
    patience, give_up = stage.clock + _CROWD_SECONDS, stage.clock + 60
    while stage.clock < give_up:
        turns, pid = max((host for node in stage.nodes for host in node.hosts()), default=(0, 0))
        if pid and (turns >= stage.crowd or stage.clock > patience):
            with suppress(psutil.NoSuchProcess):
                at = time.time()
                strike(psutil.Process(pid))
                return {"at": at, "turns": turns}
        time.sleep(0.1)
    raise TimeoutError("no node has had a pi for a minute")


def make_store_unwritable(stage: Stage, random: Random) -> None:
    with stage.unwritable_store():
        time.sleep(random.uniform(5.5, 7))  # SQLite itself waits 5 s for a lock.


def restart_database(stage: Stage, random: Random) -> None:
    assert stage.postgres
    stage.postgres.stop()
    time.sleep(random.uniform(0.5, 2))
    stage.postgres.start()


def edit_prompt(stage: Stage, random: Random) -> None:
    """Every host has to be replaced."""
    prompt = f"Edition {random.randrange(10**6)}."
    for node in stage.nodes:
        node.gateway.config["agent"]["appendSystemPrompt"] = prompt
        node.write_config()


def edit_channel(stage: Stage, random: Random) -> None:
    """The channel has to be replaced."""
    megabytes = random.uniform(1, 20)
    for node in stage.nodes:
        node.gateway.config["channels"]["telegram"]["mediaMaxMb"] = megabytes
        node.write_config()


def break_config(stage: Stage, random: Random) -> None:
    text = random.choice(['{"agent": {', '{"agent": {"pool": {"max": 0}}}', '{"agnet": {}}'])
    for node in stage.nodes:
        node.write_config(text)
    time.sleep(1.5)
    for node in stage.nodes:
        node.write_config()


def fail_provider(stage: Stage, random: Random) -> None:
    stage.script.errors.extend(random.sample(_PROVIDER_ERRORS * 2, 2 * len(_PROVIDER_ERRORS)))


def limit_rate(stage: Stage, random: Random) -> None:
    chats = stage.nodes[0].gateway.config["channels"]["telegram"]["allowFrom"]
    for chat in random.sample(chats, len(chats) // 2 or 1):
        stage.telegram.limit_rate(chat, random.uniform(1, 4))
    stage.telegram.hang_up()


HOST_TRACK: list[Fault] = [kill_host, kill_host, freeze_host_briefly, freeze_host_for_long]


def other_tracks(nodes: int) -> list[list[Fault]]:
    return [
        [kill_node, kill_node, freeze_node_briefly, freeze_node_for_long],
        [make_store_unwritable, *([restart_database] if nodes > 1 else [])],
        [edit_prompt, edit_channel, break_config, fail_provider, limit_rate],
    ]


def schedule(track: Sequence[Fault], random: Random, seconds: float) -> Schedule:
    """Spread a track over that time, each fault at least once."""
    rounds = max(round(seconds / _ROUND_SECONDS), 1)
    faults = [fault for _ in range(rounds) for fault in random.sample(track, len(track))]
    return [
        ((slot + random.uniform(0.1, 0.6)) * seconds / len(faults), fault)
        for slot, fault in enumerate(faults)
    ]


def inflict(stage: Stage, faults: Schedule, random: Random) -> list[Facts]:
    """Return what was done, from when and until when."""
    done = []
    for at, fault in faults:
        if not stage.wait_until(at):
            break
        begun = {"fault": fault.__name__, "at": time.time()}
        done.append(begun | (fault(stage, random) or {}) | {"until": time.time()})
    return done
