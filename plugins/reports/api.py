"""Reports over HTTP, for the command line, the web page and any other holder of the token."""

import json
from collections.abc import AsyncIterator
from contextlib import aclosing
from typing import Any, TypeVar, get_args

import anyio
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response, StreamingResponse

from ...core import Language, as_html, faults_in, language_of
from .export import ExportFailed, export
from .handle import ReportHandle
from .registry import ReportRegistry
from .requests import Order
from .settings import Format
from .sources.passage import Unreadable
from .sources.supplied import from_supplied
from .state import Report

M = TypeVar("M", bound=BaseModel)

_SYNTHESIS_SHOWN = 6000
_TYPES = {
    "md": "text/markdown",
    "html": "text/html",
    "pdf": "application/pdf",
    "docx": "application/vnd.openxmlformats-officedocument.wordprocessingml.document",
}


class _NewReport(Order):
    interactive: bool = False
    language: Language | None = None
    search_results: list[dict[str, Any]] = []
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
        root = self._registry.context.workspace().root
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
            unread=[each if "://" in each else str(root / each) for each in body.sources],
            synthesis=synthesis[:_SYNTHESIS_SHOWN],
        )
        handle = await self._registry.begin(report, supplied)
        return JSONResponse({"ok": True, "id": handle.report.id}, 202)

    async def show(self, request: Request) -> Response:
        handle = await self._open(request)
        report, document = handle.report, await handle.document()
        fields = document.model_dump()
        html = await anyio.to_thread.run_sync(
            lambda: [as_html(p.markdown, rich=True) for p in document.parts]
        )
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
        return JSONResponse(report.summary() | more | {"question": question})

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
        return shape.model_validate_json(await request.body())
    except ValidationError as error:
        raise HTTPException(400, faults_in(error)) from None


async def _sse(handle: ReportHandle) -> AsyncIterator[str]:
    async with aclosing(handle.watch()) as entries:
        async for entry in entries:
            if entry is None:
                yield ": waiting\n\n"
            elif entry["type"] != "activity":
                yield f"data: {json.dumps(entry)}\n\n"
