"""Sending through a channel that needs its connection, from whichever daemon has something to say.

The outbox is given a ``ConnectedChannel`` in place of such a channel. Its calls are made here if
this daemon holds the connection, and are otherwise passed to the daemon that does.
"""

import uuid
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from typing import Any, Literal

import anyio
from anyio.abc import TaskGroup

from ...core import (
    Address,
    Channel,
    Held,
    Link,
    MarkupRefused,
    Outgoing,
    OutgoingFile,
    RateLimited,
    Undeliverable,
)
from ..base.errors import exits_as_errors, explain, sole_cause
from ..base.peers import Peers
from ..base.tasks import side_tasks
from ..store import OUTBOX_FILES, Store
from ..store.records import dump, load

_BEAT_SECONDS = 1
_SILENCE_SECONDS = 5
_LONGEST_CALL_SECONDS = 600


class NotConnected(ConnectionError):
    """No daemon holds the channel's connection just now."""

    def __init__(self) -> None:
        super().__init__("the channel is not connected")


@dataclass(frozen=True, slots=True)
class Call:
    """One call to a channel, in a form that another daemon can read."""

    method: Literal["send", "edit", "delete", "send_file", "typing", "react", "react_queued"]
    to: Address
    id: str = ""
    message: Outgoing | None = None
    file: OutgoingFile | None = None
    on: bool = False

    async def make(self, channel: Channel) -> str | None:
        """Make the call, and return the id that it gives, if any."""
        arguments: tuple[object, ...]
        match self.method:
            case "send" | "send_file":
                arguments = (self.message or self.file,)
            case "edit":
                arguments = self.id, self.message
            case "typing":
                arguments = self.to, self.id, self.on
            case _:
                arguments = self.to, self.id
        id: str | None = await getattr(channel, self.method)(*arguments)
        return id

    async def with_content(self, read: Callable[[str], Awaitable[bytes | None]]) -> "Call":
        """Return the call with each file's content as ``read`` gives it for that file's key."""

        async def filled(file: OutgoingFile) -> OutgoingFile:
            return replace(file, data=await read(file.key) or b"")

        if message := self.message:
            message = replace(message, files=tuple([await filled(f) for f in message.files]))
        return replace(self, message=message, file=self.file and await filled(self.file))


MakeCall = Callable[[Call], Awaitable[str | None]]


class ConnectedChannel(Channel):
    """The sending half of a channel, whose every call to the platform goes through ``make``."""

    def __init__(self, channel: Channel, make: MakeCall) -> None:
        self._channel = channel
        self._make = make
        for name in Channel.__annotations__:
            setattr(self, name, getattr(channel, name))

    async def run(self, link: Link) -> None:
        await self._channel.run(link)

    def measure(self, text: str, markdown: bool) -> int:
        return self._channel.measure(text, markdown)

    def edit_seconds(self, to: Address) -> float | None:
        return self._channel.edit_seconds(to)

    async def send(self, message: Outgoing) -> str:
        return await self._make(Call("send", message.to, message=message)) or ""

    async def edit(self, id: str, message: Outgoing) -> None:
        await self._make(Call("edit", message.to, id, message))

    async def delete(self, to: Address, id: str) -> None:
        await self._make(Call("delete", to, id))

    async def send_file(self, file: OutgoingFile) -> str | None:
        return await self._make(Call("send_file", file.to, file=file))

    async def typing(self, to: Address, id: str, on: bool) -> None:
        await self._make(Call("typing", to, id, on=on))

    async def react(self, to: Address, id: str) -> None:
        await self._make(Call("react", to, id))

    async def react_queued(self, to: Address, id: str) -> None:
        await self._make(Call("react_queued", to, id))


class Relay:
    """Passes calls between daemons. The one that makes a call says so every second until it ends.

    ``local`` gives the function that makes a channel's calls, if this daemon holds its connection.
    """

    def __init__(
        self,
        tasks: TaskGroup,
        peers: Peers,
        store: Store,
        local: Callable[[str], MakeCall | None],
    ) -> None:
        self._tasks = tasks
        self._peers = peers
        self._store = store
        self._local = local
        self._waiting: dict[str, _Wait] = {}
        peers.subscribe("channel call", self._hear_call)
        peers.subscribe("channel answer", self._hear_answer)

    async def ask(self, call: Call) -> str | None:
        """Have the daemon that holds the connection make a call. Raises as its channel does."""
        # A notification is too small for a file, which the other daemon finds in the store.
        written = dump(await call.with_content(_nothing))
        seconds = anyio.current_effective_deadline() - anyio.current_time()
        wait = self._waiting[id := uuid.uuid4().hex] = _Wait()
        try:
            request = [id, call.to.origin, written, min(seconds, _LONGEST_CALL_SECONDS)]
            self._peers.publish("channel call", request)
            with wait.silence:
                await anyio.sleep_forever()
        finally:
            del self._waiting[id]
        if wait.answer is None:
            raise NotConnected
        return _result_of(*wait.answer)

    def _hear_answer(self, payload: list[Any]) -> None:
        id, answer = payload
        if wait := self._waiting.get(id):
            wait.hear(answer)

    def _hear_call(self, payload: list[Any]) -> None:
        id, origin, written, seconds = payload
        if make := self._local(origin):
            self._tasks.start_soon(self._serve, id, make, written, seconds)

    async def _serve(self, id: str, make: MakeCall, written: str, seconds: float) -> None:
        async def beat() -> None:
            while True:
                await anyio.sleep(_BEAT_SECONDS)
                self._peers.publish("channel answer", [id, None])

        answer: list[Any]
        try:
            async with side_tasks() as start_soon:
                start_soon(beat)
                with exits_as_errors(), anyio.fail_after(seconds):
                    call = await load(Call, written).with_content(self._read)
                    answer = ["done", str(await make(call) or ""), None]
        except Exception as error:
            answer = _as_answer(sole_cause(error))
        self._peers.publish("channel answer", [id, answer])

    async def _read(self, key: str) -> bytes:
        if (data := await self._store.get_bytes(OUTBOX_FILES, key)) is None:
            raise Undeliverable("the file is no longer in the outbox")
        return data


class _Wait:
    """The wait for one call's answer. It ends with the answer, or when nothing more is heard."""

    def __init__(self) -> None:
        self.silence = anyio.move_on_after(_SILENCE_SECONDS)
        self.answer: list[Any] | None = None

    def hear(self, answer: list[Any] | None) -> None:
        self.answer = self.answer or answer
        self.silence.deadline = anyio.current_time() + (0 if self.answer else _SILENCE_SECONDS)


async def _nothing(key: str) -> None:
    return


def _as_answer(error: BaseException) -> list[Any]:
    kinds = (Held, RateLimited, MarkupRefused, Undeliverable)
    name = next((kind.__name__ for kind in kinds if isinstance(error, kind)), "")
    return [name, explain(error), error.seconds if isinstance(error, Held | RateLimited) else None]


def _result_of(kind: str, text: str, seconds: float | None) -> str:
    match kind:
        case "done":
            return text
        case "Held":
            raise Held(text, seconds)
        case "RateLimited":
            raise RateLimited(seconds or 0)
        case "MarkupRefused":
            raise MarkupRefused(text)
        case "Undeliverable":
            raise Undeliverable(text)
    raise ConnectionError(text)
