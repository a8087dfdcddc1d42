"""pi-gateway init"""

import re
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import datetime
from itertools import count
from pathlib import Path
from threading import Thread
from typing import Any
from zoneinfo import ZoneInfo

import click

from ...core import Plugin
from ...core.config.document import Document
from ...core.config.jsonc import Source
from ...core.config.problems import ConfigError
from ..base.errors import GatewayError
from ..base.home import write_atomically
from ..operations.first_config import Answers, credential_keys, render
from ..operations.typed_zones import read_zone
from . import service
from .base import config_file, config_option
from .channel import platforms
from .input import input_lines

_YES, _NO = ("y", "yes", "是"), ("n", "no", "否")
_LAST_ANSWER_SECONDS = 3


class _Interview:
    """Asks questions at a terminal, or reads their answers from a pipe.

    A wrong answer is asked again at a terminal. From a pipe it is an error, since the answers after
    it would be out of step.
    """

    def __init__(self) -> None:
        self.is_typed = sys.stdin.isatty()
        self.lines = input_lines(prompt=False)

    def ask(
        self,
        question: str,
        is_valid: Callable[[str], object] = lambda answer: True,
        expected: str = "an answer",
        *,
        secret: bool = False,
    ) -> str:
        while True:
            if self.is_typed:
                answer: str = click.prompt(question, "", hide_input=secret, show_default=False)
            else:
                click.echo(question)
                answer = next(self.lines, "")
            if is_valid(answer := answer.strip()):
                return answer
            if not self.is_typed:
                raise GatewayError(f"{question}: expected {expected}; nothing was written")
            click.echo(f"Expected {expected}.")

    def ask_last(self, question: str) -> str:
        """Ask a question that a script may not know of, and so never answer nor close its pipe."""
        if self.is_typed:
            return self.ask(question)
        click.echo(question)
        answers: list[str] = []

        def read() -> None:
            with suppress(GatewayError):
                answers.append(next(self.lines, "").strip())

        (reader := Thread(target=read, daemon=True)).start()
        reader.join(_LAST_ANSWER_SECONDS)
        return answers[0] if answers else ""

    def confirm(self, question: str, *, default: bool) -> bool:
        question += " [Y/n]" if default else " [y/N]"
        answer = self.ask(question, lambda text: text.lower() in ("", *_YES, *_NO), "y or n")
        return answer.lower() in _YES if answer else default


@click.command()
@click.option("--force", is_flag=True, help="Replace an existing config, and keep a copy of it.")
@click.option("--install-daemon", is_flag=True, hidden=True)
@config_option
def init(force: bool, install_daemon: bool) -> None:
    """Ask a few questions and write a config. Answers can be piped in, one a line."""
    file, interview = config_file(), _Interview()
    exists = file.path.exists()
    if exists and not force and interview.is_typed:
        force = interview.confirm(f"{file.path} exists. Replace it?", default=False)
    if exists and not force:
        raise GatewayError(f"{file.path} exists and was left alone; --force replaces it")
    text = render(_answers(interview))
    try:
        file.load(Source(str(file.path), text))
    except ConfigError as error:
        # Without lines and columns, which would point into a file that does not exist.
        reasons = (getattr(problem, "message", problem) for problem in error.problems)
        raise ConfigError(*reasons, "Nothing was written.") from None
    try:
        if exists:
            _keep_copy(file.path)
        write_atomically(file.path.resolve(), text.encode())
    except OSError as error:
        raise GatewayError(f"cannot write {file.path}: {error.strerror}") from None
    click.echo(f"Wrote {file.path}. `pi-gateway doctor` checks it.")
    if install_daemon:
        click.get_current_context().invoke(service.install, port=None, env=())
    else:
        click.echo("`pi-gateway start` runs the gateway; `service install` keeps it running.")


def _keep_copy(path: Path) -> None:
    names = (path.with_name(f"{path.name}.{number}.bak") for number in count(1))
    copy = next(name for name in names if not name.exists())
    write_atomically(copy, path.read_bytes())
    click.echo(f"The old config is kept as {copy}.")


def _answers(interview: _Interview) -> Answers:
    answers = Answers()
    model = interview.ask(
        "Model, as provider/model or a local server's URL (empty: pi's own default)",
        re.compile(r"([^/\s]+/\S+)?").fullmatch,
        "a name such as anthropic/claude-sonnet-4-5, or a URL",
    )
    if "://" in model:
        answers.server, model = model, interview.ask("The model's name on that server", bool)
    answers.model = model
    _ask_platform(interview, answers, platforms([]))
    answers.concise = interview.confirm("Concise mode: brief progress, one summary?", default=True)
    # This comes last, so that answers which were piped in before it existed stay in step.
    answers.timezone = _ask_zone(interview)
    return answers


def _ask_zone(interview: _Interview) -> str:
    """Return the user's time zone, or "" for the machine's."""
    from tzlocal import get_localzone_name

    try:
        name = get_localzone_name() or time.strftime("%Z")
    except (LookupError, ValueError, OSError):
        name = time.strftime("%Z")
    machine = f"this machine's, {name}, where it is {time.strftime('%H:%M')}"
    question = f"Your time zone or city, for reminders (empty: {machine})"
    while answer := interview.ask_last(question):
        try:
            zone = read_zone(answer)
        except ValueError as error:
            if interview.is_typed:
                click.echo(f"Expected {error}{'' if str(error).endswith('?') else '.'}")
                continue
            # A script that is older than this question may have a line to spare.
            click.echo(f"warning: using this machine's time zone; expected {error}", err=True)
            break
        fixed = " It has no summer time; a city's zone would." if zone.startswith("Etc/") else ""
        click.echo(f"Using {zone}, where it is {datetime.now(ZoneInfo(zone)):%H:%M}.{fixed}")
        return zone
    return ""


def _ask_platform(
    interview: _Interview, answers: Answers, known: Mapping[str, Plugin[Any]]
) -> None:
    names = ", ".join(known)
    answers.platform = interview.ask(
        f"Chat platform: {names} (empty: only the browser and the terminal)",
        lambda text: text.lower() in ("", *known),
        f"one of {names}",
    ).lower()
    if (plugin := known.get(answers.platform)) is None:
        return
    if plugin.log_in:
        if not _log_in(interview, answers, plugin):
            return
    else:
        for key, is_secret in credential_keys(plugin.settings).items():
            question = f"Its {key}, or ${{VARIABLE}} to read it from the environment"
            answers.credentials[key] = interview.ask(question, bool, secret=is_secret)
    if not answers.owner:
        answers.owner = interview.ask("Your own user id there (empty: pair later)")


def _log_in(interview: _Interview, answers: Answers, plugin: Plugin[Any]) -> bool:
    """Run a platform's login. If it fails at a terminal, go on without the platform."""
    from .login_terminal import log_in

    try:
        result = log_in(plugin, Document(Source("", ""), {}), interview.lines)
    except GatewayError as error:
        if not interview.is_typed:
            raise GatewayError(f"{error}; nothing was written") from None
        click.echo(f"{error}\nTo try again later: pi-gateway channel login {answers.platform}")
        answers.platform = ""
        return False
    answers.credentials = dict(result.keys)
    answers.owner = result.person
    return True
