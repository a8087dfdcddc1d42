"""The command line. Each command imports what it needs, so that none pays for another."""

import click

from . import (
    aliases,
    attach,
    backup,
    channel,
    chat,
    config,
    daemon,
    doctor,
    init,
    logs,
    pairing,
    pi,
    restart,
    search,
    send,
    service,
    status,
    store,
)
from .base import Main, config_option


@click.group(cls=Main, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="pi-gateway")
@config_option
def main() -> None:
    """Put the pi coding agent in your chats."""


for command in (
    daemon.start,
    daemon.stop,
    restart.restart,
    logs.logs,
    status.status,
    daemon.token,
    chat.chat,
    attach.attach,
    search.search,
    send.send,
    send.outbox,
    pairing.pairing,
    config.config,
    pi.prompt,
    pi.login,
    channel.channel,
    init.init,
    doctor.doctor,
    service.service,
    backup.backup,
    backup.restore,
    store.copy_store,
    *aliases.ALIASES,
):
    main.add_command(command)
