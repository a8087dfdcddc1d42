"""Telegram's Bot API on loopback, with its documented limits and its server's error texts.

When it closes, everything that it has sent or accepted is checked against aiogram's types.
"""

import itertools
import json
import math
import re
import time

import anyio
from starlette.applications import Starlette
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from pi_gateway.gateway.testing import eventually
from pi_gateway.gateway.testing.stand_in import ChatBlocked, ChatLimited, Shown, StandIn

from .telegram_markup import ApiError, Entities, Rich, bad, units
from .telegram_spec import violations

REACTIONS = {"👍", "👌", "👀", "🤝", "🫡"}


class Telegram(StandIn):
    channel = "telegram"
    person, stranger, group, thread = "1001", "2002", "-1003003", "77"
    capabilities = frozenset(
        [
            "plain text",
            "unknown kinds",
            "refusals",
            "replies",
            "forwards",
            "styles",
            "tables",
            "edits",
        ]
    )

    def __init__(self, bot_id=4242, *, drafts=False):
        """Without ``drafts`` it is an older server, on which every preview is a message."""
        super().__init__()
        self.token = f"{bot_id}:AAtest-token_{bot_id}"
        self.bot = {"id": bot_id, "is_bot": True, "first_name": "Pi", "username": "pi_test_bot"}
        self.update_ids = itertools.count(500)
        self.updates = []
        self.calls = []
        self.menus = {}
        self.answers = {}
        self.errors = []
        """Raised by the next polls."""
        self.missing_methods = set() if drafts else {"sendMessageDraft"}
        self.method_errors = {}
        """By method, raised by every call."""
        self.privacy_mode = False
        self.drafts = {}
        """By chat and topic, the fields of the draft that stands there, and how it is shown."""
        self.rung = []
        """The texts of the messages that made a sound."""
        self.upgraded = {}
        """By a group's id, that of the supergroup that it has become."""
        self._sent_updates, self._exchanges = [], []
        self._last_poll = (None, 0.0)
        self._ids = itertools.count(100)
        self._said = {}
        self._files = {}
        self._contents = {}
        self._poll = self._after_poll = None

    def config(self):
        allowed = {"allowFrom": [int(self.person)], "groups": {self.group: {}}}
        return {"botToken": self.token, "apiRoot": self.url, **allowed}

    def chat_of(self, sender):
        return sender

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
        **more,
    ):
        message = self._compose(text, sender, group, mention)
        id = message["message_id"]
        if file:
            for plain, caption in (("text", "caption"), ("entities", "caption_entities")):
                message |= {caption: message.pop(plain)} if plain in message else {}
            message |= self._upload(f"file{id}", *file, voice)
        if thread:
            start = self._own(thread, message["chat"]["id"])
            start["forum_topic_created"] = {"name": "t", "icon_color": 0}
            message |= {
                "message_thread_id": int(thread),
                "is_topic_message": True,
                "reply_to_message": start,
            }
        if reply_to:
            message["reply_to_message"] = self._own(reply_to.id, reply_to.chat, text=reply_to.text)
            message.setdefault("message_thread_id", int(reply_to.id))
        self._said[str(id)] = message | more
        self.redeliver(str(id))
        return str(id)

    def redeliver(self, id):
        self.report(message=self._said[id])

    def report(self, *, invented=False, **event):
        """Queue an update. Only an ``invented`` one is exempt from the check of types."""
        update = {"update_id": next(self.update_ids), **event}
        if not invented:
            self._sent_updates.append(update)
        self.updates.append(update)

    def say_unknown_kind(self):
        self.say("", message_auto_delete_timer_changed={"message_auto_delete_time": 86400})
        self.report(message=self._compose("") | {"hologram": {"depth": 3}}, invented=True)

    def say_in_reply(self, text, id):
        self.say(text, group=True, mention=True, reply_to_message=self._said[id])

    def say_forwards(self, comment, lines, **where):
        """The comment comes first, and the forwards once a poll has taken it."""
        self._after_poll = lambda: [self.forward(*line, group=where.get("group")) for line in lines]
        self.say(comment, **where)

    def forward(self, author, text, **more):
        origin = {"type": "hidden_user", "date": 1, "sender_user_name": author}
        return self.say(text, forward_origin=origin, **more)

    def say_styled(self, struck, code):
        entities = [
            {"type": "strikethrough", "offset": 0, "length": units(struck)},
            {"type": "pre", "offset": units(struck) + 1, "length": units(code)},
        ]
        self.say(f"{struck}\n{code}", entities=entities)

    def say_table(self, text, rows):
        place = {"align": "left", "valign": "top"}
        cells = [[place | ({"text": cell} if cell else {}) for cell in row] for row in rows]
        blocks = [{"type": "paragraph", "text": text}, {"type": "table", "cells": cells}]
        self.say("", rich_message={"blocks": blocks})

    def edit_said(self, id, text=None, **more):
        changes = more | ({} if text is None else {"text": text})
        self.report(edited_message=self._said[id] | changes | {"edit_date": int(time.time())})

    def stop_draft(self, thread=""):
        """Press the stop button of the draft in ``person``'s chat."""
        fields, shown = self.drafts.pop((self.person, thread))
        assert fields["can_stop"]
        shown.deleted = True
        stopped = {"chat": self._chat(self.person), "draft_id": fields["draft_id"]}
        topic = {"message_thread_id": int(thread)} if thread else {}
        self.report(stopped_message_generation=stopped | topic)

    def add_bot_to(self, chat):
        change = {"chat": self._chat(chat), "from": self._user(self.person), "date": 1}
        change["old_chat_member"] = {"status": "left", "user": self.bot}
        self.report(
            my_chat_member=change | {"new_chat_member": {"status": "member", "user": self.bot}}
        )

    def upgrade_group(self, new, *, announced=True):
        """Make ``group`` a supergroup, which numbers its messages from the start."""
        old, self.upgraded[self.group] = self.group, new
        if announced:
            self.say("", group=True, migrate_to_chat_id=int(new))
        self.group, self._ids = new, itertools.count(99)
        if announced:
            self.say("", group=True, migrate_from_chat_id=int(old))

    def acknowledged(self, id):
        return all(update.get("message") is not self._said[id] for update in list(self.updates))

    def press(self, message, value, sender=""):
        id = str(next(self._ids))
        query = {
            "id": id,
            "from": self._user(sender or self.person),
            "message": self._own(message.id, message.chat),
            "chat_instance": message.chat,
            "data": value,
        }
        self.report(callback_query=query)
        eventually(lambda: id in self.answers)
        return self.answers[id]

    def hang_up(self):
        self.errors.append(ApiError(502, "Bad Gateway"))

    def app(self):
        routes = Starlette(
            routes=[
                Route("/bot{token}/{method}", self._serve, methods=["GET", "POST"]),
                Route("/file/bot{token}/documents/{id}", self._serve_file),
            ]
        )

        async def also_as_proxy(scope, receive, send):
            await routes(
                scope | {"path": re.sub(r"^http://[^/]*", "", scope["path"])}, receive, send
            )

        return also_as_proxy

    def __exit__(self, *exception):
        super().__exit__(*exception)
        found = violations(list(self._sent_updates), list(self._exchanges))
        assert not found, "\n\n".join(found[:3])

    def _user(self, id):
        return {"id": int(id), "is_bot": False, "first_name": f"User {id}"}

    def _chat(self, id):
        if (id := str(id)).startswith("-"):
            kind = "supergroup" if id.startswith("-100") else "group"
            return {"id": int(id), "type": kind, "title": "The team"}
        return {"id": int(id), "type": "private", "first_name": f"User {id}"}

    def _own(self, id, chat, **content):
        return {
            "message_id": int(id),
            "date": 1,
            "chat": self._chat(chat),
            "from": self.bot,
        } | content

    def _compose(self, text, sender="", group=False, mention=False):
        sender = sender or self.person
        message = {"message_id": next(self._ids), "date": int(time.time())}
        message |= {"from": self._user(sender), "chat": self._chat(self.group if group else sender)}
        if mention:
            text = f"@pi_test_bot {text}"
            message["entities"] = [{"type": "mention", "offset": 0, "length": 12}]
        return message | ({"text": text} if text else {})

    def _upload(self, id, name, data, voice):
        self._files[id] = data
        facts = {"file_id": id, "file_unique_id": id, "file_size": len(data)}
        if voice:
            return {"voice": facts | {"duration": 1}}
        if name.endswith(".png"):
            thumb = {"file_id": "thumb", "file_unique_id": "thumb", "width": 90, "height": 90}
            return {"photo": [thumb, facts | {"width": 800, "height": 800}]}
        return {"document": facts | {"file_name": name}}

    async def _serve_file(self, request):
        assert request.path_params["token"] == self.token
        return Response(self._files[request.path_params["id"]])

    async def _serve(self, request):
        method = request.path_params["method"]
        if "json" in request.headers.get("content-type", ""):
            fields = await request.json()
        else:
            async with request.form() as form:
                fields = {
                    k: v if isinstance(v, str) else (v.filename, await v.read())
                    for k, v in form.items()
                }
        self.calls.append((method, fields, time.monotonic()))
        # The types take an upload's name in its place, and updates are checked on their own.
        asked = {k: v[0] if isinstance(v, tuple) else v for k, v in fields.items()}
        try:
            if self.refuse_token or request.path_params["token"] != self.token:
                raise ApiError(401, "Unauthorized")
            result = await self._perform(method, fields)
        except ApiError as error:
            self._exchanges.append((method, asked, error.body))
            return JSONResponse(error.body, error.body["error_code"])
        except Exception as fault:  # The channel would take a 500 for an outage, and try again.
            self._exchanges.append((method, asked, {"fault": repr(fault)}))
            raise
        answer = {"ok": True, "result": [] if method == "getUpdates" else result}
        self._exchanges.append((method, asked, answer))
        return JSONResponse(answer | {"result": result})

    async def _perform(self, method, fields):
        if method in self.missing_methods:
            raise ApiError(404, "Not Found: method not found")
        if error := self.method_errors.get(method):
            raise error
        if "chat_id" in fields:
            self._admit(method, fields)
        result = getattr(self, method)(**fields)
        return await result if method == "getUpdates" else result

    def _admit(self, method, fields):
        fields["chat_id"] = chat = str(fields["chat_id"])
        if not re.fullmatch(r"-?\d+", chat):
            raise bad("chat not found")
        if method.startswith("send") and (new := self.upgraded.get(chat)):
            raise bad("group chat was upgraded to a supergroup chat", migrate_to_chat_id=int(new))
        if str(fields.get("message_thread_id", self.thread)) != self.thread:
            raise bad("message thread not found")
        try:
            self.admit(chat)
        except ChatBlocked:
            raise ApiError(403, "Forbidden: bot was blocked by the user") from None
        except ChatLimited as limit:
            wait = math.ceil(limit.seconds)
            raise ApiError(
                429, f"Too Many Requests: retry after {wait}", retry_after=wait
            ) from None

    def getMe(self):
        return self.bot | {"can_read_all_group_messages": not self.privacy_mode}

    def deleteWebhook(self):
        return True

    def setMyCommands(self, commands, language_code=""):
        for each in commands:
            if (
                not re.fullmatch(r"[a-z0-9_]{1,32}", each["command"])
                or not 0 < len(each["description"]) <= 256
            ):
                raise bad("BOT_COMMAND_INVALID")
        # Not documented: users have found that about 4,000 characters pass and 5,000 do not.
        if len(commands) > 100 or sum(len(each["description"]) for each in commands) > 4500:
            raise bad("BOT_COMMANDS_TOO_MUCH")
        self.menus[language_code] = {each["command"]: each["description"] for each in commands}
        return True

    async def getUpdates(self, offset=0, timeout=0, allowed_updates=()):  # noqa: ASYNC109
        self._poll = mine = object()
        deadline = time.monotonic() + min(timeout, 1)
        (last_offset, then), self._last_poll = self._last_poll, (offset, time.monotonic())
        limit = 1 if offset == last_offset and time.monotonic() < then + 0.5 else 100
        while True:
            if self.errors:
                raise self.errors.pop(0)
            if self._poll is not mine:
                raise ApiError(409, "Conflict: terminated by other getUpdates request")
            while self.updates and (
                self.updates[0]["update_id"] < offset
                or (allowed_updates and self.updates[0].keys().isdisjoint(allowed_updates))
            ):
                self.updates.pop(0)
            if (taken := self.updates[:limit]) and (follow := self._after_poll):
                self._after_poll = None
                follow()
            if taken or time.monotonic() >= deadline:
                return taken
            await anyio.sleep(0.02)

    def _read(
        self,
        text="",
        parse_mode=None,
        rich_message=None,
        reply_markup=None,
        link_preview_options=None,
    ):
        if "sendRichMessage" in self.missing_methods:  # Unknown fields are ignored.
            rich_message = None
        if len(text.encode()) > 32_768:
            raise bad("text is too long")
        if (parse_mode or rich_message) and self.refuse_markup:
            raise bad("can't parse entities: Unexpected end tag at byte offset 1")
        parsed = Rich(rich_message) if rich_message else Entities(text) if parse_mode else None
        shown = (parsed.text if parsed else text).strip()
        if not shown:
            raise bad("text must be non-empty")
        if units(shown) > (32_768 if rich_message else 4096):
            raise bad("message is too long")
        if self.refused_word and self.refused_word in shown:
            raise bad("the message was refused")  # Telegram documents no such filter.
        keys = [key for row in (reply_markup or {}).get("inline_keyboard", []) for key in row]
        if any(not 0 < len(key["callback_data"].encode()) <= 64 for key in keys):
            raise bad("BUTTON_DATA_INVALID")
        return {
            "text": shown,
            "styles": parsed.styles[:100] if parsed else [],
            "buttons": {key["text"]: key["callback_data"] for key in keys},
            "pings": 'href="tg://user' in text,  # Telegram has no way to ping everyone.
        }

    def _post(
        self,
        chat_id,
        message_thread_id="",
        direct_messages_topic_id="",
        reply_parameters=None,
        disable_notification=False,
        file=None,
        **content,
    ):
        read = {"file": file} if file else self._read(**content)
        thread = str(message_thread_id or direct_messages_topic_id)
        reply_to = str((reply_parameters or {}).get("message_id", ""))
        _, draft = self.drafts.pop((chat_id, thread), (None, None))
        id = draft.id if draft else str(next(self._ids))
        message = Shown(id=id, chat=chat_id, thread=thread, reply_to=reply_to, **read)
        self.messages.append(message)
        if draft:  # A message takes a draft's place.
            message.earlier = [*draft.earlier, draft.text]
            self.messages.remove(draft)
        self._contents[chat_id, int(id)] = None if file else json.dumps(read)
        if not disable_notification:
            self.rung.append(message.text)
        self.typing[chat_id] = False
        return self._own(id, chat_id)

    def _find(self, chat_id, message_id, verb):
        for message in self.shown(chat_id):
            if message.id == str(message_id) and (chat_id, message_id) in self._contents:
                return message
        raise bad(f"message to {verb} not found")

    def sendMessage(self, text, **fields):
        return self._post(text=text, **fields)

    def sendRichMessage(self, rich_message, **fields):
        return self._post(rich_message=rich_message, **fields)

    def sendMessageDraft(self, chat_id, draft_id, message_thread_id="", can_stop=False, **content):
        if chat_id.startswith("-"):
            raise bad("TEXTDRAFT_PEER_INVALID")
        place, read = (chat_id, str(message_thread_id)), self._read(**content)
        fields = {"draft_id": draft_id, "can_stop": can_stop}
        if place in self.drafts:
            shown = self.drafts[place][1]
            self.drafts[place] = fields, shown
            shown.earlier.append(shown.text)
            vars(shown).update(read)
        else:
            shown = Shown(id=str(next(self._ids)), chat=chat_id, thread=place[1], **read)
            self.drafts[place] = fields, shown
            self.messages.append(shown)
        return True

    def editMessageText(self, chat_id, message_id, **content):
        message, read = self._find(chat_id, message_id, "edit"), self._read(**content)
        if self._contents[chat_id, message_id] == json.dumps(read):
            raise bad("message is not modified: specified new message content is the same")
        self._contents[chat_id, message_id] = json.dumps(read)
        message.earlier.append(message.text)
        vars(message).update(read)
        return self._own(message_id, chat_id)

    def deleteMessage(self, chat_id, message_id):
        self._find(chat_id, message_id, "delete").deleted = True
        return True

    def sendPhoto(self, photo, **place):
        if len(photo[1]) > 10 * 2**20 or b"too tall" in photo[1]:
            raise bad("PHOTO_INVALID_DIMENSIONS")
        return self._post(**place, file=("photo.jpg", photo[1]))

    def sendDocument(self, document, **place):
        if not document[1]:
            raise bad("file must be non-empty")
        return self._post(**place, file=document)

    def getFile(self, file_id):
        if len(self._files[file_id]) > 20 * 2**20:
            raise bad("file is too big")
        return {"file_id": file_id, "file_unique_id": file_id, "file_path": f"documents/{file_id}"}

    def sendChatAction(self, chat_id, action, message_thread_id=None):
        self.typing[chat_id] = action == "typing"
        return True

    def setMessageReaction(self, chat_id, message_id, reaction):
        if reaction[0]["emoji"] not in REACTIONS:
            raise bad("REACTION_INVALID")
        self.reactions.append(str(message_id))
        return True

    def answerCallbackQuery(self, callback_query_id, text=""):
        if len(text) > 200:
            raise bad("MESSAGE_TOO_LONG")
        self.answers[callback_query_id] = text
        return True
