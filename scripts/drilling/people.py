"""The people's part: sending messages, and asking what became of them."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from random import Random
from typing import Any, TypeVar
from urllib.parse import quote

from platforms.telegram import Telegram

from .node import Node

T = TypeVar("T")

_ACCEPT_SECONDS = 90
_OUTCOME_SECONDS = 240
# Telegram numbers its updates in the order in which it lists them.
_one_update_at_a_time = threading.Lock()


class Person:
    """One conversation's sender. Any thread may call it, and messages go out in that order."""

    def __init__(
        self, number: int, nodes: list[Node], telegram: Telegram, over: threading.Event
    ) -> None:
        self.name = f"c{number}"
        self.chat = str(5000 + number) if number % 2 else None
        """The Telegram chat, or None over HTTP."""
        self.key = f"agent:main:telegram:dm:{self.chat}" if self.chat else self.name
        self.sent: list[dict[str, Any]] = []
        self._nodes = nodes
        self._telegram = telegram
        self._over = over
        self._random = Random(number)
        self._thread = ThreadPoolExecutor(1)
        self._lock = threading.Lock()
        self._sendings: list[Future[None]] = []

    def say(self, kind: str, *, repeated: bool = False) -> str:
        """Queue a message for sending, and return its mark, which all that it causes carries."""
        with self._lock:
            mark = f"{self.name}m{len(self._sendings)}"
            self._sendings.append(self._thread.submit(self._send, mark, kind, repeated))
        return mark

    def between_turns(self, action: Callable[[], T]) -> T:
        """Send nothing more until every message so far has its outcome, and then run the action."""

        def wait_and_run() -> T:
            if self.sent:
                self.wait_for_outcome(self.sent[-1]["mark"])
            return action()

        return self._thread.submit(wait_and_run).result()

    def finish(self) -> None:
        """Wait until every message has been sent."""
        self._thread.shutdown()
        for each in self._sendings:
            each.result()

    def wait_for_outcome(self, mark: str) -> None:
        deadline = time.monotonic() + _OUTCOME_SECONDS
        while not (self.has_outcome(mark) or self._over.wait(0.4) or time.monotonic() > deadline):
            pass

    def has_outcome(self, mark: str) -> bool:
        node = self._random.choice(self._nodes)
        id = ids_in(self.transcript(node)).get(mark) if self.chat else mark
        return bool(id and result_of(node, id))

    def transcript(self, node: Node, seconds: float = 3) -> list[dict[str, Any]]:
        found = node.ask(f"/api/transcript/{quote(self.key, safe='')}?last=10000", seconds=seconds)
        return found["entries"] if found else []

    def _send(self, mark: str, kind: str, repeated: bool) -> None:
        if self._over.is_set():
            return
        entry: dict[str, Any] = {"mark": mark, "kind": kind, "results": []}
        if self.chat:
            with _one_update_at_a_time:
                entry["telegramId"] = self._telegram.say(f"{mark} {kind}", sender=self.chat)
                if repeated:
                    self._telegram.redeliver(entry["telegramId"])
        else:
            entry["accepted"] = self._post(mark, kind, repeated)
            if self.sent:  # An outcome that is seen now has to be the same at the end.
                last = self.sent[-1]
                note_result(last, result_of(self._random.choice(self._nodes), last["mark"]))
        self.sent.append(entry)

    def _post(self, mark: str, kind: str, repeated: bool) -> bool:
        """Try any node, as a load balancer would, until one accepts."""
        body = {"message": f"{mark} {kind}", "sessionKey": self.key, "id": mark}
        deadline = time.monotonic() + _ACCEPT_SECONDS
        while not self._random.choice(self._nodes).ask("/api/messages", body):
            if self._over.wait(0.25) or time.monotonic() > deadline:
                return False
        if repeated:
            self._random.choice(self._nodes).ask("/api/messages", body)
        return True


def ids_in(transcript: list[dict[str, Any]]) -> dict[str, str]:
    """The gateway's id of each message, by mark."""
    return {each["text"].split()[0]: each["id"] for each in transcript if each["role"] == "user"}


def result_of(node: Node, id: str, seconds: float = 3) -> dict[str, Any] | None:
    answer = node.ask(f"/api/messages/{quote(id, safe='')}", seconds=seconds)
    if answer and answer["state"] == "done":
        return {"outcome": answer["outcome"], "messages": answer["messages"]}
    return None


def note_result(entry: dict[str, Any], result: dict[str, Any] | None) -> None:
    if result and result not in entry["results"]:
        entry["results"].append(result)
