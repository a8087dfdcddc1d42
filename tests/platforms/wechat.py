"""A stand-in for Tencent's iLink bot API. scripts/vendor-clients runs Tencent's client against it.

Its quota, its throttle and what it repeats after an old cursor follow users' reports.
"""

import base64
import itertools
import json
import secrets
import time
from collections import Counter

import anyio
from starlette.applications import Starlette
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from pi_gateway.core import utf16_length
from pi_gateway.gateway.testing.stand_in import Shown, StandIn

from .wechat_files import BadRequest, FileServer, require
from .wechat_markup import drawn

QUOTA = 10
NOT_NOW = {"ret": -2, "errmsg": "prepare failed"}
EXPIRED = {"ret": -14, "errcode": -14, "errmsg": "session timeout"}
_POLL_SECONDS = 30


def text_item(text):
    return {"type": 1, "text_item": {"text": text}}


class WeChat(StandIn):
    """A request that is malformed is refused, and fails the test when the stand-in is closed."""

    channel = "wechat"
    person = "o9cq80_person@im.wechat"
    stranger = "o9cq80_stranger@im.wechat"
    group = thread = ""
    refuses_bad_markup = False
    capabilities = frozenset({"plain text", "unknown kinds", "refusals"})
    lacks = frozenset(
        {"previews", "deleting", "reactions", "buttons", "groups", "threads"}
        | {"rate limits", "several messages"}  # Its refusals name no time to wait.
    )

    def __init__(self):
        super().__init__()
        self.files = FileServer()
        self.calls = Counter()
        self.violations = []
        self.throttles = True
        """Whether a third send within a second is refused."""
        self.answers = {}
        """By method, what to answer in place of doing anything: a body, or an HTTP status."""
        self.login_steps = []
        """What polls of a QR code's status are answered with, before it is confirmed."""
        self.digits = "4821"
        self.qr_codes = []
        self.is_bound = False
        """Whether the account that scans is the one that ``token`` belongs to."""
        self.issued_context_tokens = []
        self._ids = itertools.count(2**63 + 1)  # Too large for a double.
        self._times = itertools.count(int(time.time() * 1000), 700)
        self._said = {}
        self._sent_at = []
        self._hang_ups = 0
        self._is_closing = self._is_known = False
        self.new_bot()

    def new_bot(self):
        """Replace the bot, as a scan does. Nothing of the old one is valid any more."""
        self.bot = f"{secrets.token_hex(6)}@im.bot"
        self.token = f"{self.bot}:{secrets.token_hex(16)}"
        self.sends_left = Counter()
        self._context_tokens, self._events, self._confirmed = {}, [], 0

    def config(self):
        keys = {"botToken": self.token, "allowFrom": [self.person]}
        return keys | {"loginUrl": self.url, "cdnUrl": self.files.url}

    def chat_of(self, sender):
        return sender

    def say(self, text, *, sender="", reply_to=None, file=None, voice=False, **in_group):
        assert not any(in_group.values()), "a bot has only direct chats"
        items = [text_item(text)] if text else []
        items += [self.files.item(*file, voice=voice)] if file else []
        if reply_to:
            items[0]["ref_msg"] = {"svr_id": int(reply_to.id)}
        return self.say_items(*items, sender=sender)

    def say_items(self, *items, sender="", **fields):
        id, sender = next(self._ids), sender or self.person
        self._said[str(id)] = message = {
            "message_id": id,
            "from_user_id": sender,
            "to_user_id": self.bot,
            "client_id": secrets.token_hex(8),
            "create_time_ms": next(self._times),
            "message_type": 1,
            "message_state": 2,
            "context_token": self._new_context_token(sender),
            "item_list": list(items),
        } | fields
        self.sends_left[sender] = QUOTA
        self.report(message)
        return str(id)

    def _new_context_token(self, sender):
        token = base64.b64encode(secrets.token_bytes(30)).decode()
        self._context_tokens[token] = sender
        self.issued_context_tokens.append(token)
        return token

    def report(self, event):
        """Give the next poll any JSON value among its messages."""
        self._events.append(event)

    def say_unknown_kind(self):
        self.say_items(text_item("the bot's own"), message_type=2)
        self.say_items({"type": 99, "hologram_item": {}})

    def redeliver(self, id):
        self.report(self._said[id])

    def redeliver_under_new_id(self, id, *changed):
        """Report a message again, with its id and the other named fields made anew."""
        fresh = {"client_id": secrets.token_hex(8), "create_time_ms": next(self._times)}
        message = self._said[id] | {name: fresh[name] for name in changed}
        self.report(message | {"message_id": next(self._ids)})

    def acknowledged(self, id):
        return self._said[id] not in self._events[self._confirmed :]

    def press(self, message, value, sender=""):
        raise AssertionError("WeChat has no buttons")

    def hang_up(self):
        self._hang_ups += 1

    def app(self):
        return Starlette(
            routes=[
                Route("/ilink/bot/get_bot_qrcode", self._checked(self._qr_code), methods=["POST"]),
                Route("/ilink/bot/get_qrcode_status", self._checked(self._qr_status)),
                Route("/ilink/bot/{method:path}", self._checked(self._call), methods=["POST"]),
                Route("/c2c/upload", self._checked(self.files.upload), methods=["POST"]),
                Route("/c2c/download", self._checked(self.files.download)),
            ]
        )

    def __enter__(self):
        super().__enter__()
        self.files.url = f"{self.url}/c2c"
        return self

    def __exit__(self, *exception):
        self._is_closing = True
        super().__exit__(*exception)
        assert not self.violations, self.violations

    def _checked(self, handle):
        async def respond(request):
            try:
                if request.url.path.startswith("/ilink/"):
                    _check_headers(request)
                answer = await handle(request)
            except (BadRequest, LookupError, TypeError, ValueError) as error:
                self.violations.append(f"{request.url.path}: {error!r}")
                return JSONResponse({"ret": -1, "errmsg": repr(error)}, 400)
            if isinstance(answer, int):
                return Response(status_code=answer)
            return answer if isinstance(answer, Response) else _AsciiResponse(answer)

        return respond

    # Signing in

    async def _qr_code(self, request):
        require(request.query_params["bot_type"] == "3", "bot_type")
        self._is_known = self.token in (await request.json())["local_token_list"]
        self.qr_codes.append(code := secrets.token_hex(8))
        return {"qrcode": code, "qrcode_img_content": f"{self.url}/q/{code}", "ret": 0}

    async def _qr_status(self, request):
        require(request.query_params["qrcode"] == self.qr_codes[-1], "the code is not the latest")
        self.calls["get_qrcode_status"] += 1
        if self.login_steps[:1] == ["need_verifycode"]:
            if request.query_params.get("verify_code") != self.digits:
                return {"status": "need_verifycode"}
            self.login_steps[0] = "scaned"
        if self.login_steps:
            step = self.login_steps.pop(0)
            if isinstance(step, WeChat):  # That one takes the login over.
                step.qr_codes, step._is_known = self.qr_codes, False
                host = step.url.removeprefix("http://")
                return {"status": "scaned_but_redirect", "redirect_host": host}
            return {"status": step} if isinstance(step, str) else step
        if self.is_bound and self._is_known:
            return {"status": "binded_redirect"}
        self.new_bot()
        self.refuse_token, self.is_bound = False, True
        login = {"bot_token": self.token, "ilink_bot_id": self.bot, "ilink_user_id": self.person}
        return {"status": "confirmed", "baseurl": self.url, **login}

    # The bot's calls

    async def _call(self, request):
        method, body = request.path_params["method"], await request.json()
        require(body["base_info"]["channel_version"], "base_info")
        self.calls[method] += 1
        if not self._is_signed_in(request):
            return EXPIRED
        if method in self.answers:
            return self.answers[method]
        match method:
            case "getupdates":
                return await self._poll(request, body["get_updates_buf"])
            case "sendmessage":
                return self._send(body["msg"])
            case "getuploadurl":
                return self.files.announce(body)
            case "getconfig" if self._has_context(body["ilink_user_id"], body):
                return {"ret": 0, "typing_ticket": f"ticket of {body['ilink_user_id']}"}
            case "getconfig":
                return {"ret": -4, "errmsg": "GetTypingTicket rpc failed"}
            case "sendtyping":
                require(body["typing_ticket"] == f"ticket of {body['ilink_user_id']}", "ticket")
                self.typing[body["ilink_user_id"]] = {1: True, 2: False}[body["status"]]
            case _:
                require(method in ("msg/notifystart", "msg/notifystop"), "there is no such method")
        return {"ret": 0}

    def _is_signed_in(self, request):
        return request.headers["authorization"] == f"Bearer {self.token}" and not self.refuse_token

    def _has_context(self, person, fields):
        token = fields.get("context_token")
        require(not token or self._context_tokens.get(token) == person, "another's context token")
        return bool(token)

    async def _poll(self, request, cursor):
        bot, _, position = base64.b64decode(cursor).decode().rpartition(" ")
        require(not cursor or bot == self.bot, "the cursor is another bot's")
        self._confirmed = start = int(position or 0)
        hang_ups = self._hang_ups
        with anyio.move_on_after(_POLL_SECONDS):
            while self._is_signed_in(request) and len(self._events) <= start:
                if hang_ups != self._hang_ups or self._is_closing:
                    return 502
                await anyio.sleep(0.01)
        if not self._is_signed_in(request):
            return EXPIRED
        events = self._events[start:]
        cursor = base64.b64encode(f"{self.bot} {start + len(events)}".encode()).decode()
        return {"msgs": events, "get_updates_buf": cursor, "longpolling_timeout_ms": 35_000}

    def _send(self, message):
        person, (item,) = message["to_user_id"], message["item_list"]
        require((message["message_type"], message["message_state"]) == (2, 2), "type and state")
        require(message["client_id"], "client_id")
        now = time.monotonic()
        self._sent_at = [*(at for at in self._sent_at if at > now - 1), now]
        is_burst = self.throttles and len(self._sent_at) > 2
        if is_burst or not (self._has_context(person, message) and self.sends_left[person] > 0):
            self.refusals += 1
            return NOT_NOW
        shown = Shown(id=str(next(self._ids)), chat=person)
        if item["type"] == 1:
            require(
                0 < utf16_length(text := item["text_item"]["text"]) <= 4000, "the text's length"
            )
            shown.text, shown.styles = drawn(text)
        else:
            shown.file = self.files.opened(item, person)
        if person in self.blocked or (self.refused_word and self.refused_word in shown.text):
            return {"ret": -3, "errmsg": f"not allowed with {message['context_token']}"}
        self.sends_left[person] -= 1
        self.messages.append(shown)
        self.typing[person] = False
        return {"message_id": int(shown.id)}


class _AsciiResponse(JSONResponse):
    def render(self, content):
        return json.dumps(content).encode()  # Only this can carry a lone surrogate.


def _check_headers(request):
    headers = request.headers
    require(headers["ilink-app-id"] == "bot", "iLink-App-Id")
    require(int(headers["ilink-app-clientversion"]) >= 0x020000, "iLink-App-ClientVersion")
    if request.method == "POST":
        require(headers["content-type"] == "application/json", "Content-Type")
        require(headers["authorizationtype"] == "ilink_bot_token", "AuthorizationType")
        require(int(base64.b64decode(headers["x-wechat-uin"])) < 2**32, "X-WECHAT-UIN")
