"""Recognising pi's commands in a chat under spellings that the platform's menu lacks."""

from dataclasses import replace

from ...core import Channel, Incoming
from ...core.pi_commands import QUALIFIER, split_slashed
from ..config.command_catalog import CommandCatalog


def with_pi_command(incoming: Incoming, channel: Channel, catalog: CommandCatalog) -> Incoming:
    """Return a message that names a known command as one for the bot, and with a slash.

    A channel does that much for the names in ``Link.commands``, which has neither a project's own
    commands nor names such as ``skill:deploy``. A near miss only gets the slash, and so its hint.
    """
    mark, rest = incoming.text[:1], incoming.text[1:]
    if mark.isalnum() or not (slashed := split_slashed(f"/{rest}")):
        return incoming
    is_known = catalog.is_known(slashed[0].removeprefix(QUALIFIER))
    if (is_known or catalog.is_near_miss(*slashed)) and mark in ("/", channel.command_prefix):
        return replace(incoming, text=f"/{rest}", addressed=incoming.addressed or is_known)
    return incoming
