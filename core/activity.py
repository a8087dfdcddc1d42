"""Statuses: the activities that a turn reports, and the wording that a plugin gives them."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field

from pydantic import JsonValue


@dataclass(frozen=True, slots=True)
class Activity:
    """Something that a turn is doing, as a kind and its facts. ``format_status`` words it."""

    kind: str
    facts: Mapping[str, JsonValue] = field(default_factory=dict)
    milestone: bool = False
    """Whether it is a step of long work, which is worth a fuller sentence."""


@dataclass(frozen=True, slots=True)
class Wording:
    """The text that shows an activity as a status."""

    text: str
    data: Mapping[str, JsonValue] | None = None
    """The facts, for programs. A wording that has them is exact, so chats show it as code."""
    polish: Callable[[], Awaitable[str | None]] | None = None
    """A slow call that returns better text, or None. It is cancelled once nobody would see that."""
