"""The ``pi-gateway report`` command, which calls the daemon's HTTP API."""

import json
import sys
from datetime import datetime
from pathlib import Path
from typing import Any, get_args
from urllib.parse import quote

import click

from ...core import Client, printable
from .settings import ReportType
from .terminal import SUFFIXES, TerminalSession


@click.command()
@click.argument("topic", nargs=-1)
@click.option("--source", "sources", multiple=True, metavar="PATH", help="A file, folder or URL.")
@click.option(
    "--results",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="JSON with search_results and synthesis_results.",
)
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Ends in .md, .html, .docx or .pdf. Unset: print Markdown.",
)
@click.option("--type", "kind", type=click.Choice(get_args(ReportType)), default="analysis")
@click.option("--language", type=click.Choice(["en", "zh"]), help="Unset: the topic's.")
@click.option("--interactive", is_flag=True, help="Confirm the outline, and interrupt at will.")
@click.option("--json", "as_json", is_flag=True, help="Print the events, one object a line.")
@click.option("--list", "listing", is_flag=True, help="List the saved reports.")
@click.option("--resume", metavar="ID", help="Take up a saved report, adding any --source.")
@click.option("--delete", metavar="ID", help="Remove a saved report.")
@click.pass_obj
def report(
    client: Client, /, topic: tuple[str, ...], out: Path | None, as_json: bool, **options: Any
) -> None:
    """Write a report on TOPIC, with citations that are checked against its sources."""
    match topic:
        case ["list"]:
            topic, options["listing"] = (), True
        case ["resume", id]:
            topic, options["resume"] = (), id
    actions = (topic, options["listing"], options["resume"], options["delete"])
    if len([each for each in actions if each]) != 1:
        raise click.UsageError("give a TOPIC, or one of --list, --resume and --delete")
    if out and (out.suffix.lower() not in SUFFIXES or not out.absolute().parent.is_dir()):
        raise click.UsageError("--out needs a folder that exists, and .md, .html, .docx or .pdf")
    if options["results"] and not topic:
        raise click.UsageError("--results needs a TOPIC")
    named = _located(options["sources"])
    body = _order(" ".join(topic), named, options) if topic else None
    with client.connected("reports"):
        if options["listing"]:
            return _list(client, as_json)
        if options["delete"]:
            client.call("DELETE", f"/api/reports/{quote(options['delete'], safe='')}")
            return None
        if not (id := options["resume"]):
            id = client.call("POST", "/api/reports", body)["id"]
        session = TerminalSession(client, quote(id, safe=""), out, as_json=as_json)
        if named and not body and not session.add_sources(named):
            sys.exit(1)
        sys.exit(session.run(resuming=not body))


def _located(sources: tuple[str, ...]) -> list[str]:
    named = [each if "://" in each else str(Path(each).expanduser().absolute()) for each in sources]
    if missing := [each for each in named if "://" not in each and not Path(each).exists()]:
        raise click.UsageError(f"{missing[0]} does not exist")
    return named


def _order(topic: str, named: list[str], options: dict[str, Any]) -> dict[str, Any]:
    chosen = {
        "type": options["kind"],
        "language": options["language"],
        "interactive": options["interactive"],
    }
    return {"topic": topic, "sources": named, **chosen, **_supplied(options["results"])}


def _supplied(path: Path | None) -> dict[str, Any]:
    try:
        found = json.loads(path.read_bytes()) if path else []
    except (ValueError, RecursionError) as error:
        raise click.UsageError(f"{path} is not JSON in UTF-8 or UTF-16: {error}") from None
    if isinstance(found, list):
        return {"search_results": found}
    given = found if isinstance(found, dict) else {}
    given = {"search_results": given["results"]} | given if "results" in given else given
    supplied = {key: given[key] for key in ("search_results", "synthesis_results") if key in given}
    if not supplied:
        raise click.UsageError(
            f"{path} has neither search_results (or results) nor synthesis_results"
        )
    return supplied


def _list(client: Client, as_json: bool) -> None:
    for each in client.call("GET", "/api/reports")["reports"]:
        when = datetime.fromtimestamp(each["createdAt"]).astimezone()
        done = f"{each['written']}/{each['total']}"
        line = f"{each['id']}  {when:%Y-%m-%d %H:%M}  {each['state']:<11}  {done}"
        title = f"{each['title']} ({each['error']})" if each["error"] else each["title"]
        click.echo(json.dumps(each) if as_json else printable(f"{line}  {title}"))
