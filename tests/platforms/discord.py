"""Discord's HTTP API on loopback, with its documented limits and error codes.

Whatever it sends or accepts is checked against a type, and a violation fails the test at its end.
"""

import base64
import json
import math
import re
import threading
import time
from datetime import UTC, datetime
from pathlib import PurePosixPath

from starlette.applications import Starlette
from starlette.responses import JSONResponse, Response
from starlette.routing import Route, WebSocketRoute

from pi_gateway.gateway.testing import eventually
from pi_gateway.gateway.testing.stand_in import ChatBlocked, ChatLimited, Shown, StandIn

from .discord_markup import displayed
from .discord_socket import Events
from .discord_types import faults, filled

BUCKET_CALLS, BUCKET_SECONDS = 5, 1  # Discord publishes no figures; its headers give them.
MESSAGE = "message.Message"
CHANNEL_TYPES = {
    0: "channel.TextChannel",
    1: "channel.DMChannel",
    11: "threads.Thread",
    15: "channel.ForumChannel",
}


class ApiError(Exception):
    def __init__(self, status, code, message, headers=None, **more):
        self.response = JSONResponse({"code": code, "message": message, **more}, status, headers)


def require(condition):
    if not condition:
        raise ApiError(400, 50035, "Invalid Form Body")


def limited(seconds, scope="user"):
    headers = {"Retry-After": str(math.ceil(seconds)), "X-RateLimit-Scope": scope}
    more = {"retry_after": seconds, "global": scope == "global"}
    return ApiError(429, 0, "You are being rate limited.", headers, **more)


def user(id, name, **more):
    return filled("user.User", id=id, username=name, discriminator="0", **more)


def now():
    return datetime.now(UTC).isoformat()


class Discord(StandIn):
    channel = "discord"
    person, stranger = "300000000000000001", "300000000000000002"
    guild, role = "500000000000000001", "500000000000000002"
    group, thread, other_group = "600000000000000001", "600000000000000002", "600000000000000003"
    forum = "600000000000000004"
    refuses_bad_markup = False
    capabilities = frozenset(
        {"plain text", "unknown kinds", "refusals", "replies", "thread heads"}
        | {"forwards", "styles", "edits", "deletions"}
    )

    def __init__(self):
        super().__init__()
        self.bot = user("400000000000000001", "pi", bot=True)
        self.token = base64.b64encode(self.bot["id"].encode()).decode() + ".Gtest0.stand-in_token"
        self.events = Events(self)
        self.sessions_left = 1000
        self.may_read_history = True
        self.addresses_expire = True
        """Whether a file's address has run out by the time that the bot uses it."""
        self.thread_is_archived = False
        self.refusal = 200000, "Message was blocked by automatic moderation"
        self.upload_limit = 10 * 2**20
        self.loses_answers = False
        """Whether a new message is posted, but its request fails all the same."""
        self.nonces = {}
        self.silent = set()
        """The ids of the bot's messages that notified nobody."""
        self.roles = [
            filled("role.Role", id=self.guild, name="@everyone"),
            filled("role.Role", id=self.role, name="pi", tags={"bot_id": self.bot["id"]}),
        ]
        self.members = {}
        """By user id, what sets someone apart in the server, such as a nickname or roles."""
        self.violations = []
        self.faults = {}
        """Errors by path, raised for as long as they are here."""
        self.calls = []
        self.menu = {}
        self.answers = {}
        category = {"guild_id": self.guild, "parent_id": "600000000000000009"}
        self._channels = {
            self.group: {"type": 0, "name": "general", **category},
            self.other_group: {"type": 0, "name": "other", **category},
            self.forum: {"type": 15, "name": "help", **category},
            self.chat_of(self.person): {"type": 1},
            self.chat_of(self.stranger): {"type": 1},
        }
        self.start_thread(self.thread, "plans")
        self._written, self._files, self._buckets, self._asked = {}, {}, {}, {}
        self._unchecked = set()
        self._counting, self._count = threading.Lock(), 0

    def __exit__(self, *exception):
        super().__exit__(*exception)
        assert not self.violations

    def check(self, payload, type_name):
        """Return a payload, noting how it differs from its type."""
        if not (isinstance(payload, dict) and payload.get("id") in self._unchecked):
            self.violations += faults(payload, type_name)
        return payload

    @property
    def socket_url(self):
        return self.url.replace("http", "ws")

    def config(self):
        allowed = {"dm": {"allowFrom": [int(self.person)]}, "groups": {self.group: {}}}
        return {"token": self.token, "apiRoot": f"{self.url}/api", **allowed}

    def chat_of(self, sender):
        return "7" + sender[1:]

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
        age=0,
        unchecked=False,
        **more,
    ):
        """``unchecked`` is for a message that is meant to differ from the known types."""
        sender = sender or self.person
        message = self._message(thread or (self.group if group else self.chat_of(sender)), age)
        message |= {"author": self._user(sender), "content": text, "flags": voice << 13}
        if mention:
            message |= {"content": f"<@{self.bot['id']}> {text}", "mentions": [self.bot]}
        if reply_to:
            message |= self.replying_to(reply_to.id)
        if file:
            message["attachments"] = [self.attachment(*file)]
        message |= more
        if unchecked:
            self._unchecked.add(message["id"])
        self._written[message["id"]] = message
        self.redeliver(message["id"])
        return message["id"]

    def replying_to(self, id):
        """The fields that make a message a reply."""
        replied = self._written[id]
        reference = {"type": 0, "message_id": id, "channel_id": replied["channel_id"]}
        return {"type": 19, "message_reference": reference, "referenced_message": replied}

    def hosted(self, name, data):
        """Put a file on Discord's servers. An expired address is renewed by reading it again."""
        self._files[id := self._new_id()] = data
        return id, f"{self.url}/{'expired' if self.addresses_expire else 'cdn'}/{id}/{name}?ex=1"

    def attachment(self, name, data):
        name = PurePosixPath(name)
        plain = re.sub(r"[^\w.-]", "", name.name.replace(" ", "_"), flags=re.ASCII).lstrip("_")
        id, url = self.hosted(plain, data)
        facts = {"id": id, "filename": plain, "size": len(data), "url": url, "proxy_url": url}
        return facts | ({} if plain == name.name else {"title": name.stem})

    def start_thread(self, id, name, parent=""):
        thread = {"guild_id": self.guild, "parent_id": parent or self.group}
        self._channels[id] = {"type": 11, "name": name, **thread}

    def post(self, title, text, **more):
        """Start a post in the forum. Its first message has the post's own id."""
        self.start_thread(id := self._new_id(), title, self.forum)
        return self.say(text, thread=id, id=id, **more)

    def forward(self, id, **more):
        original = self._written[id]
        kept = ("type", "content", "embeds", "attachments", "timestamp", "edited_timestamp")
        copy = {key: original[key] for key in (*kept, "flags", "mentions", "mention_roles")}
        source = {"type": 1, "message_id": id, "channel_id": original["channel_id"]}
        source |= self._server_of(original["channel_id"])
        snapshots = [{"message": copy}]
        return self.say(
            "", flags=1 << 14, message_reference=source, message_snapshots=snapshots, **more
        )

    def say_unknown_kind(self):
        self.say("", type=6)
        self.say("", type=250, hologram={"size": 3}, unchecked=True)

    def say_in_reply(self, text, id):
        self.say(text, group=True, mention=True, **self.replying_to(id))

    def say_in_thread(self, text, id):
        if id not in self._channels:
            self.start_thread(id, self._written[id]["content"][:40] or "Thread")
            self.say("", thread=id, **self.replying_to(id) | {"type": 21})
        self.say(text, thread=id, mention=True)
        return id

    def say_forwards(self, comment, lines):
        originals = [
            self.say(text, group=True, author=user(self.stranger, name)) for name, text in lines
        ]
        for id in originals:
            self.forward(id)
        self.say(comment)

    def say_styled(self, struck, code):
        self.say(f"~~{struck}~~\n```\n{code}\n```")

    def edit_said(self, id, text):
        self.update(id, content=text, edited_timestamp=now())

    def update(self, id, **changes):
        self._written[id] = self._written[id] | changes
        self.redeliver(id, "MESSAGE_UPDATE")

    def delete_said(self, *ids):
        channel = self._written[ids[0]]["channel_id"]
        for id in ids:
            del self._written[id]
        where = {"channel_id": channel, **self._server_of(channel)}
        if len(ids) == 1:
            self.events.dispatch("MESSAGE_DELETE", {"id": ids[0], **where})
        else:
            self.events.dispatch("MESSAGE_DELETE_BULK", {"ids": list(ids), **where})

    def redeliver(self, id, event="MESSAGE_CREATE"):
        message = self._written[id]
        if server := self._server_of(message["channel_id"]):
            # Only an event has these. A message that is fetched or replied to does not.
            server["member"] = self._membership(message["author"])
            server["mentions"] = [u | {"member": self._membership(u)} for u in message["mentions"]]
        self.events.dispatch(event, message | server)

    def acknowledged(self, id):
        return True

    def press(self, message, value, sender=""):
        data = {"custom_id": value, "component_type": 2}
        return self._answer_to(self.interact(3, data, message.thread or message.chat, sender))

    def command(self, name, text="", *, where="", sender=""):
        """Use a slash command, and return the note that the person is shown."""
        eventually(lambda: name in self.menu)
        option = {"name": self.menu[name]["options"][0]["name"], "type": 3, "value": text}
        data = {"id": self.menu[name]["id"], "name": name, "type": 1}
        data |= {"options": [option]} if text else {}
        where = where or self.chat_of(sender or self.person)
        return self._answer_to(self.interact(2, data, where, sender))

    def interact(self, type, data, channel, sender=""):
        id, who = self._new_id(), {"user": self._user(sender or self.person)}
        if server := self._server_of(channel):
            who = {"member": self._membership(who["user"]) | who}
        event = filled("interactions._BaseInteraction", id=id, type=type, token=f"token{id}")
        event |= {"data": data, "locale": "en-US", "channel": self._channel(channel)}
        self._asked[id] = type, time.monotonic()
        self.events.dispatch("INTERACTION_CREATE", event | server | who)
        return id

    def register(self, command):
        """Add a command to the application."""
        given = {"id": self._new_id(), "application_id": self.bot["id"], "version": "1", "type": 1}
        self.menu[command["name"]] = given | {"contexts": [0], "integration_types": [0]} | command

    def boost(self, tier, upload_limit):
        self.upload_limit = upload_limit
        self.events.dispatch(
            "GUILD_UPDATE", filled("guild.Guild", id=self.guild, premium_tier=tier)
        )

    def hang_up(self):
        self.events.closing = 4000
        eventually(lambda: not self.events.closing)

    def app(self):
        commands, guild = f"/applications/{self.bot['id']}/commands", f"/guilds/{self.guild}"
        one = "/channels/{channel}/messages/{id}"
        # Each route's handler, the type of its answer, and the type of its request if it has one.
        api = {
            "GET /gateway/bot": (self._gateway, "gateway.GatewayBot"),
            "GET /applications/@me": (self._application, "appinfo.AppInfo"),
            f"GET {commands}": (self._commands, "documented.Commands"),
            # The answer repeats every field of the request.
            f"PUT {commands}": (self._set_commands, "documented.Commands"),
            "GET /users/@me/guilds": (self._guilds, "documented.OwnGuilds"),
            "POST /users/@me/channels": (
                lambda body: self._channel(self.chat_of(body["recipient_id"])),
                "channel.DMChannel",
                "documented.OpenDirectChat",
            ),
            f"GET {guild}/channels": (lambda: self._of_type(0, 15), "documented.Channels"),
            f"GET {guild}/threads/active": (self._threads, "documented.Threads"),
            f"GET {guild}/roles": (lambda: self.roles, "documented.Roles"),
            f"GET {guild}/members/{{id}}": (self._member, "member.Member"),
            "GET /channels/{channel}": (self._channel, "documented.Channel"),
            "GET /channels/{channel}/threads/archived/public": (
                self._threads,
                "documented.Threads",
            ),
            "GET /channels/{channel}/messages": (self._history,),
            f"GET {one}": (self._read_again, MESSAGE),
            "POST /channels/{channel}/messages": (
                self._create,
                MESSAGE,
                "documented.CreateMessage",
            ),
            f"PATCH {one}": (self._edit, MESSAGE, "documented.EditMessage"),
            f"DELETE {one}": (self._delete,),
            f"PUT {one}/reactions/{{emoji}}/@me": (self._react,),
            "POST /channels/{channel}/typing": (self._type,),
            "POST /interactions/{id}/{token}/callback": (
                self._callback,
                None,
                "documented.InteractionResponse",
            ),
        }
        return Starlette(
            routes=[
                *(self._route(name, *details) for name, details in api.items()),
                Route("/cdn/{id}/{name}", self._serve_file),
                WebSocketRoute("/", self.events.serve),
                WebSocketRoute("/resume", self.events.serve),
            ]
        )

    def _new_id(self, age=0):
        with self._counting:
            self._count += 1
            return str((int((time.time() - age) * 1000) - 1420070400000 << 22) + self._count)

    def _user(self, id):
        return user(id, f"user{id[-1]}")

    def _membership(self, who):
        return filled("member.Member", **self.members.get(who["id"], {}))

    def _member(self, id):
        if id not in self.members:
            raise ApiError(404, 10007, "Unknown Member")
        return self._membership(who := self._user(id)) | {"user": who}

    def _message(self, channel, age=0):
        facts = {"id": self._new_id(age), "channel_id": channel, "timestamp": now()}
        return filled(MESSAGE, **facts, author=self.bot, flags=0)

    def _server_of(self, channel):
        return {"guild_id": self.guild} if "guild_id" in self._channels[channel] else {}

    def _chat(self, channel):
        facts = self._channels[channel]
        return facts["parent_id"] if facts["type"] == 11 else channel

    def _answer_to(self, id):
        eventually(lambda: id in self.answers)
        return self.answers[id]

    async def _serve_file(self, request):
        assert "authorization" not in request.headers
        return Response(self._files[request.path_params["id"]])

    def _route(self, name, handle, answer_type=None, request_type=None):
        method, path = name.split()

        async def serve(request):
            fields = {**request.path_params, **request.query_params, **await self._body(request)}
            self.calls.append((method, called := request.url.path.removeprefix("/api/v10")))
            try:
                if self.refuse_token or request.headers["authorization"] != f"Bot {self.token}":
                    raise ApiError(401, 0, "401: Unauthorized")
                if not re.match(r"DiscordBot \(https://\S+, \S+\)", request.headers["user-agent"]):
                    self.violations.append("the user agent names no address and version")
                if request_type:
                    self.check(fields["body"], request_type)
                if called in self.faults:
                    raise self.faults[called]
                headers = self._admit(name, fields["channel"]) if "channel" in fields else {}
                result = handle(**fields)
            except ApiError as error:
                return error.response
            if answer_type:
                self.check(result, answer_type)
            return (
                Response(None, 204, headers)
                if result is None
                else JSONResponse(result, 200, headers)
            )

        return Route(f"/api/v10{path}", serve, methods=[method])

    async def _body(self, request):
        if "multipart" not in request.headers.get("content-type", ""):
            return {"body": await request.json()} if await request.body() else {}
        async with request.form() as form:
            return {
                "body": json.loads(form["payload_json"]),
                "upload": await form["files[0]"].read(),
            }

    def _admit(self, route, channel):
        if channel not in self._channels:
            raise ApiError(404, 10003, "Unknown Channel")
        try:
            if not route.startswith("GET"):  # Reading has limits of its own, and is never blocked.
                self.admit(self._chat(channel))
        except ChatBlocked:
            raise ApiError(403, 50007, "Cannot send messages to this user") from None
        except ChatLimited as limit:
            raise limited(limit.seconds) from None
        now = time.monotonic()
        left, end = self._buckets.get((route, channel), (0, 0))
        if end <= now:
            left, end = BUCKET_CALLS, now + BUCKET_SECONDS
        if not left:
            raise limited(end - now)
        self._buckets[route, channel] = left - 1, end
        after = f"{end - now + 0.001:.3f}"
        return {"X-RateLimit-Remaining": str(left - 1), "X-RateLimit-Reset-After": after}

    def _gateway(self):
        left = self.sessions_left - self.events.identifies
        limit = {"total": 1000, "remaining": left, "reset_after": 14_400_000, "max_concurrency": 1}
        return {"url": self.socket_url, "shards": 1, "session_start_limit": limit}

    def _application(self):
        return filled("appinfo.AppInfo", id=self.bot["id"])

    def _guilds(self):
        return [filled("documented.OwnGuild", id=self.guild)]

    def _commands(self, with_localizations="false"):
        hidden = () if with_localizations == "true" else ("description_localizations",)
        return [{k: v for k, v in each.items() if k not in hidden} for each in self.menu.values()]

    def _set_commands(self, body):
        typed = [each for each in body if each.get("type", 1) == 1]
        require(len(typed) <= 100 and len({each["name"] for each in typed}) == len(typed))
        options = [option for command in typed for option in command.get("options", ())]
        for each in (*typed, *options):
            require(re.fullmatch(r"[-_\w]{1,32}", each["name"]) and each["name"].islower())
            for text in (each["description"], *each.get("description_localizations", {}).values()):
                require(0 < len(text) <= 100)
        self.menu = {}
        for each in body:
            self.register(each)
        return list(self.menu.values())

    def _newest_first(self, channel):
        here = (each for each in list(self._written.values()) if each["channel_id"] == channel)
        return sorted(here, key=lambda each: -int(each["id"]))

    def _channel(self, channel):
        last = next((each["id"] for each in self._newest_first(channel)), None)
        facts = self._channels[channel]
        return filled(CHANNEL_TYPES[facts["type"]], id=channel, last_message_id=last, **facts)

    def _of_type(self, *types):
        channels = list(self._channels.items())
        return [self._channel(id) for id, each in channels if each["type"] in types]

    def _threads(self, channel=None):
        """A channel's archived threads, or else the server's active ones."""
        threads = self._of_type(11) if bool(channel) == self.thread_is_archived else []
        listed = [each for each in threads if channel in (None, each["parent_id"])]
        return {"threads": listed, "members": []}

    def _history(self, channel, limit=50, before=2**64, after=0):
        require(1 <= int(limit) <= 100)
        found = [m for m in self._newest_first(channel) if int(after) < int(m["id"]) < int(before)]
        page = found[-int(limit) :] if after else found[: int(limit)]
        return [self.check(each, MESSAGE) for each in page if self.may_read_history]

    def _find(self, channel, id):
        if self._written.get(id, {}).get("channel_id") != channel:
            raise ApiError(404, 10008, "Unknown Message")
        return self._written[id]

    def _read_again(self, channel, id):
        if not self.may_read_history:
            raise ApiError(403, 50001, "Missing Access")
        return json.loads(json.dumps(self._find(channel, id)).replace("/expired/", "/cdn/"))

    def _content(self, body):
        content, rows = body.get("content", "").strip(), body.get("components", [])
        keys = [key for row in rows for key in row["components"]]
        require(len(content.encode("utf-16-le")) <= 2 * 2000)
        require(len(rows) <= 5 and all(0 < len(row["components"]) <= 5 for row in rows))
        require(all(0 < len(k["label"]) <= 80 and 0 < len(k["custom_id"]) <= 100 for k in keys))
        if not content and not body.get("attachments"):
            raise ApiError(400, 50006, "Cannot send an empty message")
        live = body.get("allowed_mentions", {"parse": ["everyone", "roles"]}).get("parse")
        text, styles = displayed(content)
        if self.refused_word and self.refused_word in text:
            raise ApiError(400, *self.refusal)
        return {
            "text": text,
            "styles": styles,
            "buttons": {key["label"]: key["custom_id"] for key in keys},
            "pings": bool(live and re.search("@everyone|@here|<@&", content)),
        }

    def _create(self, channel, body, upload=None):
        content, quoted = self._content(body), body.get("message_reference", {})
        require(len(nonce := body.get("nonce", "")) <= 25)
        if body.get("enforce_nonce") and nonce in self.nonces:
            return self.nonces[nonce]
        if quoted and not self.may_read_history:
            raise ApiError(400, 160002, "Cannot reply without permission to read message history")
        reply_to = quoted["message_id"] if quoted.get("message_id") in self._written else ""
        require(reply_to or not quoted or quoted.get("fail_if_not_exists") is False)
        require(not reply_to or self._written[reply_to]["type"] in (0, 19, 20, 23))
        require(not body.get("flags", 0) & ~(1 << 2 | 1 << 12))
        message = self._message(channel) | {"content": body.get("content", "").strip()}
        if upload is not None:
            if len(upload) > self.upload_limit:
                raise ApiError(413, 40005, "Request entity too large")
            (given,) = body["attachments"]
            stored = self.attachment(given["filename"], upload)
            # A name loses all but its plainest characters. The apps show a title in its place.
            suffix = PurePosixPath(given["filename"]).suffix
            name = given["title"] + suffix if "title" in given else stored["filename"]
            content["file"], message["attachments"] = (name, upload), [stored]
        id, chat = message["id"], self._chat(channel)
        self._written[id] = self.nonces[nonce] = message
        thread = "" if chat == channel else channel
        self.messages.append(Shown(id=id, chat=chat, thread=thread, reply_to=reply_to, **content))
        self.typing[chat] = False
        self.redeliver(id)  # A bot hears itself.
        if body.get("flags", 0) & 1 << 12:
            self.silent.add(id)
        if self.loses_answers:
            raise ApiError(502, 0, "Bad Gateway")
        return message

    def _shown(self, id):
        return next(each for each in self.messages if each.id == id)

    def _edit(self, channel, id, body):
        self._find(channel, id)
        content, shown = self._content(body), self._shown(id)
        if "components" not in body:
            del content["buttons"]
        self.edit_said(id, body["content"])
        shown.earlier.append(shown.text)
        vars(shown).update(content)
        return self._written[id]

    def _delete(self, channel, id):
        self.delete_said(self._find(channel, id)["id"])
        self._shown(id).deleted = True

    def _react(self, channel, id, emoji):
        if emoji.isascii():
            raise ApiError(400, 10014, "Unknown Emoji")
        self.reactions.append(self._find(channel, id)["id"])

    def _type(self, channel):
        self.typing[self._chat(channel)] = True

    def _callback(self, id, token, body):
        type, asked_at = self._asked[id]
        if token != f"token{id}" or time.monotonic() - asked_at > 3:
            raise ApiError(404, 10062, "Unknown interaction")
        if id in self.answers:
            raise ApiError(400, 40060, "Interaction has already been acknowledged")
        require(body["type"] in ((4, 5) if type == 2 else (4, 5, 6, 7)))
        self.answers[id] = self._content(body["data"])["text"] if body["type"] == 4 else ""
