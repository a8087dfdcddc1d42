"""What a backup says about itself."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel

MANIFEST = "pi-gateway-backup.json"
SETUP = "setup"
"""The archive's folder for the config, as ``config``, and for each of ``Setup.files``, by index."""


def _plain_absolute(text: str) -> str:
    if not Path(text).is_absolute() or ".." in Path(text).parts or "\0" in text:
        raise ValueError("expected an absolute path")
    return text


Absolute = Annotated[str, AfterValidator(_plain_absolute)]


class Reference(BaseModel):
    """A path that the config names, and the key under which it is written."""

    key: tuple[str | int, ...]
    path: Absolute


class Setup(BaseModel):
    """Where the things that only `backup --all` holds lay on the machine that made it."""

    user_home: Absolute
    state: Absolute
    config: Absolute | None = None
    files: list[Absolute]
    """The files and folders that were taken."""
    workspaces: dict[str, Absolute]
    """Those outside the state folder's workspaces, by their name in the archive."""
    references: list[Reference]
    has_store: bool


class Manifest(BaseModel):
    """Format 1 holds the state. Format 2 adds the setup, which 0.1.0 cannot restore."""

    format: Literal[1, 2]
    time: float = 0
    setup: Setup | None = None
