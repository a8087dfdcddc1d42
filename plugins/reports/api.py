"""Reports over HTTP, for the command line, the web page and any other holder of the token."""

import json
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, aclosing
from typing import Any, TypeVar, get_args

import anyio
from pydantic import AliasChoices, Base64Bytes, BaseModel, ConfigDict, Field, ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response, StreamingResponse

from ...core import Language, as_html, faults_in, language_of
from .assembly import unfinished_notes
from .export import ExportFailed, export, parts_html
from .handle import ReportHandle
from .intake import stored_uploads
from .registry import ReportRegistry
from .requests import MAX_SOURCES, MAX_UPLOAD_MB, Order, located
from .settings import Format
from .sources.passage import Unreadable
from .sources.supplied import from_supplied
from .state import Report, Upload

M = TypeVar("M", bound=BaseModel)

_SYNTHESIS_SHOWN = 6000
_READING_SECONDS = 45  # Less than the command line waits for an answer.
_TYPES = {
    "md": "text/markdown",
    "html": "text/html",
    "pdf": "application/pdf",
    "docx": "application/vnd.openxmlformats-officedocument.wordprocessingml.document",
}


class _File(BaseModel, extra="forbid"):
    name: str = Field(max_length=1000)
    data: Base64Bytes


class _Sources(BaseModel, extra="forbid"):
    sources: list[str] = Field([], max_length=MAX_SOURCES)
    files: list[_File] = Field([], max_length=MAX_SOURCES)


class _NewReport(Order, _Sources):
    interactive: bool = False
    language: Language | None = None
    search_results: list[dict[str, Any]] = Field(
        [], validation_alias=AliasChoices("search_results", "results")
    )
    synthesis_results: Any = None


class _Input(BaseModel):
    model_config = ConfigDict(extra="forbid")

    text: str = Field(pattern=r"\S", max_length=20_000)


class ReportApi:
    """The HTTP handlers for reports. The plugin's route table names them as strings."""

    def __init__(self, registry: ReportRegistry) -> None:
        self._registry = registry

    async def listing(self, request: Request) -> Response:
        return JSONResponse({"reports": await self._registry.summaries()})

    async def create(self, request: Request) -> Response:
        body = await _read(request, _NewReport)
        try:
            supplied = await anyio.to_thread.run_sync(
                from_supplied, body.search_results, body.synthesis_results
            )
        except Unreadable as problem:
            raise HTTPException(400, f"a supplied result cannot be read: {problem}") from None
        synthesis = (
            json.dumps(body.synthesis_results, ensure_ascii=False) if body.synthesis_results else ""
        )
        report = Report(
            topic=body.topic,
            type=body.type,
            language=body.language or language_of(body.topic),
            interactive=body.interactive,
            format=body.format or "md",
            unread=self._located(body.sources),
            synthesis=synthesis[:_SYNTHESIS_SHOWN],
        )
        async with self._stored(report.id, body.files) as report.uploads:
            await self._registry.begin(report, supplied)
        return JSONResponse({"ok": True, "id": report.id}, 202)

    async def add_sources(self, request: Request) -> Response:
        body, handle = await _read(request, _Sources), await self._open(request)
        if not (body.sources or body.files):
            raise HTTPException(400, "give sources or files")
        async with self._stored(handle.report.id, body.files) as uploads:
            await handle.add_sources(self._located(body.sources), uploads)
            await self._open(request)  # If it was deleted meanwhile, the uploads have to go too.
        with anyio.move_on_after(_READING_SECONDS):
            reading = await handle.read_sources()
            return JSONResponse({"ok": True, "added": reading.added, "skipped": reading.skipped})
        return JSONResponse({"ok": True}, 202)

    def _located(self, sources: list[str]) -> list[str]:
        return located(sources, self._registry.context.workspace().root)

    def _stored(self, id: str, files: list[_File]) -> AbstractAsyncContextManager[list[Upload]]:
        if sum(len(each.data) for each in files) > MAX_UPLOAD_MB * 2**20:
            raise HTTPException(413, f"the files of one request may have {MAX_UPLOAD_MB} MB in all")
        named = ((each.name, each.data) for each in files)
        return stored_uploads(self._registry.context.storage, id, named)

    async def show(self, request: Request) -> Response:
        handle = await self._open(request)
        report, document = handle.report, await handle.document()
        fields, summary = document.model_dump(), report.summary()
        summary["busy"] |= handle.busy
        if summary["busy"] or not any(each.kept for each in report.sections):
            # The state says as much, and these notes are meant for a file that leaves the page.
            lacking = await anyio.to_thread.run_sync(unfinished_notes, report)
            fields["notes"] = [each for each in document.notes if each not in lacking]
        html = await anyio.to_thread.run_sync(parts_html, document)
        for part, rendered in zip(fields["parts"], html, strict=True):
            part["html"] = rendered
        asked = None if handle.busy or not report.interactive else report.question
        question = asked and {
            "content": asked[0],
            "html": as_html(asked[0], rich=True),
            "options": asked[1],
        }
        outline = [
            {"section_id": s.key, "status": s.status, **s.plan.model_dump()}
            for s in report.sections
        ]
        more = {"outline": outline, "document": fields, "format": report.format}
        return JSONResponse(summary | more | {"question": question})

    async def delete(self, request: Request) -> Response:
        await (await self._open(request)).delete()
        return JSONResponse({"ok": True})

    async def send_input(self, request: Request) -> Response:
        await (await self._open(request)).send_input((await _read(request, _Input)).text)
        return JSONResponse({"ok": True}, 202)

    async def pause(self, request: Request) -> Response:
        await (await self._open(request)).pause()
        return JSONResponse({"ok": True})

    async def resume(self, request: Request) -> Response:
        await (await self._open(request)).reopen()
        return JSONResponse({"ok": True}, 202)

    async def events(self, request: Request) -> Response:
        headers = {"X-Accel-Buffering": "no"}
        return StreamingResponse(_sse(await self._open(request)), 200, headers, "text/event-stream")

    async def file(self, request: Request) -> Response:
        handle, kind = await self._open(request), request.path_params["format"]
        if kind not in get_args(Format):
            raise HTTPException(404, f"the formats are {', '.join(get_args(Format))}")
        try:
            data = await export(await handle.document(), kind, self._registry.settings)
        except ExportFailed as failure:
            raise HTTPException(409, str(failure)) from None
        headers = {"Content-Disposition": f'attachment; filename="{handle.report.id}.{kind}"'}
        return Response(data, 200, headers, _TYPES[kind])

    async def _open(self, request: Request) -> ReportHandle:
        if (handle := await self._registry.open(request.path_params["id"])) is None:
            raise HTTPException(404, "no report has this id")
        return handle


async def _read(request: Request, shape: type[M]) -> M:
    try:
        return await anyio.to_thread.run_sync(shape.model_validate_json, await request.body())
    except ValidationError as error:
        raise HTTPException(400, faults_in(error)) from None


async def _sse(handle: ReportHandle) -> AsyncIterator[str]:
    async with aclosing(handle.watch()) as entries:
        async for entry in entries:
            if entry is None:
                yield ": waiting\n\n"
            elif entry["type"] not in ("activity", "notice"):
                yield f"data: {json.dumps(entry)}\n\n"
