"""Task mode: a menu, then task after task, in a fixed format or in the person's own words."""

from typing import Any

from ...core import ChatCommand, Handler, Message, Phrase, Plugin, PluginContext, TaskType, hookimpl
from .built_in import BuiltInTasks
from .mode import TaskMode
from .settings import TaskSettings

_HELP = Phrase(
    "send messages and run tasks; `/task exit` leaves", "发消息、执行任务；`/task exit` 退出"
)


class Tasks:
    """The plugin that adds ``/task``, and takes an owner's messages while task mode is on."""

    def __init__(self, context: PluginContext, settings: TaskSettings) -> None:
        self._built_in = BuiltInTasks(context, settings)
        self._mode = TaskMode(context, settings)

    @hookimpl
    async def register_commands(self) -> list[ChatCommand]:
        return [ChatCommand(name="task", help=_HELP, run=self._mode.command, owner_only=True)]

    @hookimpl
    async def register_services(self) -> list[TaskType[Any]]:
        return self._built_in.types()

    @hookimpl
    async def claim_message(self, message: Message) -> Handler | None:
        return (
            self._mode.handle_message if message.owner and await self._mode.is_on(message) else None
        )


plugin = Plugin(id="tasks", settings=TaskSettings, create=Tasks)
