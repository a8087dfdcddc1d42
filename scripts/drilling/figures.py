"""What a drill's record says in numbers."""

from collections import Counter
from collections.abc import Iterable

from .record import Json, chats, outcome_of


def figures(record: Json) -> dict[str, object]:
    messages = [each for conversation in record["conversations"] for each in conversation["sent"]]
    conversations = len(record["conversations"])
    hits = [each for each in record["faults"] if each["met"]]
    replies = duplicates = leftovers = waits = 0
    for _, stored, standing in chats(record):
        extra = Counter(standing) - Counter(stored)
        again = sum(count for text, count in extra.items() if text in stored)
        replies += len(stored)
        duplicates += again
        in_line = sum(count for text, count in extra.items() if text.endswith("in line"))
        waits += in_line
        leftovers += extra.total() - again - in_line
    return {
        "nodes": record["nodes"],
        "seed": record["seed"],
        "seconds": round(record["seconds"]),
        "faults": _tally(each["fault"].replace("_", " ") for each in hits),
        "faults that missed, and were repeated": len(record["faults"]) - len(hits),
        "full disk": record["disk"],
        "turns in the hosts that were hit": [f["met"] for f in hits if "host" in f["fault"]],
        "accepted": f"{sum(each['accepted'] for each in messages)} of {len(messages)}",
        "outcomes": _tally(map(outcome_of, messages)),
        "last messages answered": f"{sum(map(_is_last_answer, messages))} of {conversations}",
        "tool runs": len(record["toolRuns"]),
        "calls that met a rate limit": record["rateLimited"],
        "replies for Telegram": replies,
        "duplicate deliveries": duplicates,
        "notices of a place in line": waits,
        "previews and statuses left standing": leftovers,
        "tracebacks in the logs": sum(log.count("Traceback") for log in record["logs"].values()),
    }


def _is_last_answer(message: Json) -> bool:
    return (message["kind"], outcome_of(message)) == ("last", "answered")


def _tally(names: Iterable[str]) -> str:
    return ", ".join(f"{count} {name}" for name, count in Counter(names).most_common())
