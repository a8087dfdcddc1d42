"""How fast turns are, and what the daemon costs when there are none."""

import time
import uuid
from collections.abc import Callable
from functools import partial
from statistics import median

import anyio
import psutil

from pi_gateway.core import Address, Message, Reply, Result
from pi_gateway.core.conversation import Conversation, Session
from pi_gateway.gateway.base.home import Home
from pi_gateway.gateway.store import Commit
from pi_gateway.gateway.store.sqlite import open_sqlite
from pi_gateway.gateway.testing import Gateway

from .subjects import PIECES, BarePi, Nanobot, Ours
from .table import Table, interleaved, seconds

_IDLE_SECONDS = 20
Subject = BarePi | Ours | Nanobot


def warm_turns(subjects: dict[str, Subject], label: str, text: str = "ping") -> dict[str, float]:
    def turn(subject: Subject, conversation: str, number: int) -> None:
        subject.turn(text, conversation)

    # Short conversations, or the length of the history would hide what the gateway adds.
    rounds = []
    for batch in range(6):
        actions = {name: partial(turn, each, f"{label}{batch}") for name, each in subjects.items()}
        interleaved(actions, 3)
        rounds.append(interleaved(actions, 30))
    return {name: median(each[name] for each in rounds[1:]) for name in subjects}


def _fresh(subjects: dict[str, Subject]) -> dict[str, float]:
    def turn(subject: Subject, number: int) -> None:
        subject.turn("ping", uuid.uuid4().hex)

    return interleaved({name: partial(turn, each) for name, each in subjects.items()}, 40)


def _beside_warm(subject: Subject, conversation: Callable[[int], str]) -> tuple[float, float]:
    """Return the time of turns in these conversations, and of warm turns taken between them."""
    label = uuid.uuid4().hex

    def warm(number: int) -> None:
        subject.turn("ping", f"{label}{number // 25}")

    # A warm turn follows one in its own conversation, so only the second of two is counted.
    actions = {
        "other": lambda n: subject.turn("ping", conversation(n)),
        "return": warm,
        "warm": warm,
    }
    taken = interleaved(actions, 100)
    return taken["other"], taken["warm"]


def measure_turns(table: Table, gateway: Gateway, bare: BarePi, peer: Nanobot | None) -> None:
    ours = Ours(gateway)
    subjects: dict[str, Subject] = {"bare": bare, "ours": ours, **({"peer": peer} if peer else {})}
    warm = warm_turns(subjects, "warm")
    table.ratio("Warm turn over HTTP", warm["ours"], warm["bare"], "bare pi", 1.7, warm.get("peer"))
    warm = warm_turns(subjects, "streamed", f"{PIECES} 100")
    name = "The same with a reply of 100 tokens"
    table.ratio(name, warm["ours"], warm["bare"], "bare pi", 1.7, warm.get("peer"))
    for number in range(20):
        ours.turn("ping", f"live{number}")
    for name, conversation, limit in (
        ("First turn of a new conversation", lambda number: uuid.uuid4().hex, 1.75),
        ("Taking turns among 20 live conversations", lambda number: f"live{number % 20}", 1.2),
    ):
        theirs = peer and _beside_warm(peer, conversation)[0]
        table.ratio(name, *_beside_warm(ours, conversation), "a warm turn", limit, theirs)


def measure_long_reply(table: Table, gateway: Gateway) -> None:
    def stream(count: int, number: int) -> None:
        body = {"message": f"deltas {count}", "sessionKey": uuid.uuid4().hex}
        assert b'"outcome": "answered"' in Ours(gateway).http.post("/api/chat/stream", body)

    taken = interleaved({"short": partial(stream, 2000), "long": partial(stream, 20_000)}, 5)
    table.ratio("A streamed reply of 20,000 deltas", taken["long"], taken["short"], "2,000", 10)


def measure_process(table: Table, gateway: Gateway, peer: Nanobot | None) -> None:
    assert gateway.process
    process = psutil.Process(gateway.process.pid)
    theirs = peer and psutil.Process(peer.pid).memory_info().rss / 1e6
    table.amount("Memory after all that", process.memory_info().rss / 1e6, 70, " MB", theirs)
    before = sum(process.cpu_times()[:2])
    time.sleep(_IDLE_SECONDS)
    table.amount(
        "Idle CPU", (sum(process.cpu_times()[:2]) - before) / _IDLE_SECONDS * 100, 0.2, "%"
    )
    starts = []
    for _ in range(5):
        gateway.stop()
        starts.append(seconds(lambda: gateway.start().http.get("/health").raise_for_status()))
    table.amount("Start to ready", median(starts), 1, " s", peer and peer.ready)


async def _fill(home: Home, count: int) -> None:
    home.create()
    async with open_sqlite(home.database) as store:
        for number in range(count):
            key = f"stored-{number}"
            message = Message(address=Address("api", key), text="ping", session_key=key)
            session = Session.of(key)
            await store.accept(message)
            await store.commit(
                Commit(
                    message=message,
                    replies=[Reply("closing", "pong", message.address)],
                    conversation=Conversation(key),
                    sessions=[session],
                    result=Result(message.id, key, "answered", ("pong",), 0),
                )
            )
            await anyio.Path(home.histories / session.file).touch()


def measure_full_store(table: Table, few: Gateway, many: Gateway) -> None:
    for gateway, count in ((few, 1000), (many, 10_000)):
        anyio.run(_fill, Home(gateway.home), count)
    subjects: dict[str, Subject] = {"few": Ours(few.start()), "many": Ours(many.start())}
    warm, new = warm_turns(subjects, "warm"), _fresh(subjects)
    # A tenth is allowed for noise: two identical daemons differ by about that much.
    table.ratio("Warm turn, 10,000 conversations stored", warm["many"], warm["few"], "1,000", 1.1)
    table.ratio("New conversation, 10,000 stored", new["many"], new["few"], "1,000", 1.1)
    listings = {"few": partial(_list, Ours(few)), "many": partial(_list, Ours(many))}
    listed = interleaved(listings, 100)
    table.ratio("Listing conversations, 10,000 stored", listed["many"], listed["few"], "1,000", 1.1)


def _list(subject: Ours, number: int) -> None:
    subject.http.get("/api/sessions?last=100")
