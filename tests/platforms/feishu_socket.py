"""Feishu's end of the long connection. It shares no code with the client."""

import base64
import json
import math
import time
from contextlib import suppress
from dataclasses import dataclass

import anyio
from starlette.websockets import WebSocketDisconnect

from .feishu_types import check_event, check_frame, check_press_answer

SERVICE = 33554678
PIECE_BYTES = 700
"""Far smaller than Feishu's, so that ordinary events are split too."""


def varint(n):
    groups = [n >> shift & 127 for shift in range(0, max(n.bit_length(), 1), 7)]
    return bytes([group | 128 for group in groups[:-1]] + groups[-1:])


def sized(number, data):
    return bytes([number << 3 | 2]) + varint(len(data)) + data


def pack(method, headers, payload, seq_id=0):
    numbers = enumerate([seq_id, 2**63 + seq_id, SERVICE, method], 1)
    pairs = (sized(1, k.encode()) + sized(2, str(v).encode()) for k, v in headers.items())
    return b"".join(
        [*(bytes([n << 3]) + varint(v) for n, v in numbers), *(sized(5, pair) for pair in pairs)]
    ) + (sized(8, payload) + sized(9, b"log-id"))


def unpack(data):
    """The values of each field, by its number."""
    fields = {}
    while data:
        end = next(i for i in range(1, 11) if data[i] < 128) + 1
        tag, value = data[0], sum((b & 127) << 7 * i for i, b in enumerate(data[1:end]))
        value, data = (data[end:][:value], data[end + value :]) if tag & 7 else (value, data[end:])
        fields.setdefault(tag >> 3, []).append(value)
    return fields


@dataclass(eq=False)
class Push:
    payload: bytes
    retried: bool = True
    due: float = 0
    code: int | None = None
    result: dict | None = None


class Hub:
    def __init__(self, checks):
        self.checks = checks
        self.pushes = []
        self.junk = []
        """Sent as they are, ahead of the next event."""
        self.ping_seconds = 90
        self.retry_seconds = 15
        self.reconnect = {"ReconnectCount": -1, "ReconnectInterval": 1, "ReconnectNonce": 0}
        """Far sooner than Feishu asks for."""
        self.pongs = True
        self.pings = 0
        self.sockets = []
        self.hung_up = []

    def push(self, kind, event, retried=True, unchecked=False):
        """``unchecked`` is for an event that is meant to be of no known shape."""
        header = {"event_id": f"e{len(self.pushes)}", "event_type": kind, "tenant_key": "t1"}
        body = {"schema": "2.0", "header": header, "event": event}
        if not unchecked:
            self.checks.later(check_event, body)
        self.pushes.append(push := Push(json.dumps(body, ensure_ascii=False).encode(), retried))
        return push

    def config(self):
        return self.reconnect | {"PingInterval": self.ping_seconds}

    async def serve(self, socket):
        await socket.accept()
        self.sockets.append(socket)
        for push in self.pushes:  # Spares the tests the wait for Feishu's next try.
            push.due = 0 if push.retried else push.due
        try:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(self._send, socket)
                with suppress(WebSocketDisconnect):
                    async for data in socket.iter_bytes():
                        self.checks.later(check_frame, data)
                        await self._take(socket, unpack(data))
                tasks.cancel_scope.cancel()
        finally:
            self.sockets.remove(socket)

    async def _take(self, socket, frame):
        assert {1, 2, 3, 4} <= frame.keys() and frame[3] == [SERVICE]
        headers = {pair[1][0].decode(): pair[2][0].decode() for pair in map(unpack, frame[5])}
        if frame[4] == [0] and headers["type"] == "ping":
            self.pings += 1
            if self.pongs:
                config = json.dumps(self.config()).encode()
                await socket.send_bytes(pack(0, {"type": "pong"}, config))
            return
        index, answer = int(headers["message_id"]), json.loads(frame[8][0])
        assert (frame[1], frame[2], frame[9]) == ([index], [2**63 + index], [b"log-id"])
        push = self.pushes[index]
        push.result = json.loads(base64.b64decode(answer["data"])) if answer.get("data") else None
        if push.result:
            self.checks.later(check_press_answer, push.result)
        push.code = answer["code"]

    async def _send(self, socket):
        with suppress(WebSocketDisconnect, RuntimeError):
            while socket not in self.hung_up:
                for index, push in enumerate(list(self.pushes)):
                    if push.code != 200 and push.due <= time.monotonic():
                        await self._send_event(socket, index, push)
                await anyio.sleep(0.02)
            await socket.close(1011)

    async def _send_event(self, socket, index, push):
        while self.junk:
            await socket.send_bytes(self.junk.pop(0))
        push.due = time.monotonic() + (self.retry_seconds if push.retried else math.inf)
        starts = range(0, len(push.payload), PIECE_BYTES)
        for seq, start in reversed(list(enumerate(starts))):
            headers = {"type": "event", "message_id": index, "sum": len(starts), "seq": seq}
            piece = push.payload[start : start + PIECE_BYTES]
            self.checks.later(
                check_frame, data := pack(1, headers | {"trace_id": "t"}, piece, index)
            )
            await socket.send_bytes(data)
