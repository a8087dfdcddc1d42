"""Publishing the chat commands as the application's slash commands."""

import logging
import re
from collections.abc import Mapping

import anyio

from ...core import Link, Phrase, RateLimited, Undeliverable
from .api import DiscordApi, Json
from .events import UNREADABLE

log = logging.getLogger(__name__)

SLASH_COMMAND = 1
"""The type of a command that is typed. The others are in context menus, or start an activity."""

_MAX_SLASH_COMMANDS = 100
_LOOK_SECONDS = 2
_NAME = re.compile(r"[a-z0-9_-]{1,32}")
_READ_ONLY = ("application_id", "version", "name_localized", "description_localized")
# The English text also tells our commands from others, including those that were published earlier.
_ARGUMENT = Phrase("What follows the command, if anything", "命令的参数（可不填）")


class Menu:
    """The application's commands. Those that another program has registered are left in place."""

    def __init__(self, api: DiscordApi) -> None:
        self._api = api
        self._published: list[Json] = []

    async def keep_current(self, link: Link) -> None:
        """Publish the commands, and again whenever they change, as when a template is added."""
        while True:
            await self.publish(commands := link.commands)
            while link.commands == commands:  # noqa: ASYNC110
                await anyio.sleep(_LOOK_SECONDS)

    async def publish(self, commands: Mapping[str, Phrase]) -> None:
        """Register the commands, unless that has been done. A failure is only logged."""
        ours = [_entry(name, help) for name, help in commands.items() if _NAME.fullmatch(name)]
        if ours == self._published:
            return
        try:
            application = await self._api.call("GET", "/applications/@me")
            path = f"/applications/{application['id']}/commands"
            found = await self._api.call("GET", f"{path}?with_localizations=true")
            # The one call that can register them all at once removes whatever it does not list.
            others = [_writable(each) for each in found if not _is_ours(each, commands)]
            room = _MAX_SLASH_COMMANDS - sum(each["type"] == SLASH_COMMAND for each in others)
            await self._api.call("PUT", path, others + ours[:room])
        except (Undeliverable, RateLimited, ConnectionError, *UNREADABLE) as error:
            log.warning("discord: the slash commands were not updated: %s", error)
            return
        self._published = ours
        if others:
            names = ", ".join(each["name"] for each in others)
            log.info("discord: another program's commands stay, but are not answered: %s", names)


def _is_ours(command: Json, names: Mapping[str, Phrase]) -> bool:
    arguments = [option["description"] for option in command.get("options", ())]
    is_typed = command["type"] == SLASH_COMMAND
    return is_typed and (command["name"] in names or arguments == [_ARGUMENT.en])


def _writable(command: Json) -> Json:
    return {key: value for key, value in command.items() if key not in _READ_ONLY}


def _entry(name: str, help: Phrase) -> Json:
    """Return a command as Discord registers it, for servers and for direct chats."""
    argument = {"type": 3, "name": "text", **_descriptions(_ARGUMENT, "text")}
    return {"name": name, **_descriptions(help, name), "options": [argument], "contexts": [0, 1]}


def _descriptions(help: Phrase, name: str) -> Json:
    english, chinese = (text.replace("`", "")[:100].strip() or name for text in (help.en, help.zh))
    return {"description": english, "description_localizations": {"zh-CN": chinese}}
