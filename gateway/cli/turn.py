"""One turn as a terminal sees it."""

import shlex
import signal
import threading
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import click

from ...core import printable
from ..base.errors import GatewayError
from .client import Client


def turn_events(
    client: Client, session: str, text: str, *, id: str | None = None
) -> Iterator[dict[str, Any]]:
    """Send a message and yield its turn's events up to ``done``. Raises GatewayError.

    Ctrl-C stops the turn, and a second one stops waiting. With an ``id``, the caller offers to
    answer the turn's questions.
    """

    def send_stop() -> None:
        with suppress(GatewayError):
            client.call("POST", "/api/session/stop", {"sessionKey": session})

    def on_interrupt(*_: object) -> None:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Thread(target=send_stop, daemon=True).start()

    previous = signal.signal(signal.SIGINT, on_interrupt)
    try:
        error = "the connection closed"
        body = {"message": text, "sessionKey": session, "id": id, "interactive": bool(id)}
        for event in client.events("/api/chat/stream", body):
            yield event
            if event["type"] == "done":
                return
            error = event.get("error", error)
        raise GatewayError(error)
    finally:
        signal.signal(signal.SIGINT, previous)


def ask_once(client: Client, session: str, text: str) -> int:
    """Send one message, print the answers as plain text, and return the exit code."""
    separator, outcome = "", None
    for event in turn_events(client, session, text):
        if event["type"] == "message":
            click.echo(separator + printable(event["text"]))
            separator = "\n"
        elif event["type"] == "question":
            hint = f"(answer with: pi-gateway chat --session {shlex.quote(session)} NUMBER)"
            click.echo(f"{printable(event['text'])}\n{hint}", err=True)
        outcome = event.get("outcome")
    return 0 if outcome in ("answered", "silent") else 1
