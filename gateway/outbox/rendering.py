"""Fitting text to a channel."""

import logging
import re
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import TypeVar

from ...core import Address, Channel, ChannelSettings, MarkupRefused, Outgoing
from ...core.text.splitting import Splitter
from ..base.errors import exits_as_errors

log = logging.getLogger(__name__)

T = TypeVar("T")

_CODE_BLOCK = re.compile(r"^(`{3,})\w*\n.*?^\1$", re.MULTILINE | re.DOTALL)


def splitter_for(channel: Channel, text: str, *, markdown: bool) -> Splitter:
    settings = channel.settings
    wanted = settings.text_chunk_limit if isinstance(settings, ChannelSettings) else None

    def measure(part: str) -> int:
        # A part has to fit as plain text too, in case its markup is refused.
        return max(channel.measure(part, form) for form in {False, markdown})

    return Splitter(text, min(wanted or channel.limit, channel.limit), measure, markdown=markdown)


def needs_several_messages(channel: Channel, text: str, *, markdown: bool) -> bool:
    """Return whether a text is sent in more than one part. This blocks."""
    try:
        with exits_as_errors():
            return splitter_for(channel, text, markdown=markdown).part_at(0).end < len(text)
    except Exception as error:
        log.error("%s cannot measure a text: %r", type(channel).__name__, error)
        return False


def edit_seconds(channel: Channel, chat: Address) -> float | None:
    """Return the channel's pause between edits. One that fails to say is taken not to edit."""
    try:
        with exits_as_errors():
            seconds = channel.edit_seconds(chat)
            return None if seconds is None else float(seconds)
    except Exception as error:
        log.error("%s has no previews, because edit_seconds failed: %r", chat.origin, error)
        return None


def with_prefix(channel: Channel, command_slash: re.Pattern[str], text: str) -> str:
    """Return a notice with its commands as they are typed on a platform that keeps the slash."""
    try:
        blocks = [found.span() for found in _CODE_BLOCK.finditer(text)]  # Such as a diff.

        def prefix(slash: re.Match[str]) -> str:
            is_code = any(start <= slash.start() < end for start, end in blocks)
            return slash[0] if is_code else channel.command_prefix

        return command_slash.sub(prefix, text)
    except Exception as error:
        log.error("the command_prefix of %s cannot be used: %r", type(channel).__name__, error)
        return text


async def or_plain(put: Callable[[Outgoing], Awaitable[T]], message: Outgoing) -> T:
    """Send or edit a message, and again as plain text if the platform refuses its markup."""
    try:
        return await put(message)
    except MarkupRefused as error:
        if not message.markdown:
            raise
        log.info("%s refused the formatting (%s), so the text goes plain", message.to, error)
        return await put(replace(message, markdown=False))
