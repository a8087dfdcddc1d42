"""Reports, written by a team of agents or together with a person. The engine loads on first use."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import anyio
from anyio.abc import TaskGroup

from ...core import (
    AgentTool,
    ChatCommand,
    Handler,
    Language,
    Message,
    Phrase,
    Plugin,
    PluginContext,
    Refused,
    Route,
    TaskType,
    ToAgent,
    Turn,
    View,
    fenced,
    hookimpl,
)
from .active import ActiveReports
from .requests import MAX_UPLOAD_MB, Order, Topic
from .settings import ReportSettings

if TYPE_CHECKING:
    from .chat import ReportChat
    from .registry import ReportRegistry

_HELP = Phrase("write a report with checked citations", "写一份引用经过核对的报告")
_WILL_WRITE = Phrase("Write a report on:", "写一份报告，主题是：")
# A report reads the owner's folders, and its model calls would not count toward a guest's budget.
_NOT_FOR_GUESTS = Phrase("Reports are not available to guests.", "访客不能使用报告功能。")
_WRITTEN = Phrase("✅ The report is written.", "✅ 报告已完成。")
_TOOL = "Write a long report with checked citations and send it as a file. Only if asked for one."
_MAX_BODY_BYTES = MAX_UPLOAD_MB * 2**20 * 3 // 2  # Uploads come in Base64.
_VIEW = View(
    name="reports",
    label=Phrase("Reports", "报告"),
    folder=Path(__file__).with_name("static"),
    icon="M7 3h10a2 2 0 0 1 2 2v14a2 2 0 0 1-2 2H7a2 2 0 0 1-2-2V5a2 2 0 0 1 2-2z"
    "M9 8h6M9 12h6M9 16h3",
    # Listing reports loads their engine, so the banner does it only if a chat seems to have one.
    banner_cue=r"^/report\b|\breports/[0-9a-f]{8}/|/report resume [0-9a-f]{8}",
)
_ROUTES = (
    ("GET", "", "listing", "List the reports."),
    ("POST", "", "create", "Start a report."),
    ("GET", "/{id}", "show", "A report with its outline, question and document."),
    ("DELETE", "/{id}", "delete", "Remove a report."),
    ("GET", "/{id}/events", "events", "Follow a report's work as server-sent events."),
    ("GET", "/{id}/file.{format}", "file", "The report as it stands, as a file."),
    ("POST", "/{id}/input", "send_input", "Talk to a report's assistant."),
    ("POST", "/{id}/sources", "add_sources", "Add files, folders, URLs or uploads to a report."),
    ("POST", "/{id}/pause", "pause", "Stop work on a report."),
    ("POST", "/{id}/resume", "resume", "Carry on with a report."),
)


class Reports:
    """The plugin that offers reports as a command, a tool, a task type, routes and a view.

    The registry is created on first use, and exists only while ``run_in_background`` runs. Outside
    that time, requests raise Refused.
    """

    def __init__(self, context: PluginContext, settings: ReportSettings) -> None:
        self._context = context
        self._settings = settings
        self._active = ActiveReports(context.storage)
        self._tasks: TaskGroup | None = None
        self._registry: ReportRegistry | None = None
        self._rescan = anyio.Event()

    @hookimpl
    async def run_in_background(self) -> None:
        try:
            async with anyio.create_task_group() as self._tasks:
                with self._context.hearing_peers(self._on_peer_message):
                    await self._watch_busy_reports()
        finally:
            if self._tasks:
                self._tasks.cancel_scope.cancel()  # This tells the registry that it is closed.
            self._tasks = self._registry = None

    def _on_peer_message(self, payload: Any) -> None:
        """Handle a message from another daemon.

        The payload is a remote call or its answer (a dict), the id of a report that has work, or
        None if messages may have been missed.
        """
        if isinstance(payload, dict):
            if self._registry:
                self._registry.on_peer_message(payload)
        elif payload and self._registry:
            self._registry.watch_work(payload)
        else:
            self._rescan.set()

    async def _watch_busy_reports(self) -> None:
        """Watch every report that has work, at start and whenever a rescan is asked for."""
        while True:
            self._rescan = anyio.Event()
            summaries: dict[str, Any] = await self._context.storage.scan("summary/")
            for id in [each["id"] for each in summaries.values() if each["busy"]]:
                (await self._load_registry()).watch_work(id)
            await self._rescan.wait()

    @hookimpl
    async def register_commands(self) -> list[ChatCommand]:
        return [ChatCommand(name="report", help=_HELP, run=self._command)]

    @hookimpl
    async def register_tools(self) -> list[AgentTool[Order]]:
        return [AgentTool(name="write_report", description=_TOOL, arguments=Order, run=self._tool)]

    @hookimpl
    async def register_services(self) -> list[object]:
        description = "Write a report on a topic."
        return [
            TaskType(
                name="report",
                description=description,
                arguments=Topic,
                describe=_describe,
                run=self._task,
            ),
            _VIEW,
        ]

    @hookimpl
    async def register_routes(self) -> list[Route]:
        return [
            Route(
                path=f"/api/reports{path}",
                method=method,
                handle=partial(self._serve, name),
                summary=summary,
                max_body_bytes=_MAX_BODY_BYTES,
            )
            for method, path, name, summary in _ROUTES
        ]

    @hookimpl
    async def claim_message(self, message: Message) -> Handler | None:
        is_active = not message.guest and await self._active.get(message)
        return self._handle_message if is_active else None

    async def _command(self, turn: Turn, argument: str) -> str | None:
        if turn.message.guest:
            return _NOT_FOR_GUESTS(turn.language)
        return await (await self._chat()).command(turn, argument)

    async def _handle_message(self, turn: Turn) -> str | ToAgent | None:
        return await (await self._chat()).handle_message(turn)

    async def _tool(self, turn: Turn, order: Order) -> str:
        if turn.message.guest:
            return _NOT_FOR_GUESTS(turn.language)
        markdown = await (await self._chat()).write_unattended(turn, order)
        return f"The person has been sent the report. It begins:\n\n{markdown}"

    async def _task(self, turn: Turn, topic: Topic) -> str:
        await (await self._chat()).write_unattended(turn, Order(topic=topic.topic))
        return _WRITTEN(turn.language)

    async def _serve(self, name: str, request: Any) -> Any:
        registry = await self._load_registry()
        from .api import ReportApi

        handle: Callable[[Any], Awaitable[Any]] = getattr(ReportApi(registry), name)
        return await handle(request)

    async def _chat(self) -> ReportChat:
        registry = await self._load_registry()
        from .chat import ReportChat

        return ReportChat(registry, self._active)

    async def _load_registry(self) -> ReportRegistry:
        """Return the registry, importing the engine on first use. Raise Refused during a reload."""
        if self._registry is None:
            for module in (".api", ".chat"):  # In a thread, since it takes a while.
                await anyio.to_thread.run_sync(import_module, module, __name__)
        from .registry import ReportRegistry

        if self._tasks is None:
            raise Refused("unavailable", "reports are being reconfigured; try again")
        self._registry = self._registry or ReportRegistry(
            self._context, self._settings, self._tasks
        )
        return self._registry


def _describe(topic: Topic, language: Language) -> str:
    return f"{_WILL_WRITE(language)}\n{fenced(topic.topic)}"


plugin = Plugin(id="reports", settings=ReportSettings, create=Reports)
