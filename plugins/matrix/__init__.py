"""Matrix, by long polling, with end-to-end encryption."""

from ...core import Channel, Login, LoginTerminal, Plugin, PluginContext, hookimpl
from .settings import MatrixSettings


class Matrix:
    """The plugin that registers the Matrix channel."""

    def __init__(self, context: PluginContext, settings: MatrixSettings) -> None:
        from .channel import MatrixChannel

        self._channel = MatrixChannel(settings, context)

    @hookimpl
    async def register_channels(self) -> list[Channel]:
        return [self._channel]


async def _log_in(terminal: LoginTerminal, settings: MatrixSettings) -> Login:
    from .login import log_in

    return await log_in(terminal, settings)


plugin = Plugin(
    id="matrix",
    settings=MatrixSettings,
    create=Matrix,
    config_key="channels.matrix",
    needs_config=True,
    extra="pi-gateway[matrix]",
    log_in=_log_in,
)
