"""The routes that the page calls. The gateway has checked the token before any of them runs."""

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response, StreamingResponse

from ...core import Conversations, PluginContext, Route, Search, image_type
from .bodies import MessageBody, PressBody, name_in, read_json
from .channel import WebChannel
from .event_streams import MAX_PAGES
from .history import file_key
from .markup import rendered
from .records import File

PAGE_SIZE = 40

_CHAT = "/api/webchat/chats/{chat}"
_FILE = _CHAT + "/files/{file}"
_LATEST = 10_000
_LONGEST_FILE_NAME = 255
_PRIVATE = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
_DOWNLOAD_ONLY = {"Content-Disposition": "attachment", "Content-Security-Policy": "sandbox"}


class WebchatApi:
    """The page's HTTP handlers. Their docstrings are the summaries in the OpenAPI document."""

    def __init__(self, context: PluginContext, channel: WebChannel) -> None:
        self._context = context
        self._channel = channel
        self._history = channel.history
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
        return StreamingResponse(
            channel.live.streams.subscribe(channel.greeting),
            media_type="text/event-stream",
            headers=_PRIVATE | {"X-Accel-Buffering": "no"},
        )

    async def entries(self, request: Request) -> Response:
        """A page of a conversation's messages."""
        chat, before = name_in(request, "chat"), request.query_params.get("before", "")
        # Drafts are read first: one that is finished meanwhile is then found on disk.
        drafts = [] if before else self._channel.live.drafts(chat)
        stored = await self._history.page(chat, PAGE_SIZE + 1, before)
        by_id = {entry.id: entry for entry in (*drafts, *stored[-PAGE_SIZE:])}
        entries = await rendered([by_id[id] for id in sorted(by_id)])
        return _ok(entries=entries, more=len(stored) > PAGE_SIZE)

    async def say(self, request: Request) -> Response:
        """Write to the agent."""
        chat, body = name_in(request, "chat"), await read_json(request, MessageBody)
        if not body.text.strip() and not body.files:
            raise HTTPException(400, "the message is empty")
        files = [file for id in body.files if (file := await self._history.file(chat, id))]
        if len(files) < len(body.files):
            raise HTTPException(400, "a file has to be uploaded before it is sent")
        (entry,) = await rendered([await self._channel.say(chat, body.key, body.text, files)])
        return _ok(entry=entry)

    async def stop(self, request: Request) -> Response:
        """Stop a conversation's running turn."""
        await self._channel.stop(name_in(request, "chat"))
        return _ok()

    async def press(self, request: Request) -> Response:
        """Press a button."""
        chat, pressed = name_in(request, "chat"), await read_json(request, PressBody)
        return _ok(note=await self._channel.press(chat, pressed.value))

    async def forget(self, request: Request) -> Response:
        """Delete a conversation, with each agent's transcript and history of it."""
        chat = name_in(request, "chat")
        if chat in self._channel.live.busy:
            raise HTTPException(409, "the agent is still working there; stop it first")
        await self._delete_from_gateway(chat)
        await self._channel.forget(chat)
        return _ok()

    async def _delete_from_gateway(self, chat: str) -> None:
        conversations = self._context.services(Conversations)[0]  # type: ignore[type-abstract]
        search = self._context.services(Search)[0]  # type: ignore[type-abstract]
        # session.dmScope decides which of the three keys the chat has.
        for agent in self._context.agents:
            for key in (f"agent:{agent}:webchat:dm:{chat}", f"agent:{agent}:dm:{chat}"):
                if await conversations.get(key):
                    await conversations.delete(key)
            shared = f"agent:{agent}:main:main"  # Other chats need this one, so it has to stay.
            ids = (
                each.message_id or "" for each in await conversations.transcript(shared, _LATEST)
            )
            await search.hide({id: shared for id in ids if id.startswith(f"webchat:{chat}:")})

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
        await self._history.ensure_chat(chat)
        await self._history.save_file(chat, file, data)
        return _ok()

    async def download(self, request: Request) -> Response:
        """A file's content."""
        key = file_key(name_in(request, "chat"), name_in(request, "file"))
        if (data := await self._history.content(key)) is None:
            raise HTTPException(404, "there is no such file")
        # The page's blob takes this type. As HTML or SVG, it could run in the page's origin.
        kind = image_type(data) or "application/octet-stream"
        return Response(data, media_type=kind, headers=_PRIVATE | _DOWNLOAD_ONLY)


def _ok(**fields: object) -> Response:
    return JSONResponse({"ok": True, **fields}, headers=_PRIVATE)
