"""Slash commands and buttons, each of which Discord wants answered within three seconds."""

import logging

import anyio
from anyio.abc import TaskGroup

from ...core import Incoming, Link, Phrase, Press, RateLimited, Undeliverable
from .api import DiscordApi, Json
from .backlog import Backlog
from .events import read_command, sender_of
from .markup import NO_PINGS, literal
from .menu import SLASH_COMMAND

log = logging.getLogger(__name__)

_COMMAND, _BUTTON = 2, 3
_WITH_MESSAGE, _WITHOUT_MESSAGE = 4, 6
_EPHEMERAL = 1 << 6
_STORE_SECONDS = 1.5
_MAX_UNANSWERED = 100
_NOT_ALLOWED = Phrase("You are not allowed to use this bot here.", "你无权在这里使用这个机器人。")


class Interactions:
    """Passes slash commands and button presses to the gateway, and acknowledges them.

    At most ``_MAX_UNANSWERED`` are in progress at once. Further ones are dropped.
    """

    def __init__(self, api: DiscordApi, backlog: Backlog, link: Link, tasks: TaskGroup) -> None:
        self._api = api
        self._backlog = backlog
        self._link = link
        self._tasks = tasks
        self._unanswered = 0

    def handle(self, interaction: Json) -> None:
        if self._unanswered >= _MAX_UNANSWERED:
            return  # Discord tells the person that it failed.
        if interaction["type"] == _COMMAND and self._is_ours(interaction["data"]):
            # It waits its turn among the messages, or /new could overtake what it should follow.
            command = read_command(interaction)
            self._tasks.start_soon(self._confirm, interaction, command, self._backlog.add(command))
        elif interaction["type"] == _BUTTON:
            press = Press(sender_of(interaction), interaction["data"]["custom_id"])
            self._tasks.start_soon(self._press, interaction, press)
        else:
            return
        self._unanswered += 1

    def _is_ours(self, command: Json) -> bool:
        """Return False for a command of another program that shares the application."""
        return command["type"] == SLASH_COMMAND and command["name"] in self._link.commands

    async def _confirm(self, interaction: Json, command: Incoming, delivered: anyio.Event) -> None:
        """Acknowledge a command.

        Its real answer comes through the outbox, so that it can outlive the interaction.
        """
        note = _NOT_ALLOWED("zh" if interaction.get("locale", "").startswith("zh") else "en")
        if await self._link.admits(command.sender):
            with anyio.move_on_after(_STORE_SECONDS):
                await delivered.wait()
            note = f"{'✓' if delivered.is_set() else '…'} {command.text[:200]}"
        await self._answer(interaction, note)

    async def _press(self, interaction: Json, press: Press) -> None:
        await self._answer(interaction, await self._link.press(press))

    async def _answer(self, interaction: Json, note: str) -> None:
        shown = {"content": literal(note), "flags": _EPHEMERAL, "allowed_mentions": NO_PINGS}
        body = {"type": _WITH_MESSAGE, "data": shown} if note else {"type": _WITHOUT_MESSAGE}
        try:
            path = f"/interactions/{interaction['id']}/{interaction['token']}/callback"
            await self._api.call("POST", path, body)
        except (Undeliverable, RateLimited, ConnectionError, KeyError) as error:
            log.info("discord: an interaction went unconfirmed: %s", error)
        finally:
            self._unanswered -= 1
