"""The routes under /api/cron."""

import json
from collections.abc import Awaitable, Callable
from functools import wraps
from typing import Any

import anyio
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from ...core import Language, PluginContext, Route
from . import phrases
from .chat import describe_error
from .destinations import recent_chats
from .entries import JobEntry, JobError
from .scheduler import Scheduler
from .settings import Job
from .times import guess_kind, parse_schedule

_LONGEST_SCHEDULE = 200
_RUNS_FORESEEN = 3


class CronApi:
    """The HTTP handlers for jobs. Their docstrings are the summaries in the OpenAPI document."""

    def __init__(self, context: PluginContext, scheduler: Scheduler) -> None:
        self._context = context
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
            ("GET", "choices"): self.choices,
            ("GET", "schedule"): self.schedule,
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
        jobs = [_job_json(each) for each in await self._jobs.entries()]
        if request.query_params.get("lastRun") == "true":
            for job in jobs:
                job["lastRun"] = next(iter(await self._jobs.runs(job["id"], last=1)), None)
        return {"jobs": jobs}

    async def add(self, request: Request) -> dict[str, Any]:
        """Add a job."""
        job = Job.model_validate(await self._expanded(await _body(request)))
        return {"job": _job_json(await self._jobs.add(job))}

    async def remove(self, request: Request) -> dict[str, Any]:
        """Remove a job."""
        await self._jobs.remove(request.path_params["id"], request.query_params.get("revision"))
        return {}

    async def change(self, request: Request) -> dict[str, Any]:
        """Pause, resume or update a job."""
        body, id = await _body(request), request.path_params["id"]
        revision = request.query_params.get("revision")
        match body.pop("action", None):
            case "pause" | "resume" as action:
                return {"job": _job_json(await self._jobs.pause(id, action == "pause", revision))}
            case "update":
                old = (await self._jobs.entry(id, revision)).job.model_dump(by_alias=True)
                job = Job.model_validate(old | await self._expanded(body) | {"id": id})
                return {"job": _job_json(await self._jobs.update(job, revision))}
        raise ValueError("action must be pause, resume or update")

    async def run(self, request: Request) -> dict[str, Any]:
        """Run a job now."""
        id, query = request.path_params["id"], request.query_params
        message_id = await self._scheduler.run_now(id, query.get("revision"), query.get("after"))
        return {"messageId": message_id}

    async def runs(self, request: Request) -> dict[str, Any]:
        """A job's history, newest first."""
        entry = await self._jobs.entry(request.path_params["id"])
        return {"runs": await self._jobs.runs(entry.job.id)}

    async def choices(self, request: Request) -> dict[str, Any]:
        """The default time zone and chat of a job, and the recent chats and the agents."""
        owner = await self._context.owner_chat()
        return {
            "timezone": self._jobs.zone,
            "ownerChat": owner and str(owner),
            "chats": await recent_chats(self._context),
            "agents": list(self._context.agents),
        }

    async def schedule(self, request: Request) -> dict[str, Any]:
        """Read a time as a person wrote it, and say when it would be due."""
        text, now = request.query_params.get("text", "").strip(), self._jobs.now()
        zone = request.query_params.get("timezone") or self._jobs.zone
        if not 0 < len(text) <= _LONGEST_SCHEDULE:
            raise ValueError(f"text must have 1 to {_LONGEST_SCHEDULE} characters")
        schedule = await anyio.to_thread.run_sync(
            lambda: parse_schedule(guess_kind(text), text, zone, now, in_chat=True)
        )
        times = await anyio.to_thread.run_sync(schedule.upcoming, now, _RUNS_FORESEEN)
        if not times:
            raise JobError(400, phrases.NEVER_DUE)
        return {"schedule": schedule.model_dump(by_alias=True), "nextRunsAt": times}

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
            language: Language = "zh" if request.query_params.get("language") == "zh" else "en"
            raise HTTPException(error.status, error.why(language, **error.fields)) from None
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
        "revision": entry.revision,
        "lastMessageId": entry.last_message,
    }
    return entry.job.model_dump(by_alias=True, exclude_none=True) | state
