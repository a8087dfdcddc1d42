"""The messages that a chat platform still holds, because the gateway could not accept them."""

from dataclasses import dataclass
from itertools import takewhile

from ...core import Address, Message

_REMEMBERED = 1000


@dataclass(slots=True)
class _Refusal:
    chat: Address
    conversation: str
    is_dropped: bool = False


class RefusedMessages:
    """Remembers the latest of them until they are accepted, so that ``/stop all`` can drop them.

    It is only in memory, since a full disk is the usual reason for a refusal.
    """

    def __init__(self) -> None:
        self._by_id: dict[str, _Refusal] = {}

    def add(self, message: Message) -> None:
        self._by_id.setdefault(message.id, _Refusal(message.address, message.session_key))
        if len(self._by_id) > _REMEMBERED:
            del self._by_id[next(iter(self._by_id))]

    def forget(self, id: str) -> None:
        self._by_id.pop(id, None)

    def waiting_before(self, stop: Message) -> list[str]:
        """Return the ids of those in a stop's chat or conversation that are not dropped yet."""
        earlier = takewhile(lambda item: item[0] != stop.id, self._by_id.items())
        return [
            id
            for id, each in earlier
            if not each.is_dropped
            and (each.chat == stop.address or each.conversation == stop.session_key)
        ]

    def drop(self, ids: list[str]) -> None:
        for id in ids:
            self._by_id[id].is_dropped = True

    def is_dropped(self, id: str) -> bool:
        return id in self._by_id and self._by_id[id].is_dropped
