"""Showing people that their messages have arrived, and are queued behind a running turn."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise

import anyio
from anyio.abc import TaskGroup

from ...core import Address, Language, Message, Status
from ...core.language import language_of
from ...core.merging import belongs_with
from ..base.tasks import keep_running
from ..config.snapshot import ConfigSnapshot
from ..outbox import Outbox
from ..outbox.indicators import QueuedIndicator
from . import phrases
from .line import TELL_AFTER_SECONDS
from .open_turns import ConversationQueue, OpenTurn


@contextmanager
def acknowledging(
    tasks: TaskGroup, config: Callable[[], ConfigSnapshot], outbox: Outbox, queue: ConversationQueue
) -> Iterator[None]:
    """Acknowledge what has to wait in a queue during the block. A lone turn starts no task."""
    scope: anyio.CancelScope | None = None

    async def run(scope: anyio.CancelScope) -> None:
        with scope:
            await keep_running(
                "acknowledging queued messages", lambda: _Acknowledger(config, outbox, queue).run()
            )

    def start_if_needed() -> None:
        nonlocal scope
        if scope is None and queue.running and queue.waiting:
            tasks.start_soon(run, scope := anyio.CancelScope())

    try:
        with queue.changed.calling(start_if_needed):
            yield
    finally:
        if scope:
            scope.cancel()


class _Acknowledger:
    """Tells each waiting message's stream once, and keeps one indicator for each chat.

    Messages are acknowledged in rounds, a moment after the first of them came. So a short wait
    shows nothing, and a burst shows one sign. Nothing here is stored or counts as a reply.
    """

    def __init__(
        self, config: Callable[[], ConfigSnapshot], outbox: Outbox, queue: ConversationQueue
    ) -> None:
        self._config = config
        self._outbox = outbox
        self._queue = queue
        self._told: dict[OpenTurn, Language] = {}
        self._chats: dict[Address, QueuedIndicator] = {}

    async def run(self) -> None:
        next_round = math.inf
        try:
            while True:
                if anyio.current_time() >= next_round:
                    next_round = math.inf
                    await self._tell_streams()
                waiting = self._waiting()
                self._told = {turn: self._told[turn] for turn in waiting if turn in self._told}
                self._show_in_chats()
                if len(self._told) == len(waiting):
                    next_round = math.inf
                else:
                    next_round = min(next_round, anyio.current_time() + TELL_AFTER_SECONDS)
                with anyio.CancelScope(deadline=next_round):
                    await self._queue.changed.wait()
        finally:
            for indicator in self._chats.values():
                indicator.end()

    def _waiting(self) -> list[OpenTurn]:
        return [
            turn
            for turn in self._queue.waiting
            if not (turn.is_steering or turn.control.ending or turn.message.background)
        ]

    async def _tell_streams(self) -> None:
        running = self._queue.running
        if not running or running.control.ending:  # It is making way, as for an interruption.
            return
        for turn in self._waiting():
            if turn not in self._told:
                self._told[turn] = language = await self._language(turn.message, running)
                if not (turn.feed.has_begun or turn.feed.closed):
                    turn.feed.publish(Status("waiting", phrases.QUEUED(language)))

    async def _language(self, message: Message, running: OpenTurn) -> Language:
        hooks = self._config().hooks.on(message.address.channel)
        chosen = message.language or await hooks.first("choose_language", message=message)
        return chosen or language_of(message.text, running.language)

    def _show_in_chats(self) -> None:
        by_chat: defaultdict[Address, list[OpenTurn]] = defaultdict(list)
        for turn in self._told:
            if turn.message.interactive and turn.message.address.origin in self._config().channels:
                by_chat[turn.message.address].append(turn)
        for to in self._chats.keys() - by_chat.keys():
            self._chats.pop(to).end()
        for to, turns in by_chat.items():
            if to not in self._chats:
                self._chats[to] = QueuedIndicator(self._outbox, to)
            firsts = _first_of_each_burst([turn.message for turn in turns])
            phrase = phrases.QUEUED if len(firsts) == 1 else phrases.SEVERAL_QUEUED
            self._chats[to].show(firsts, phrase(self._told[turns[-1]], count=len(firsts)))


def _first_of_each_burst(messages: Sequence[Message]) -> list[Message]:
    """Leave out the later pieces of an album, a split paste or a batch of forwards."""
    later = (b for a, b in pairwise(messages) if not belongs_with(a, b, collect=False))
    return [messages[0], *later]
