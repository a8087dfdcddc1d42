"""Reading a drill's record. Nothing here may come from the gateway's code.

A mark such as ``c7m12`` names the thirteenth message of conversation ``c7``. The message carries
it, and so does everything that the model says or does in answer.
"""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

Json = dict[str, Any]

GOOD = ("answered", "silent")
BAD = ("stopped", "interrupted", "failed")
LOOP_CALLS = {"loop": 20, "flood": 5}
"""By kind of message, how many equal tool calls make a loop."""

# The notices after which a turn goes on.
WAITING = re.compile(r"provider is not answering")
LEFT_OUT = re.compile(r"the agent does not see (.+?),")
LOST = re.compile(r"history (is gone|was lost)")


@dataclass(frozen=True)
class Turn:
    """A message that was sent, with all that the record holds of it."""

    message: Json
    conversation: Json
    entries: list[Json]
    """Its part of the transcript."""
    requests: list[Json]
    """What the model was asked for it."""
    previous: "Turn | None"

    @property
    def mark(self) -> str:
        return str(self.message["mark"])

    @property
    def kind(self) -> str:
        return str(self.message["kind"])

    @property
    def outcome(self) -> str:
        return outcome_of(self.message)

    @property
    def errors(self) -> list[str | int | None]:
        """Those of its requests until it ended. A pi that was suspended may make one later."""
        end = self.entries[-1]["time"] if len(self.entries) > 1 else math.inf
        return [each["error"] for each in self.requests if each["at"] <= end]

    @property
    def tool_calls(self) -> int:
        """How many results the model has been given."""
        return max((each["results"] for each in self.requests), default=0)

    @property
    def endings(self) -> list[str]:
        """The notices that say how it has ended."""
        passing = [text for each in (WAITING, LEFT_OUT, LOST) for text in self.notices(each)]
        return [text for text in self.notices("") if text not in passing]

    def notices(self, pattern: str | re.Pattern[str]) -> list[str]:
        notices = said(each for each in self.entries if each.get("kind") == "notice")
        return [text for text in notices if re.search(pattern, text)]


def turns(record: Json) -> Iterator[Turn]:
    """Each conversation's turns, in order."""
    requests = defaultdict(list)
    for each in record["histories"]:
        requests[each["asked"][-1]].append(each)
    for conversation in record["conversations"]:
        entries, turn = conversation["transcript"], None
        for message in conversation["sent"]:
            text = f"{message['mark']} {message['kind']}"
            ids = {e["id"] for e in entries if e["role"] == "user" and e["text"] == text}
            own = [each for each in entries if each.get("id") in ids]
            yield (turn := Turn(message, conversation, own, requests[message["mark"]], turn))


def outcome_of(message: Json) -> str:
    return str(message["results"][0]["outcome"]) if message["results"] else "none"


def said(entries: Iterable[Json]) -> list[str]:
    return [e["text"] for e in entries if e["role"] != "user" and not e.get("suppressed")]


def chats(record: Json) -> Iterator[tuple[str, list[str], list[str]]]:
    """Each Telegram chat's name, the replies stored for it, and what stands in it at the end."""
    for each in record["conversations"]:
        if each["shown"] is not None:
            standing = [shown["text"] for shown in each["shown"] if not shown["deleted"]]
            yield each["name"], _words(said(each["transcript"])), _words(standing)


def _words(texts: Iterable[str]) -> list[str]:
    """Without whatever rendering Markdown may change."""
    return [" ".join(re.findall(r"[^\W_]+", text)) for text in texts]
