"""pi-gateway restart"""

from __future__ import annotations

import os
import shlex
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import click

from ..base.errors import GatewayError
from ..base.home import Home, Instance
from ..config.file import ConfigFile
from ..operations.last_run import CHECK_SECONDS, RESTART_SIGNAL, RestartRefused, Run, last_run
from .base import config_option, config_to_use, named_config, own_home, parent_home
from .daemon import STOP_SECONDS, start_detached
from .service import service_manager

if TYPE_CHECKING:
    from ..operations.service import Manager, Service

T = TypeVar("T")

# From the old daemon's letting go of the state folder to the new one's taking it.
_GAP_SECONDS = 30
_SEE_LOGS = "`pi-gateway logs` says why"
_LATER = (
    "pi-gateway has not restarted yet. It will once the running turns, this one included, have "
    "ended or gateway.drainTimeoutMs is over."
)


@click.command()
@config_option
def restart() -> None:
    """Start the gateway afresh with the same options, unless it would fail to start."""
    home = own_home()
    manager = service_manager(home)
    service, daemon = manager.installed(), _once_listening(home)
    # Waiting would hold up the very turn that the daemon is waiting for.
    wait = not daemon or parent_home() != home.root
    try:
        if service and (not daemon or manager.state()[0]):
            _restart_service(home, manager, service, daemon, wait=wait)
        elif daemon:
            _restart_in_place(home, daemon, wait=wait)
        else:
            _start(home)
    except RestartRefused as error:
        click.echo(f"{error}\npi-gateway was not restarted.", err=True)
        raise click.exceptions.Exit(error.exit_code) from None


def _restart_service(
    home: Home, manager: Manager, service: Service, old: Instance | None, *, wait: bool
) -> None:
    import anyio

    from ..operations.self_restart import check_start

    _refuse_other_config(service.config)
    # The shell's other variables would hide that the service lacks one.
    given = {name: os.environ[name] for name in ("HOME", "USER", "TMPDIR") if name in os.environ}
    try:
        anyio.run(check_start, service.command, {**given, **service.environment}, Path.home())
    except RestartRefused as error:
        if "environment variable" not in str(error):
            raise
        advice = "`pi-gateway service install` gives the service this shell's variables."
        raise RestartRefused(f"{error}\n{advice}", error.exit_code) from None
    manager.restart(wait=wait)
    if not wait:
        click.echo(_LATER)
        return
    new = _successor(home, lambda now: not old or now.pid != old.pid)
    done = "Restarted the service." if old else "The service was not running, and was started."
    click.echo(f"{done} pi-gateway is running on {new.url} (pid {new.pid}).")


def _restart_in_place(home: Home, old: Instance, *, wait: bool) -> None:
    run = last_run(home)
    if not run or run.pid != old.pid:
        raise GatewayError(
            f"pid {old.pid} did not record its options, as an older version does not, and was left "
            "running; this once, use `pi-gateway stop` and start it as you did before"
        )
    _refuse_other_config(run.config)

    def is_new(now: Run | None) -> bool:
        return now is not None and now.started != run.started

    def is_granted() -> bool:
        now = last_run(home) or run
        if now.restarting or is_new(now):
            return True
        if now.refusals > run.refusals:
            raise RestartRefused(now.refusal, now.refusal_code)
        if not home.running() and last_run(home) == now:
            raise GatewayError("pi-gateway stopped before it could restart")
        return False

    with suppress(ProcessLookupError):
        os.kill(old.pid, RESTART_SIGNAL)
    _until(is_granted, CHECK_SECONDS, f"pid {old.pid} does not answer; `pi-gateway stop` ends it")
    if not wait:
        click.echo(_LATER)
        return
    new = _successor(home, lambda _: is_new(last_run(home)), old.pid)
    click.echo(f"Restarted. pi-gateway is running on {new.url} (pid {new.pid}).")


def _start(home: Home) -> None:
    run = last_run(home)
    # A tied daemon had the options of `chat`, which are not the user's choice for the gateway.
    options = [each for each in run.options if each != "--no-link"] if run else []
    options = [] if "--tied" in options else options
    (file := ConfigFile(config_to_use(home), home)).load()
    shown = [*options, *(("--config", str(file.path)) if file.path.exists() else ())]
    how = f" with {shlex.join(shown)}" if shown else ""
    click.echo(f"pi-gateway was not running. Starting it in the background{how}.")
    os.environ["PI_GATEWAY_HOME"] = str(home.root)
    start_detached(file, home, options)


def _refuse_other_config(in_use: str | None) -> None:
    named = named_config()
    if named and os.path.realpath(named.expanduser()) != os.path.realpath(in_use or ""):
        raise GatewayError(
            f"a restart keeps the config in use ({in_use or 'no file'}); to change to {named}, "
            "use `stop` and `start`, or `service install`"
        )


def _once_listening(home: Home) -> Instance | None:
    """Return the running daemon, having waited for one that is still starting."""

    def is_settled() -> bool:
        return not (daemon := home.running()) or bool(daemon.url)

    _until(is_settled, CHECK_SECONDS, "pi-gateway is still starting")
    return home.running()


def _successor(home: Home, is_new: Callable[[Instance], bool], pid: int | None = None) -> Instance:
    """Wait until a new daemon listens. ``pid`` is the one that it will have, if that is known."""

    def has_left() -> bool:
        return not (now := home.running()) or not now.url or is_new(now)

    def listening() -> Instance | None:
        if pid and not _exists(pid):
            raise GatewayError(f"pi-gateway stopped, and did not start again; {_SEE_LOGS}")
        return now if (now := _once_listening(home)) and now.url and is_new(now) else None

    _until(has_left, STOP_SECONDS, "pi-gateway is still finishing turns, and restarts after them")
    return _until(listening, _GAP_SECONDS, f"pi-gateway has not started again; {_SEE_LOGS}")


def _exists(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError:
        return False
    return True


def _until(check: Callable[[], T | None], seconds: float, otherwise: str) -> T:
    deadline = time.monotonic() + seconds
    while not (found := check()):
        if time.monotonic() > deadline:
            raise GatewayError(otherwise)
        time.sleep(0.05)
    return found
