"""What can be watched while a turn runs."""

from collections.abc import Mapping
from dataclasses import dataclass

from pydantic import JsonValue

from .messages import Result


@dataclass(frozen=True, slots=True)
class Delta:
    """More text for the preview."""

    text: str


@dataclass(frozen=True, slots=True)
class Reset:
    """Tells a client to discard the preview, which will not become a message."""


@dataclass(frozen=True, slots=True)
class Said:
    """A finished message, already on disk. It replaces the preview."""

    text: str
    options: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Status:
    """A temporary note on a turn's progress."""

    kind: str
    text: str
    data: Mapping[str, JsonValue] | None = None


@dataclass(frozen=True, slots=True)
class ToolUse:
    """The start of a tool call."""

    name: str
    label: str


@dataclass(frozen=True, slots=True)
class ToolDone:
    """The end of a tool call."""

    name: str
    failed: bool


@dataclass(frozen=True, slots=True)
class Asked:
    """A question that the turn waits on. Answer with an option's number, or any text if none."""

    text: str
    options: tuple[str, ...]


Event = Asked | Delta | Reset | Said | Status | ToolUse | ToolDone | Result
