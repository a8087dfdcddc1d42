"""Whether a drill's record holds a cause for a bad ending, a notice or a gap in a history."""

import math
import re
from collections.abc import Iterator

from .record import BAD, GOOD, LEFT_OUT, LOOP_CALLS, LOST, WAITING, Json, Turn

_CRASHES = ("kill_node", "kill_host", "freeze_host_for_long")
# These cost a node its claims, so that another takes its turns up as after a crash.
_CLUSTER_CRASHES = ("freeze_node_for_long", "suspend_node", "restart_database")
_TOOL_KINDS = ("tool", "send", "refused-result", *LOOP_CALLS)
# pi calls a failing model this many times, and a turn is run as often before it is given up.
_TRIES = 4
# A chat gives up on a request that has hung so often, while the provider answered others.
_HANGS = 3
# The model may get to a request just after its pi has died.
_SLACK_SECONDS = 1
_EXCHANGES_LEFT_OUT = {
    "the last exchange": 1,
    "the last eight exchanges": 8,
    "the conversation so far": math.inf,
}


def explains_ending(record: Json, turn: Turn) -> bool:
    """Whether the faults that met this very turn may end it so, and with those words."""
    if not turn.entries:
        return False
    if turn.outcome == "stopped":
        is_loop = turn.tool_calls >= LOOP_CALLS.get(turn.kind, math.inf)
        return is_loop and bool(turn.notices("the agent kept"))
    return (
        _was_refused(turn)
        or provider_gave_out(turn)
        or (_is_outage_cut_short(record, turn) and _failed_for_outage(turn))
        or _met_full_disk(record, turn)
        or _crashed(record, turn)
    )


def _was_refused(turn: Turn) -> bool:
    """Something earlier that is refused may cost one message, but not the next as well."""

    def ended_so(turn: Turn | None) -> bool:
        return bool(turn and turn.errors[-1:] == ["refused"] and turn.notices("failed.* refused"))

    if not ended_so(turn):
        return False
    return turn.mark in turn.requests[len(turn.errors) - 1]["refused"] or not ended_so(
        turn.previous
    )


def provider_gave_out(turn: Turn) -> bool:
    """Whether an outage or a hang has ended the turn. A chat waits, unless a tool has run."""
    if turn.errors[-1:] == ["hang"]:
        is_hopeless = not _may_wait(turn) or turn.errors.count("hang") >= _HANGS
        return is_hopeless and bool(turn.notices("failed.* did not respond"))
    return _failed_for_outage(turn) and _is_outage(turn.errors[-_TRIES:])


def _may_wait(turn: Turn) -> bool:
    return turn.conversation["shown"] is not None and not turn.tool_calls


def _failed_for_outage(turn: Turn) -> bool:
    is_told = bool(turn.notices("failed.* provider is (not available|limiting)"))
    return is_told and not _may_wait(turn)


def _is_outage_cut_short(record: Json, turn: Turn) -> bool:
    """Whether the turn met a failing provider, though its own requests show fewer than four."""
    return _check_met_outage(record, turn) or _failed_on_full_disk(record, turn)


def _failed_on_full_disk(record: Json, turn: Turn) -> bool:
    """Whether a request failed while the disk was full. pi gives up if it cannot record a try."""
    return any(
        fault["fault"] == "fill_disk" and fault["at"] <= request["at"] <= fault["until"]
        for request in turn.requests
        if request["error"] not in (None, "refused")
        for fault in record["faults"]
    )


def _check_met_outage(record: Json, turn: Turn) -> bool:
    """Whether the provider was down when a refusal had the gateway check the history alone."""
    if not (turn.previous and turn.previous.outcome in BAD and turn.errors[:1] == ["refused"]):
        return False
    return _faults_met(record, turn, ("take_provider_down",), turn.requests[0]["at"]) > 0


def _is_outage(errors: list[str | int | None]) -> bool:
    return sum(each not in (None, "refused") for each in errors) >= _TRIES


def _met_full_disk(record: Json, turn: Turn) -> bool:
    before = turn.previous.entries[-1:] if turn.previous else []
    began = max(each["time"] for each in (*before, turn.entries[0]))
    is_told = bool(turn.notices(re.compile("disk|no space|too large", re.IGNORECASE)))
    return is_told and _faults_met(record, turn, ("fill_disk",), began - _SLACK_SECONDS) > 0


def _crashed(record: Json, turn: Turn) -> bool:
    kinds = _crashes(record)
    if turn.outcome == "interrupted" and turn.requests and turn.kind in _TOOL_KINDS:
        return _faults_met(record, turn, kinds, turn.requests[0]["at"] - _SLACK_SECONDS) > 0
    return _faults_met(record, turn, kinds, turn.entries[0]["time"]) >= _TRIES


def _crashes(record: Json) -> tuple[str, ...]:
    return _CRASHES + (_CLUSTER_CRASHES if record["nodes"] > 1 else ())


def _faults_met(record: Json, turn: Turn, kinds: tuple[str, ...], since: float) -> int:
    end = turn.entries[-1]["time"]
    return sum(
        each["fault"] in kinds and each["at"] <= end and each["until"] >= since
        for each in record["faults"]
    )


def has_waited(record: Json, turn: Turn) -> bool:
    """Whether it was surely a wait for the provider, and no crash, that got the turn its answer."""
    runs = (turn.errors[n : n + _TRIES] for n in range(len(turn.errors)))
    if turn.outcome not in GOOD or not ("hang" in turn.errors or any(map(_is_outage, runs))):
        return False
    since = turn.requests[0]["at"] - _SLACK_SECONDS
    return not (turn.notices(LEFT_OUT) or _faults_met(record, turn, _crashes(record), since))


def groundless_notices(record: Json, turn: Turn) -> Iterator[str]:
    """The notices, of those after which a turn goes on, that tell of what did not happen."""
    is_chat = turn.conversation["shown"] is not None
    was_down = _is_outage(turn.errors) or _is_outage_cut_short(record, turn)
    may_wait = is_chat and ("hang" in turn.errors or was_down)
    yield from turn.notices(WAITING)[1 if may_wait else 0 :]
    if not _may_leave_out(turn.errors):
        yield from turn.notices(LEFT_OUT)
    if turn.notices(LOST) and not (
        damage_before(record, turn) or _faults_met(record, turn, ("fill_disk",), 0)
    ):
        yield from turn.notices(LOST)


def _may_leave_out(errors: list[str | int | None]) -> bool:
    """Some providers refuse with a 500, which only its persistence tells from an outage."""
    return "refused" in errors or (500 in errors and _is_outage(errors))


def damage_before(record: Json, turn: Turn) -> list[Json]:
    """What its history has suffered. In a cluster a file is only a copy, so that is nothing."""
    return [
        each
        for each in record["faults"]
        if each.get("conversation") == turn.conversation["name"]
        and record["nodes"] == 1
        and any(entry["time"] >= each["at"] for entry in turn.entries)
    ]


def lost_to_damage(record: Json, turn: Turn) -> set[str]:
    """The marks in damaged lines, if this turn tells the person of a loss."""
    damage = damage_before(record, turn) if turn.notices(LOST) else []
    return {mark for each in damage for mark in each["marks"]}


def left_out(turn: Turn, request: Json, missing: set[str]) -> bool:
    """Whether the person was told that this much is left out, from this request on."""
    parts = [part for text in turn.notices(LEFT_OUT) for part in LEFT_OUT.findall(text)]
    most = max((_EXCHANGES_LEFT_OUT.get(each, 0) for each in parts), default=0)
    return is_trial(turn, request) and not request["error"] and len(missing) <= most


def is_trial(turn: Turn, request: Json) -> bool:
    """Whether the request follows a refusal, so that the gateway may try it with less."""
    return _may_leave_out(turn.errors[: turn.requests.index(request)])


def gave_answer(turn: Turn, request: Json) -> bool:
    return turn.outcome in GOOD and request is turn.requests[-1]
