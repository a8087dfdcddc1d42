"""The routes under /api/cron."""

import json
from collections.abc import Awaitable, Callable
from functools import wraps
from typing import Any

import anyio
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from ...core import Route
from .chat import describe_error
from .entries import JobEntry, JobError
from .scheduler import Scheduler
from .settings import Job
from .times import guess_kind, parse_schedule


class CronApi:
    """The HTTP handlers for jobs. Their docstrings are the summaries in the OpenAPI document."""

    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self._jobs = scheduler.jobs

    def routes(self) -> list[Route]:
        handlers = {
            ("GET", "status"): self.status,
            ("GET", "jobs"): self.jobs,
            ("POST", "jobs"): self.add,
            ("DELETE", "jobs/{id}"): self.remove,
            ("PATCH", "jobs/{id}"): self.change,
            ("POST", "jobs/{id}/run"): self.run,
            ("GET", "jobs/{id}/runs"): self.runs,
        }
        return [
            Route(path=f"/api/cron/{path}", method=method, handle=_json_handler(handle))
            for (method, path), handle in handlers.items()
        ]

    async def status(self, request: Request) -> dict[str, Any]:
        """Count the jobs."""
        entries = await self._jobs.entries()
        times = [each.due for each in entries if each.active and each.due]
        return {"total": len(entries), "active": len(times), "nextRunAt": min(times, default=None)}

    async def jobs(self, request: Request) -> dict[str, Any]:
        """List the jobs."""
        return {"jobs": [_job_json(each) for each in await self._jobs.entries()]}

    async def add(self, request: Request) -> dict[str, Any]:
        """Add a job."""
        job = Job.model_validate(await self._expanded(await _body(request)))
        return {"job": _job_json(await self._jobs.add(job))}

    async def remove(self, request: Request) -> dict[str, Any]:
        """Remove a job."""
        await self._jobs.remove(request.path_params["id"])
        return {}

    async def change(self, request: Request) -> dict[str, Any]:
        """Pause, resume or update a job."""
        body, id = await _body(request), request.path_params["id"]
        match body.pop("action", None):
            case "pause" | "resume" as action:
                return {"job": _job_json(await self._jobs.pause(id, action == "pause"))}
            case "update":
                old = (await self._jobs.entry(id)).job.model_dump(by_alias=True)
                job = Job.model_validate(old | await self._expanded(body) | {"id": id})
                return {"job": _job_json(await self._jobs.update(job))}
        raise ValueError("action must be pause, resume or update")

    async def run(self, request: Request) -> dict[str, Any]:
        """Run a job now."""
        return {"messageId": await self._scheduler.run_now(request.path_params["id"])}

    async def runs(self, request: Request) -> dict[str, Any]:
        """A job's history, newest first."""
        entry = await self._jobs.entry(request.path_params["id"])
        return {"runs": await self._jobs.runs(entry.job.id)}

    async def _expanded(self, body: dict[str, Any]) -> dict[str, Any]:
        """Return a request's body with its short forms written out, and its time read."""
        if "task" in body:
            body["payload"] = {"text": body.pop("task")}
        given = body.get("schedule")
        given = {"expr": given} if isinstance(given, str) else given
        if (
            isinstance(given, dict)
            and isinstance(expr := given.get("expr"), str)
            and given.keys() <= {"kind", "expr", "timezone"}
        ):
            zone = given.get("timezone") or self._jobs.zone
            body["schedule"] = await anyio.to_thread.run_sync(
                parse_schedule, given.get("kind") or guess_kind(expr), expr, zone, self._jobs.now()
            )
        return body


def _json_handler(
    handle: Callable[[Request], Awaitable[dict[str, Any]]],
) -> Callable[[Request], Awaitable[Response]]:
    """Wrap a handler so that its result becomes a JSON response and its errors HTTP errors."""

    @wraps(handle)
    async def answer(request: Request) -> Response:
        try:
            fields = await handle(request)
        except JobError as error:
            raise HTTPException(error.status, str(error)) from None
        except ValueError as error:
            raise HTTPException(400, describe_error(error)) from None
        except RecursionError:
            raise HTTPException(400, "nested too deeply") from None
        return JSONResponse({"ok": True, **fields}, 201 if handle.__name__ == "add" else 200)

    return answer


async def _body(request: Request) -> dict[str, Any]:
    found = json.loads(await request.body())
    if not isinstance(found, dict):
        raise ValueError("the body must be a JSON object")
    return found


def _job_json(entry: JobEntry) -> dict[str, Any]:
    due = entry.due if entry.active else None
    state = {
        "paused": entry.paused,
        "inConfig": entry.in_config,
        "nextRunAt": due,
        "nextRun": entry.format_time(due),
    }
    return entry.job.model_dump(by_alias=True, exclude_none=True) | state
