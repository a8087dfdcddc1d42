"""Counts that each daemon keeps in memory, added up over all the daemons of a gateway."""

from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

import anyio
from anyio.abc import TaskGroup

from .peers import Peers

_TELL_SECONDS = 1
_BELIEVED_SECONDS = 5


class SharedCounts:
    """Adds the other daemons' counts to this one's. Theirs may be a second old.

    A daemon repeats its counts for as long as any is above zero. So a lost notification is made up
    for, and what a dead daemon last said is soon forgotten.
    """

    def __init__(
        self, tasks: TaskGroup, peers: Peers, topic: str, own: Callable[[], Mapping[str, int]]
    ) -> None:
        self._peers = peers
        self._topic = topic
        self._own = own
        self._heard: dict[str, tuple[float, Mapping[str, int]]] = {}
        """By daemon: until when its counts are believed, and the counts."""
        if peers.node:
            peers.subscribe(topic, self._hear)
            tasks.start_soon(self._keep_telling)

    def total(self) -> Counter[str]:
        """Return the counts that are above zero."""
        now = anyio.current_time()
        theirs = (Counter(counts) for until, counts in self._heard.values() if until > now)
        return sum(theirs, +Counter(self._own()))

    def _hear(self, payload: Any) -> None:
        node, counts = payload
        now = anyio.current_time()
        self._heard = {name: heard for name, heard in self._heard.items() if heard[0] > now}
        self._heard[node] = now + _BELIEVED_SECONDS, counts

    async def _keep_telling(self) -> None:
        told: Mapping[str, int] = {}
        while True:
            await anyio.sleep(_TELL_SECONDS)
            if (counts := +Counter(self._own())) or told:
                self._peers.publish(self._topic, [self._peers.node, told := counts])
