"""A turn's text, for a client that cannot take any of it back.

Any preview can still be withdrawn, by a provider's error or by a hook. So only finished messages
are passed on, and a streamed answer has the same text as a whole one.
"""

from collections.abc import AsyncGenerator, AsyncIterator, Iterable
from contextlib import aclosing

import anyio

from ...core import YES, Asked, Event, Result, Said, chosen_option
from .responses import FinishReason


class Answer:
    """Follows one turn, and hands its text out in one completion or in several.

    A completion ends when the turn ends or asks a question, and the next one can go on from there.
    Each finished message is handed out once. ``follow`` has to run in a task of its own, so that
    the turn is still followed while no request is open.
    """

    def __init__(self, id: str, result: Result | None = None) -> None:
        self.id = id
        """The id of the turn's message."""
        self.result = result
        self.closed = result is not None
        """Whether the events have ended. Without a result, the gateway is shutting down."""
        self.question: Asked | None = None
        """The turn's latest question, until an answer to it is sent."""
        self._said: list[str] = []
        self._handed_out: list[str] = []
        self._changed = anyio.Event()

    async def follow(self, events: AsyncGenerator[Event, None], settled: Iterable[Asked]) -> None:
        """Read the turn's events to their end, passing over the questions in ``settled``."""
        try:
            async with aclosing(events):
                async for event in events:
                    match event:
                        case Said():
                            self._said.append(event.text)
                        case Asked() if not any(event is each for each in settled):
                            self.question = event
                        case Result():
                            self.result = event
                        case _:
                            continue
                    self._changed.set()
        finally:
            self.closed = True
            self._changed.set()

    @property
    def failure(self) -> Result | None:
        """The result, if the turn has failed."""
        return self.result if self.result and self.result.outcome == "failed" else None

    @property
    def finish_reason(self) -> FinishReason:
        return "length" if self.result and self.result.truncated else "stop"

    def may_be_settled_by(self, text: str) -> bool:
        """Return whether a text could be the answer to the open question."""
        if self.closed or not self.question:
            return False
        options = self.question.options
        # An approval is also refused by other words, such as a no with its reason.
        takes_words = not options or options[0] in (YES.en, YES.zh)
        return takes_words or chosen_option(text, options) is not None

    async def wait_for_pause(self) -> None:
        """Wait until the turn has ended or has asked a question."""
        while not (self.closed or self.question):
            await self._wait_for_change()

    async def pieces(self) -> AsyncIterator[str]:
        """Yield the text of one completion: the messages up to the end, or up to a question."""
        gap = ""
        while not self.failure:
            if fresh := self._take_new_messages():
                yield gap + "\n\n".join(fresh)
                gap = "\n\n"
            elif self.closed or self.result:
                return
            elif self.question:
                yield gap + self.question.text
                return
            else:
                await self._wait_for_change()

    def _take_new_messages(self) -> list[str]:
        # The result also has what was said before a crash, for which there may be no events.
        fresh = list(self.result.messages if self.result else self._said)
        for text in self._handed_out:
            if text in fresh:
                fresh.remove(text)
        self._handed_out += fresh
        return fresh

    async def _wait_for_change(self) -> None:
        if self._changed.is_set():
            self._changed = anyio.Event()
        await self._changed.wait()
