"""The stored history of each job's latest runs."""

from typing import Any

from ...core import PluginContext

RUNS_KEPT = 50


def run_key(id: str, due: float) -> str:
    """Return a run's storage key. The keys of one job sort by due time."""
    return f"run/{id}/{due:016.3f}"


async def read_runs(context: PluginContext, id: str, last: int) -> list[dict[str, Any]]:
    """Return a job's runs, newest first. A started run takes its status from its message."""
    stored: dict[str, Any] = await context.storage.scan(f"run/{id}/", last=last)
    for run in stored.values():
        if run["status"] != "started":
            continue
        if result := await context.result(run["messageId"]):
            duration = round(result.seconds * 1000)
            run.update(status=result.outcome, error=result.error, duration=duration)
        elif await context.is_open(run["messageId"]):
            run["status"] = "running"
    return list(reversed(stored.values()))


async def prune_runs(context: PluginContext, id: str, keep: int = RUNS_KEPT) -> None:
    """Delete all but the newest ``keep`` runs of a job."""
    keys = list(await context.storage.scan(f"run/{id}/"))
    for key in keys[: max(len(keys) - keep, 0)]:
        await context.storage.put(key, None)
