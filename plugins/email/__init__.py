"""Email, over IMAP and SMTP."""

from ...core import Channel, Login, LoginTerminal, Plugin, PluginContext, hookimpl
from .settings import EmailSettings


class Email:
    """The plugin that registers the channel for one mailbox."""

    def __init__(self, context: PluginContext, settings: EmailSettings) -> None:
        from .channel import EmailChannel

        self._channel = EmailChannel(settings, context.storage)

    @hookimpl
    async def register_channels(self) -> list[Channel]:
        return [self._channel]


async def _log_in(terminal: LoginTerminal, settings: EmailSettings) -> Login:
    from .login import log_in

    return await log_in(terminal, settings)


plugin = Plugin(
    id="email",
    settings=EmailSettings,
    create=Email,
    config_key="channels.email",
    needs_config=True,
    log_in=_log_in,
)
