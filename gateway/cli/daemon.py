"""Starting, stopping and inspecting the daemon."""

import os
import signal
import sys
import threading
import time

import click

from ..access.sign_in_codes import sign_in_link
from ..base.errors import GatewayError
from ..base.home import Home
from ..base.proxies import adopt_proxies
from .base import config_file, config_option, pass_config_errors

_STOP_SECONDS = 120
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
    port: int | None, demo: bool, detach: bool, tied: bool, no_link: bool, verbose: bool
) -> None:
    """Run the gateway."""
    file, home = config_file(), Home()
    if detach:
        from .client import Client, spawn_daemon

        options = ["--demo"] if demo else []
        options += ["--verbose"] if verbose else []
        options += [] if port is None else ["--port", str(port)]
        _, daemon = spawn_daemon(file, home, options)
        click.echo(f"pi-gateway is running on {daemon.url} (pid {daemon.pid}). Log: {home.log}")
        if Client(home).call("GET", "/api/status")["hasPage"]:
            click.echo(f"Web chat: {sign_in_link(daemon.url, daemon.token)}")
        return
    from ..base.logs import start_logging
    from ..daemon import Options, run_daemon

    start_logging(verbose=verbose)
    adopt_proxies()
    run_daemon(file, home, Options(port, demo, sys.stdin.fileno() if tied else None, not no_link))
    # Everything is closed by now, but Python would wait for a plugin's hook that never returned.
    for thread in threading.enumerate():
        if not thread.daemon and thread is not threading.current_thread():
            thread.join(_ABANDON_SECONDS)
            if thread.is_alive():
                sys.stdout.flush()
                os._exit(0)


@click.command()
@config_option
def stop() -> None:
    """Stop the gateway, letting running turns finish."""
    home = Home()
    if (daemon := home.running()) is None:
        click.echo("pi-gateway is not running.")
        return
    os.kill(daemon.pid, signal.SIGTERM)
    deadline = time.monotonic() + _STOP_SECONDS
    while (now := home.running()) and now.pid == daemon.pid:
        if time.monotonic() > deadline:
            raise GatewayError(
                f"pid {daemon.pid} is still finishing turns; `stop` again skips that"
            )
        time.sleep(0.05)
    click.echo("pi-gateway has stopped.")


@click.command()
@click.option("--link", is_flag=True, help="Print a link that signs a browser in, once.")
@config_option
def token(link: bool) -> None:
    """Print the token that HTTP clients must send."""
    if link:
        from .client import NOT_RUNNING

        if not (daemon := Home().running()) or not daemon.url:
            raise GatewayError(NOT_RUNNING)
        click.echo(sign_in_link(daemon.url, daemon.token))
        return
    from ..config.snapshot import access_token

    secret = access_token(config_file().load().settings.gateway.auth, Home())
    if secret is None:
        raise GatewayError("there is no token: gateway.auth.mode is off")
    click.echo(secret)
