"""Telling an owner, on another channel, that a channel has stopped and needs them."""

import logging
import time
from collections.abc import Callable

from ...core import Refused, fenced
from ..access.owners import owner_language, reachable_owner
from ..base.errors import StoreUnavailable
from ..config.snapshot import ConfigSnapshot
from ..outbox import Outbox
from ..store import Store
from . import phrases

log = logging.getLogger(__name__)

_SPACE = "channel-alerts"
_AGAIN_SECONDS = 86_400
# A channel that keeps connecting for a moment has not been mended.
_MENDED_AFTER_SECONDS = 3600


async def tell_owner_of_failure(
    config: Callable[[], ConfigSnapshot],
    store: Store,
    outbox: Outbox,
    origin: str,
    cause: str,
    last_contact: float | None,
) -> None:
    """Tell the first owner who has a chat elsewhere, once a day for as long as the fault lasts."""
    try:
        told = await store.get(_SPACE, origin)
        told = told if isinstance(told, float) else 0.0
        was_mended = (last_contact or 0) >= told + _MENDED_AFTER_SECONDS
        if told > time.time() - _AGAIN_SECONDS and not was_mended:
            return
        if owner := await reachable_owner(store, config(), not_on=origin):
            language = await owner_language(store, config(), *owner)
            text = f"{phrases.CHANNEL_FAILED(language, channel=origin)}\n"
            text += fenced(config().redact(cause))
            await outbox.post(owner[1], text, kind="notice", unprompted=True)
            await store.put(_SPACE, origin, time.time())
    except (Refused, StoreUnavailable) as error:
        log.warning("no owner was told that %s has failed: %s", origin, error)
