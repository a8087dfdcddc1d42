"""Durable state. Everything else depends on the ``Store`` protocol, not on an engine."""

from ..base.errors import StoreUnavailable
from ..base.retry import report_outage, retry_while_unavailable
from .protocol import (
    OUTBOX_FILES,
    Charge,
    Commit,
    OutboxItem,
    Pending,
    Store,
    Values,
)

__all__ = [
    "OUTBOX_FILES",
    "Charge",
    "Commit",
    "OutboxItem",
    "Pending",
    "Store",
    "StoreUnavailable",
    "Values",
    "report_outage",
    "retry_while_unavailable",
]
