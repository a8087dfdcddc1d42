"""Errors that several layers raise or handle, and how to put any error into words."""

from collections.abc import Iterator
from contextlib import contextmanager


class GatewayError(Exception):
    """Ends a command without a traceback. The text says what went wrong, and the remedy."""


class StoreUnavailable(Exception):
    """The database cannot be used right now, and nothing was written."""


class StoreDamaged(StoreUnavailable):
    """A row or a page of the database cannot be read, so trying again will not help."""


class TurnAbandoned(Exception):
    """The turn gets no outcome here. Another daemon, or the next start, takes it from the store."""


@contextmanager
def exits_as_errors() -> Iterator[None]:
    """Turn ``sys.exit()`` and the like in a plugin's code into an ordinary exception.

    That includes a CancelledError that nobody asked for, as from awaiting a cancelled future.
    Left as they are, these would pass every ``except Exception`` and end the daemon.
    """
    try:
        yield
    except (Exception, GeneratorExit):
        raise
    except BaseException as error:
        import asyncio  # The command line imports this module, and seldom needs asyncio.

        if (task := asyncio.current_task()) and task.cancelling():
            raise
        raise RuntimeError(f"{type(error).__name__}: {error}") from error


def sole_cause(error: BaseException) -> BaseException:
    """Return the first real exception inside the groups that task groups wrap it in."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error


def explain(error: BaseException) -> str:
    """Return one line on an exception, even one without a text of its own, such as a timeout."""
    cause = sole_cause(error)
    return (str(cause) or type(cause).__name__)[:500]
