"""A stand-in for WeCom's long connection and its file server.

It follows WeCom's Node SDK and WeCom's own plugin, and users' reports for most error codes. As on
the platform, what is written while no client is subscribed is lost.
"""

import asyncio
import base64
import hashlib
import json
import time
import uuid
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import quote

from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Route, WebSocketRoute
from starlette.websockets import WebSocket, WebSocketDisconnect

from pi_gateway.core import image_type
from pi_gateway.gateway.testing import eventually
from pi_gateway.gateway.testing.stand_in import ChatBlocked, ChatLimited, Shown, StandIn

from .wecom_content import INVALID, Refuse, encrypted, read_card, read_markdown, require

BOT_ID, SECRET = "aib-test-bot", "wecom-secret-for-tests"

_STREAM_SECONDS = 360
_LINK_SECONDS = 300
_UPDATE_SECONDS = 5
_MOST_BYTES = {"image": 10 * 2**20, "video": 10 * 2**20, "voice": 2 * 2**20, "file": 20 * 2**20}
_TOO_FREQUENT = 846607, "aibot send msg frequency limit exceeded"
_GONE = (WebSocketDisconnect, RuntimeError)


@dataclass
class Callback:
    """A frame that was pushed to the bot, whose ``req_id`` it may answer."""

    chat: str
    at: float
    socket: WebSocket | None
    message: str = ""
    card: Shown | None = None
    is_answered: bool = False


class WeCom(StandIn):
    channel = "wecom"
    person, stranger, group, thread = "person", "stranger", "wrGroup", ""
    refuses_bad_markup = False
    capabilities = frozenset({"plain text", "unknown kinds", "refusals"})
    lacks = frozenset({"deleting", "typing", "reactions", "threads", "voice"})

    def __init__(self):
        super().__init__()
        self.bot_name = "Pi 助手"
        self.subscriber = None
        self.subscriptions = self.evictions = 0
        self.frames = []
        """Every frame that a client has sent."""
        self.spinning = {}
        """The streams that are not finished, by id."""
        self.notes = []
        """Each update of a card that only some people see, as their ids and its text."""
        self.overlaps = []
        """The ids under which a frame came before the previous one was acknowledged."""
        self.downloads = 0
        self.skipped_seconds = 0
        self.is_deaf = False
        self.takes_group_sends = False
        """Some organisations' groups take only replies."""
        self.old_req_id_code = 0
        """If set, the refusal of a reply to a callback of an earlier connection."""
        self.errors = defaultdict(list)
        """By command, the codes with which its next frames are refused."""
        self.holds_acks = False
        """Whether the acknowledgements of replies wait for ``release_acks``."""
        self._held_acks = []
        self._callbacks, self._said, self._streams, self._cards = {}, {}, {}, {}
        self._files, self._uploads, self._media = {}, {}, {}
        self._written, self._sent_at = set(), defaultdict(list)
        self._loop = None

    def __exit__(self, *exception):
        super().__exit__(*exception)
        assert not self.overlaps, "a req_id had two frames outstanding"

    def now(self):
        return time.monotonic() + self.skipped_seconds

    def config(self):
        return {
            "botId": BOT_ID,
            "secret": SECRET,
            "websocketUrl": self.url.replace("http", "ws", 1),
            "allowFrom": [self.person],
            "groups": {self.group: {}},
        }

    def chat_of(self, sender):
        return sender

    def app(self):
        return Starlette(routes=[WebSocketRoute("/", self._serve), Route("/file", self._download)])

    # What people do

    def say(
        self,
        text,
        *,
        sender="",
        group=False,
        mention=False,
        thread="",
        reply_to=None,
        file=None,
        voice=False,
    ):
        if group and not mention:
            return uuid.uuid4().hex
        if voice:
            return self.say_content(self.voice(text or file[1].decode()), sender=sender)
        if file:  # A file has no caption, so the words follow it.
            id = self.say_content(self.file(*file), sender=sender, group=group)
            if not text:
                return id
        content = self.text(f"@{self.bot_name}\u2005{text}" if group else text)
        if reply_to:
            content["quote"] = self.text(reply_to.text)
        return self.say_content(content, sender=sender, group=group)

    def text(self, words):
        return {"msgtype": "text", "text": {"content": words}}

    def voice(self, words):
        return {"msgtype": "voice", "voice": {"content": words}}

    def file(self, name, data):
        """Return the content of a picture or a file, with a link that lasts five minutes."""
        served, key = encrypted(data)
        self._files[sign := uuid.uuid4().hex] = name, served, self.now()
        kind = "image" if image_type(data) else "file"
        return {"msgtype": kind, kind: {"url": f"{self.url}/file?sign={sign}", "aeskey": key}}

    def say_content(self, content, *, sender="", group=False):
        body = self._envelope(sender or self.person, self.group if group else "") | content
        self._said[body["msgid"]] = body
        self._written.add(_chat_in(body))
        self.redeliver(body["msgid"])
        return body["msgid"]

    def say_unknown_kind(self):
        self._push_event(self._envelope(self.person, ""), {"eventtype": "enter_chat"})
        self.say_content({"msgtype": "hologram", "hologram": {"depth": 3}})

    def redeliver(self, id):
        self._push("aibot_msg_callback", self._said[id], message=id)

    def acknowledged(self, id):
        return True

    def press(self, message, value, sender="", *, is_nested=True):
        group = message.chat if message.chat == self.group else ""
        facts = {"event_key": value, "task_id": message.id}
        if is_nested:
            facts = {"template_card_event": facts | {"card_type": "button_interaction"}}
        envelope = self._envelope(sender or self.person, group)
        event = {"eventtype": "template_card_event"} | facts
        callback = self._push_event(envelope, event, card=message)
        eventually(lambda: callback.is_answered, _UPDATE_SECONDS + 1)

    def wait_for_card(self, chat=""):
        """Return the latest card that has buttons."""
        return eventually(lambda: [each for each in self.shown(chat) if each.buttons])[-1]

    # What happens to the connection

    def hang_up(self):
        """Close the connection, and wait for the next, since what is said meanwhile is lost."""
        before = self.subscriptions
        self._run(self._close_subscriber())
        eventually(lambda: self.subscriptions > before)

    def evict(self):
        """Do what another client's subscription would."""
        self._run(self._evict())

    def forget_subscription(self):
        """Leave the socket open, and answer all its frames with 846609."""
        self.subscriber = None

    def push_raw(self, text):
        self._run(self.subscriber.send_text(text))

    def release_acks(self):
        self.holds_acks = False
        while self._held_acks:
            socket, answer = self._held_acks.pop(0)
            self._run(socket.send_json(answer))

    def _run(self, work):
        with suppress(*_GONE):
            asyncio.run_coroutine_threadsafe(work, self._loop).result(10)

    def _envelope(self, sender, group):
        where = {"chattype": "group", "chatid": group} if group else {"chattype": "single"}
        return {"msgid": uuid.uuid4().hex, "aibotid": BOT_ID, "from": {"userid": sender}} | where

    def _push_event(self, envelope, event, **facts):
        body = envelope | {"msgtype": "event", "create_time": int(time.time()), "event": event}
        return self._push("aibot_event_callback", body, **facts)

    def _push(self, command, body, **facts):
        callback = Callback(_chat_in(body), self.now(), self.subscriber, **facts)
        self._callbacks[req_id := uuid.uuid4().hex] = callback
        if callback.socket and not self.is_deaf:
            frame = {"cmd": command, "headers": {"req_id": req_id}, "body": body}
            self._run(callback.socket.send_text(json.dumps(frame)))
        return callback

    async def _close_subscriber(self):
        socket, self.subscriber = self.subscriber, None
        await socket.close()

    async def _evict(self):
        self.evictions += 1
        body = {"msgid": uuid.uuid4().hex, "aibotid": BOT_ID, "msgtype": "event"}
        body["event"] = {"eventtype": "disconnected_event"}
        frame = {"cmd": "aibot_event_callback", "headers": {"req_id": uuid.uuid4().hex}}
        with suppress(*_GONE):
            await self.subscriber.send_json(frame | {"body": body})
            await self._close_subscriber()

    # The server

    async def _download(self, request):
        self.downloads += 1
        name, served, at = self._files[request.query_params["sign"]]
        if self.now() > at + _LINK_SECONDS:
            return Response("Request has expired", 403)
        disposition = f"attachment; filename={quote(name, safe='')}"
        return Response(served, headers={"Content-Disposition": disposition})

    async def _serve(self, socket):
        self._loop = asyncio.get_running_loop()
        await socket.accept()
        with suppress(*_GONE):
            while True:
                self.frames.append(frame := await socket.receive_json())
                if not self.is_deaf:
                    await self._answer(socket, frame)
        if self.subscriber is socket:
            self.subscriber = None

    async def _answer(self, socket, frame):
        command, headers = frame["cmd"], frame["headers"]
        if any(to is socket and held["headers"] == headers for to, held in self._held_acks):
            self.overlaps.append(headers["req_id"])
        answer = {"headers": headers, "errcode": 0, "errmsg": "ok"}
        try:
            if body := await self._handle(socket, command, headers["req_id"], frame.get("body")):
                answer["body"] = body
        except Refuse as refusal:
            hint = "hint: [1], from ip: 127.0.0.1"
            answer |= {"errcode": refusal.code, "errmsg": f"{refusal}, {hint}"}
        except (KeyError, TypeError) as error:
            answer |= {"errcode": INVALID, "errmsg": f"invalid request parameter {error}"}
        if self.holds_acks and command == "aibot_respond_msg":
            self._held_acks.append((socket, answer))
            return
        await socket.send_json(answer)
        if command == "aibot_subscribe" and answer["errcode"]:
            await socket.close()

    async def _handle(self, socket, command, req_id, body):
        if self.errors[command]:
            raise Refuse(self.errors[command].pop(0), "refused by the test")
        if command == "aibot_subscribe":
            is_right = (body["bot_id"], body["secret"]) == (BOT_ID, SECRET)
            require(is_right and not self.refuse_token, "invalid bot_id or secret", 853000)
            if self.subscriber:
                await self._evict()
            self.subscriber = socket
            self.subscriptions += 1
            return None
        require(socket is self.subscriber, "aibot websocket not subscribed", 846609)
        handlers = {
            "ping": lambda: None,
            "aibot_respond_msg": lambda: self._respond(req_id, body),
            "aibot_respond_update_msg": lambda: self._update_card(req_id, body),
            "aibot_send_msg": lambda: self._send(body),
            "aibot_upload_media_init": lambda: self._begin_upload(body),
            "aibot_upload_media_chunk": lambda: self._take_chunk(body),
            "aibot_upload_media_finish": lambda: self._finish_upload(body),
        }
        return handlers[command]()

    def _respond(self, req_id, body):
        callback = self._callbacks.get(req_id)
        require(callback and callback.message, "invalid req_id", 846605)
        require(self.now() < callback.at + 86_400, "websocket request expired", 846604)
        if self.old_req_id_code:
            require(callback.socket is self.subscriber, "invalid req_id", self.old_req_id_code)
        self._count(callback.chat)
        if body["msgtype"] == "stream":
            self._stream(callback, req_id, body["stream"])
        else:
            self._show(callback.chat, body, reply_to=callback.message)

    def _send(self, body):
        chat = body["chatid"]
        require(chat in self._written, _TOO_FREQUENT[1], _TOO_FREQUENT[0])
        require(chat != self.group or self.takes_group_sends, "device type not support", 600039)
        self._count(chat)
        self._show(chat, body)

    def _count(self, chat):
        """Apply a chat's limits to one more frame. A stream's frames count too."""
        try:
            self.admit(chat)
        except ChatLimited:
            raise Refuse(*_TOO_FREQUENT) from None
        except ChatBlocked:
            raise Refuse(INVALID, "the bot may not write here") from None
        times = self._sent_at[chat]
        for seconds, most in ((60, 30), (3600, 1000)):
            if sum(at > self.now() - seconds for at in times) >= most:
                self.refusals += 1
                raise Refuse(*_TOO_FREQUENT)
        times.append(self.now())

    def _read(self, content):
        require(not (self.refused_word and self.refused_word in content), "content is refused")
        return read_markdown(content)

    def _stream(self, callback, req_id, stream):
        id = stream["id"]
        require(self.now() < callback.at + _STREAM_SECONDS, "stream message update expired", 846608)
        text, styles, pings = self._read(stream["content"])
        if not (shown := self._streams.get((req_id, id))):
            shown = Shown(id=id, chat=callback.chat, text=text, reply_to=callback.message)
            self._streams[req_id, id] = self.spinning[id] = shown
            self.messages.append(shown)
        elif text:
            shown.earlier.append(shown.text)
        if text:  # WeCom ignores a frame that shows nothing, even the last one.
            shown.styles, shown.pings, shown.text = styles, shown.pings or pings, text
            if stream.get("finish"):
                self.spinning.pop(id, None)

    def _show(self, chat, body, reply_to=""):
        shown = Shown(id=uuid.uuid4().hex, chat=chat, reply_to=reply_to)
        match kind := body["msgtype"]:
            case "markdown":
                require(body[kind]["content"].strip(), "empty content", 44004)
                shown.text, shown.styles, shown.pings = self._read(body[kind]["content"])
            case "template_card":
                shown.text, shown.buttons = read_card(body[kind])
                shown.id = body[kind]["task_id"]
                require(shown.id not in self._cards, "task_id has been used", 42014)
                self._cards[shown.id] = shown
            case "image" | "file" | "video" | "voice":
                uploaded_as, shown.file = self._media.get(body[kind]["media_id"], ("", None))
                require(uploaded_as == kind, "invalid media_id", 40007)
            case _:
                raise Refuse(40008, "invalid message type")
        self.messages.append(shown)

    def _update_card(self, req_id, body):
        callback = self._callbacks.get(req_id)
        require(callback and callback.card, "invalid req_id", 846605)
        require(self.now() < callback.at + _UPDATE_SECONDS, "websocket request expired", 846604)
        require(body["response_type"] == "update_template_card", "invalid response_type")
        require(body["template_card"]["task_id"] == callback.card.id, "invalid task_id", 42014)
        text, buttons = read_card(body["template_card"])
        if "userids" in body:
            self.notes.append((body["userids"], text))
        else:
            callback.card.text, callback.card.buttons = text, buttons
        callback.is_answered = True

    def _begin_upload(self, body):
        require(0 < body["total_size"] <= _MOST_BYTES[body["type"]], "invalid file size", 40006)
        require(0 < body["total_chunks"] <= 100 and body["filename"], "invalid upload")
        self._uploads[id := uuid.uuid4().hex] = body, {}
        return {"upload_id": id}

    def _take_chunk(self, body):
        facts, chunks = self._uploads[body["upload_id"]]
        data = base64.b64decode(body["base64_data"], validate=True)
        require(0 <= body["chunk_index"] < facts["total_chunks"], "invalid chunk_index")
        require(len(data) <= 512 * 2**10, "chunk is too large")
        chunks[body["chunk_index"]] = data

    def _finish_upload(self, body):
        facts, chunks = self._uploads.pop(body["upload_id"])
        data = b"".join(chunks[index] for index in range(facts["total_chunks"]))
        digest = hashlib.md5(data).hexdigest()
        require(len(data) == facts["total_size"] and facts.get("md5", digest) == digest, "bad md5")
        self._media[id := uuid.uuid4().hex] = facts["type"], (facts["filename"], data)
        return {"type": facts["type"], "media_id": id, "created_at": str(int(time.time()))}


def _chat_in(body):
    return body.get("chatid") or body["from"]["userid"]
