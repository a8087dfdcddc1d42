"""What people do in Feishu, and the events by which a bot hears of it."""

import json
import time
from dataclasses import dataclass, field

from pi_gateway.gateway.testing import eventually
from pi_gateway.gateway.testing.stand_in import Shown

BOT = "ou_bot"
DIRECT, GROUP_AT = "im:message.p2p_msg:readonly", "im:message.group_at_msg:readonly"
GROUP_ALL = "im:message.group_msg"


def now():
    return str(int(time.time() * 1000))


@dataclass
class Record:
    """A message, whoever sent it. One inside a bundle has no chat."""

    chat: str
    sender: str
    kind: str
    content: dict
    thread: str = ""
    shown: Shown | None = None
    recalled: bool = False
    updated: bool = False
    mentions_bot: bool = False
    no_reply: int = 0
    """The code with which a reply to it is refused."""
    links: dict = field(default_factory=dict)
    """The ids of its parent, root and thread."""
    bundled: list = field(default_factory=list)
    time: str = field(default_factory=now)

    @property
    def serialized(self):
        if self.kind == "merge_forward":
            return "Merged and Forwarded Message"
        return json.dumps(self.content, ensure_ascii=False)


def post(*lines, **more):
    return "post", {"title": "", "content": list(lines)} | more


def words(text, *style):
    return {"tag": "text", "text": text, "style": list(style)}


class People:
    """The people's side of the ``Feishu`` stand-in."""

    def chat_of(self, sender):
        return sender.replace("ou_", "oc_with_")

    def say(self, text, **how):
        self.redeliver(id := self.write(text, **how))
        return id

    def write(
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
        content=None,
        unchecked=False,
    ):
        """Write a message of which the bot is not told yet.

        ``content`` is a type and its body, and ``reply_to`` may be an id.
        """
        sender, id = sender or self.person, f"om_{next(self._ids)}"
        chat = self.group if group else self.chat_of(sender)
        text = f"@_user_1 {text}" if mention else text
        kind, body = content or (
            self._with_file(text, file, voice) if file else ("text", {"text": text})
        )
        self.records[id] = record = Record(chat, sender, kind, body, thread, mentions_bot=mention)
        if parent := thread or getattr(reply_to, "id", reply_to):
            record.links = {"root_id": parent, "parent_id": parent}
            record.links |= {"thread_id": f"omt_{thread[3:]}"} if thread else {}
        if unchecked:
            self.unchecked.add(id)
        self._said[id] = []
        return id

    def _with_file(self, caption, file, voice):
        if voice:
            return "audio", {"file_key": self._keep("audio", file), "duration": 2000}
        if file[0].endswith(".png"):
            image = {"image_key": self._keep("image", file)}
            return post([words(caption)], [{"tag": "img"} | image]) if caption else ("image", image)
        body = {"file_key": self._keep("file", file), "file_name": file[0]}
        lines = ([words(line)] for line in caption.split("\n"))
        return post(*lines, files=[body | {"is_folder": False}]) if caption else ("file", body)

    def _event(self, id):
        record = self.records[id]
        message = record.links | {
            "message_id": id,
            "create_time": record.time,
            "chat_id": record.chat,
            "chat_type": "group" if record.chat == self.group else "p2p",
            "message_type": record.kind,
            "content": record.serialized,
        }
        if record.mentions_bot:
            message["mentions"] = [{"key": "@_user_1", "id": {"open_id": BOT}, "name": "Pi"}]
        kind = "app" if record.sender.startswith("cli_") else "user"
        who = {"sender_id": {"open_id": record.sender}, "sender_type": kind, "tenant_key": "t1"}
        return {"sender": who, "message": message}

    def _report(self, id, kind, event):
        """Push an event about a message, if the app's scopes let it hear of that message."""
        record = self.records[id]
        in_group = {GROUP_ALL, GROUP_AT} if record.mentions_bot else {GROUP_ALL}
        if self.scopes & (in_group if record.chat == self.group else {DIRECT}):
            self._said[id].append(self.hub.push(kind, event, unchecked=id in self.unchecked))

    def redeliver(self, id):
        self._report(id, "im.message.receive_v1", self._event(id))

    def acknowledged(self, id):
        return all(push.code == 200 for push in self._said[id])

    def press(self, message, value, sender=""):
        event = {
            "operator": {"open_id": sender or self.person, "tenant_key": "t1"},
            "action": {"tag": "button", "value": json.loads(value)},
            "host": "im_message",
            "context": {"open_message_id": message.id, "open_chat_id": message.chat},
        }
        push = self.hub.push("card.action.trigger", event, retried=False)
        assert eventually(lambda: push.code) == 200
        return push.result

    def bundle(self, lines, *, held=False, **how):
        """Forward messages as one. Each is an author and a text, a content or a list of more."""
        id = self.write("", content=("merge_forward", {}), **how)
        self.records[id].bundled = self._bundled(lines)
        if not held:
            self.redeliver(id)
        return id

    def _bundled(self, lines):
        ids = []
        for author, said in lines:
            inner = self._bundled(said) if isinstance(said, list) else []
            content = ("text", {"text": said}) if isinstance(said, str) else said
            kind, body = ("merge_forward", {}) if inner else content
            sender = author if "_" in author else f"ou_{author.lower()}"
            ids.append(id := f"om_{next(self._ids)}")
            self.records[id] = Record("", sender, kind, body, bundled=inner, time=id[3:])
        return ids

    def say_unknown_kind(self):
        joined = {"template": "{from_user} joined.", "from_user": ["Bo"], "to_chatters": []}
        self.say("", content=("system", joined))
        self.say("", content=("hologram", {"depth": 3}), unchecked=True)

    def say_in_reply(self, text, id):
        self.say(text, group=True, mention=True, reply_to=id)

    def say_in_thread(self, text, id):
        self.records[id].thread = id
        self.say(text, group=True, mention=True, thread=id)
        return id

    def say_forwards(self, comment, lines):
        self.say(comment, reply_to=self.bundle(lines))

    def say_styled(self, struck, code):
        block = {"tag": "code_block", "language": "PYTHON", "text": f"{code}\n"}
        self.say("", content=post([words(struck, "lineThrough")], [block]))

    def say_table(self, text, rows):
        lines = [f"| {' | '.join(row)} |" for row in [rows[0], ["---"] * len(rows[0]), *rows[1:]]]
        markdown = {"tag": "md", "text": "\n".join([text, "", *lines])}
        self.say("", content=post([words(text)], content_v2=[[markdown]]))

    def edit_said(self, id, text, *, only_id=False):
        record = self.records[id]
        text = f"@_user_1 {text}" if record.mentions_bot else text
        record.content = {"text": "".join(f"<p>{line}</p>" for line in text.split("\n"))}
        record.updated = True
        event = {"message": {"message_id": id}} if only_id else self._event(id)
        self._report(id, "im.message.updated_v1", event)

    def delete_said(self, id):
        record = self.records[id]
        record.recalled = True
        event = {"message_id": id, "chat_id": record.chat, "recall_time": now()}
        self._report(id, "im.message.recalled_v1", event | {"recall_type": "message_owner"})
