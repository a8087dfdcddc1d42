"""Records as the JSON text that a store keeps. A new field needs a default, so old rows open."""

import json
import logging
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar

from pydantic import JsonValue, TypeAdapter, ValidationError

from ...core import faults_in
from ...core.conversation import Conversation
from ..base.errors import StoreDamaged

log = logging.getLogger(__name__)

T = TypeVar("T")


@cache
def _adapter(kind: type) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def dump(record: object) -> str:
    kind: type = type(record)
    return _adapter(kind).dump_json(record).decode()


def load(kind: type[T], text: str) -> T:
    """Read what ``dump`` wrote. Raises StoreDamaged, in words that quote none of the text."""
    plain: type = kind
    try:
        record: T = _adapter(plain).validate_json(text)
    except ValidationError as error:
        raise StoreDamaged(f"a stored {kind.__name__} is damaged: {faults_in(error)}") from None
    return record


def load_value(space: str, key: str, text: str) -> JsonValue:
    """Read a stored JSON value. A damaged one counts as absent, so that it costs only itself."""
    try:
        value: JsonValue = json.loads(text)
    except ValueError:
        log.error("the stored value %r of %s is damaged, and is taken as absent", key, space)
        return None
    return value


def load_conversation(key: str, text: str) -> Conversation:
    """Read the conversation that is stored under a key. Raises StoreDamaged."""
    try:
        conversation = load(Conversation, text)
    except StoreDamaged:
        conversation = load(Conversation, _without_language(text))
    if conversation.key != key:  # Saving it would overwrite another conversation.
        raise StoreDamaged("a stored Conversation is damaged: it has another key")
    return conversation


def _without_language(text: str) -> str:
    """Format 1 stored whatever a plugin chose as the language, and that is safe to forget."""
    with suppress(ValueError, AttributeError):
        return json.dumps({k: v for k, v in json.loads(text).items() if k != "language"})
    return text
