"""Scheduled jobs. The prompt segment belongs to core."""

from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from ...core import (
    AgentTool,
    ChatCommand,
    Phrase,
    Plugin,
    PluginContext,
    Reply,
    Route,
    TaskType,
    ToolCall,
    Turn,
    View,
    hookimpl,
)
from .settings import CronSettings

_HELP = Phrase("list and set reminders and scheduled jobs", "查看和设置提醒与定时任务")
_VIEW = View(
    name="jobs",
    label=Phrase("Jobs", "定时任务"),
    folder=Path(__file__).with_name("static"),
    icon="M12 4a8 8 0 1 0 0 16 8 8 0 0 0 0-16zM12 8v4l3 2",
)


class Cron:
    """The plugin that runs the scheduler, and offers its command, tool, task, routes and view."""

    def __init__(self, context: PluginContext, settings: CronSettings) -> None:
        from tzlocal import get_localzone_name

        from .api import CronApi
        from .chat import CronCall, CronChat, Reminder
        from .reminders import Reminders
        from .scheduler import Scheduler

        zone = settings.timezone or get_localzone_name() or "UTC"
        self._zone = ZoneInfo(zone)
        self._reminders = Reminders(context)
        self._scheduler = Scheduler(context, settings, zone, self._reminders)
        self._routes = CronApi(context, self._scheduler).routes()
        chat = CronChat(self._scheduler, settings)
        self._command = ChatCommand(
            name="cron",
            help=_HELP,
            run=chat.command,
            owner_only=not settings.allow_anyone,
            immediate=True,  # Or it would wait behind a turn that is waiting for the model.
        )
        self._tool = AgentTool(
            name="cron",
            description=(
                "Schedule reminders and jobs for this chat, and manage them. Times are read in "
                f"{zone}, which is also the zone of the time above each message."
            ),
            arguments=CronCall,
            run=chat.call,
        )
        self._task = TaskType(
            name="reminder",
            description="Remind the person at a time.",
            arguments=Reminder,
            describe=chat.describe,
            run=chat.remind,
        )

    @hookimpl
    async def run_in_background(self) -> None:
        await self._scheduler.run()

    @hookimpl
    async def approve_tool(self, turn: Turn, call: ToolCall) -> None:
        await self._reminders.note_tool(turn, call.name)

    @hookimpl
    async def review_reply(self, turn: Turn, reply: Reply) -> Reply | None:
        return await self._reminders.review(turn, reply)

    @hookimpl
    async def register_commands(self) -> list[ChatCommand]:
        return [self._command]

    @hookimpl
    async def register_tools(self) -> list[AgentTool[Any]]:
        return [self._tool]

    @hookimpl
    async def register_services(self) -> list[object]:
        return [self._task, self._zone, _VIEW]

    @hookimpl
    async def register_routes(self) -> list[Route]:
        return self._routes


plugin = Plugin(
    id="cron",
    settings=CronSettings,
    create=Cron,
    config_key="cron",
    needs_config=True,
    switch=Phrase("Reminders and scheduled jobs", "提醒和定时任务"),
)
