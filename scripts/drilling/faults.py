"""Faults of the daemons, their hosts, the config and the channel."""

import signal
import time
from collections.abc import Callable
from contextlib import suppress
from random import Random

import psutil

from .node import Node, freeze
from .stage import PATIENCE_SECONDS, Facts, Stage

_CROWD_SECONDS = 8
_NOTICE_SECONDS = 15
_TAKEN_FOR_DEAD_SECONDS = 12


def kill_node(stage: Stage, random: Random) -> Facts | None:
    def restart(node: Node) -> None:
        node.stop(signal.SIGKILL)
        node.start()

    return _strike_node(stage, random, restart)


def freeze_node_briefly(stage: Stage, random: Random) -> Facts | None:
    seconds = random.uniform(0.5, 2)
    return _strike_node(stage, random, lambda node: freeze(node.processes()[:1], seconds))


def freeze_node_for_long(stage: Stage, random: Random) -> Facts | None:
    """The daemon stands still, while its pi goes on."""
    return _strike_node(stage, random, lambda node: freeze(node.processes()[:1], _long(stage)))


def suspend_node(stage: Stage, random: Random) -> Facts | None:
    """The daemon and its pi stand still together, as on a machine that sleeps."""
    return _strike_node(stage, random, lambda node: freeze(node.processes(), _long(stage)))


def _long(stage: Stage) -> float:
    """Until the others have taken over or, if there are none, the node's timers have run out."""
    return _TAKEN_FOR_DEAD_SECONDS if len(stage.nodes) > 1 else PATIENCE_SECONDS + 1


def _strike_node(stage: Stage, random: Random, strike: Callable[[Node], None]) -> Facts | None:
    """Wait until the model is in the middle of an answer, and then take the busiest node."""
    running: dict[Node, int] = {}

    def is_answering() -> bool:
        if stage.script.streams_until > time.monotonic():
            running.update({node: sum(turns for turns, _ in node.hosts()) for node in stage.nodes})
        return any(running.values())

    for person in stage.pair(random):
        person.say("long")
    if not stage.wait_for(is_answering, _NOTICE_SECONDS):
        return None
    node, at = max(running, key=running.__getitem__), time.time()
    strike(node)
    return {"at": at, "met": running[node]}


def kill_host(stage: Stage, random: Random) -> Facts | None:
    return _strike_host(stage, psutil.Process.kill)


def freeze_host_briefly(stage: Stage, random: Random) -> Facts | None:
    """For less than it takes to give the host up, though perhaps longer than a turn's patience."""
    seconds = random.uniform(1, PATIENCE_SECONDS + 2)
    return _strike_host(stage, lambda host: freeze([host], seconds))


def freeze_host_for_long(stage: Stage, random: Random) -> Facts | None:
    return _strike_host(stage, lambda host: freeze([host], _TAKEN_FOR_DEAD_SECONDS))


def _strike_host(stage: Stage, strike: Callable[[psutil.Process], None]) -> Facts | None:
    """Have everyone ask for a long answer, wait a while for a crowd, and take the busiest host."""
    for person in stage.people:
        person.say("long")
    patience = stage.clock + _CROWD_SECONDS
    while stage.clock < patience + _NOTICE_SECONDS and not stage.over.wait(0.1):
        turns, pid = max((host for node in stage.nodes for host in node.hosts()), default=(0, 0))
        if turns and (turns >= stage.crowd or stage.clock > patience):
            with suppress(psutil.NoSuchProcess):
                at = time.time()
                strike(psutil.Process(pid))
                return {"at": at, "met": turns}
    return None


def edit_prompt(stage: Stage, random: Random) -> Facts:
    """Every host has to be replaced."""
    prompt = f"Edition {random.randrange(10**6)}."
    for node in stage.nodes:
        node.gateway.config["agent"]["appendSystemPrompt"] = prompt
    return _write_config(stage, "the config was reloaded")


def edit_channel(stage: Stage, random: Random) -> Facts:
    """The channel has to be replaced."""
    megabytes = random.uniform(1, 20)
    for node in stage.nodes:
        node.gateway.config["channels"]["telegram"]["mediaMaxMb"] = megabytes
    return _write_config(stage, "the config was reloaded")


def break_config(stage: Stage, random: Random) -> Facts:
    text = random.choice(['{"agent": {', '{"agent": {"pool": {"max": 0}}}', '{"agnet": {}}'])
    facts = _write_config(stage, "the config was not applied", text)
    time.sleep(1)
    _write_config(stage, "the config was reloaded")
    return facts


def _write_config(stage: Stage, logged: str, text: str | None = None) -> Facts:
    """Meets the nodes that log these words of it. One that is just starting does not."""
    stage.wait_for(lambda: any(node.ask("/api/status") for node in stage.nodes), _NOTICE_SECONDS)
    before = {node: node.gateway.log.count(logged) for node in stage.nodes}

    def met() -> int:
        return sum(node.gateway.log.count(logged) > count for node, count in before.items())

    for node in stage.nodes:
        node.write_config(text)
    stage.wait_for(met, 4)
    return {"met": met()}


def limit_rate(stage: Stage, random: Random) -> Facts:
    chats, before = [each for each in stage.people if each.chat], stage.telegram.refusals
    limited = random.sample(chats, len(chats) // 2 or 1)
    for person in limited:
        stage.telegram.limit_rate(person.chat, random.uniform(1, 4))
    limited[0].say("plain")
    stage.telegram.hang_up()
    stage.wait_for(lambda: stage.telegram.refusals > before, _NOTICE_SECONDS)
    return {"met": stage.telegram.refusals - before}
