"""Feishu's Open API on loopback, with its documented limits and error codes."""

import itertools
import json
import math
import time
from dataclasses import dataclass
from typing import get_args

from starlette.applications import Starlette
from starlette.responses import JSONResponse, Response
from starlette.routing import Route, WebSocketRoute

from pi_gateway.gateway.testing.stand_in import Capability, ChatBlocked, ChatLimited, Shown, StandIn

from . import feishu_types as types
from .feishu_cards import ApiError, bad_card, read_card
from .feishu_people import BOT, DIRECT, GROUP_ALL, GROUP_AT, People, Record
from .feishu_socket import SERVICE, Hub

APP, SECRET = "cli_a1b2c3d4", "test-app-secret-5f1d"
PLACEHOLDER = {"elements": [[{"tag": "text", "text": "请升级至最新版本客户端，以查看内容"}]]}
SEND, READ, CARDKIT = "im:message:send_as_bot", "im:message:readonly", "cardkit:card:write"
REACT, NAMES = "im:message.reactions:write_only", "contact:contact.base:readonly"
MESSAGE, CARD = "im/v1/messages/{id}", "cardkit/v1/cards/{id}"
# Each with its handler, its scope, and its name in the SDK.
ROUTES = [
    ("GET", "bot/v3/info", "bot_info", None, None),
    ("GET", "application/v6/scopes", "list_scopes", None, "application.v6.ListScope"),
    ("GET", "contact/v3/users/{id}", "user", NAMES, "contact.v3.GetUser"),
    ("GET", "im/v1/chats/{id}", "chat", "im:chat:read", "im.v1.GetChat"),
    ("POST", "im/v1/messages", "create", SEND, "im.v1.CreateMessage"),
    ("POST", f"{MESSAGE}/reply", "reply", SEND, "im.v1.ReplyMessage"),
    ("GET", MESSAGE, "get", READ, "im.v1.GetMessage"),
    ("PATCH", MESSAGE, "patch", SEND, "im.v1.PatchMessage"),
    ("DELETE", MESSAGE, "recall", SEND, "im.v1.DeleteMessage"),
    ("GET", MESSAGE + "/resources/{key}", "resource", READ, "im.v1.GetMessageResource"),
    ("POST", f"{MESSAGE}/reactions", "react", REACT, "im.v1.CreateMessageReaction"),
    ("GET", f"{MESSAGE}/reactions", "list_reactions", READ, "im.v1.ListMessageReaction"),
    ("DELETE", MESSAGE + "/reactions/{key}", "unreact", REACT, "im.v1.DeleteMessageReaction"),
    ("POST", "im/v1/images", "upload_image", "im:resource", "im.v1.CreateImage"),
    ("POST", "im/v1/files", "upload_file", "im:resource", "im.v1.CreateFile"),
    ("POST", "cardkit/v1/cards", "card_create", CARDKIT, "cardkit.v1.CreateCard"),
    ("PUT", CARD, "card_update", CARDKIT, "cardkit.v1.UpdateCard"),
    ("PATCH", f"{CARD}/settings", "card_settings", CARDKIT, "cardkit.v1.SettingsCard"),
    (
        "PUT",
        CARD + "/elements/{key}/content",
        "card_content",
        CARDKIT,
        "cardkit.v1.ContentCardElement",
    ),
]


@dataclass
class Entity:
    card: dict
    streaming_until: float
    sequence: int = 0
    record: Record | None = None

    @property
    def streaming(self):
        return time.monotonic() < self.streaming_until


class Feishu(People, StandIn):
    channel = "feishu"
    person, stranger, group, thread = "ou_person", "ou_stranger", "oc_group", "om_topic"
    capabilities = frozenset(get_args(Capability))
    _ids = itertools.count(100)
    """Shared, since Feishu never gives out an id twice."""

    def __init__(self):
        super().__init__()
        self.checks = types.Checks()
        self.hub = Hub(self.checks)
        self.scopes = {scope for *_, scope, _ in ROUTES if scope} | {DIRECT, GROUP_AT, GROUP_ALL}
        self.tokens = []
        self.token_seconds = 7200
        self.max_tables = 3
        self.refuse_socket = False
        self.tells_names = True
        self.bundles_fail_as_sent = False
        self.videos_fail_as_files = False
        self.unchecked = set()
        """The ids of messages that are meant to be of no known shape."""
        self.calls = []
        self.errors = {}
        """By handler: raised by its next call."""
        self.entities = {}
        self.records = {
            self.thread: Record(self.group, self.person, "text", {"text": "Plans"}, self.thread)
        }
        self._said = {}
        self._files = {}
        self._uuids = {}
        self._marks = {}
        self._recent = {}
        self._tickets = set()

    def config(self):
        allowed = {"allowFrom": [self.person], "groups": {self.group: {}}}
        return {"appId": APP, "appSecret": SECRET, "domain": self.url, **allowed}

    def __exit__(self, *exception):
        super().__exit__(*exception)
        self.checks.run()

    def hang_up(self):
        self.hub.hung_up += self.hub.sockets

    def app(self):
        sign_in = "/open-apis/auth/v3/tenant_access_token/internal"
        return Starlette(
            routes=[
                Route(sign_in, self._sign_in, methods=["POST"]),
                Route("/callback/ws/endpoint", self._endpoint, methods=["POST"]),
                WebSocketRoute("/ws/v2", self._connect),
                *(
                    Route(f"/open-apis/{path}", self._guarded(*route), methods=[method])
                    for method, path, *route in ROUTES
                ),
            ]
        )

    async def _sign_in(self, request):
        given = await request.json()
        name = "auth.v3.InternalTenantAccessToken"
        self.checks.later(types.check_request, name, request.method, request.url.path, {}, given)
        if self.refuse_token or (given["app_id"], given["app_secret"]) != (APP, SECRET):
            return JSONResponse({"code": 10014, "msg": "app secret invalid"})
        self.tokens.append(token := f"t-{next(self._ids)}")
        granted = {"tenant_access_token": token, "expire": self.token_seconds}
        return JSONResponse({"code": 0, "msg": "ok"} | granted)

    async def _endpoint(self, request):
        given = await request.json()
        if self.refuse_token or (given["AppID"], given["AppSecret"]) != (APP, SECRET):
            return JSONResponse({"code": 1000040343, "msg": "internal error"})
        self._tickets.add(ticket := f"ticket-{next(self._ids)}")
        url = f"ws{self.url[4:]}/ws/v2?device_id=7&service_id={SERVICE}&ticket={ticket}"
        body = {"code": 0, "data": {"URL": url, "ClientConfig": self.hub.config()}}
        self.checks.later(types.check_endpoint, body)
        return JSONResponse(body)

    async def _connect(self, socket):
        self._tickets.remove(socket.query_params["ticket"])
        await (socket.close() if self.refuse_socket else self.hub.serve(socket))

    def _guarded(self, name, scope, in_sdk):
        async def serve(request):
            self.calls.append(name)
            try:
                query, body = dict(request.query_params), await _body(request)
                if in_sdk:
                    asked = in_sdk, request.method, request.url.path, query, body
                    self.checks.later(types.check_request, *asked)
                if request.headers.get("authorization", "")[7:] not in self.tokens:
                    raise ApiError(99991663, "Invalid access token for authorization.")
                if scope and scope not in self.scopes:
                    needed = f"One of the following scopes is required: [{scope}]"
                    raise ApiError(99991672, f"Access denied. {needed}")
                if name in self.errors:
                    raise self.errors.pop(name)
                result = getattr(self, f"_{name}")(**request.path_params, **query, **body)
            except ApiError as error:
                return JSONResponse(error.body, error.status, error.headers)
            except (TypeError, LookupError, ValueError, AssertionError) as error:
                self.checks.faults.append(f"{name}: {error!r}")
                raise
            if isinstance(result, Response):
                return result
            answer = {"code": 0, "msg": "success"} | ({"data": result} if result else {})
            if not self.unchecked.intersection(request.path_params.values()):
                self.checks.later(types.check_response, in_sdk, answer)
            return JSONResponse(answer)

        return serve

    def _admit(self, chat, counted_as=None):
        try:
            self.admit(chat)
        except ChatBlocked:
            raise ApiError(230013, "Bot has NO availability to this user.") from None
        except ChatLimited as limit:
            reset = {"x-ogw-ratelimit-reset": str(math.ceil(limit.seconds))}
            raise ApiError(99991400, "request trigger frequency limit", 429, reset) from None
        if counted_as:
            now = time.monotonic()
            recent = [when for when in self._recent.get(counted_as, ()) if when > now - 1]
            if len(recent) >= 5:
                raise ApiError(230020, "This operation triggers the frequency limit.")
            self._recent[counted_as] = [*recent, now]

    def _find(self, id):
        if id not in self.records:
            raise ApiError(230001, "Your request contains an invalid request parameter.")
        if self.records[id].recalled:
            raise ApiError(230011, "The message is recalled.")
        return self.records[id]

    def _keep(self, kind, file):
        key = f"{'img' if kind == 'image' else 'file'}_v3_{next(self._ids)}"
        self._files[key] = file
        return key

    def _read(self, card):
        if self.refused_word and self.refused_word in json.dumps(card, ensure_ascii=False):
            raise ApiError(230028, "The messages do NOT pass the audit.")
        if self.refuse_markup and any(e["tag"] == "markdown" for e in card["body"]["elements"]):
            raise bad_card(11310, "element exceeds the limit")
        return read_card(card, self.max_tables)

    def _redraw(self, record, card):
        seen = self._read(card)
        if seen["text"] != record.shown.text:
            record.shown.earlier.append(record.shown.text)
        vars(record.shown).update(seen)
        record.content = card

    def _bot_info(self):
        bot = {"activate_status": 2, "app_name": "Pi", "open_id": BOT}
        return JSONResponse({"code": 0, "msg": "ok", "bot": bot})

    def _list_scopes(self):
        granted = [
            {"scope_name": s, "grant_status": 1, "scope_type": "tenant"} for s in self.scopes
        ]
        # Neither of these counts: one awaits approval, and one is for signed-in users.
        awaited = {"scope_name": GROUP_ALL, "grant_status": 2, "scope_type": "tenant"}
        for_users = {"scope_name": "im:message", "grant_status": 1, "scope_type": "user"}
        return {"scopes": [*granted, awaited, for_users]}

    def _user(self, id):
        return {"user": {"open_id": id, "name": id[3:].title()}}

    def _chat(self, id):
        return {"chat_mode": "group", "name": "Team"} if id == self.group else {"chat_mode": "p2p"}

    def _create(self, receive_id_type, receive_id, **message):
        if not receive_id.startswith({"chat_id": "oc_", "open_id": "ou_"}[receive_id_type]):
            raise ApiError(230034, "The receive_id is invalid.")
        return self._post(self.chat_of(receive_id), "", "", **message)

    def _reply(self, id, reply_in_thread=False, **message):
        parent = self._find(id)
        if parent.no_reply:
            raise ApiError(parent.no_reply, "Action unavailable for this message.")
        thread = parent.thread or (id if reply_in_thread else "")
        return self._post(parent.chat, thread, id, **message)

    def _post(self, chat, thread, reply_to, msg_type, content, uuid=None):
        self._admit(chat, counted_as=chat)
        if uuid and len(uuid) > 50:
            raise ApiError(99992402, "field validation failed")
        if uuid in self._uuids:
            return {"message_id": self._uuids[uuid]}
        id, body, entity = f"om_{next(self._ids)}", json.loads(content), None
        if msg_type == "interactive" and body.get("type") == "card":
            entity = self.entities[body["data"]["card_id"]]
            if entity.record:
                raise bad_card(200780, "card binding biz count over limit")
            body = entity.card
        if msg_type == "interactive":
            seen = self._read(body)
        else:
            seen = {"file": self._files[body[f"{msg_type}_key"]]}
        shown = Shown(id=id, chat=chat, thread=thread, reply_to=reply_to, **seen)
        self.records[id] = Record(chat, APP, msg_type, body, thread, shown)
        if entity:
            entity.record = self.records[id]
        if uuid:
            self._uuids[uuid] = id
        self.messages.append(shown)
        return {"message_id": id, "chat_id": chat, "create_time": self.records[id].time}

    def _get(self, id, card_msg_content_type="", with_sender_name=""):
        record, as_sent = self._find(id), card_msg_content_type == "user_card_content"
        if record.chat == self.group and GROUP_ALL not in self.scopes:
            raise ApiError(230027, f"Lack of necessary permissions, ext=need scope: {GROUP_ALL}")
        if as_sent and self.bundles_fail_as_sent and record.kind == "merge_forward":
            raise ApiError(2200, "Internal Error", 500)
        named = with_sender_name == "true" and self.tells_names
        return {"items": list(self._items(id, as_sent, named))}

    def _items(self, id, as_sent, named, upper=""):
        record = self.records[id]
        is_app = record.sender.startswith("cli_")
        sender = {"id": record.sender, "sender_type": "app" if is_app else "user"}
        sender |= {"sender_name": record.sender.partition("_")[2].title()} if named else {}
        hidden = record.kind == "interactive" and not as_sent
        body = {"content": json.dumps(PLACEHOLDER) if hidden else record.serialized}
        item = {"message_id": id, "msg_type": record.kind, "sender": sender, "body": body}
        item |= {"chat_id": record.chat, "create_time": record.time, "updated": record.updated}
        if record.mentions_bot:
            item["mentions"] = [{"key": "@_user_1", "id": BOT, "id_type": "open_id", "name": "Pi"}]
        yield item | record.links | ({"upper_message_id": upper} if upper else {})
        for inner in reversed(record.bundled):  # Nothing promises their order.
            yield from self._items(inner, as_sent, named, upper=id)

    def _patch(self, id, content):
        record, card = self._find(id), json.loads(content)
        self._admit(record.chat, counted_as=id)
        if not all(each["config"].get("update_multi") for each in (card, record.content)):
            raise ApiError(230001, "only a shared card can be updated")
        self._redraw(record, card)

    def _recall(self, id):
        record = self._find(id)
        self._admit(record.chat)
        record.recalled = record.shown.deleted = True

    def _resource(self, id, key, type):
        # A bundled file is served under its outermost bundle's id, and not under its own.
        if not self._find(id).chat or key not in str(list(self._items(id, True, False))):
            raise ApiError(234003, "File not in message.")
        name, data = self._files[key]
        is_video = name.lower().endswith((".mov", ".mp4"))
        if (type == "image") != key.startswith("img_") or (type == "media" and not is_video):
            raise ApiError(234001, "Invalid request param.")
        if is_video and type == "file" and self.videos_fail_as_files:
            return Response("Bad Gateway", 502)
        return Response(data)

    def _react(self, id, reaction_type):
        chat, emoji = self._find(id).chat, reaction_type["emoji_type"]
        self._admit(chat)
        if emoji not in ("Typing", "OK", "OneSecond", "THUMBSUP", "DONE"):
            raise ApiError(231001, "reaction type is invalid.")
        self._marks[key := f"{id}-{emoji}"] = id, emoji
        if emoji == "Typing":
            self.typing[chat] = True
        else:
            self.reactions.append(id)
        return {"reaction_id": key}

    def _list_reactions(self, id, reaction_type, page_size=20):
        found = [("theirs", self.person, "user")]
        found += [(k, APP, "app") for k, mark in self._marks.items() if mark == (id, reaction_type)]
        items = [
            {"reaction_id": key, "operator": {"operator_id": who, "operator_type": kind}}
            for key, who, kind in found
        ]
        return {"items": items, "has_more": False}

    def _unreact(self, id, key):
        chat = self._find(id).chat
        self._admit(chat)
        if not self._marks.pop(key, None):
            raise ApiError(231007, "no permission to delete this reaction.")
        marked = {self.records[on].chat for on, emoji in self._marks.values() if emoji == "Typing"}
        self.typing[chat] = chat in marked

    def _upload_image(self, image_type, image):
        if len(image) > 10 * 2**20:
            raise ApiError(234006, "The file size exceed the max value.")
        return {"image_key": self._keep("image", ("image", image))}

    def _upload_file(self, file_type, file_name, file, duration=None):
        if not file:
            raise ApiError(234010, "File's size can't be 0.")
        if len(file) > 30 * 2**20:
            raise ApiError(234006, "The file size exceed the max value.")
        return {"file_key": self._keep("file", (file_name, file))}

    def _card_create(self, type, data):
        assert type == "card_json"
        self._read(card := json.loads(data))
        seconds = 600 if card["config"].get("streaming_mode") else 0
        self.entities[id := str(next(self._ids))] = Entity(card, time.monotonic() + seconds)
        return {"card_id": id}

    def _entity(self, id, sequence):
        entity = self.entities[id]
        self._admit(entity.record.chat)
        if not entity.sequence < sequence < 2**31:
            raise ApiError(300317, "sequence number compare failed", 200)
        entity.sequence = sequence
        return entity

    def _card_update(self, id, card, sequence, uuid=None):
        self._redraw(self._entity(id, sequence).record, json.loads(card["data"]))

    def _card_settings(self, id, settings, sequence, uuid=None):
        seconds = 600 if json.loads(settings)["config"]["streaming_mode"] else 0
        self._entity(id, sequence).streaming_until = time.monotonic() + seconds

    def _card_content(self, id, key, content, sequence, uuid=None):
        entity = self._entity(id, sequence)
        if not entity.streaming:
            raise ApiError(300309, "streaming mode is closed", 200)
        card = json.loads(json.dumps(entity.record.content))
        found = [e for e in card["body"]["elements"] if e.get("element_id") == key]
        if not found or found[0]["tag"] != "markdown":
            raise ApiError(300313, "no such text element", 200)
        found[0]["content"] = content
        self._redraw(entity.record, card)


async def _body(request):
    if "multipart" in request.headers.get("content-type", ""):
        async with request.form() as form:
            return {k: v if isinstance(v, str) else await v.read() for k, v in form.items()}
    data = await request.body()
    if len(data) > 30_000 and "/messages" in request.url.path:
        raise ApiError(230025, "The length of the message content reaches its limit.")
    return (json.loads(data) if data else None) or {}
