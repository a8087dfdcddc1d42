"""The object that carries the plugin's hooks, and wires its parts."""

import anyio

from ...core import (
    Channel,
    ChatSettings,
    Handler,
    Language,
    Message,
    PluginContext,
    Route,
    hookimpl,
    language_of,
)
from . import editing
from .channel import WebChannel
from .chat_api import ChatApi
from .conversation_api import ConversationApi
from .deleting import Deleter
from .message_keys import read_key
from .page import StaticFiles
from .records import CHANNEL


class Webchat:
    """The plugin that registers the web chat's channel, its page and the page's routes."""

    def __init__(self, context: PluginContext, settings: ChatSettings) -> None:
        self._context = context
        self._channel = channel = WebChannel(context, settings)
        self._deleter = deleter = Deleter(context, channel)
        self._routes = [
            *StaticFiles(context).routes,
            *ChatApi(channel, deleter).routes,
            *ConversationApi(context, channel, deleter).routes,
        ]

    @hookimpl
    async def register_channels(self) -> list[Channel]:
        return [self._channel]

    @hookimpl
    async def register_routes(self) -> list[Route]:
        return self._routes

    @hookimpl(trylast=True)
    async def choose_language(self, message: Message) -> Language | None:
        is_chinese = message.address.channel == CHANNEL and read_key(message.platform_id).is_chinese
        return language_of(message.text, "zh") if is_chinese else None

    @hookimpl
    async def claim_message(self, message: Message) -> Handler | None:
        return editing.handler_for(self._context, message)

    @hookimpl
    async def run_in_background(self) -> None:
        with self._channel.threads.transcripts.watching(self._on_change):
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(self._channel.live.announce_changes)
                tasks.start_soon(self._deleter.clear_up)

    def _on_change(self, key: str, is_erased: bool) -> None:
        self._channel.live.note_change(key)
        if is_erased:
            self._deleter.note_erased(key)
