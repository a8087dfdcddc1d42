"""Failures that end a command with an explanation instead of a traceback."""


class GatewayError(Exception):
    """Says what went wrong and, where there is one, the remedy."""


class StoreUnavailable(Exception):
    """The database cannot be used right now, and nothing was written."""


def sole_cause(error: BaseException) -> BaseException:
    """The first real exception inside the groups that task groups wrap it in."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error


def explain(error: BaseException) -> str:
    """One line on an exception, even one without a text of its own, such as a timeout."""
    cause = sole_cause(error)
    return (str(cause) or type(cause).__name__)[:500]
