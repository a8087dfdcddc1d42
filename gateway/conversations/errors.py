"""The errors of the services that plugins call."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ...core import ConversationError
from ..base.errors import StoreUnavailable
from ..config.snapshot import ConfigSnapshot
from ..pi.errors import AgentError


@contextmanager
def public_errors(config: Callable[[], ConfigSnapshot]) -> Iterator[None]:
    """Raise ConversationError in place of our own errors, which plugins cannot name."""
    try:
        yield
    except StoreUnavailable as error:
        raise ConversationError("unavailable", f"the store is unavailable: {error}") from None
    except AgentError as error:
        raise ConversationError("failed", config().redact(str(error))) from None
