"""Recognising a request that is sent again, so that it joins the first one's turn."""

import time
import uuid
from hashlib import sha256

from starlette.datastructures import Headers

from ...core import Message, Storage

# OpenAI's SDKs give up after three attempts of ten minutes each.
_RETRY_SECONDS = 1800


async def message_id(storage: Storage, headers: Headers, message: Message, body: bytes) -> str:
    """Return the id for a request's message: the first attempt's if this one repeats it."""
    if key := headers.get("idempotency-key"):
        return _id(sha256(repr((message.session_key, key)).encode()).hexdigest())
    fresh = fresh_id()
    # After a timeout or a lost connection the SDKs send no key, only a count of their attempts.
    if (retries := headers.get("x-stainless-retry-count")) is None:
        return fresh
    digest = sha256(body).hexdigest()
    slot = digest[:4]  # A fixed number of rows, so there is nothing to clean up.
    if retries != "0":
        match await storage.get(slot):
            case [str(seen), str(id), float(until)] if seen == digest and time.time() < until:
                return id
    await storage.put(slot, [digest, fresh, time.time() + _RETRY_SECONDS])
    return fresh


def fresh_id() -> str:
    """Return an id that no completion has had."""
    return _id(uuid.uuid4().hex)


def _id(digits: str) -> str:
    return f"chatcmpl-{digits[:32]}"
