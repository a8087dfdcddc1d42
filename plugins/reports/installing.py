"""How to install the libraries that reading and exporting some formats need."""

import shlex
import sys
from importlib.metadata import requires


def install_command() -> str:
    """Return the command that installs the whole ``reports`` extra, in versions that work."""
    listed = (each.partition(";") for each in requires("pi-gateway") or [])
    wanted = [name.strip() for name, _, marker in listed if "reports" in marker]
    return shlex.join([sys.executable, "-m", "pip", "install", *wanted])
