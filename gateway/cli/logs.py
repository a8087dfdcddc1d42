"""pi-gateway logs"""

import os
import shutil
import time
from collections.abc import Iterable
from contextlib import closing, suppress

import click

from ...core import printable
from ..base.errors import GatewayError
from ..base.home import Home
from ..operations.last_run import last_run
from ..operations.log_tail import LogTail
from .base import config_option, own_home
from .service import service_manager

_POLL_SECONDS = 0.2
_IN_A_TERMINAL = (
    "A gateway that runs in a terminal logs there. "
    "`pi-gateway config set logging.file true` has it write the file too."
)


@click.command()
@click.option(
    "-n", "--lines", type=click.IntRange(0), default=50, show_default=True, help="How many to show."
)
@click.option("-f", "--follow", is_flag=True, help="Go on printing new lines, until Ctrl-C.")
@config_option
def logs(lines: int, follow: bool) -> None:
    """Print the end of the gateway's log."""
    home = own_home()
    manager = service_manager(home)
    command = manager.log_command(lines, follow=follow)
    has_journal = command and shutil.which(command[0]) and manager.installed()
    if has_journal and (not home.running() or manager.state()[0]):
        os.execvp(command[0], command)
    try:
        with closing(LogTail(home.log)) as tail, suppress(KeyboardInterrupt):
            _show(tail.last(lines))
            if note := _note(home):
                click.echo(note, err=True)
            while follow:
                time.sleep(_POLL_SECONDS)
                _show(tail.added())
    except BrokenPipeError:
        raise  # click ends quietly on this.
    except OSError as error:
        raise GatewayError(f"cannot read {home.log}: {error.strerror}") from None


def _show(lines: Iterable[bytes]) -> None:
    for line in lines:
        # A line may quote what a stranger sent.
        click.echo(printable(line.decode(errors="replace")), nl=False)


def _note(home: Home) -> str | None:
    """Return what to say if the file is not where the latest daemon logged."""
    if not home.log.exists():
        return f"There is no log at {home.log} yet. {_IN_A_TERMINAL}"
    if (run := last_run(home)) and home.log.stat().st_mtime < run.started:
        return f"Nothing was written to {home.log} since the last start. {_IN_A_TERMINAL}"
    return None
