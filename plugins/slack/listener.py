"""Handing what Slack reports to the gateway, and acknowledging it once it is stored."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import anyio
from anyio.abc import TaskGroup

from ...core import Link, Refused, Sender
from . import socket_mode
from .api import Json, WebApi
from .backlog import Bookmark, written_since
from .events import MESSAGE_EVENTS, UNREADABLE, EventReader, press
from .markup import escaped
from .socket_mode import PONG, Frame

log = logging.getLogger(__name__)

# Slack wants its acknowledgement within 3 s, and storing the message comes first.
_LOOK_UP_SECONDS = 1.5
_BACKGROUND_SECONDS = 10
_CATCH_UP_AGAIN_SECONDS = 60
_MAX_WAITING_FRAMES = 256
_NOT_HERE = (
    "I cannot answer here. Invite me to this channel, or write to me directly. "
    "我无法在这里回复。请邀请我加入此频道，或直接私信我。"
)


class SlackListener:
    """Handles Slack's frames from connecting until the connection is lost.

    Frames are handled in order, and a message is acknowledged only after the gateway has it. The
    bookmark advances only once catching up has finished.
    """

    def __init__(self, api: WebApi, link: Link, reader: EventReader, bookmark: Bookmark) -> None:
        self._api = api
        self._link = link
        self._reader = reader
        self._bookmark = bookmark
        self._connected = anyio.Event()
        self._caught_up = False

    async def run(self) -> None:
        sink, frames = anyio.create_memory_object_stream[Frame](_MAX_WAITING_FRAMES)
        async with sink, frames, anyio.create_task_group() as tasks:
            tasks.start_soon(socket_mode.listen, self._api, sink)
            tasks.start_soon(self._catch_up_after_each_gap)
            async for frame in frames:
                try:
                    await self._handle_frame(frame, tasks)
                except Refused:  # It is not acknowledged, and the connection stays up for /stop.
                    self._caught_up = False
                    self._connected.set()

    async def _handle_frame(self, frame: Frame, tasks: TaskGroup) -> None:
        kind, deadline = frame.body.get("type"), frame.arrived + _LOOK_UP_SECONDS
        if kind == "hello":
            self._link.alive()
            self._caught_up = False
            self._connected.set()
        elif kind == PONG:
            self._link.alive()
            if self._caught_up:
                await self._bookmark.advance(self._api.now())
        elif kind == "slash_commands":
            await self._handle_command(frame, deadline)
        elif kind == "interactive":
            await self._handle_press(frame, tasks)
        else:
            match frame.body:
                case {"payload": {"event": dict(event)}} if event.get("type") in MESSAGE_EVENTS:
                    await self._handle_message(event, deadline)
            await frame.acknowledge()

    async def _handle_message(self, event: Json, deadline: float) -> None:
        incoming = None
        with _skipping_unreadable():
            incoming = await self._reader.message(event, deadline)
        # A mention arrives twice, as a message and as an app_mention.
        if incoming and not self._bookmark.has(incoming):
            await self._link.receive(incoming)
            await self._bookmark.add(incoming)

    async def _handle_command(self, frame: Frame, deadline: float) -> None:
        incoming = None
        with _skipping_unreadable():
            incoming = await self._reader.slash_command(frame.body["payload"], deadline)
        if incoming:
            await self._link.receive(incoming)
        await frame.acknowledge(None if incoming else {"text": _NOT_HERE})

    async def _handle_press(self, frame: Frame, tasks: TaskGroup) -> None:
        pressed = None
        with _skipping_unreadable():
            pressed = press(frame.body["payload"])
        if pressed and (note := await self._link.press(pressed)):
            tasks.start_soon(self._send_ephemeral, pressed.sender, note)
        await frame.acknowledge()

    async def _send_ephemeral(self, sender: Sender, note: str) -> None:
        to = sender.address
        with suppress(Exception), anyio.move_on_after(_BACKGROUND_SECONDS):  # Only a courtesy.
            await self._api.call(
                "chat.postEphemeral",
                channel=to.chat,
                thread_ts=to.thread,
                user=sender.id,
                text=escaped(note),
            )

    async def _catch_up_after_each_gap(self) -> None:
        """Read missed messages after each connect.

        This runs beside the live events, which cannot wait for it and go on if it fails.
        """
        while True:
            await self._connected.wait()
            self._connected = anyio.Event()
            try:
                async for messages in written_since(self._api, self._bookmark.since):
                    for each in messages:
                        await self._handle_message(each, anyio.current_time() + _BACKGROUND_SECONDS)
            except Exception as error:
                log.warning("slack: catching up failed and will be retried: %s", error)
                await anyio.sleep(_CATCH_UP_AGAIN_SECONDS)
                self._connected.set()
            self._caught_up = not self._connected.is_set()


@contextmanager
def _skipping_unreadable() -> Iterator[None]:
    try:
        yield
    except UNREADABLE:
        log.exception("slack: skipped an event that could not be read")
