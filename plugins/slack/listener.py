"""Handing what Slack reports to the gateway, and acknowledging it once it is stored."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

import anyio
from anyio.abc import TaskGroup

from ...core import Address, Incoming, Link, Refused, Sender
from . import socket_mode
from .api import Json, WebApi
from .backlog import Backlog, Bookmark
from .content import UNREADABLE
from .events import MESSAGE_EVENTS, EventReader, deleted_id, press
from .mrkdwn import escaped
from .socket_mode import PONG, Frame
from .streams import Streams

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

    def __init__(
        self,
        api: WebApi,
        link: Link,
        reader: EventReader,
        bookmark: Bookmark,
        backlog: Backlog,
        streams: Streams,
    ) -> None:
        self._api = api
        self._link = link
        self._reader = reader
        self._bookmark = bookmark
        self._backlog = backlog
        self._streams = streams
        self._hello: Frame | None = None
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
            # Slack renews sockets routinely, and nothing is missed while the old one is open.
            if not (self._hello and self._hello.socket_is_open):
                self._caught_up = False
                self._connected.set()
            self._hello = frame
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
                case {"payload": {"event": {"type": "agent_session_stopped"} as event}}:
                    await self._handle_stop_button(dict(event), deadline)
            await frame.acknowledge()

    async def _handle_message(self, event: Json, deadline: float) -> None:
        chat = str(event.get("channel"))
        if id := deleted_id(event):
            self._reader.directory.forget_message(chat, id)
            await self._link.deleted(Address("slack", chat), id)
        elif event.get("subtype") == "message_changed":
            await self._handle_edit(event, deadline)
        # Any edit of a mention is reported as a mention again, however old the message is.
        elif not (event.get("type") == "app_mention" and "edited" in event):
            incoming = None
            with _skipping_unreadable():
                incoming = await self._reader.message(event, deadline)
            if incoming:
                await self._receive_once(incoming, event)

    async def _handle_edit(self, event: Json, deadline: float) -> None:
        incoming, adds_mention = None, False
        with _skipping_unreadable():
            self._reader.directory.forget_message(event["channel"], event["message"]["ts"])
            incoming = await self._reader.edit(event, deadline)
            adds_mention = bool(incoming) and await self._reader.adds_mention(event)
        if incoming:
            await self._link.receive(incoming)
        if incoming and adds_mention and incoming.sender.group:
            await self._receive_once(replace(incoming, edited=False), event["message"])

    async def _receive_once(self, incoming: Incoming, message: Json) -> None:
        # A mention arrives twice, as a message and as an app_mention.
        if self._bookmark.has(incoming):
            return
        sender = incoming.sender
        if sender.address.thread:
            team = message.get("user_team") or message.get("team") or ""
            self._streams.note_writer(sender.address.chat, incoming.id, sender.id, team)
        await self._link.receive(incoming)
        await self._bookmark.add(incoming)

    async def _handle_stop_button(self, event: Json, deadline: float) -> None:
        incoming = None
        with _skipping_unreadable():
            incoming = await self._reader.stop_button(event, deadline)
        if incoming:
            await self._link.receive(incoming)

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
                async for messages in self._backlog.since(self._bookmark.since):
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
