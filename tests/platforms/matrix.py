"""Matrix for the tests: a new bot on real Synapse, behind a proxy that watches and adds faults.

What the bot posts is recorded as a person's own client has fetched and decrypted it.
"""

import base64
import json
import re
import uuid
from functools import cached_property
from html.parser import HTMLParser
from urllib.parse import quote

import anyio
import httpx2
from starlette.applications import Starlette
from starlette.requests import ClientDisconnect
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from vodozemac import Account, Curve25519PublicKey, GroupSession

from pi_gateway.gateway.testing import eventually
from pi_gateway.gateway.testing.stand_in import ChatBlocked, ChatLimited, Shown, StandIn

from .matrix_servers import PASSWORD

MEGOLM = {"algorithm": "m.megolm.v1.aes-sha2"}

_TLS = httpx2.create_ssl_context(trust_env=False)  # Unused, but each client would load one.
_IN_ROOM = re.compile(r"/_matrix/client/v3/rooms/([^/]+)/(send|redact|typing)/([^/]+)")
# The tags that the specification lets clients show.
_TAGS = (
    "del h1 h2 h3 h4 h5 h6 blockquote p a ul ol sup sub li b i u strong em s code hr br div table "
    "thead tbody tr th td caption pre span details summary"
)


class _Markup(HTMLParser):
    def __init__(self, markup):
        super().__init__()
        self.text, self.styles, self._starts = "", [], {}
        self.feed(markup)
        self.close()

    def handle_starttag(self, tag, attributes):
        assert tag in _TAGS.split()
        self._starts[tag] = len(self.text)
        self.text += "\n" if tag == "br" else ""
        if tag == "a":
            self.styles.append(("link", dict(attributes)["href"]))

    def handle_endtag(self, tag):
        if style := {"strong": "bold", "code": "code"}.get(tag):
            self.styles.append((style, self.text[self._starts[tag] :]))

    def handle_data(self, data):
        self.text += data


def _error(status, code, **fields):
    return JSONResponse({"errcode": code, "error": "refused by the test", **fields}, status)


async def _cancel_at_disconnect(request, scope):
    await request.receive()
    scope.cancel()


class Matrix(StandIn):
    channel = "matrix"
    person = "@person:localhost"
    stranger = "@stranger:localhost"
    refuses_bad_markup = False
    lacks = frozenset({"buttons"})
    capabilities = frozenset(
        {"plain text", "unknown kinds", "refusals", "replies", "thread heads", "edits", "deletions"}
    )

    def __init__(self, servers):
        super().__init__()
        self.ask = servers.ask
        self.encrypted = set()
        self.posted = []
        """The room, type and content of each event of the bot's, as the homeserver got it."""
        self.uploads = []
        self.requests = []
        self.faults = []
        """What went wrong in the proxy, such as an event that the person could not decrypt."""
        self.before = lambda path: None
        """Is called in a thread with each request's path."""
        self.inject = []
        """Functions that each alter the next sync."""
        self._synapse = servers.url
        self._http = httpx2.Client(
            base_url=f"{servers.url}/_matrix/client/v3", trust_env=False, verify=_TLS
        )
        self._upstream = httpx2.AsyncClient(trust_env=False, verify=_TLS, timeout=60)
        self._direct, self._room_of, self._batches, self._acknowledged = {}, {}, {}, set()
        self._readers, self._seen, self._hung_up = {}, set(), False
        for name in {"person", "stranger"} - servers.accounts:
            self.register(name)
            servers.accounts.add(name)
        bot = self.register(f"bot{uuid.uuid4().hex[:8]}")
        self.bot, self.token, self.device = bot["user_id"], bot["access_token"], bot["device_id"]

    def __exit__(self, *exception):
        super().__exit__()
        self._http.close()
        assert not self.faults, self.faults

    def register(self, name):
        account = {"username": name, "password": PASSWORD, "auth": {"type": "m.login.dummy"}}
        return self._http.post("/register", json=account).raise_for_status().json()

    def as_bot(self, method, route, body=None):
        """Call Synapse with the bot's first token, past the proxy."""
        return self.call(self.token, method, route, body)

    def call(self, token, method, route, body=None):
        signed = {"Authorization": f"Bearer {token}"}
        return (
            self._http.request(method, route, json=body, headers=signed).raise_for_status().json()
        )

    def as_user(self, user, method, route, body=None):
        return self.ask(user, "call", method=method, route=route, body=body)

    def published_keys(self):
        """The Curve25519 and Ed25519 keys of the bot's first device."""
        listed = self.as_bot("POST", "/keys/query", {"device_keys": {self.bot: []}})["device_keys"]
        keys = listed[self.bot][self.device]["keys"]
        return keys[f"curve25519:{self.device}"], keys[f"ed25519:{self.device}"]

    def send_to_bot(self, sender, content):
        route = f"/sendToDevice/m.room.encrypted/{uuid.uuid4().hex}"
        self.as_user(sender, "PUT", route, {"messages": {self.bot: {"*": content}}})

    def send_key_of_new_device(self, sender, *, garbled=False):
        """Send the bot a room key, over a session that a device made up for it has opened."""
        curve25519, ed25519 = self.published_keys()
        claim = {"one_time_keys": {self.bot: {self.device: "signed_curve25519"}}}
        claimed = self.as_bot("POST", "/keys/claim", claim)["one_time_keys"]
        (key,), account = claimed[self.bot][self.device].values(), Account()
        session = account.create_outbound_session(
            *map(Curve25519PublicKey.from_base64, (curve25519, key["key"]))
        )
        room_key = {"room_id": "!any", "session_key": GroupSession().session_key.to_base64()}
        payload = {
            "type": "m.room_key",
            "content": MEGOLM | room_key,
            "sender": sender,
            "keys": {"ed25519": account.ed25519_key.to_base64()},
            "recipient": self.bot,
            "recipient_keys": {"ed25519": ed25519},
        }
        kind, body = session.encrypt(json.dumps(payload).encode()).to_parts()
        body = body[:-8] + bytes(8) if garbled else body
        ciphertext = {curve25519: {"type": kind, "body": base64.b64encode(body).decode()}}
        content = {"sender_key": account.curve25519_key.to_base64(), "ciphertext": ciphertext}
        self.send_to_bot(sender, content)

    def new_room(self, sender="", *, direct=False, encrypted=True, invite=None, rules=MEGOLM):
        """Make a room, and invite the bot unless ``invite`` names others."""
        state = [{"type": "m.room.encryption", "content": rules}] if encrypted else []
        invited = [self.bot] if invite is None else invite
        body = {"invite": invited, "is_direct": direct, "initial_state": state}
        room = self.as_user(sender or self.person, "POST", "/createRoom", body)["room_id"]
        self._readers[room] = sender or self.person
        if encrypted:
            self.encrypted.add(room)
        return room

    def has_joined(self, room):
        return room in self.as_bot("GET", "/joined_rooms")["joined_rooms"]

    def members(self, room):
        """Each membership in a room, by user."""
        events = self.as_user(self._readers[room], "GET", f"/rooms/{room}/members")["chunk"]
        return {each["state_key"]: each["content"]["membership"] for each in events}

    def chat_of(self, sender):
        if sender not in self._direct:
            self._direct[sender] = self.new_room(sender, direct=True)
        return self._direct[sender]

    @cached_property
    def group(self):
        room = self.new_room()
        self.as_user(self.person, "POST", f"/rooms/{room}/invite", {"user_id": self.stranger})
        self.as_user(self.stranger, "POST", f"/rooms/{room}/join", {})
        return room

    @cached_property
    def thread(self):
        return self.say("a topic", sender=self.stranger, group=True)

    def config(self):
        return {
            "homeserver": self.url,
            "userId": self.bot,
            "accessToken": self.token,
            "allowFrom": [self.person],
            "groups": {"*": {}},
        }

    def send(self, room, content, sender="", kind="m.room.message", file=None):
        fields = {"room": room, "kind": kind, "content": content, "file": file and file.hex()}
        is_encrypted = room in self.encrypted
        id = self.ask(sender or self.person, "send", bot=self.bot, encrypted=is_encrypted, **fields)
        self._room_of[id] = room
        return id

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
        room="",
    ):
        room = room or (self.group if group else self.chat_of(sender or self.person))
        if group:
            self.wait_until_joined(room)
        content = {"msgtype": "m.text", "body": text, "m.mentions": {}}
        if mention:
            pill = f'<a href="https://matrix.to/#/{self.bot}">The Bot</a>'
            content |= {"format": "org.matrix.custom.html", "formatted_body": f"{pill}: {text}"}
            content |= {"body": f"The Bot: {text}", "m.mentions": {"user_ids": [self.bot]}}
        if file:
            content |= {"msgtype": "m.audio" if voice else "m.file", "filename": file[0]}
            content |= {"body": text or file[0], "info": {"size": len(file[1])}}
            content |= {"org.matrix.msc3245.voice": {}} if voice else {}
        if thread or reply_to:
            relation = {"m.in_reply_to": {"event_id": reply_to.id if reply_to else thread}}
            in_thread = {
                "rel_type": "m.thread",
                "event_id": thread,
                "is_falling_back": not reply_to,
            }
            content["m.relates_to"] = relation | (in_thread if thread else {})
        return self.send(room, content, sender, file=file and file[1])

    def wait_until_joined(self, room):
        eventually(lambda: self.has_joined(room))

    def say_unknown_kind(self):
        room = self.chat_of(self.person)
        self.as_user(self.person, "PUT", f"/rooms/{room}/state/m.room.topic/", {"topic": "news"})
        self.send(room, {"msgtype": "org.example.hologram", "body": ""})

    def say_in_reply(self, text, id):
        self.say(text, group=True, mention=True, reply_to=Shown(id=id, chat=self.group))

    def say_in_thread(self, text, id):
        self.say(text, group=True, mention=True, thread=id)
        return id

    def edit_said(self, id, text, sender=""):
        new = {"msgtype": "m.text", "body": text}
        relation = {"rel_type": "m.replace", "event_id": id}
        content = new | {"body": f"* {text}", "m.new_content": new, "m.relates_to": relation}
        return self.send(self._room_of[id], content, sender)

    def delete_said(self, id):
        route = f"/rooms/{self._room_of[id]}/redact/{quote(id)}/{uuid.uuid4().hex}"
        self.as_user(self.person, "PUT", route, {})

    def event(self, id):
        room = self._room_of[id]
        return self.as_user(self._readers[room], "GET", f"/rooms/{room}/event/{quote(id)}")

    def add_to_sync(self, room, *events):
        def add(sync):
            joined = sync.setdefault("rooms", {}).setdefault("join", {}).setdefault(room, {})
            joined.setdefault("timeline", {}).setdefault("events", [])[:0] = events

        self.inject.append(add)

    def redeliver(self, id):
        self.add_to_sync(self._room_of[id], self.event(id))

    def acknowledged(self, id):
        return id in self._acknowledged

    def press(self, message, value, sender=""):
        raise AssertionError("Matrix has no buttons")

    def hang_up(self):
        self._hung_up = True

    def app(self):
        return Starlette(routes=[Route("/{_:path}", self._serve, methods=["GET", "PUT", "POST"])])

    async def _serve(self, request):
        try:
            path, body = request.scope["path"], await request.body()
        except ClientDisconnect:
            return Response(status_code=502)
        self.requests.append(path)
        await anyio.to_thread.run_sync(self.before, path)
        if self.refuse_token:
            return _error(401, "M_UNKNOWN_TOKEN")
        if in_room := _IN_ROOM.match(path):
            try:
                self.admit(in_room[1])
            except ChatBlocked:
                return _error(403, "M_FORBIDDEN")
            except ChatLimited as limit:
                return _error(429, "M_LIMIT_EXCEEDED", retry_after_ms=int(limit.seconds * 1000) + 1)
        self._acknowledged |= self._batches.get(request.query_params.get("since"), set())
        target = request.scope["raw_path"] + b"?" + request.scope["query_string"]
        headers = {
            k: v for k, v in request.headers.items() if k in ("authorization", "content-type")
        }
        answer = None
        async with anyio.create_task_group() as tasks:
            if request.method == "GET":  # A long poll would outlive the daemon that made it.
                tasks.start_soon(_cancel_at_disconnect, request, tasks.cancel_scope)
            url = self._synapse + target.decode()
            answer = await self._upstream.request(
                request.method, url, content=body, headers=headers
            )
            tasks.cancel_scope.cancel()
        if answer is None:
            return Response(status_code=502)
        if answer.is_success and path.endswith("/sync"):
            return self._synced(answer.json(), "since" in request.query_params)
        if path.endswith("/media/v3/upload"):
            self.uploads.append(body)
        if answer.is_success and in_room:
            try:
                note = (*in_room.groups(), json.loads(body), answer.json().get("event_id"))
                if refusal := await anyio.to_thread.run_sync(self._note, *note):
                    return refusal
            except Exception as fault:
                self.faults.append(fault)
                raise
        return Response(answer.content, answer.status_code)

    def _synced(self, sync, is_incremental):
        if self._hung_up:
            self._hung_up = False
            return Response(status_code=502)
        for _ in range(len(self.inject) if is_incremental else 0):
            self.inject.pop(0)(sync)
        rooms = sync.get("rooms", {}).get("join", {}).values()
        ids = {e.get("event_id") for r in rooms for e in r.get("timeline", {}).get("events", [])}
        self._batches.setdefault(sync["next_batch"], set()).update(ids)
        return JSONResponse(sync)

    def _note(self, room, action, subject, body, id):
        if action == "typing":
            self.typing[room] = body["typing"]
        elif action == "redact":
            next(each for each in self.messages if each.id == subject).deleted = True
        elif id not in self._seen:
            assert (subject == "m.room.encrypted") == (room in self.encrypted)
            self._room_of[id] = room
            kind, content, file = self.ask(self._readers[room], "read", room=room, id=id)
            # Only the person can tell what an encrypted event says, so it is refused afterwards.
            if self.refused_word and self.refused_word in json.dumps(content):
                return _error(403, "M_FORBIDDEN")
            self._seen.add(id)
            self.posted.append((room, subject, body))
            assert body.get("m.relates_to") == content.get("m.relates_to")
            self._show(room, id, kind, content, file)
        return None

    def _show(self, room, id, kind, content, file):
        relation = content.get("m.relates_to", {})
        if kind == "m.reaction":
            self.reactions.append(relation["event_id"])
            return
        new = content.get("m.new_content", content)
        markup = _Markup(new["formatted_body"]) if "formatted_body" in new else None
        text, styles = (markup.text, markup.styles) if markup else (new["body"], [])
        if relation.get("rel_type") == "m.replace":
            shown = next(each for each in self.messages if each.id == relation["event_id"])
            shown.earlier.append(shown.text)
            shown.text, shown.styles = text, styles
        else:
            shown = Shown(id=id, chat=room, text=text, styles=styles)
            shown.thread = relation.get("event_id", "")
            if not relation.get("is_falling_back"):
                shown.reply_to = relation.get("m.in_reply_to", {}).get("event_id", "")
            shown.file = file and (content["filename"], bytes.fromhex(file))
            self.messages.append(shown)
        shown.pings |= content.get("m.mentions") != {}
        shown.content = new
