"""Discord's event socket on loopback: sessions that can be resumed, intents, and close codes."""

import json
from contextlib import suppress
from dataclasses import dataclass, field

import anyio
from starlette.websockets import WebSocketDisconnect

from .discord_types import filled

GUILD_MESSAGES, DIRECT_MESSAGES, MESSAGE_CONTENT = 1 << 9, 1 << 12, 1 << 15

EVENT_TYPES = {
    "READY": "gateway.ReadyEvent",
    "RESUMED": "gateway.ResumedEvent",
    "GUILD_UPDATE": "gateway.GuildUpdateEvent",
    "GUILD_ROLE_UPDATE": "gateway.GuildRoleUpdateEvent",
    "INTERACTION_CREATE": "gateway.InteractionCreateEvent",
    "MESSAGE_CREATE": "gateway.MessageCreateEvent",
    "MESSAGE_UPDATE": "gateway.MessageUpdateEvent",
    "MESSAGE_DELETE": "gateway.MessageDeleteEvent",
    "MESSAGE_DELETE_BULK": "gateway.MessageDeleteBulkEvent",
}
FRAME_TYPES = {1: "documented.Heartbeat", 2: "documented.Identify", 6: "documented.Resume"}


@dataclass
class Session:
    id: str
    intents: int
    events: list = field(default_factory=list)


class Events:
    def __init__(self, platform):
        self.session = None
        self.identifies = self.resumes = 0
        self.content_intent = True
        """The switch on the application's Bot page."""
        self.closing = None
        """The code with which the open socket is about to be closed."""
        self.frames = []
        """Frames other than events that the open socket is about to send."""
        self.heartbeat_ms = 41250
        """None for a socket that never says hello."""
        self.acknowledges = True
        self.refuses_sockets = False
        self.drops_resumes = False
        """Whether a request to resume is met by a close that gives no reason."""
        self.heartbeats = []
        """The sequence number in each."""
        self._platform = platform

    def dispatch(self, name, data, *, unchecked=False):
        """With no session, an event is gone for good."""
        if not unchecked:
            self._platform.check(data, EVENT_TYPES[name])
        if not (session := self.session):
            return
        if name.startswith("MESSAGE_"):
            in_server = "guild_id" in data
            if not session.intents & (GUILD_MESSAGES if in_server else DIRECT_MESSAGES):
                return
            may_read = session.intents & MESSAGE_CONTENT or data.get("mentions")
            if in_server and "content" in data and not may_read:
                data = data | {"content": "", "attachments": [], "embeds": []}
        session.events.append((name, data))

    async def serve(self, socket):
        assert dict(socket.query_params) == {"v": "10", "encoding": "json"}

        async def send(op, data=None, **more):
            await socket.send_text(json.dumps({"op": op, "d": data, "s": None, "t": None} | more))

        async def feed(session, sent):
            with suppress(WebSocketDisconnect, RuntimeError):
                while not self.closing:
                    for name, data in session.events[sent:]:
                        await send(0, data, t=name, s=(sent := sent + 1))
                    while self.frames:
                        await socket.send_text(self.frames.pop(0))
                    await anyio.sleep(0.02)
                code, self.closing = self.closing, None
                await socket.close(code)

        if self.refuses_sockets:
            await socket.close()
            return
        await socket.accept()
        async with anyio.create_task_group() as tasks:
            try:
                if self.heartbeat_ms:
                    hello = {"heartbeat_interval": self.heartbeat_ms}
                    await send(10, self._platform.check(hello, "documented.Hello"))
                while True:
                    frame = await socket.receive_json()
                    op, data = frame["op"], frame["d"]
                    self._platform.check(data, FRAME_TYPES[op])
                    if op == 1:
                        self.heartbeats.append(data)
                        if self.acknowledges:
                            await send(11)
                    elif code := self._refusal(op, data):
                        await socket.close(code)
                    elif op == 2:
                        tasks.start_soon(feed, self._identify(data), 0)
                    elif self._resume(data, socket.url.path):
                        tasks.start_soon(feed, self.session, data["seq"])
                    else:
                        await send(9, False)
            except WebSocketDisconnect as closed:
                if closed.code in (1000, 1001):
                    self.session = None
            except RuntimeError:
                pass  # It was closed from this side.
            tasks.cancel_scope.cancel()

    def _refusal(self, op, data):
        if self._platform.refuse_token or data["token"] != self._platform.token:
            return 4004
        if op == 2 and data["intents"] & MESSAGE_CONTENT and not self.content_intent:
            return 4014
        if op == 6 and self.drops_resumes:
            return 1011
        return None

    def _identify(self, data):
        self.identifies += 1
        session = Session(f"session{self.identifies}", data["intents"])
        ready = filled(
            EVENT_TYPES["READY"],
            v=10,
            user=self._platform.bot,
            guilds=[{"id": self._platform.guild, "unavailable": True}],
            session_id=session.id,
            resume_gateway_url=f"{self._platform.socket_url}/resume",
        )
        session.events.append(("READY", self._platform.check(ready, EVENT_TYPES["READY"])))
        self.session = session
        return session

    def _resume(self, data, path):
        if not (path == "/resume" and self.session and self.session.id == data["session_id"]):
            return False
        self.resumes += 1
        self.dispatch("RESUMED", None)
        return True
