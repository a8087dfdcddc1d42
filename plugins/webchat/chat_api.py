"""The routes of the web chats themselves. The gateway has checked the token before any runs."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import asdict
from functools import partial

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from ...core import Entry, Route, image_type
from .bodies import NO_SNIFFING, STILL_WORKING, MessageBody, PressBody, name_in, ok, read_json
from .channel import WebChannel
from .deleting import Deleter
from .event_streams import MAX_PAGES, Event
from .files import file_key
from .message_keys import read_key
from .records import CHANNEL, File, chat_and_key, chat_json, shown_as
from .threads import is_ready

PAGE_SIZE = 40

_CHAT = "/api/webchat/chats/{chat}"
_FILE = _CHAT + "/files/{file}"
_ALL = 10**6
_READ_AT_ONCE = 200
_LONGEST_FILE_NAME = 255
_DOWNLOAD_ONLY = {"Content-Disposition": "attachment", "Content-Security-Policy": "sandbox"}


class ChatApi:
    """A chat's HTTP handlers. Their docstrings are the summaries in the OpenAPI document."""

    def __init__(self, channel: WebChannel, deleter: Deleter) -> None:
        self._channel = channel
        self._threads = channel.threads
        self._deleter = deleter
        largest = int(channel.settings.media_max_mb * 2**20)
        self.routes = [
            Route(path="/api/webchat/events", handle=self.events),
            Route(path=_CHAT, handle=self.forget, method="DELETE"),
            Route(path=_CHAT + "/entries", handle=self.entries),
            Route(path=_CHAT + "/entries", handle=self.say, method="POST"),
            Route(path=_CHAT + "/stop", handle=self.stop, method="POST"),
            Route(path=_CHAT + "/press", handle=self.press, method="POST"),
            Route(path=_FILE, handle=self.download),
            Route(path=_FILE, handle=self.upload, method="PUT", max_body_bytes=largest),
        ]

    async def events(self, request: Request) -> Response:
        """Follow every conversation as server-sent events."""
        channel = self._channel
        channel.require_link()  # Once the stream has begun, it is too late to refuse.
        if len(channel.live.streams) >= MAX_PAGES:
            raise HTTPException(429, f"{MAX_PAGES} pages are open already")
        greeting = partial(self._greeting, with_chats=request.query_params.get("chats") != "false")
        return StreamingResponse(
            channel.live.streams.subscribe(greeting),
            media_type="text/event-stream",
            headers=NO_SNIFFING | {"X-Accel-Buffering": "no"},
        )

    async def _greeting(self, *, with_chats: bool) -> Event:
        """Return the event that opens each stream. The page reads the chats a few at a time."""
        channel = self._channel
        chats = await self._threads.transcripts.list(_ALL, channel=CHANNEL) if with_chats else ()
        commands = channel.require_link().commands
        return {
            "type": "hello",
            "chats": list({chat["id"]: chat for chat in map(chat_json, chats[::-1])}.values()),
            "busy": channel.live.busy,
            "commands": {name: asdict(help) for name, help in commands.items()},
            "maxFileMb": channel.settings.media_max_mb,
        }

    async def entries(self, request: Request) -> Response:
        """A page of a conversation's messages."""
        chat, before = name_in(request, "chat"), request.query_params.get("before", "")
        # Drafts are read first: one that is finished meanwhile is then found in the transcript.
        drafts = [e for e in self._channel.live.drafts.values() if e.chat == chat and not before]
        found: list[Entry] = []
        is_reached = not before
        async with aclosing(self._messages_backwards(chat)) as entries:
            async for entry in entries:
                is_reached = is_reached or shown_as(entry).id <= before
                found += [entry] if is_reached and shown_as(entry).id != before else []
                if len(found) > PAGE_SIZE:
                    break
        page = found[:PAGE_SIZE][::-1]
        ids = {shown_as(each).id for each in page}
        shown = await self._threads.rendered([*page, *(e for e in drafts if e.id not in ids)])
        return ok(entries=shown, more=len(found) > PAGE_SIZE)

    async def _messages_backwards(self, chat: str) -> AsyncGenerator[Entry, None]:
        """Yield what a chat has sent and been sent, without the records of the agent's work."""
        keys, hidden = await self._threads.keys_of(chat), await self._deleter.hidden_up_to(chat)
        read, before = self._threads.transcripts.entries, 0
        while entries := await read(keys, _READ_AT_ONCE, before=before):
            for entry in reversed(entries):
                if chat_and_key(entry)[0] == chat and entry.number > hidden and _is_message(entry):
                    yield entry
            before = entries[0].number

    async def say(self, request: Request) -> Response:
        """Write to the agent."""
        chat, body = name_in(request, "chat"), await read_json(request, MessageBody)
        if not body.text.strip() and not body.files:
            raise HTTPException(400, "the message is empty")
        stored = [await self._channel.files.get(file_key(chat, id)) for id in body.files]
        if len(files := [each for each in stored if each]) < len(stored):
            raise HTTPException(400, "a file has to be uploaded before it is sent")
        if read_key(body.key).replaces:  # It must not join a running turn, or answer its question.
            running = {each.running for each in await self._threads.of_chat(chat)}
            if running - {"", f"{CHANNEL}:{chat}:{body.key}"}:
                raise HTTPException(409, STILL_WORKING)
        return ok(entry=await self._channel.say(chat, body.key, body.text, files))

    async def stop(self, request: Request) -> Response:
        """Stop a conversation's running turn."""
        await self._channel.stop(name_in(request, "chat"))
        return ok()

    async def press(self, request: Request) -> Response:
        """Press a button."""
        chat, pressed = name_in(request, "chat"), await read_json(request, PressBody)
        return ok(note=await self._channel.press(chat, pressed.value))

    async def forget(self, request: Request) -> Response:
        """Delete a conversation, with each agent's transcript and history of it."""
        chat = name_in(request, "chat")
        if chat in self._channel.live.busy:
            raise HTTPException(409, STILL_WORKING)
        await self._deleter.delete_chat(chat)
        return ok()

    async def upload(self, request: Request) -> Response:
        """Store a file, for a message to name."""
        chat, id = name_in(request, "chat"), name_in(request, "file")
        name = request.query_params.get("name", "")[-_LONGEST_FILE_NAME:] or "file"
        try:
            data = await request.body()
        except HTTPException:  # The page shows these words to the person.
            mb = self._channel.settings.media_max_mb
            raise HTTPException(413, f"{name} is over the limit of {mb:g} MB") from None
        picture, voice = bool(image_type(data)), request.query_params.get("voice") == "true"
        file = File(id=id, name=name, size=len(data), picture=picture, voice=voice)
        await self._channel.files.save(chat, file, data)
        return ok()

    async def download(self, request: Request) -> Response:
        """A file's content."""
        key = file_key(name_in(request, "chat"), name_in(request, "file"))
        if (data := await self._channel.files.content(key)) is None:
            raise HTTPException(404, "there is no such file")
        # The page's blob takes this type. As HTML or SVG, it could run in the page's origin.
        kind = image_type(data) or "application/octet-stream"
        return Response(data, media_type=kind, headers=NO_SNIFFING | _DOWNLOAD_ONLY)


def _is_message(entry: Entry) -> bool:
    """Return whether an entry was typed or delivered, and is no press or record of work."""
    if entry.role == "user":
        has_content = entry.text or entry.attachments or shown_as(entry).files
        return bool(has_content) and ":" not in chat_and_key(entry)[1]
    return is_ready(entry) and (entry.shown is not None or entry.role in ("assistant", "system"))
