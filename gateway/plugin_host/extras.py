"""Whether the packages that a plugin needs are installed."""

import re
import shlex
import sys
from importlib import metadata

_NAME = re.compile(r"[\w.-]+")


def how_to_install(extra: str) -> str | None:
    """Return the command that installs what ``package[extra]`` lacks, or None if it is complete."""
    package, _, name = extra.rstrip("]").partition("[")
    try:
        listed = [each.partition(";") for each in metadata.requires(package) or ()]
    except metadata.PackageNotFoundError:
        listed = [(extra, "", f'extra == "{name}"')]
    wanted = [
        requirement.strip() for requirement, _, when in listed if f'extra == "{name}"' in when
    ]
    missing = [requirement for requirement in wanted if not _is_installed(requirement)]
    return shlex.join([sys.executable, "-m", "pip", "install", *missing]) if missing else None


def _is_installed(requirement: str) -> bool:
    try:
        metadata.distribution(_NAME.findall(requirement)[0])
    except metadata.PackageNotFoundError:
        return False
    return True
