"""What memory costs a turn, how fast a search of a large store is, and how much it finds."""

import json
import random
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import accumulate
from pathlib import Path
from statistics import median
from typing import Any
from urllib.parse import urlencode

import anyio
from postgres import Postgres

from pi_gateway.core.config.schema import StoreSettings
from pi_gateway.gateway.app import open_store
from pi_gateway.gateway.base.home import Home
from pi_gateway.gateway.testing import Gateway, eventually

from .subjects import Ours
from .table import Table, interleaved, seconds
from .turns import warm_turns

_ON = {"plugins": {"config": {"memory": {"enabled": True}}}}
_MESSAGES = 200_000
_VOCABULARY = 30_000
_NOTES = (10, 55)  # The latter nearly fills the budget.

Line = tuple[str, str, str, str | None]
"""A conversation's key, and a message's id, text and author."""


def measure_memory(table: Table, gateway: Callable[[str], Gateway], recall: Path | None) -> None:
    on, off = gateway("remembering").start(_ON), gateway("forgetful").start()
    for count in _NOTES:
        notes = (f"- Prefers option {n} for the build and the tests" for n in range(count))
        assert "imported" in on.chat("/memory import\n" + "\n".join(notes))["reply"]
        warm = warm_turns({"on": Ours(on), "off": Ours(off)}, f"with{count}")
        table.ratio(f"Warm turn with {count} notes", warm["on"], warm["off"], "memory off", 1.1)
    on.stop()
    off.stop()
    with Postgres(on.folder) as postgres:
        for engine, url in (("SQLite", None), ("PostgreSQL", postgres.url)):
            if recall:
                _measure_recall(table, engine, gateway(f"recall-{engine}"), url, recall)
                postgres.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
            _measure_search(table, engine, gateway(f"search-{engine}"), url)
            postgres.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public")


def _measure_recall(
    table: Table, engine: str, gateway: Gateway, url: str | None, file: Path
) -> None:
    cases = json.loads(file.read_text())
    lines = [
        (f"{number} {is_group}", each["id"], each["text"], each["speaker"] if is_group else None)
        for number, case in enumerate(cases)
        for is_group in (True, False)
        for session in case["sessions"]
        for each in session["messages"]
    ]
    client = _start_on(gateway, url, lines)
    _wait_until_indexed(client)
    for is_group, label in ((True, "with"), (False, "without")):
        answered = [
            any(hit["id"] in question["evidence"] for hit in answer["results"])
            for number, case in enumerate(cases)
            for question in case["questions"]
            for answer in [_search(client, question["question"], f"{number} {is_group}")]
        ]
        name = f"{engine}: evidence in the top ten, {label} speakers' names"
        table.at_least(name, 100 * sum(answered) / len(answered), 75, "%")
    gateway.stop()


def _measure_search(table: Table, engine: str, gateway: Gateway, url: str | None) -> None:
    english, chinese = _Language(random.Random(1), False), _Language(random.Random(2), True)
    lines = (
        (f"old{n % 4 * (n // 500)}", f"m{n}", (english if n % 3 else chinese).message(), None)
        for n in range(_MESSAGES)
    )
    client, began = _start_on(gateway, url, lines), time.perf_counter()
    client.turn("ping", "first")
    filling = median(seconds(client.turn, "ping", f"filling{n // 20}") for n in range(60))
    _wait_until_indexed(client)
    taken = time.perf_counter() - began
    warm = warm_turns({"ours": client}, "warm")["ours"]
    table.amount(f"{engine}: indexing {_MESSAGES:,} old messages", taken, 600, " s")
    table.ratio(f"{engine}: a turn meanwhile", filling, warm, "a warm turn", 2)
    queries = {
        "a question": lambda: english.sentence(10),
        "a question in Chinese": lambda: chinese.sentence(8),
        "the five commonest words": lambda: " ".join(english.words[:5]),
    }
    searches = {name: partial(_search_for, client, each) for name, each in queries.items()}
    for name, each in interleaved(searches, 20).items():
        table.ratio(f"{engine}: searching them for {name}", each, warm, "a warm turn", 20)
    with ThreadPoolExecutor(1) as pool:
        search = partial(_search_for, client.another(), queries["the five commonest words"])
        searching, during = pool.submit(lambda: [search(n) for n in range(15)]), []
        while not searching.done():
            during.append(seconds(client.turn, "ping", f"during{len(during) // 30}"))
        searching.result()
    table.ratio(f"{engine}: a turn during those last searches", median(during), warm, "alone", 2)
    gateway.stop()


class _Language:
    """Made-up words, as unevenly used as real ones: the tenth is a tenth as common as the first."""

    def __init__(self, chance: random.Random, is_chinese: bool) -> None:
        letters = [*map(chr, range(0x4E00, 0x5800))] if is_chinese else [*"abcdefghijklmnoprstuvw"]
        self.words = [
            "".join(chance.choices(letters, k=2 if is_chinese else 7)) for _ in range(_VOCABULARY)
        ]
        self._weights = list(accumulate(1 / rank for rank in range(1, _VOCABULARY + 1)))
        self._chance, self._space = chance, "" if is_chinese else " "

    def sentence(self, count: int) -> str:
        words = self._chance.choices(self.words, cum_weights=self._weights, k=count)
        return self._space.join(words)

    def message(self) -> str:
        return self.sentence(self._chance.randint(5, 55))


def _start_on(gateway: Gateway, url: str | None, lines: Iterable[Line]) -> Ours:
    """Start a gateway on transcripts that it has yet to index."""
    insert = (
        "INSERT INTO transcript (session_key, message_id, text, author, position, time, role)"
        " VALUES (?, ?, ?, ?, ?, ?, 'user')"
    )

    async def fill() -> None:
        (home := Home(gateway.home)).create()
        async with open_store(StoreSettings(url=url), home) as store:
            rows = ((*line, number, time.time()) for number, line in enumerate(lines))
            await store._db.run(lambda: sum(store._db.execute(insert, r).rowcount for r in rows))

    anyio.run(fill)
    return Ours(gateway.start(_ON | {"store": {"url": url}}))


def _wait_until_indexed(client: Ours) -> None:
    eventually(lambda: time.sleep(1) or _search(client, "")["complete"], 900)


def _search_for(client: Ours, query: Callable[[], str], number: int) -> None:
    assert len(_search(client, query())["results"]) == 10


def _search(client: Ours, words: str, key: str = "") -> Any:
    return json.loads(client.http.get(f"/api/search?{urlencode({'q': words, 'sessionKey': key})}"))
