"""Keeps the silence token and the model's reasoning from reaching anyone."""

from ...core import Plugin, PluginContext, PluginSettings, PreviewFilter, Reply, hookimpl
from .preview import SilentPreview
from .token import visible_text


class NoReply:
    """The plugin that removes [NO_REPLY] and the model's reasoning from previews and replies."""

    def __init__(self, context: PluginContext, settings: PluginSettings) -> None:
        pass

    # Both hooks go first, so that no other plugin ever sees or decorates the token.
    @hookimpl(tryfirst=True)
    async def filter_preview(self) -> PreviewFilter:
        return SilentPreview()

    @hookimpl(tryfirst=True)
    async def review_reply(self, reply: Reply) -> Reply:
        visible = reply.with_text(visible_text(reply.text))
        return visible.suppress("silence") if reply.text and not visible.text else visible


plugin = Plugin(id="no-reply", settings=PluginSettings, create=NoReply)
