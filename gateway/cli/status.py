"""pi-gateway status"""

import json
import time
from collections import Counter
from typing import Any

import click

from ..base.home import Home
from .base import config_option


@click.command()
@click.option("--json", "as_json", is_flag=True, help="Print everything, for scripts.")
@config_option
def status(as_json: bool) -> None:
    """Show workers, queue and channels."""
    from .client import Client

    report = Client(Home()).call("GET", "/api/status")
    if as_json:
        click.echo(json.dumps(report, indent=2, ensure_ascii=False))
        return
    for label, text in _rows(report):
        click.echo(f"{click.style(label.ljust(9), bold=True)}{text}")


def _rows(report: dict[str, Any]) -> list[tuple[str, str]]:
    pool, queue, config = report["pool"], report["queue"], report["config"]
    states = Counter(worker["state"] for worker in pool["workers"])
    workers = ", ".join(f"{count} {state}" for state, count in states.items()) or "none"
    count = sum(worker["sessions"] for worker in pool["workers"])
    sessions = "1 session" if count == 1 else f"{count} sessions"
    hours, minutes = divmod(report["uptime"] // 60, 60)
    today = report["usage"]["today"]
    spent = "; the budget is spent" if report["usage"]["budget"]["spent"] else ""
    rows = [
        ("Gateway", f"pid {report['pid']}, up {hours} h {minutes} min"),
        ("Model", "the scripted demo" if report["demo"] else report["model"] or "not known yet"),
        ("Workers", f"{workers}, with {sessions} live (at most {pool['max']} turns at once)"),
        *_under("Sessions", _isolation(pool)),
        ("Queue", f"{queue['running']} running, {queue['waiting']} waiting"),
        *_under("Work", _plugin_work(report["completions"])),
        *_under("Outbox", _outbox(report["outbox"])),
        *_under("Channels", [_channel(each) for each in report["channels"]]),
        ("Today", f"{today['tokens']:,} tokens, ${today['cost']:.2f}{spent}"),
        ("Plugins", ", ".join(report["plugins"]) or "none"),
        *(("", click.style(each, fg="red")) for each in report.get("setAside", ())),
        ("Config", config["path"]),
    ]
    if config["error"]:
        refusal = f"the last edit was not applied: {config['error']}"
        rows.append(("", click.style(refusal, fg="red")))
    if config["needsRestart"]:
        rows.append(("", f"needs a restart: {', '.join(config['needsRestart'])}"))
    return rows


def _isolation(pool: dict[str, Any]) -> list[str]:
    if pool["isolation"] == "process":
        return [f"a pi process for each: {reason}" for reason in pool["reasons"]]
    others = [f"some agents have a pi process for each: {reason}" for reason in pool["reasons"]]
    return ["shared in one pi process for each workspace", *others]


def _plugin_work(completions: dict[str, Any]) -> list[str]:
    return [
        f"{plugin}: {count} model {'call' if count == 1 else 'calls'} under way"
        for plugin, count in completions.get("plugins", {}).items()  # An older daemon lists none.
    ]


def _channel(channel: dict[str, Any]) -> str:
    text = f"{channel['name']}: {channel['state']}"
    if channel["lastContact"]:
        text += f", last contact {max(time.time() - channel['lastContact'], 0):.0f} s ago"
    return click.style(f"{text}: {channel['error']}", fg="red") if channel["error"] else text


def _outbox(outbox: dict[str, Any]) -> list[str]:
    lines = [f"{outbox['waiting']} waiting, {outbox['failedCount']} undeliverable"]
    lines += [f"{each['to']} is held up: {each['error']}" for each in outbox["held"]]
    for each in outbox["failed"]:
        line = f"{each['id']} to {each['to']}: {each['error']} ({each['text'][:40]!r})"
        lines.append(click.style(line, fg="red"))
    if outbox["failed"]:
        lines.append("`pi-gateway outbox retry` tries them again.")
    if count := outbox.get("discardedCount"):
        lines.append(f"{count} discarded, which the Status page can bring back")
    return lines


def _under(label: str, lines: list[str]) -> list[tuple[str, str]]:
    return [("" if index else label, line) for index, line in enumerate(lines)]
