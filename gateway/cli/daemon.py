"""Starting, stopping and inspecting the daemon."""

import logging
import os
import signal
import stat
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import TextIO

import click

from ...core.config.problems import ConfigError
from ..access.sign_in_codes import sign_in_link
from ..base.errors import GatewayError
from ..base.home import Home, Instance
from ..base.proxies import adopt_proxies
from ..config.file import ConfigFile
from ..operations.last_run import PARENT_HOME, Run
from .base import EX_CONFIG, command_clashes, config_file, config_option, pass_config_errors

log = logging.getLogger(__name__)

STOP_SECONDS = 120
_ABANDON_SECONDS = 1


def _no_gui(context: click.Context, parameter: click.Parameter, given: bool) -> None:
    if given:
        click.echo('warning: --no-gui has no effect; put "webchat" in plugins.disabled', err=True)


@click.command()
@click.option(
    "--port", type=click.IntRange(0, 65535), envvar="PI_GATEWAY_PORT", help="Overrides the config."
)
@click.option("--demo", is_flag=True, help="Use the scripted demo in place of a model.")
@click.option("--detach", is_flag=True, help="Run in the background, logging to the state folder.")
@click.option("--tied", is_flag=True, hidden=True)
@click.option("--check", is_flag=True, hidden=True)
@click.option("--no-link", is_flag=True, hidden=True)
@click.option("--verbose", is_flag=True, help="Log at debug level, whatever the config says.")
@click.option("--no-gui", is_flag=True, hidden=True, expose_value=False, callback=_no_gui)
@click.option(
    "--no-restart-on-config-error",
    is_flag=True,
    hidden=True,
    expose_value=False,
    callback=pass_config_errors,
)
@config_option
def start(
    port: int | None,
    demo: bool,
    detach: bool,
    tied: bool,
    check: bool,
    no_link: bool,
    verbose: bool,
) -> None:
    """Run the gateway."""
    file, home = config_file(), Home()
    switches = {"--demo": demo, "--verbose": verbose, "--tied": tied, "--no-link": no_link}
    options = [name for name, is_given in switches.items() if is_given]
    options += [] if port is None else ["--port", str(port)]
    if detach:
        start_detached(file, home, options)
        return
    from ..base.logs import start_logging
    from ..daemon import Options, run_daemon
    from ..operations import start_check
    from ..operations.self_restart import SelfRestart

    config = str(file.path) if file.path.exists() else None
    run = Run(os.getpid(), time.time(), tuple(options), config)
    restart = SelfRestart(home, run, dict(os.environ))  # Before anything changes the variables.
    start_logging(verbose=verbose)
    adopt_proxies()
    if check:
        logging.disable()  # No secrets are masked yet, and the error says all that matters.
        try:
            start_check.check(file, home, port, demo=demo)
        except (ConfigError, GatewayError) as error:
            click.echo(error, err=True)
            _abandon_threads(code := EX_CONFIG if isinstance(error, ConfigError) else 1)
            sys.exit(code)
    else:
        for clash in command_clashes():
            log.warning("%s", clash)
        os.environ[PARENT_HOME] = str(home.root)
        lifeline = sys.stdin.fileno() if tied else None
        run_daemon(file, home, Options(port, demo, lifeline, not no_link), restart)
    _abandon_threads(0)


def _abandon_threads(code: int) -> None:
    """Exit at once if Python would otherwise wait for a plugin's thread that never ends."""
    for thread in threading.enumerate():
        if not thread.daemon and thread is not threading.current_thread():
            thread.join(_ABANDON_SECONDS)
            if thread.is_alive():
                sys.stdout.flush()
                os._exit(code)


def start_detached(file: ConfigFile, home: Home, options: Sequence[str]) -> None:
    """Start a daemon in the background, and say where it is."""
    from .client import Client, spawn_daemon

    _, daemon = spawn_daemon(file, home, options)
    click.echo(f"pi-gateway is running on {daemon.url} (pid {daemon.pid}). Log: {home.log}")
    if Client(home).call("GET", "/api/status")["hasPage"]:
        click.echo(f"Web chat: {sign_in_link(daemon.url, daemon.token)}")
        if sys.stdout.isatty():
            _print_phone_link(sys.stdout, daemon)


def _print_phone_link(stream: TextIO, daemon: Instance) -> None:
    from ..access.phone_link import print_phone_link
    from .client import config_in_use

    with suppress(ConfigError):  # The first link needs no config, so it works with a broken one.
        wanted = config_file().load().settings.gateway
        bind = config_in_use(Home()).get("bind", wanted.bind)
        print_phone_link(stream, bind, daemon.url, wanted.allowed_hosts, daemon.token)
        if bind != wanted.bind:
            click.echo(f"It still listens on {bind}; gateway.bind needs a restart.", stream)


def _is_file(stream: TextIO) -> bool:
    with suppress(OSError):
        return stat.S_ISREG(os.fstat(stream.fileno()).st_mode)
    return False


@click.command()
@config_option
def stop() -> None:
    """Stop the gateway, letting running turns finish."""
    home = Home()
    if (daemon := home.running()) is None:
        click.echo("pi-gateway is not running.")
        return
    os.kill(daemon.pid, signal.SIGTERM)
    deadline = time.monotonic() + STOP_SECONDS
    while (now := home.running()) and now.pid == daemon.pid:
        if time.monotonic() > deadline:
            raise GatewayError(
                f"pid {daemon.pid} is still finishing turns; `stop` again skips that"
            )
        time.sleep(0.05)
    click.echo("pi-gateway has stopped.")


@click.command()
@click.option("--link", is_flag=True, help="Print a sign-in link, and a QR code for a phone.")
@config_option
def token(link: bool) -> None:
    """Print the token that HTTP clients must send."""
    if link:
        from .client import NOT_RUNNING

        if not (daemon := Home().running()) or not daemon.url:
            raise GatewayError(NOT_RUNNING)
        click.echo(sign_in_link(daemon.url, daemon.token))
        if not _is_file(sys.stderr):  # Scripts take the standard output for the link.
            _print_phone_link(sys.stderr, daemon)
        return
    from ..config.snapshot import access_token

    secret = access_token(config_file().load().settings.gateway.auth, Home())
    if secret is None:
        raise GatewayError("there is no token: gateway.auth.mode is off")
    click.echo(secret)
