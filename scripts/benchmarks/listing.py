"""How the web chat's list of conversations keeps up as the store grows."""

from urllib.parse import urlencode

import anyio

from pi_gateway.core import Address, Message, Result
from pi_gateway.gateway.base.home import Home
from pi_gateway.gateway.store import Commit
from pi_gateway.gateway.store.sqlite import open_sqlite
from pi_gateway.gateway.testing import Gateway

from .subjects import Ours
from .table import Table, interleaved

_FEW, _MANY = 100, 5000


def measure_list(table: Table, few: Gateway, many: Gateway) -> None:
    small, large = _start_with(few, _FEW), _start_with(many, _MANY)
    path = "/api/webchat/conversations"
    middle = many.http.get("/api/webchat/titles", params={"key": _key(_MANY // 2)}).json()
    after = urlencode({"key": _key(_MANY // 2), "time": middle["conversations"][0]["lastActive"]})
    taken = interleaved(
        {
            "few": lambda _: small.http.get(path),
            "first": lambda _: large.http.get(path),
            "later": lambda _: large.http.get(f"{path}?{after}"),
        },
        100,
    )
    for page in ("first", "later"):
        name = f"The web chat's list, a {page} page of {_MANY:,} conversations"
        table.ratio(name, taken[page], taken["few"], f"with {_FEW} stored", 1.2)
    few.stop()
    many.stop()


def _key(number: int) -> str:
    return f"agent:main:webchat:dm:c{number}"


def _start_with(gateway: Gateway, count: int) -> Ours:
    async def fill() -> None:
        (home := Home(gateway.home)).create()
        async with open_sqlite(home.database) as store:
            for n in range(count):
                chat, key = Address("webchat", f"c{n}"), _key(n)
                message = Message(address=chat, text=f"Topic {n}", session_key=key, platform_id="k")
                await store.accept(message)
                await store.commit(Commit(result=Result(message.id, key, "silent", (), 0.0)))

    anyio.run(fill)
    return Ours(gateway.start())
