"""Reports in a chat. A turn passes its message to the report, then relays the work's events."""

import hashlib
from contextlib import aclosing, suppress
from typing import Any

import anyio

from ...core import (
    Language,
    Message,
    Refused,
    TaskFailed,
    ToAgent,
    Turn,
    escaped,
    language_of,
)
from . import phrases
from .active import ActiveReport, ActiveReports
from .handle import ReportHandle
from .intents import plain_intent
from .registry import ReportRegistry
from .relay import ChatRelay
from .requests import Order, located, parse_order
from .state import Report

_LISTED = 15
_ERROR_LISTED = 200
_EXPORT_WORDS = ("", "md", "markdown", "html", "docx", "word", "pdf")
_SHOWN_TO_AGENT = 12_000


class ReportChat:
    """Starts, resumes and follows reports on behalf of a chat's turns."""

    def __init__(self, registry: ReportRegistry, active: ActiveReports) -> None:
        self._registry = registry
        self._active = active
        self._context = registry.context

    async def command(self, turn: Turn, argument: str) -> str | None:
        """Run ``/report``. Return its answer, or None if everything was sent along the way."""
        try:
            order, auto = parse_order(argument)
        except ValueError:
            return phrases.USAGE(turn.language)
        match order.topic.lower().split():
            case ["help"]:
                return phrases.USAGE(turn.language)
            case ["list"]:
                listed = (await self._visible(turn.message))[:_LISTED]
                lines = [
                    f"- `{s['id']}` {escaped(s['title'])} ({s['written']}/{s['total']})"
                    + (f" ❌ {escaped(s['error'][:_ERROR_LISTED])}" if s["error"] else "")
                    for s in listed
                ]
                return "\n".join(lines) or phrases.NONE_YET(turn.language)
            case ["exit"]:
                await self._active.set(turn.message, "")
                return phrases.LEFT(turn.language)
            case ["resume" | "export" as verb, *rest] if len(rest) <= 1:
                return await self._return_to(turn, verb, "".join(rest), order)
        _, files = await self._context.workspace(turn.workspace).receive(turn)
        order.sources += map(str, files)
        try:
            await self._follow(turn, await self._begin(turn, order, interactive=not auto))
        except Refused as refusal:
            return str(refusal)
        return None

    async def handle_message(self, turn: Turn) -> str | ToAgent | None:
        """Pass a message to its sender's active report, or to the agent if that is over."""
        message = turn.message
        id, since, seen = await self._active.get(message) or ActiveReport("", 0.0)
        handle = await self._registry.open(id)
        if handle and _was_finished_elsewhere(handle.report, message, seen):
            handle = None
        if (
            not handle
            or (message.received_at - since) * 1000 > self._registry.settings.idle_timeout_ms
        ):
            await self._active.set(message, "")
            await self._context.say(turn, phrases.IDLED(turn.language, id=id) if handle else "")
            return ToAgent(message.text)
        text, files = await self._context.workspace(turn.workspace).receive(turn)
        was_waiting = handle.report.awaits_sources
        if files:
            await self._add_sources(turn, handle, [str(each) for each in files])
        if text.strip():
            await handle.send_input(text, message.id)
        if text.strip() or (files and was_waiting):
            await self._follow(turn, handle)
        return None

    async def _add_sources(self, turn: Turn, handle: ReportHandle, names: list[str]) -> bool:
        """Add sources and say what came of it. Return whether any could be read."""
        await handle.add_sources(names)
        reading = await handle.read_sources()
        await self._context.say(turn, reading.describe(turn.language))
        return reading.added

    async def write_unattended(self, turn: Turn, order: Order) -> str:
        """Write a report without questions, and return the start of its Markdown.

        Raise TaskFailed if it does not finish.
        """
        try:
            handle = await self._begin(turn, order, interactive=False)
        except Refused as refusal:
            raise TaskFailed(str(refusal)) from None
        markdown = await self._follow(turn, handle)
        await handle.refresh()
        if not markdown or handle.report.stage != "completed":
            raise TaskFailed(handle.report.problem or phrases.PAUSED(turn.language))
        return markdown[:_SHOWN_TO_AGENT]

    async def _begin(self, turn: Turn, order: Order, *, interactive: bool) -> ReportHandle:
        message, settings = turn.message, self._registry.settings
        # The id follows from the message, so that a turn which runs again finds its report.
        id = hashlib.sha256(f"{message.id} {order.model_dump_json()}".encode()).hexdigest()[:8]
        handle = await self._registry.open(id)
        if handle and handle.report.session_key == message.session_key:
            # Asking again is not the person's word to go on without the sources.
            await (handle.read_sources() if handle.report.awaits_sources else handle.reopen())
            return handle
        named = located(order.sources, self._context.workspace(turn.workspace).root)
        language: Language = language_of(order.topic, turn.language)
        report = Report(
            topic=order.topic,
            type=order.type,
            language=language,
            interactive=interactive,
            format=order.format or settings.format,
            session_key=message.session_key,
            workspace=turn.workspace,
            chat=str(message.address),
            unread=[*named, *map(str, settings.folders)],
        )
        if not handle:  # If another conversation's report has this id, keep the random one.
            report.id = id
        return await self._registry.begin(report, [])

    async def _visible(self, message: Message) -> list[dict[str, Any]]:
        """Return this conversation's reports. Others stay hidden, as they quote others' files."""
        return [
            s for s in await self._registry.summaries() if s["sessionKey"] == message.session_key
        ]

    async def _return_to(self, turn: Turn, verb: str, word: str, order: Order) -> str | None:
        message, summaries = turn.message, await self._registry.summaries()
        ids = [each["id"] for each in summaries if _may_resume(message, each)]
        if verb == "resume" and word:
            id = word
        elif (id := await self._active.latest(message)) not in ids:
            id = next((each["id"] for each in await self._visible(message)), "")
        if id not in ids or not (handle := await self._registry.open(id)):
            return phrases.NO_REPORTS(turn.language)
        workspace = self._context.workspace(turn.workspace)
        names = located(order.sources, workspace.root)
        if verb == "resume":
            names += map(str, (await workspace.receive(turn))[1])
        if names and not await self._add_sources(turn, handle, names):
            return None
        if verb == "resume":
            await handle.reopen()
        elif (word := word or order.format or "") in _EXPORT_WORDS:
            await handle.send_input(f"export {word}", turn.message.id)
        else:
            return phrases.USAGE(turn.language)
        await self._follow(turn, handle)
        return None

    async def _follow(self, turn: Turn, handle: ReportHandle) -> str:
        """Relay a report's events until its work stops. Return its Markdown if it finished."""
        relay = ChatRelay(self._registry, turn, handle)
        try:
            await handle.take_control()
            await self._active.set_latest(turn.message, handle.report.id)
            if handle.report.interactive:
                await self._active.set(turn.message, handle.report.id, _position(handle.report))
            async with anyio.create_task_group() as tasks, aclosing(handle.watch()) as entries:
                if handle.report.interactive:
                    tasks.start_soon(self._yield_to_next_message, turn, handle, relay)
                async for entry in entries:
                    await relay.forward(entry)
                tasks.cancel_scope.cancel()
        except BaseException:
            # /stop. If the gateway is stopping instead, this turn runs again.
            self._registry.start_soon(handle.interrupt)
            raise
        if (report := handle.report).interactive:
            await self._active.set(
                turn.message, "" if report.closed else report.id, _position(report)
            )
        return relay.markdown

    async def _yield_to_next_message(
        self, turn: Turn, handle: ReportHandle, relay: ChatRelay
    ) -> None:
        """Interrupt the writing once another message is waiting behind this turn."""
        await self._context.next_message(turn)
        with suppress(Refused):  # The watcher is told of that.
            relay.superseded = await handle.wait_until_writing()
            await handle.interrupt()


def _may_resume(message: Message, summary: dict[str, Any]) -> bool:
    """Return whether a message's sender may take up a report whose id they have.

    Beyond its own conversation that is for owners in a direct chat: any report in the web chat,
    whose Reports page shows them all, and elsewhere those that belong to no other chat.
    """
    if summary["sessionKey"] == message.session_key:
        return True
    is_in_no_other_chat = summary["chat"] in ("", str(message.address))
    return message.owner and not message.group and (message.sender_has_token or is_in_no_other_chat)


def _position(report: Report) -> str:
    """Return a value that changes when a report is steered or reaches another stage."""
    return f"{report.stage} {report.last_input}"


def _was_finished_elsewhere(report: Report, message: Message, seen: str) -> bool:
    """Return whether a chat's report has ended without it. ``seen`` is its last known position."""
    if report.last_input == message.id:  # This turn is running again after a crash.
        return False
    has_moved_on = report.stage == "completed" and seen not in ("", _position(report))
    return report.closed or (has_moved_on and not plain_intent(message.text))
