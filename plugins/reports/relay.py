"""A report's events as chat messages."""

from ...core import Activity, Turn, escaped, safe_name
from . import phrases
from .event_log import LogEntry
from .export import ExportFailed, export
from .handle import ReportHandle
from .registry import ReportRegistry


class ChatRelay:
    """Shows one report's events in the chat of one turn.

    ``markdown`` is empty until there is a document. ``superseded`` is set once a newer message
    is waiting, and no question is asked after that.
    """

    def __init__(self, registry: ReportRegistry, turn: Turn, handle: ReportHandle) -> None:
        self.markdown = ""
        self.superseded = False
        self._context = registry.context
        self._settings = registry.settings
        self._turn = turn
        self._handle = handle
        self._outline: list[str] = []
        self._unfinished = ""

    async def forward(self, entry: LogEntry | None) -> None:
        """Show an event as a message, preview, status or file, unless a chat has no use for it."""
        context, turn, report = self._context, self._turn, self._handle.report
        match entry:
            case {"type": "activity", "kind": kind, "facts": facts, "milestone": milestone}:
                await context.emit(turn, Activity(kind, facts, milestone))
            case {"type": "final", "content": str(text)}:
                self.markdown = text
                await self._send_file()
            case {"type": "status", "error": str(cause)}:
                will_ask = report.interactive and not report.closed
                hint = "" if will_ask else phrases.RESUMABLE(report.language, id=report.id)
                await self._say(f"❌ {escaped(cause)}\n{hint}")
            case {"type": "notice", "content": str(text)}:
                await self._say(f"⚠️ {text}")
            case {"recap": True}:
                pass
            case _ if not report.interactive:
                pass
            case {"type": "outline", "content": str(line), "index": index, "total": total}:
                self._outline = [*self._outline[: index - 1], escaped(line)]
                if index == total:
                    await self._say("\n".join([f"**{escaped(report.title)}**", "", *self._outline]))
            case {"type": "section", "content": str(text), "done": False}:
                self._unfinished = text
                context.preview(turn, text)
            case {"type": "section" | "edit", "content": str(text)}:
                await self._say(text)
            case {"type": "interrupted", "content": str(text)}:
                await self._say(self._unfinished)
                await self._say(f"⏸ {text}")
            case {"type": "question", "content": str(text), "options": options} if (
                not self.superseded
            ):
                numbered = "\n".join(f"{n}. {each}" for n, each in enumerate(options, 1))
                await context.say(turn, f"{text}\n\n{numbered}".strip(), options=options)

    async def _say(self, text: str) -> None:
        self._unfinished = ""
        await self._context.say(self._turn, text.strip())

    async def _send_file(self) -> None:
        await self._handle.refresh()
        report, document = self._handle.report, await self._handle.document()
        kind = report.format
        try:
            data = await export(document, kind, self._settings)
        except ExportFailed as failure:
            await self._say(phrases.AS_MARKDOWN(report.language, cause=failure))
            kind, data = "md", self.markdown.encode()
        title = document.title[:60].replace("/", " ").replace("\\", " ")
        relative = f"reports/{report.id}/{safe_name(f'{title}.{kind}')}"
        try:
            path = await self._context.workspace(self._turn.workspace).save(relative, data)
        except OSError as error:
            return await self._say(phrases.NOT_SAVED(report.language, cause=error))
        warnings = len(document.notes) + sum(len(part.warnings) for part in document.parts)
        facts = document.metadata | {
            "title": escaped(document.title),
            "path": relative,
            "warnings": warnings,
            "tally": document.tally,
        }
        text = phrases.READY(report.language, **facts)
        if report.stage != "completed":
            text = f"{phrases.PARTLY_READY(report.language)}\n{text}"
        await self._context.say(self._turn, text, files=[path])
        return None
