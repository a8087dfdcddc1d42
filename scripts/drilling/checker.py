"""Judging a drill by its record alone. Nothing here may come from the gateway's code.

A mark such as ``c7m12`` names the thirteenth message of conversation ``c7``. The message carries
it, and so does everything that the model says or does in answer.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from typing import Any

Json = dict[str, Any]

_MARK = re.compile(r"(c\d+)m(\d+)")
# The script has brackets nowhere but around the token.
_FRAGMENT = re.compile(r"\[(?:N|\s*$)|NO_|_RE|REPLY|LY\]")
_GOOD = ("answered", "silent")
_BAD = ("stopped", "interrupted", "failed")
_CRASHES = ("kill_node", "kill_host", "freeze_host_for_long")
# These cost a node its claims, so that another takes its turns up as after a crash.
_CLUSTER_CRASHES = ("freeze_node_for_long", "restart_database")
# pi calls a failing model this many times, and a turn is run as often before it is given up.
_TRIES = 4
# The model may get to a request just after its pi has died.
_SLACK_SECONDS = 1


def check(record: Json) -> dict[str, list[str]]:
    """The breaches, by guarantee. Empty if all held."""
    found = {name: list(breaches(record)) for name, breaches in GUARANTEES.items()}
    return {name: breaches for name, breaches in found.items() if breaches}


def one_outcome(record: Json) -> Iterator[str]:
    for message, entries in _turns(record):
        mark, results = message["mark"], message["results"]
        if not message["accepted"]:
            continue
        if (stored := sum(each["role"] == "user" for each in entries)) != 1:
            yield f"{mark} is in the transcript {stored} times"
        if len(results) != 1 or results[0]["outcome"] not in _GOOD + _BAD:
            yield f"{mark} has the outcomes {results}"
        elif results[0]["messages"] != (said := _said(entries)):
            yield f"{mark} has the result {results[0]} but the replies {said}"
        if sum(each.get("kind") in ("closing", "notice") for each in entries) > 1:
            yield f"{mark} ended more than once: {_said(entries)}"


def person_told(record: Json) -> Iterator[str]:
    for message, entries in _turns(record):
        mark, outcome = message["mark"], outcome_of(message)
        if outcome in _BAD and not _said(e for e in entries if e.get("kind") == "notice"):
            yield f"{mark} ended {outcome} without a notice"
        answered = any(re.match(rf"{mark} .*done\.", text) for text in _said(entries))
        if outcome in _GOOD and message["kind"] != "silent" and not answered:
            yield f"{mark} ended {outcome} without its answer"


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
    """The model sees each earlier message that ended well, and no message twice."""
    ended_well = {
        conversation["name"]: [m["mark"] for m in conversation["sent"] if outcome_of(m) in _GOOD]
        for conversation in record["conversations"]
    }
    for asked in (history["asked"] for history in record["histories"]):
        if len(set(asked)) < len(asked):
            yield f"the model was given a message twice: {asked}"
        earlier = (m for m in ended_well[_owner(asked[-1])] if _number(m) < _number(asked[-1]))
        if forgotten := [mark for mark in earlier if mark not in asked]:
            yield f"at {asked[-1]} the model had forgotten {forgotten}"


def tools_once(record: Json) -> Iterator[str]:
    runs: Counter[str] = Counter(record["toolRuns"])
    for message, entries in _turns(record):
        mark = message["mark"]
        count = runs[mark] + sum(each.get("kind") == "sent" for each in entries)
        due = message["kind"] in ("tool", "send") and outcome_of(message) in _GOOD
        if count > 1 or (due and not count):
            yield f"the tool of {mark} ran {count} times"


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
    messages = [message for message, _ in _turns(record)]
    yield from (f"{each['mark']} was never accepted" for each in messages if not each["accepted"])
    for message, entries in _turns(record):
        if outcome_of(message) in _BAD and not _is_explained(record, message, entries):
            yield f"{message['mark']} ended {outcome_of(message)} for no reason: {_said(entries)}"


def _is_explained(record: Json, message: Json, entries: list[Json]) -> bool:
    """Whether the faults that met this very turn are ones that may end it so."""
    calls = [each for each in record["histories"] if each["asked"][-1] == message["mark"]]
    errors = [each.get("error") for each in calls]
    is_refused = errors[-1:] == [400] or (len(errors) >= _TRIES and all(errors[-_TRIES:]))
    if outcome_of(message) == "failed" and is_refused:
        return True
    if outcome_of(message) == "stopped" or not entries:
        return False

    def crashes_since(start: float) -> int:
        kinds = _CRASHES + (_CLUSTER_CRASHES if record["nodes"] > 1 else ())
        end = entries[-1]["time"]
        return sum(
            each["fault"] in kinds and each["at"] <= end and each["until"] >= start
            for each in record["faults"]
        )

    may_have_used_tool = calls and message["kind"] in ("tool", "send")
    if outcome_of(message) == "interrupted" and may_have_used_tool:
        return crashes_since(calls[0]["at"] - _SLACK_SECONDS) > 0
    return crashes_since(entries[0]["time"]) >= _TRIES


def crowded_hosts(record: Json) -> Iterator[str]:
    """A drill in which only idle hosts were hit would show nothing about shared ones."""
    for kind in ("kill_host", "freeze_host"):
        met = [each["turns"] for each in record["faults"] if each["fault"].startswith(kind)]
        if max(met, default=0) < record["crowd"]:
            yield f"{kind} met {met} turns, and never {record['crowd']}"


GUARANTEES: dict[str, Callable[[Json], Iterator[str]]] = {
    "one outcome": one_outcome,
    "person told": person_told,
    "delivery": delivery,
    "order": order,
    "separation": separation,
    "memory": memory,
    "tools once": tools_once,
    "silence": silence,
    "secrecy": secrecy,
    "no process left": no_process_left,
    "service": service,
    "crowded hosts": crowded_hosts,
}


def outcome_of(message: Json) -> str:
    return str(message["results"][0]["outcome"]) if message["results"] else "none"


def chats(record: Json) -> Iterator[tuple[str, list[str], list[str]]]:
    """Each Telegram chat's name, the replies stored for it, and what stands in it at the end."""
    for each in record["conversations"]:
        if each["shown"] is not None:
            standing = [shown["text"] for shown in each["shown"] if not shown["deleted"]]
            yield each["name"], _words(_said(each["transcript"])), _words(standing)


def _words(texts: Iterable[str]) -> list[str]:
    """Without whatever rendering Markdown may change."""
    return [" ".join(re.findall(r"[^\W_]+", text)) for text in texts]


def _turns(record: Json) -> Iterator[tuple[Json, list[Json]]]:
    """Each message that was sent, with its part of the transcript."""
    for conversation in record["conversations"]:
        entries = conversation["transcript"]
        for message in conversation["sent"]:
            text = f"{message['mark']} {message['kind']}"
            ids = {e["id"] for e in entries if e["role"] == "user" and e["text"] == text}
            yield message, [each for each in entries if each.get("id") in ids]


def _said(entries: Iterable[Json]) -> list[str]:
    return [e["text"] for e in entries if e["role"] != "user" and not e.get("suppressed")]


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
