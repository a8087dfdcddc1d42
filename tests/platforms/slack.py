"""Slack's Web API and Socket Mode on loopback, for an app made from the documented manifest.

An event that finds no open socket is dropped, as it is once Slack's few retries are used up.
"""

import copy
import html
import inspect
import itertools
import json
import math
import threading
import time
import uuid
from collections import deque
from pathlib import Path
from typing import get_args

import anyio
from starlette.applications import Starlette
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse, Response
from starlette.routing import Route, WebSocketRoute
from starlette.websockets import WebSocketDisconnect

from pi_gateway.gateway.testing import eventually
from pi_gateway.gateway.testing.stand_in import Capability, ChatBlocked, ChatLimited, StandIn

from . import slack_types
from .slack_blocks import ApiError, require
from .slack_web_api import KINDS, WebApiMethods, kind_of

MANIFEST = json.loads((Path(__file__).parents[2] / "docs/channels/slack-manifest.json").read_text())
assert MANIFEST["settings"]["socket_mode_enabled"]
# "{}" stands for the kind of the chat.
METHOD_SCOPES = {
    "agents.sessions.setStatus": "chat:write",
    "apps.connections.open": None,
    "assistant.threads.setStatus": "chat:write",
    "auth.test": None,
    "chat.appendStream": "chat:write",
    "chat.delete": "chat:write",
    "chat.postEphemeral": "chat:write",
    "chat.postMessage": "chat:write",
    "chat.startStream": "chat:write",
    "chat.stopStream": "chat:write",
    "chat.update": "chat:write",
    "conversations.history": "{}:history",
    "conversations.info": "{}:read",
    "conversations.replies": "{}:history",
    "files.completeUploadExternal": "files:write",
    "files.getUploadURLExternal": "files:write",
    "files.info": "files:read",
    "reactions.add": "reactions:write",
    "reactions.remove": "reactions:write",
    "users.conversations": "{}:read",
    "users.info": "users:read",
}
EVENT_SCOPES = {"app_mention": "app_mentions:read"} | {
    f"message.{kind}": f"{kind}:history" for kind in KINDS.values()
}
HANG_UP = object()


class Slack(WebApiMethods, StandIn):
    channel = "slack"
    person, stranger, group, thread = "U0PERSON", "U0STRANGER", "C0GROUP", "1700000000.000100"
    bot, bot_token, app_token = "U0BOT", "xoxb-1-2-test", "xapp-1-A0-3-test"
    team = "T0TEAM"
    # Slack has no replies but threads.
    capabilities = frozenset(get_args(Capability)) - {"replies"}

    def __init__(self):
        super().__init__()
        self.scopes = set(MANIFEST["oauth_config"]["scopes"]["bot"])
        self.history = {self.chat_of(self.person): [], self.chat_of(self.stranger): []}
        """By chat, for the chats that the app is in."""
        topic = {"type": "message", "ts": self.thread, "user": self.person, "text": "A topic"}
        self.history[self.group] = [topic]
        self.sockets = []
        """What is waiting to be sent on each open socket."""
        self.acks = {}
        self.calls = []
        self.faults = {}
        """By method: an error code, a Response, or an async function to wait for."""
        self.files = {}
        self.downloads = []
        """The Authorization header of each."""
        self.whispers = []
        self.marks = set()
        """The bot's reactions, as (ts, name)."""
        self.streams = {}
        """The Markdown of each open stream."""
        self.streamed = {}
        """The recipient of each message that began as a stream."""
        self.visited = []
        """The links that Slack would have fetched, to show a preview."""
        self.statuses = {}
        """By thread."""
        self.is_agent = False
        self.unknown_blocks = set()
        """The kinds of block that this workspace refuses."""
        self.wrong_payloads = []
        self._invented = set()
        """The messages that are meant to be of a kind that Slack's types do not have."""
        self._tickets = set()
        self._envelopes = {}
        self._last_ts = 0
        self._ts_lock = threading.Lock()
        self._ids = itertools.count(1)

    def config(self):
        tokens = {"botToken": self.bot_token, "appToken": self.app_token}
        allowed = {"allowFrom": [self.person], "groups": {self.group: {}}}
        return {"apiRoot": f"{self.url}/api", **tokens, **allowed}

    def chat_of(self, sender):
        return f"D{sender[1:]}"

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
        invented=False,
        **more,
    ):
        sender = sender or self.person
        chat = self.group if group else self.chat_of(sender)
        if text.startswith("/") and not mention:  # Slack would never post this.
            assert not thread, "an app's slash commands do not work in threads"
            return self.command(text[1:], sender, chat)
        message = {"user": sender, "team": self.team} | self._typed(text, mention)
        if file:
            clip = {"subtype": "slack_audio", "mimetype": "video/mp4"} if voice else {}
            message |= {"subtype": "file_share", "files": [self.keep(*file, **clip)]}
        thread = thread or (reply_to and (reply_to.thread or reply_to.id))
        return self._write(chat, message | more, thread, invented)

    def _typed(self, text, mention=False):
        """The apps send what is typed twice: as rich text, and in Slack's older markup."""
        runs = [{"type": "user", "user_id": self.bot}] * mention
        runs += [" " * mention + text] if text else []
        older = f"<@{self.bot}> " * mention + html.escape(text, quote=False)
        return {"text": older, "blocks": [rich_text(part(*runs))] if runs else []}

    def say_unknown_kind(self):
        self.say("pinned a message", subtype="pinned_item")
        self.say("", subtype="hologram", hologram={"id": "H1"}, invented=True)

    def say_in_thread(self, text, id):
        self.say(text, group=True, mention=True, thread=id)
        return id

    def say_forwards(self, comment, lines):
        for n, line in enumerate(lines):  # Each forward is a message, and can have a comment.
            self.say("" if n else comment, attachments=[shared(*line)])

    def say_styled(self, struck, code):
        block = rich_text(part(run(struck, "strike"), "\n"), part(code, kind="preformatted"))
        self.say(f"~{struck}~\n```{code}```", blocks=[block])

    def say_table(self, text, rows):
        self.say(text, attachments=[table(rows)])

    def edit_said(self, id, text, mention=False):
        chat, message = self._find(id)
        edited = {"user": message["user"], "ts": self._next_ts()}
        self.change(id, edited=edited, **self._typed(text, mention))
        if mention and kind_of(chat) != "im":
            self._send_event(chat, id, message | {"type": "app_mention"})

    def change(self, id, **fields):
        chat, message = self._find(id)
        before = copy.deepcopy(message)
        message |= fields
        self._report_change(chat, "message_changed", message=message, previous_message=before)

    def delete_said(self, id):
        chat, message = self._find(id)
        if "latest_reply" in message:
            gone = {"text": "This message was deleted.", "blocks": [], "files": [], "hidden": True}
            self.change(id, subtype="tombstone", user="USLACKBOT", **gone)
            return
        self.history[chat].remove(message)
        self._report_change(chat, "message_deleted", deleted_ts=id, previous_message=message)

    def press_stop(self, chat, thread):
        event = {"type": "agent_session_stopped", "user": self.person, "thread_ts": thread}
        self._send_event(chat, ts := self._next_ts(), event)
        return ts

    def keep(self, name, data, **more):
        id = f"F{next(self._ids)}"
        url = f"{self.url}/files-pri/{id}"
        facts = {"id": id, "name": name, "size": len(data), "url_private_download": url} | more
        self.files[id] = facts, data
        return facts

    def command(self, text, sender, chat):
        assert "commands" in self.scopes
        payload = {
            "command": MANIFEST["features"]["slash_commands"][0]["command"],
            "text": text,
            "user_id": sender,
            "channel_id": chat,
            "trigger_id": f"{next(self._ids)}.738474920.{uuid.uuid4().hex}",
        }
        return self.push("slash_commands", payload)

    def press(self, message, value, sender=""):
        assert MANIFEST["settings"]["interactivity"]["is_enabled"]
        payload = {
            "type": "block_actions",
            "user": {"id": sender or self.person},
            "container": {"type": "message", "message_ts": message.id, "channel_id": message.chat},
            "message": self._stored(message.chat, message.id),
            "actions": [{"type": "button", "action_id": value, "value": value}],
        }
        envelope = self.push("interactive", payload)
        eventually(lambda: envelope in self.acks)

    def redeliver(self, id):
        for chat, messages in self.history.items():
            for message in messages:
                if message["ts"] == id:
                    self._report(chat, message)

    def acknowledged(self, id):
        return all(each in self.acks for each in self._envelopes.get(id, [id]))

    def hang_up(self):
        while self.sockets:
            self.sockets.pop().append(HANG_UP)

    def disconnect(self, reason):
        self.sockets[-1].append(json.dumps({"type": "disconnect", "reason": reason}))

    def push(self, kind, payload, invented=False):
        """To the oldest socket, since Slack may choose any."""
        id = str(uuid.uuid4())
        envelope = {"envelope_id": id, "type": kind, "payload": payload}
        envelope["accepts_response_payload"] = kind != "events_api"
        if not invented:
            self._check(slack_types.check_envelope, envelope)
        for socket in self.sockets[:1]:
            socket.append(json.dumps(envelope))
        return id

    def _next_ts(self):
        with self._ts_lock:
            self._last_ts = max(self._last_ts + 1, time.time_ns() // 1000)
            return "{}.{:06}".format(*divmod(self._last_ts, 10**6))

    def _write(self, chat, message, thread, invented=False):
        message |= {"type": "message", "ts": (ts := self._next_ts())}
        if invented:
            self._invented.add(ts)
        if thread:
            parent = self._stored(chat, thread, "thread_not_found")
            message |= {"thread_ts": thread}
            message |= {"parent_user_id": parent["user"]} if "user" in parent else {}
            parent |= {"thread_ts": thread, "latest_reply": ts}
        self.history[chat].append(message)
        self._report(chat, message)
        return ts

    def _report(self, chat, message):
        self._send_event(chat, message["ts"], message)
        if kind_of(chat) != "im" and f"<@{self.bot}>" in message.get("text", ""):
            self._send_event(chat, message["ts"], message | {"type": "app_mention"})

    def _report_change(self, chat, subtype, **fields):
        event = {"type": "message", "subtype": subtype, "hidden": True, "ts": self._next_ts()}
        self._send_event(chat, fields["previous_message"]["ts"], event | fields)

    def _send_event(self, chat, about, event):
        name, kind = event["type"], kind_of(chat)
        event = event | {"channel": chat, "event_ts": event.get("ts", about)}
        if name == "message":
            name = f"message.{kind}"
            event["channel_type"] = {"channels": "channel", "groups": "group"}.get(kind, kind)
        subscribed = MANIFEST["settings"]["event_subscriptions"]["bot_events"]
        if EVENT_SCOPES[name] in self.scopes if name in subscribed else self.is_agent:
            payload = {"type": "event_callback", "event": event}
            id = self.push("events_api", payload, about in self._invented)
            self._envelopes.setdefault(about, []).append(id)

    # The server

    def app(self):
        return Starlette(
            routes=[
                Route("/api/{method}", self._serve, methods=["GET", "POST"]),
                Route("/upload/{id}", self._take_upload, methods=["POST"]),
                Route("/files-pri/{id}", self._serve_file),
                WebSocketRoute("/link/", self._serve_socket),
            ]
        )

    async def _serve_socket(self, socket):
        self._tickets.remove(socket.query_params["ticket"])
        await socket.accept()
        outgoing = deque([json.dumps({"type": "hello", "num_connections": len(self.sockets) + 1})])
        self.sockets.append(outgoing)
        try:
            while True:
                while outgoing:
                    if (frame := outgoing.popleft()) is HANG_UP:
                        return await socket.close(1011)
                    await socket.send_text(frame)
                with anyio.move_on_after(0.02):
                    ack = await socket.receive_json()
                    self._check(slack_types.check_acknowledgement, ack)
                    self.acks[ack["envelope_id"]] = ack.get("payload")
        except WebSocketDisconnect:
            self.sockets[:] = [each for each in self.sockets if each is not outgoing]

    async def _take_upload(self, request):
        facts, _ = self.files[request.path_params["id"]]
        data = await request.body()
        if len(data) != facts["size"]:
            return Response(status_code=400)
        self.files[facts["id"]] = facts, data
        return Response(f"OK - {len(data)}")

    async def _serve_file(self, request):
        facts, data = self.files[request.path_params["id"]]
        self.downloads.append(token := request.headers.get("authorization"))
        if "moved_to" in facts:
            return RedirectResponse(facts["moved_to"], 302)
        if not facts.get("is_public") and (
            token != f"Bearer {self.bot_token}" or facts.get("is_hidden")
        ):
            return HTMLResponse("<title>Sign in | Slack</title>")
        return Response(data, media_type="application/octet-stream")

    async def _serve(self, request):
        method = request.path_params["method"]
        if "json" in request.headers.get("content-type", ""):
            given = json.loads(await request.body() or "{}").items()
            fields = {k: v if isinstance(v, str) else json.dumps(v) for k, v in given}
        else:
            fields = {**request.query_params, **await request.form()}
        self.calls.append((method, fields))
        self._check(slack_types.check_call, method, fields)
        fault = self.faults.get(method)
        if isinstance(fault, Response):
            return fault
        if callable(fault):
            await fault()
        try:
            require(not isinstance(fault, str), fault)
            self._authorise(method, request.headers.get("authorization"), fields)
            handle = getattr(self, method.replace(".", "_"))
            require(set(fields) <= set(inspect.signature(handle).parameters), "invalid_arguments")
            answer = handle(**fields) or {}
            typed = [m for m in answer.get("messages", ()) if m["ts"] not in self._invented]
            self._check(slack_types.check_answer, answer | {"messages": typed})
            return JSONResponse({"ok": True} | answer)
        except ApiError as error:
            return JSONResponse({"ok": False, "error": str(error)})
        except ChatBlocked:
            return JSONResponse({"ok": False, "error": "restricted_action"})
        except ChatLimited as limit:
            wait = {"Retry-After": str(math.ceil(limit.seconds))}
            return JSONResponse({"ok": False, "error": "ratelimited"}, 429, wait)

    def _authorise(self, method, header, fields):
        require(method in METHOD_SCOPES, "unknown_method")
        require(header, "not_authed")
        token = header.removeprefix("Bearer ")
        require(token in (self.bot_token, self.app_token) and not self.refuse_token, "invalid_auth")
        is_apps = method == "apps.connections.open"
        require((token == self.app_token) == is_apps, "not_allowed_token_type")
        chat, scope = fields.get("channel") or fields.get("channel_id"), METHOD_SCOPES[method]
        kinds = [KINDS[each] for each in fields.get("types", "public_channel").split(",")]
        for kind in [kind_of(chat)] if chat else kinds:
            require(not scope or scope.format(kind) in self.scopes, "missing_scope")
        if chat and not (method == "conversations.info" and kind_of(chat) == "channels"):
            absent = "not_in_channel" if kind_of(chat) == "channels" else "channel_not_found"
            require(chat in self.history, absent)
        if chat and scope.endswith(":write"):  # Reading has rate limits of its own.
            self.admit(chat)

    def _stored(self, chat, ts, error="message_not_found"):
        require(found := [each for each in self.history[chat] if each["ts"] == ts], error)
        return found[0]

    def _find(self, ts):
        return next((chat, m) for chat, all in self.history.items() for m in all if m["ts"] == ts)

    def _check(self, check, *payload):
        """Keep a fault for the end of the test, since the channel would only try again."""
        try:
            check(*payload)
        except slack_types.WrongPayload as fault:
            self.wrong_payloads.append(str(fault))

    def __exit__(self, *exception):
        super().__exit__(*exception)
        assert not self.wrong_payloads, self.wrong_payloads
        assert not self.visited, f"Slack was made to visit {self.visited}"


def run(text, *styles):
    return {"type": "text", "text": text} | (
        {"style": dict.fromkeys(styles, True)} if styles else {}
    )


def part(*elements, kind="section", **more):
    runs = [run(each) if isinstance(each, str) else each for each in elements]
    return {"type": f"rich_text_{kind}", "elements": runs} | more


def rich_text(*parts):
    return {"type": "rich_text", "elements": list(parts)}


def shared(author, text, **more):
    """The attachment that a forwarded message becomes."""
    message = {"blocks": [rich_text(part(text))] if text else []}
    original = {"team": "T0TEAM", "channel": "C0ELSEWHERE", "ts": "1.000001", "message": message}
    return {
        "is_msg_unfurl": True,
        "is_share": True,
        "from_url": "https://team.example/archives/C0ELSEWHERE/p1000001",
        "author_name": author,
        "text": html.escape(text, quote=False),
        "fallback": f"[1 May] {author}: {text}",
        "footer": "Slack conversation",
        "message_blocks": [original],
    } | more


def table(rows):
    """The attachment that pasted cells become."""
    cells = [[{"type": "raw_text", "text": c} if c else None for c in row] for row in rows]
    return {"fallback": "[no preview available]", "blocks": [{"type": "table", "rows": cells}]}
