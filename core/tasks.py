"""The kinds of task that task mode can carry out. Register one as a service."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Generic

from .language import Language
from .messages import Turn
from .plugin import Arguments, ToAgent


class TaskFailed(Exception):
    """Raised when a task cannot be done. Its text says why, in the person's language."""


@dataclass(frozen=True, kw_only=True)
class TaskType(Generic[Arguments]):
    """A kind of task that task mode can carry out.

    A model picks the type and fills in the arguments. If it made any of them up, the person is
    asked to confirm before the task runs.
    """

    name: str
    description: str
    """Tells the model what this kind of task is for."""
    arguments: type[Arguments]
    describe: Callable[[Arguments, Language], str]
    """Returns what is about to happen, for the person to confirm. May raise TaskFailed.

    It runs in a thread.
    """
    run: Callable[[Turn, Arguments], Awaitable[str | ToAgent]]
    """Carries the task out and returns what happened. May raise TaskFailed."""
    named_by: tuple[str, ...] = ()
    """If set, the task is also confirmed unless the person used one of these words."""
