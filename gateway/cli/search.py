"""pi-gateway search"""

import json
import textwrap
from datetime import datetime
from typing import Any
from urllib.parse import urlencode

import click

from ...core import printable
from ..base.errors import GatewayError
from ..base.home import Home
from .base import config_file, config_option

_SHOWN_BESIDE = 160


@click.command()
@click.argument("words", nargs=-1)
@click.option("--session", default="", metavar="KEY", help="Look in this conversation only.")
@click.option("--since", default="", metavar="DATE", help="Such as 2026-03-01, 2026-03 or 7d.")
@click.option("--until", default="", metavar="DATE", help="The last day or month to look in.")
@click.option("--limit", type=click.IntRange(1, 100), default=10, show_default=True)
@click.option("--json", "as_json", is_flag=True, help="Print the answer of /api/search.")
@config_option
def search(
    words: tuple[str, ...], session: str, since: str, until: str, limit: int, as_json: bool
) -> None:
    """Search everyone's conversations, and print the best match first."""
    from .client import Client, ensure_daemon

    if not (words or since or until):
        raise click.UsageError("give some words, or a date")
    client = Client(home := Home())
    asked = {"q": " ".join(words)[:1000], "sessionKey": session, "since": since, "until": until}
    path = f"/api/search?{urlencode(asked | {'limit': str(limit)}, errors='replace')}"
    with ensure_daemon(config_file(), home):
        if not {"memory", "builtin-memory"} & set(client.call("GET", "/api/status")["plugins"]):
            raise GatewayError("memory is off; set plugins.config.memory.enabled in the config")
        answer = client.call("GET", path)
    if as_json:
        click.echo(json.dumps(answer, indent=2))
    else:
        shown = (_shown(each) for each in answer["results"] if each["matches"])
        click.echo("\n\n".join(shown) or "Nothing was found.")
    if not answer["complete"]:
        click.echo("Some conversations are not indexed yet, so there may be more.", err=True)


def _shown(result: Any) -> str:
    when = f"{datetime.fromtimestamp(result['time']):%Y-%m-%d %H:%M}"
    facts = (f"#{result['number']}", when, result["sessionKey"], result["title"])
    lines = [click.style(printable("  ".join(filter(None, facts))), bold=True)]
    for entry in filter(None, (result["before"], result, result["after"])):
        text = " ".join(printable(entry.get("excerpt", entry["text"])).split())
        is_cut = entry is not result and len(text) > _SHOWN_BESIDE
        line = f"{entry['role']}: {text[:_SHOWN_BESIDE] + '…' if is_cut else text}"
        lines.append(click.style(textwrap.indent(line, "  "), dim=entry is not result))
    return "\n".join(lines)
