"""pi-gateway attach"""

from __future__ import annotations

import signal
import subprocess
import sys
import time
import uuid
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import click

from ...core import printable
from ..base.errors import GatewayError
from ..base.home import Home, write_atomically
from .base import config_file, config_option

if TYPE_CHECKING:
    from ...core.config.loading import Config

_STEP_SECONDS = 2
_POLL_SECONDS = 0.1
_CLOSING_SECONDS = 60
_DONE = "The chat goes on, and knows what was said here."
_SWITCHED = (
    "The chat goes on, and knows what was said in its own session. You also went to another "
    "session, which the chat can take up with /sessions."
)


class _Attachment:
    """The command line's end of ``conversations/attach.py``."""

    def __init__(self, home: Home, conversation: str) -> None:
        from .client import Client

        self._client = Client(home)
        self._token = uuid.uuid4().hex
        self.conversation = conversation

    def step(self, *, closed: bool = False) -> dict[str, Any]:
        body = {"conversation": self.conversation, "token": self._token, "closed": closed}
        answer: dict[str, Any] = self._client.call("POST", "/api/internal/attach", body)
        self.conversation = answer["conversation"]
        return answer

    def open(self) -> dict[str, Any]:
        """Wait for the conversation's earlier turns, and return how to start pi on it."""
        step, tell_at = self.step(), time.monotonic() + 1
        try:
            while step["stage"] == "waiting":
                if time.monotonic() > tell_at:
                    tell_at = float("inf")
                    click.echo("Waiting for the conversation's turns to end ...", err=True)
                time.sleep(_POLL_SECONDS)
                step = self.step()
        except KeyboardInterrupt:
            self.step(closed=True)
            raise
        if step["stage"] != "open":
            raise GatewayError("the conversation went on in the meantime; try again")
        return step

    def keep_while_running(self, pi: subprocess.Popen[bytes]) -> None:
        while True:
            with suppress(subprocess.TimeoutExpired):
                pi.wait(_STEP_SECONDS)
                return
            with suppress(GatewayError):  # The daemon may be restarting.
                self.step()

    def close(self) -> bool:
        """Give the conversation back, and return whether the chat now has all that was said."""
        deadline = time.monotonic() + _CLOSING_SECONDS
        while time.monotonic() < deadline:
            with suppress(GatewayError):
                if (stage := self.step(closed=True)["stage"]) != "closing":
                    return bool(stage == "taken")
            time.sleep(_POLL_SECONDS)
        return False


@click.command()
@click.argument("conversation", default="")
@config_option
def attach(conversation: str) -> None:
    """Open pi's own interface on a chat's session. The chat's messages wait meanwhile.

    CONVERSATION is a conversation's key, or a part of it. Without it, the chat in which an owner
    last wrote is opened.
    """
    from .client import ensure_daemon

    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise GatewayError("attach needs a terminal")
    file, home = config_file(), Home()
    config, attachment = file.load(), _Attachment(home, conversation)
    with ensure_daemon(file, home), TemporaryDirectory() as scratch:
        step = attachment.open()
        click.echo(f"Opening {printable(attachment.conversation)}. Quit pi to go back.", err=True)
        try:
            pi = _start_pi(config, home, step, Path(scratch))
            # pi ends when its terminal does, and the chat still has to learn what was said.
            for number in (signal.SIGHUP, signal.SIGTERM):
                signal.signal(number, lambda *_: pi.terminate())
            signal.signal(signal.SIGINT, lambda *_: None)  # It is meant for what pi has started.
            attachment.keep_while_running(pi)
            signal.signal(signal.SIGINT, signal.default_int_handler)
        finally:
            with ensure_daemon(file, home):  # It may have been stopped meanwhile.
                was_taken = attachment.close()
            has_switched = _clear_up(copy := Path(step["file"]), was_taken=was_taken)
    if not was_taken:
        raise GatewayError(
            "the chat may not have all that was said here. It is kept among this project's "
            f"terminal sessions, which /sessions lists: {copy.with_suffix('.jsonl')}"
        )
    if 0 < pi.returncode < 128:
        raise GatewayError(f"pi ended with the code {pi.returncode}; the chat goes on")
    click.echo(_SWITCHED if has_switched else _DONE, err=True)


def _clear_up(copy: Path, *, was_taken: bool) -> bool:
    """Delete the copy or make it a session of the terminal's. Return whether pi ever left it."""
    mark = copy.with_name(f"{copy.name}.left")  # js/terminal.mjs writes it.
    has_switched = mark.exists()
    mark.unlink(missing_ok=True)
    with suppress(FileNotFoundError):
        if was_taken:
            copy.unlink()
        else:
            copy.rename(copy.with_suffix(".jsonl"))
    return has_switched


def _start_pi(
    config: Config, home: Home, step: dict[str, Any], scratch: Path
) -> subprocess.Popen[bytes]:
    from ...core.agents import settings_of
    from ...core.config.redaction import secrets_in
    from ..config.snapshot import locate_pi
    from ..pi.launch import Launcher

    agents = config.settings.agents
    entry = agents.by_id.get(step["agent"]) or agents.by_id[agents.default_id]
    agent = settings_of(config.settings, entry, step["role"] or entry.role)
    chosen = {"model": step["model"], "thinking_level": step["thinking"]}
    agent = agent.model_copy(update={key: value for key, value in chosen.items() if value})
    launcher = Launcher(config, home, locate_pi(config), set(filter(None, secrets_in(config))))
    launch = launcher.terminal_launch(agent, Path(step["folder"]), Path(step["file"]), scratch)
    try:
        for path, text in launch.files.items():
            write_atomically(path, text.encode())
        return subprocess.Popen(launch.command, cwd=launch.workspace, env=dict(launch.environment))
    except OSError as error:
        raise GatewayError(f"cannot start pi in {launch.workspace}: {error.strerror}") from None
