"""pi-gateway doctor"""

import os
import sys
import textwrap
from itertools import chain

import click

from ...core import printable
from ..base.home import Home
from ..base.proxies import adopt_proxies
from .base import command_clashes, config_file, config_option

_COLOURS = {"ok": "green", "warning": "yellow", "broken": "red"}
_MARGIN = " " * 18


@click.command()
@click.option("--offline", is_flag=True, help="Contact neither the model nor the chat platforms.")
@config_option
def doctor(offline: bool) -> None:
    """Check the installation, and say how to mend what is broken."""
    from ..base.logs import start_logging
    from ..operations.doctor import examine
    from ..operations.probes import clash_finding
    from ..operations.proxies import proxy_findings
    from .client import Client

    start_logging()
    home, broken = Home(), 0
    proxies = proxy_findings(dict(os.environ), offline=offline)
    adopt_proxies()
    others = examine(
        config_file(), home, lambda: Client(home).call("GET", "/api/status"), offline=offline
    )
    for finding in chain(proxies, others, map(clash_finding, command_clashes())):
        if finding.verdict == "broken":
            broken += 1
        verdict = click.style(finding.verdict.ljust(8), fg=_COLOURS[finding.verdict])
        text = printable(finding.text) + (f"\n-> {finding.remedy}" if finding.remedy else "")
        click.echo(f"{verdict}{finding.subject:<9} {textwrap.indent(text, _MARGIN).lstrip()}")
    click.echo(f"\nBroken: {broken}." if broken else "\nNothing is broken.")
    sys.exit(1 if broken else 0)
