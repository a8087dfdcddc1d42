"""The ``pi-gateway task`` command, which runs task mode in a terminal."""

import os
import uuid
from collections.abc import Iterator
from contextlib import suppress

import click

from ...core import Client, chosen_option, printable
from .phrases import EXIT_WORDS


@click.command()
@click.option("--language", type=click.Choice(["en", "zh"]), help="Unset: follow what you type.")
@click.pass_obj
def task(client: Client, language: str | None) -> None:
    """Send messages and run tasks, in a fixed format or in your own words."""
    session = f"task-{uuid.uuid4().hex[:12]}"
    locale = os.environ.get("LC_ALL") or os.environ.get("LANG", "")
    first_language = language or ("zh" if locale.startswith("zh") else None)
    with suppress(KeyboardInterrupt), client.connected("tasks"):
        try:
            lines = client.lines()
            _say(client, session, "/task terminal", first_language, lines)
            for line in lines:
                if line.strip().lower().removeprefix("/task ").removeprefix("/") in EXIT_WORDS:
                    break
                _say(client, session, line, language, lines)
        finally:
            for command in ("/stop all", "/task exit"):
                client.call("POST", "/api/chat", {"message": command, "sessionKey": session})


def _say(
    client: Client, session: str, text: str, language: str | None, lines: Iterator[str]
) -> None:
    body = {"message": text, "sessionKey": session, "language": language, "interactive": True}
    next_task = None
    for event in client.events("/api/chat/stream", body):
        if event["type"] in ("message", "question"):
            click.echo(printable(event["text"]) + "\n")
        if event["type"] == "question":
            answer = next(lines, "/stop")
            if event["options"] and not chosen_option(answer, event["options"]):
                # A line that is none of the options stops this task and becomes the next one.
                next_task = None if answer == "/stop" else answer
                answer = "/stop"
            client.call("POST", "/api/messages", {"message": answer, "sessionKey": session})
    if next_task:
        _say(client, session, next_task, language, lines)
