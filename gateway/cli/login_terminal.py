"""Running a plugin's login at a terminal, or with its answers from a pipe."""

import os
import re
import sys
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import anyio
import click

from ...core import Login, Misconfigured, Plugin, printable
from ...core.config.document import Document
from ...core.config.problems import ConfigError
from ...core.config.redaction import Redactor
from ..access.qr_code import qr_lines
from ..base.errors import GatewayError, explain, sole_cause
from ..base.proxies import adopt_proxies
from ..plugin_host.extras import how_to_install

_VARIABLE = re.compile(r"\$\{([A-Za-z_]\w*)\}")


def log_in(plugin: Plugin[Any], written: Document, piped: Iterator[str]) -> Login:
    """Run a plugin's login, and return it with only the keys that change, as they are written.

    Raises GatewayError or ConfigError.
    """
    assert plugin.log_in, "the caller has looked"
    name = plugin.key[-1]
    if plugin.extra and (command := how_to_install(plugin.extra)):
        raise GatewayError(f"{name} needs {plugin.extra}; install it with: {command}")
    block = written.get(plugin.key) or {}
    block = block | {"enabled": False} if isinstance(block, dict) else block
    if (settings := written.validate(plugin.settings, block, plugin.key)) is None:
        raise ConfigError(*written.errors)
    adopt_proxies()
    terminal = _Terminal(piped)
    try:
        result = anyio.run(plugin.log_in, terminal, settings)
    except Exception as raised:
        if isinstance(error := sole_cause(raised), click.Abort):
            raise error from None
        is_explained = isinstance(error, Misconfigured | GatewayError)
        cause = Redactor(terminal.secrets)(explain(error))
        advice = "" if is_explained else "; check the network, and any proxy"
        raise GatewayError(f"{name} was not signed in: {cause}{advice}") from None
    # What is unchanged stays as it is written, since that may be a variable.
    keys = {key: terminal.spelling(value) for key, value in result.keys.items()}
    return replace(result, keys={key: v for key, v in keys.items() if block.get(key) != v})


class _Terminal:
    """Implements ``core.LoginTerminal``. An answer such as ``${NAME}`` is a variable's value."""

    def __init__(self, piped: Iterator[str]) -> None:
        self.secrets: set[str] = set()
        self._piped = piped
        self._variables: dict[str, str] = {}

    def say(self, text: str) -> None:
        click.echo(printable(text))

    def show_qr(self, content: str) -> None:
        drawn = qr_lines(content, sys.stdout) if sys.stdout.isatty() else []
        print(*drawn, printable(content), sep="\n", flush=True)

    async def ask(self, question: str, *, default: str = "", secret: bool = False) -> str:
        shown = printable(f"{question} [{default}]" if default and not secret else question)
        while True:
            typed = (await self._line(shown, secret)).strip()
            variable = _VARIABLE.fullmatch(typed)
            answer = os.environ.get(variable[1], "") if variable else typed or default
            if answer:
                break
            problem = f"{variable[1]} is not set" if variable else "an answer is needed"
            if not sys.stdin.isatty():
                raise GatewayError(f"{question}: {problem}")
            click.echo(f"Try again: {problem}.")
        self._variables |= {answer: typed} if variable else {}
        self.secrets |= {answer} if secret else set()
        return answer

    def spelling(self, value: Any) -> Any:
        """Return a value as the config is to hold it, so that it is read back the same."""
        if not isinstance(value, str):
            return value
        return self._variables.get(value) or _VARIABLE.sub(r"$\g<0>", value)

    async def _line(self, question: str, secret: bool) -> str:
        if not sys.stdin.isatty():
            click.echo(question)
            return await anyio.to_thread.run_sync(next, self._piped, "", abandon_on_cancel=True)
        from prompt_toolkit import PromptSession

        session = PromptSession[str](interrupt_exception=click.Abort, eof_exception=click.Abort)
        return await session.prompt_async(f"{question}: ", is_password=secret)
