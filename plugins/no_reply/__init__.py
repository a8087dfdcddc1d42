"""Keeps the silence token from reaching anyone."""

import anyio

from ...core import Plugin, PluginContext, PluginSettings, PreviewFilter, Reply, hookimpl
from .preview import SilentPreview
from .token import visible_text

_LONGEST_ON_LOOP = 50_000


class NoReply:
    """The plugin that removes [NO_REPLY] from previews and replies."""

    def __init__(self, context: PluginContext, settings: PluginSettings) -> None:
        pass

    # Both hooks go first, so that no other plugin ever sees or decorates the token.
    @hookimpl(tryfirst=True)
    async def filter_preview(self) -> PreviewFilter:
        return SilentPreview()

    @hookimpl(tryfirst=True)
    async def review_reply(self, reply: Reply) -> Reply:
        if len(reply.text) <= _LONGEST_ON_LOOP:
            text = visible_text(reply.text)
        else:
            # A hook that runs out of time is skipped, and the token would then get through.
            with anyio.CancelScope(shield=True):
                text = await anyio.to_thread.run_sync(visible_text, reply.text)
        visible = reply.with_text(text)
        return visible.suppress("silence") if reply.text and not visible.text else visible


plugin = Plugin(id="no-reply", settings=PluginSettings, create=NoReply)
