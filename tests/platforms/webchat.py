"""A person at the web chat: it calls the routes and follows the events as the page does."""

import json
import threading
import uuid
from contextlib import suppress
from html.parser import HTMLParser

import httpx2

from pi_gateway.gateway.testing.harness import eventually
from pi_gateway.gateway.testing.stand_in import Shown, StandIn

_STYLES = {"strong": "bold", "code": "code"}


class _Reader(HTMLParser):
    """The text and styles that a browser would show."""

    def __init__(self, html):
        super().__init__()
        self.text, self.styles, self._starts = "", [], []
        self.feed(html)
        self.close()

    def handle_starttag(self, tag, attrs):
        if tag in _STYLES:
            self._starts.append(len(self.text))
        elif tag == "a":
            self.styles.append(("link", dict(attrs)["href"]))

    def handle_endtag(self, tag):
        if tag in _STYLES:
            self.styles.append((_STYLES[tag], self.text[self._starts.pop() :]))

    def handle_data(self, data):
        self.text += data


class Webchat(StandIn):
    channel = "webchat"
    person = "me"
    stranger = group = thread = ""
    is_remote = False
    refuses_bad_markup = False
    capabilities = frozenset({"plain text"})

    def __init__(self):
        super().__init__()
        self._http = httpx2.Client(trust_env=False, timeout=60)
        self._said = {}
        self._unsent = []
        self._follower = None
        self._caught_up = threading.Event()

    def config(self):
        return {}

    def chat_of(self, sender):
        return sender

    def attach(self, gateway):
        self._http.base_url = gateway.http.base_url.join(f"/api/webchat/chats/{self.person}/")
        self._http.headers["Authorization"] = gateway.http.headers["Authorization"]
        if self._follower:
            self._follower.join()
        self._caught_up.clear()
        events = gateway.http.base_url.join("/api/webchat/events")
        self._follower = threading.Thread(target=self._follow, args=(events,), daemon=True)
        self._follower.start()
        eventually(self._caught_up.is_set)
        self._flush()

    def say(self, text, *, file=None, voice=False, **elsewhere):
        assert not any(elsewhere.values()), "the web chat has no groups, strangers or quotes"
        key = uuid.uuid4().hex
        self._said[key] = text, file, voice
        self.redeliver(key)
        return key

    def redeliver(self, id):
        self._unsent.append(id)
        self._flush()

    def acknowledged(self, id):
        return id not in self._unsent

    def press(self, message, value, sender=""):
        self._http.post("press", json={"value": value}).raise_for_status()

    def hang_up(self):
        raise NotImplementedError("the gateway has no connection to lose")

    def __exit__(self, *exception):
        self._http.close()

    def _flush(self):
        with suppress(httpx2.TransportError):
            while self._unsent:
                self._post(self._unsent[0])
                del self._unsent[0]

    def _post(self, key):
        text, file, voice = self._said[key]
        if file:
            query = {"name": file[0], "voice": voice}
            answer = self._http.put(f"files/{key}", params=query, content=file[1])
            if answer.status_code == 413:  # The page shows this beneath the message.
                self.messages.append(Shown(id=key, chat=self.person, text=answer.json()["error"]))
                return
            answer.raise_for_status()
        body = {"key": key, "text": text, "files": [key] if file else []}
        self._http.post("entries", json=body).raise_for_status()

    def _follow(self, url):
        with suppress(httpx2.TransportError), self._http.stream("GET", url) as stream:
            for line in stream.raise_for_status().iter_lines():
                if line.startswith("data: "):
                    self._apply(json.loads(line.removeprefix("data: ")))

    def _apply(self, event):
        match event:
            case {"type": "hello", "busy": busy}:
                self.typing = dict.fromkeys(busy, True)
                entries = self._http.get("entries").json()["entries"]
                for message in self.messages:
                    message.deleted = message.id not in {entry["id"] for entry in entries}
                for entry in entries:
                    self._show(entry)
                self._caught_up.set()
            case {"type": "busy", "chats": busy}:
                self.typing = dict.fromkeys(busy, True)
            case {"type": "entry", "entry": entry}:
                self._show(entry)
            case {"type": "entry_gone", "id": id} if known := self._known(id):
                known.deleted = True

    def _known(self, id):
        return next((each for each in self.messages if each.id == id), None)

    def _show(self, entry):
        if entry["role"] == "person":
            if entry["silent"] and entry["key"] not in self.reactions:
                self.reactions.append(entry["key"])
            return
        known = self._known(entry["id"])
        message = known or Shown(id=entry["id"], chat=entry["chat"])
        if known:
            known.earlier.append(known.text)
        message.buttons = {each["label"]: each["value"] for each in entry["buttons"]}
        if entry["html"] is None:
            message.text = entry["text"]
        else:
            reader = _Reader(entry["html"])
            message.styles, message.text = reader.styles, reader.text.strip()
        for file in entry["files"]:
            message.file = file["name"], self._http.get(f"files/{file['id']}").content
        if not known:
            self.messages = sorted([*self.messages, message], key=lambda each: each.id)
