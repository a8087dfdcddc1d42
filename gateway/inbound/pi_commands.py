"""Recognising pi's commands in a chat under spellings that the platform's menu lacks."""

import unicodedata
from dataclasses import replace

from ...core import Channel, Incoming
from ...core.pi_commands import QUALIFIER, split_slashed
from ...core.routing import split_qualified
from ..config.command_catalog import CommandCatalog


def with_pi_command(incoming: Incoming, channel: Channel, catalog: CommandCatalog) -> Incoming:
    """Return a message that names a command of the menu as one for the bot, and with a slash.

    A channel does that much for the names in ``Link.commands``, which lacks spellings such as
    ``skill:deploy`` and ``gateway:undo``. A near miss only gets the slash, and so does a command of
    a project or another agent, since this chat may not have it.
    """
    mark, rest = incoming.text[:1], incoming.text[1:]
    if mark.isalnum() or not (slashed := split_slashed(f"/{rest}")):
        return incoming
    name = slashed[0].removeprefix(QUALIFIER)
    is_for_us = bool(split_qualified(f"/{rest}")) or catalog.is_in_menu(name)
    is_command = is_for_us or catalog.is_known(name) or catalog.is_near_miss(*slashed)
    # A Chinese keyboard gives the mark's full-width form.
    if is_command and unicodedata.normalize("NFKC", mark) in ("/", channel.command_prefix):
        return replace(incoming, text=f"/{rest}", addressed=incoming.addressed or is_for_us)
    return incoming
