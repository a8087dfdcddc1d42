"""Faults of the model and its provider. Those that depend on a message hit both channels."""

import time
from collections.abc import Callable
from random import Random
from typing import Any

from pi_gateway.gateway.testing import Fail, Say

from .record import LOOP_CALLS
from .stage import Facts, Stage

_PASSING_ERRORS = (Fail(500), Fail(429), Say(["[NO", "_RE"], pause=0.05, cut=True))
_REQUEST_SECONDS = 30


def fail_provider(stage: Stage, random: Random) -> Facts:
    """The next few requests fail, whoever makes them."""
    errors, planned = stage.script.errors, random.sample(_PASSING_ERRORS * 2, 6)
    errors.extend(planned)
    for person in stage.pair(random):
        person.say("plain")
    stage.wait_for(lambda: not errors, _REQUEST_SECONDS)
    met = len(planned) - len(errors)
    errors.clear()
    return {"met": met}


def take_provider_down(stage: Stage, random: Random) -> Facts:
    """Every request fails, until a few seconds after the first."""
    script, before = stage.script, len(stage.script.histories)

    def met() -> int:
        return sum(each["error"] == 503 for each in script.histories[before:])

    script.is_down = True
    for person in stage.pair(random):
        person.say("plain")
    stage.wait_for(met, _REQUEST_SECONDS)
    time.sleep(random.uniform(0.5, 1) * script.long_seconds)
    script.is_down = False
    return {"met": met()}


def hang_provider(stage: Stage, random: Random) -> Facts:
    return _provoke(stage, random, ["hang-once"], lambda request: request["error"] == "hang")


def hang_every_try(stage: Stage, random: Random) -> Facts:
    """A chat waits half a minute before it is clear that the provider is not to blame."""
    return _provoke(stage, random, ["hang"], lambda request: request["error"] == "hang")


def refuse_message(stage: Stage, random: Random) -> Facts:
    return _provoke(stage, random, ["refused"], _is_refused)


def refuse_result(stage: Stage, random: Random) -> Facts:
    return _provoke(stage, random, ["refused-result"], _is_refused)


def refuse_history(stage: Stage, random: Random) -> Facts:
    """A message is answered, and refused from then on. The next fails, and the third must not."""
    return _provoke(stage, random, ["refused-later", "plain", "plain"], _is_refused)


def loop_model(stage: Stage, random: Random) -> Facts:
    return _provoke(stage, random, ["loop"], lambda each: each["results"] >= LOOP_CALLS["loop"])


def flood_chat(stage: Stage, random: Random) -> Facts:
    return _provoke(stage, random, ["flood"], lambda each: each["results"] >= LOOP_CALLS["flood"])


def _is_refused(request: dict[str, Any]) -> bool:
    return bool(request["error"] == "refused")


def _provoke(
    stage: Stage, random: Random, kinds: list[str], is_hit: Callable[[dict[str, Any]], bool]
) -> Facts:
    """Send these kinds of message on each channel. Meets the conversations that the model fails."""
    said = {person: [person.say(kind) for kind in kinds] for person in stage.pair(random)}
    for person, marks in said.items():
        person.wait_for_outcome(marks[-1])
    hit = (any(map(is_hit, stage.script.requests_for(*marks))) for marks in said.values())
    return {"met": sum(hit)}
