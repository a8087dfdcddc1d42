"""Judging a drill by its record alone. Nothing here may come from the gateway's code."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby, pairwise

from . import causes
from .record import BAD, GOOD, LOOP_CALLS, WAITING, Json, Turn, chats, said, turns

_MARK = re.compile(r"(c\d+)m(\d+)")
# The script has brackets nowhere but around the token.
_FRAGMENT = re.compile(r"\[(?:N|\s*$)|NO_|_RE|REPLY|LY\]")


def check(record: Json) -> dict[str, list[str]]:
    """The breaches, by guarantee. Empty if all held."""
    found = {name: list(breaches(record)) for name, breaches in GUARANTEES.items()}
    return {name: breaches for name, breaches in found.items() if breaches}


def one_outcome(record: Json) -> Iterator[str]:
    for turn in turns(record):
        mark, results, entries = turn.mark, turn.message["results"], turn.entries
        if not turn.message["accepted"]:
            continue
        if (stored := sum(each["role"] == "user" for each in entries)) != 1:
            yield f"{mark} is in the transcript {stored} times"
        if len(results) != 1 or results[0]["outcome"] not in GOOD + BAD:
            yield f"{mark} has the outcomes {results}"
        elif results[0]["messages"] != said(entries):
            yield f"{mark} has the result {results[0]} but the replies {said(entries)}"
        if sum(each.get("kind") == "closing" for each in entries) + len(turn.endings) > 1:
            yield f"{mark} ended more than once: {said(entries)}"


def person_told(record: Json) -> Iterator[str]:
    for turn in turns(record):
        if turn.outcome in BAD and not turn.endings:
            yield f"{turn.mark} ended {turn.outcome} without a notice"
        answered = any(re.match(rf"{turn.mark} .*done\.", text) for text in said(turn.entries))
        if turn.outcome in GOOD and turn.kind != "silent" and not answered:
            yield f"{turn.mark} ended {turn.outcome} without its answer"
        if causes.has_waited(record, turn) and not turn.notices(WAITING):
            yield f"{turn.mark} waited for the provider without a notice"


def true_notices(record: Json) -> Iterator[str]:
    for turn in turns(record):
        for text in causes.groundless_notices(record, turn):
            yield f"{turn.mark} was told {text!r} for no reason"


def delivery(record: Json) -> Iterator[str]:
    for name, stored, standing in chats(record):
        for text in Counter(stored) - Counter(standing):
            yield f"{name} was never shown {text!r}"


def order(record: Json) -> Iterator[str]:
    for conversation in record["conversations"]:
        name, entries = conversation["name"], conversation["transcript"]
        asked = [each for each in entries if each["role"] == "user"]
        place = {each["id"]: n for n, each in enumerate(asked)}
        if not _ascending(_numbers(each["text"] for each in asked)):
            yield f"{name} stored its messages out of order"
        if not _ascending(place.get(e.get("id"), -1) for e in entries if e["role"] != "user"):
            yield f"{name} stored its replies out of order"
    for name, stored, standing in chats(record):
        rest = iter(standing)
        if not Counter(stored) - Counter(standing) and not all(text in rest for text in stored):
            yield f"{name} was shown its replies out of order"
    for history in record["histories"]:
        if not _ascending(_numbers(history["asked"])):
            yield f"the model was given {history['asked']}"
    runs: dict[str, list[str]] = {}
    for mark in dict.fromkeys(record["toolRuns"]):
        runs.setdefault(_owner(mark), []).append(mark)
    yield from (f"tools ran as {run}" for run in runs.values() if not _ascending(_numbers(run)))


def separation(record: Json) -> Iterator[str]:
    for conversation in record["conversations"]:
        for text in _visible(conversation):
            if any(owner != conversation["name"] for owner, _ in _MARK.findall(text)):
                yield f"{conversation['name']} was given {text!r}"
    for history in record["histories"]:
        if len({_owner(mark) for mark in history["anywhere"]}) > 1:
            yield f"one history held {history['anywhere']}"


def memory(record: Json) -> Iterator[str]:
    """The model sees no message twice, and each exchange that ended well unless it was said why."""
    for asked in (history["asked"] for history in record["histories"]):
        if len(set(asked)) < len(asked):
            yield f"the model was given a message twice: {asked}"
    for conversation in _by_conversation(record):
        remembered: dict[str, Turn] = {}
        for turn in conversation:
            for mark in causes.lost_to_damage(record, turn):
                remembered.pop(mark, None)
            for request in turn.requests:
                missing = {mark for mark, each in remembered.items() if not _holds(request, each)}
                if causes.left_out(turn, request, missing):
                    remembered = {m: each for m, each in remembered.items() if m not in missing}
                elif missing and (
                    causes.gave_answer(turn, request) or not causes.is_trial(turn, request)
                ):
                    yield f"at {turn.mark} the model had forgotten {sorted(missing, key=_number)}"
            if turn.outcome in GOOD:
                remembered[turn.mark] = turn


def _holds(request: Json, turn: Turn) -> bool:
    has_answer = turn.kind == "silent" or turn.mark in request["replied"]
    return has_answer and turn.mark in request["asked"]


def recovery(record: Json) -> Iterator[str]:
    """What made the provider fail is not sent again, and the last message is answered."""
    for conversation in _by_conversation(record):
        dropped: set[str] = set()
        refused: set[str] = set()
        for turn in conversation:
            for request in turn.requests:
                again = dropped & set(request["asked"]) | refused & set(request["refused"])
                # The entry that left a tool's result out may be the one that was damaged.
                if again and not causes.damage_before(record, turn):
                    yield f"at {turn.mark} the model was given {sorted(again)} again"
            if turn.notices("last given is left out"):
                refused.add(turn.mark)
            elif turn.notices("message is left out") or (
                causes.provider_gave_out(turn) and not turn.tool_calls
            ):
                dropped.add(turn.mark)
        if (turn.kind, turn.outcome) != ("last", "answered"):
            yield f"the last message, {turn.mark}, ended {turn.outcome}: {said(turn.entries)}"


def loops_end(record: Json) -> Iterator[str]:
    for turn in turns(record):
        if turn.tool_calls > 2 * LOOP_CALLS.get(turn.kind, 1):
            yield f"{turn.mark} went on for {turn.tool_calls} tool calls"


def tools_once(record: Json) -> Iterator[str]:
    runs: Counter[str] = Counter(record["toolRuns"])
    for turn in (each for each in turns(record) if each.kind not in LOOP_CALLS):
        count = runs[turn.mark] + sum(each.get("kind") == "sent" for each in turn.entries)
        due = turn.kind in ("tool", "send") and turn.outcome in GOOD
        if count > 1 or (due and not count):
            yield f"the tool of {turn.mark} ran {count} times"


def silence(record: Json) -> Iterator[str]:
    for conversation in record["conversations"]:
        for text in filter(_FRAGMENT.search, _visible(conversation)):
            yield f"{conversation['name']} was given {text!r}"


def secrecy(record: Json) -> Iterator[str]:
    places = {each["name"]: "\n".join(_visible(each)) for each in record["conversations"]}
    for place, text in (places | record["logs"]).items():
        if any(secret in text for secret in record["secrets"]):
            yield f"a secret reached {place}"


def no_process_left(record: Json) -> Iterator[str]:
    yield from record["processesLeft"]


def service(record: Json) -> Iterator[str]:
    """A gateway that refused or failed everything would keep all the other promises."""
    yield from record["crashes"]
    for turn in turns(record):
        if not turn.message["accepted"]:
            yield f"{turn.mark} was never accepted"
        if turn.outcome in BAD and not causes.explains_ending(record, turn):
            yield f"{turn.mark} ended {turn.outcome} for no reason: {said(turn.entries)}"


def faults_hit(record: Json) -> Iterator[str]:
    """A fault that met nothing shows nothing, and an idle host shows nothing about shared ones."""
    hits = Counter(each["fault"] for each in record["faults"] if each["met"])
    yield from (f"{name} hit nothing" for name in (Counter(record["planned"]) - hits).elements())
    for kind in ("kill_host", "freeze_host"):
        met = [each["met"] for each in record["faults"] if each["fault"].startswith(kind)]
        if met and max(met) < record["crowd"]:
            yield f"{kind} met {met} turns, and never {record['crowd']}"


GUARANTEES: dict[str, Callable[[Json], Iterator[str]]] = {
    "one outcome": one_outcome,
    "person told": person_told,
    "true notices": true_notices,
    "delivery": delivery,
    "order": order,
    "separation": separation,
    "memory": memory,
    "recovery": recovery,
    "loops end": loops_end,
    "tools once": tools_once,
    "silence": silence,
    "secrecy": secrecy,
    "no process left": no_process_left,
    "service": service,
    "faults hit": faults_hit,
}


def _by_conversation(record: Json) -> Iterator[Iterator[Turn]]:
    return (group for _, group in groupby(turns(record), lambda turn: _owner(turn.mark)))


def _visible(conversation: Json) -> Iterator[str]:
    """All that the person could have seen, if only for a moment."""
    yield from (each["text"] for each in conversation["transcript"] if not each.get("suppressed"))
    for message in conversation["sent"]:
        yield from (text for result in message["results"] for text in result["messages"])
    for shown in conversation["shown"] or ():
        yield from (*shown["earlier"], shown["text"])


def _owner(mark: str) -> str:
    return mark.partition("m")[0]


def _number(mark: str) -> int:
    return int(mark.partition("m")[2])


def _numbers(texts: Iterable[str]) -> list[int]:
    return [int(number) for text in texts for _, number in _MARK.findall(text)]


def _ascending(numbers: Iterable[int]) -> bool:
    return all(first <= second for first, second in pairwise(numbers))
