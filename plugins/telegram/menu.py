"""Publishing the gateway's commands as the bot's menu."""

import logging
import re
from collections.abc import Mapping

import anyio

from ...core import Link, Phrase, RateLimited, Undeliverable
from .api import BotApi

log = logging.getLogger(__name__)

_NAME = re.compile(r"[a-z0-9_]{1,32}")
_MAX_COMMANDS = 100
# A menu as a whole has an unpublished limit of a few kilobytes, so shorter descriptions are tried.
_DESCRIPTION_LENGTHS = (256, 64, 32, 8)
_LOOK_SECONDS = 2


async def keep_menu_current(api: BotApi, link: Link, published: Mapping[str, Phrase]) -> None:
    """Set the menu again whenever the commands change, as when a template is added."""
    while True:
        await anyio.sleep(_LOOK_SECONDS)
        if (commands := link.commands) != published:
            try:
                await publish_menu(api, commands)
            except (ConnectionError, TimeoutError):
                continue  # The poller reports that, and starts afresh.
            published = commands


async def publish_menu(api: BotApi, commands: Mapping[str, Phrase]) -> None:
    """Set the menu in English and Chinese. A refusal is logged, since commands work without it."""
    # The apps send /start themselves, when a person opens the chat.
    names = [name for name in commands if _NAME.fullmatch(name) and name != "start"][:_MAX_COMMANDS]
    try:
        await _publish(api, "", {name: commands[name].en for name in names})
        await _publish(api, "zh", {name: commands[name].zh for name in names})
    except (Undeliverable, RateLimited) as error:
        log.warning("telegram: the menu of commands was not updated: %s", error)


async def _publish(api: BotApi, language: str, descriptions: dict[str, str]) -> None:
    for length in _DESCRIPTION_LENGTHS:
        commands = [
            {"command": name, "description": text.replace("`", "").strip()[:length] or name}
            for name, text in descriptions.items()
        ]
        try:
            await api.call("setMyCommands", commands=commands, language_code=language)
            return
        except Undeliverable as error:
            if "BOT_COMMANDS_TOO_MUCH" not in str(error) or length == _DESCRIPTION_LENGTHS[-1]:
                raise
