"""The ``pi-gateway cron`` commands, which call the daemon's HTTP API."""

from datetime import datetime
from typing import Any
from urllib.parse import quote

import click

from ...core import Client, printable

_JOBS = "/api/cron/jobs"


@click.group()
def cron() -> None:
    """List, add and manage scheduled jobs."""


def _call(client: Client, method: str, path: str = "", body: object = None) -> Any:
    with client.connected("cron"):
        return client.call(method, _JOBS + path, body)


@cron.command("list")
@click.pass_obj
def list_jobs(client: Client) -> None:
    """Show every job, and when it is next due."""
    jobs = _call(client, "GET")["jobs"]
    for job in jobs:
        schedule, when = job["schedule"], "paused" if job["paused"] else job["nextRun"]
        text = _beginning(job["payload"]["text"])
        click.echo(
            printable(f"{job['id']}  {schedule['kind']} {schedule['expr']}  next: {when}  {text}")
        )
    if not jobs:
        click.echo("There are no jobs.")


@cron.command()
@click.argument("id")
@click.option("--schedule", required=True, help='"0 9 * * 1-5", "2h", "in 2h" or "Friday 3pm".')
@click.option("--text", required=True, help="What the agent is to do.")
@click.option("--kind", type=click.Choice(["cron", "every", "at"]), help="Unset: by its look.")
@click.option("--timezone", help="An IANA zone.")
@click.option("--to", metavar="CHANNEL:CHAT", help="Unset: the owner's chat.")
@click.option("--session", help="Unset: a conversation of its own.")
@click.option("--agent")
@click.pass_obj
def add(client: Client, /, id: str, text: str, **given: str | None) -> None:
    """Add a job."""
    schedule = {"kind": given["kind"], "expr": given["schedule"], "timezone": given["timezone"]}
    body = {
        "id": id,
        "task": text,
        "schedule": schedule,
        "delivery": {"to": given["to"]},
        "sessionKey": given["session"],
        "agentId": given["agent"],
    }
    job = _call(client, "POST", "", body)["job"]
    kind, expr = job["schedule"]["kind"], job["schedule"]["expr"]
    often = "once" if kind == "at" else f"{kind} {expr}"
    click.echo(printable(f"Added {id} ({often}). Next: {job['nextRun']}. {_beginning(text)}"))


def _beginning(text: str) -> str:
    return " ".join(text.split())[:60]


@cron.command()
@click.argument("id")
@click.pass_obj
def runs(client: Client, id: str) -> None:
    """Show a job's history, newest first."""
    for run in _call(client, "GET", f"/{quote(id, safe='')}/runs")["runs"]:
        when = datetime.fromtimestamp(run["due"]).astimezone()
        click.echo(
            printable(
                f"{when:%Y-%m-%d %H:%M %Z}  {run['status']}  {run.get('error') or ''}"
            ).rstrip()
        )


def _action(name: str, help: str, method: str, suffix: str = "", done: str = "Done.") -> None:
    """Register a subcommand that takes a job's id and makes one request."""

    @cron.command(name, help=help)
    @click.argument("id")
    @click.pass_obj
    def act(client: Client, id: str) -> None:
        body = {"action": name} if method == "PATCH" else None
        _call(client, method, f"/{quote(id, safe='')}{suffix}", body)
        click.echo(done)


_action("remove", "Remove a job.", "DELETE")
_action("pause", "Hold a job.", "PATCH")
_action("resume", "Let a held job run again.", "PATCH")
_action("run", "Run a job now.", "POST", "/run", "Started. `cron runs` shows how it went.")
