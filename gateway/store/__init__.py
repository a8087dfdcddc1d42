"""Durable state. Everything else depends on the ``Store`` protocol, not on an engine."""

from ..base.errors import StoreUnavailable
from .protocol import OUTBOX_FILES, Charge, Commit, OutboxItem, Pending, Store, Values

__all__ = [
    "OUTBOX_FILES",
    "Charge",
    "Commit",
    "OutboxItem",
    "Pending",
    "Store",
    "StoreUnavailable",
    "Values",
]
