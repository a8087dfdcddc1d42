"""One message's turn: what it has said, and how it ends. Nothing leaves before it is on disk."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import anyio
import anyio.lowlevel

from ...core import (
    Message,
    Reply,
    Result,
    Turn,
)
from ...core.conversation import Conversation, Progress, Unfinished, left_to_retry
from ...core.events import Said
from ...core.language import language_of
from ...core.messages import Outcome, ReplyKind, Usage
from ..media.outgoing import pack
from ..outbox import Delivery
from ..outbox.buttons import offer
from ..pi import history
from ..pi.pool import Pool
from ..pi.worker import Worker
from ..store import Charge, Commit, Pending, Values, retry_while_unavailable
from . import notes, phrases
from .display import Display
from .feed import Feed
from .review import held_back, review
from .runtime import Runtime

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Ending:
    """An outcome that the person has to be told of."""

    outcome: Outcome
    notice: str
    cause: str | None = None


@lru_cache(256)
def _path_of(folder: Path, key: str, epoch: int) -> Path:
    """A turn asks several times, and making and comparing paths is slow."""
    return folder / Conversation(key, epoch).history_name


class ActiveTurn:
    def __init__(self, runtime: Runtime, message: Message, found: Pending | None = None) -> None:
        self.runtime = runtime
        self.message = message
        self.feed = Feed()
        self.recovered = found is not None
        self.progress = found.progress if found else Progress()
        self.view = Turn(message, language_of(message.text), found.replies if found else ())
        self.setup = runtime.setup
        self.hooks = self.setup.hooks.on(message.address.channel)
        self.conversation = Conversation(message.session_key)
        self.prompted: Message | None = None
        """The message that was put to the agent, which /retry would put again."""
        self.worker: Worker | None = None
        """Set once the agent has the message."""
        self.in_line = True
        self.asides = 0
        """Above zero while it waits for something other than a worker of the pool."""
        self.afterword: Callable[[Outcome], str] | None = None
        self.stopping: Ending | None = None
        self.on_change: Callable[[], object] = lambda: None
        self.on_finish: Callable[[ActiveTurn], object] = lambda turn: None
        self.persona = self.setup.default
        self.told: tuple[str, ...] = ()
        """What background work had sent to the chat when the agent was prompted."""
        self.display = Display(self)
        self._rerun_counted = False
        self._spent = Usage()
        self._charges: list[Charge] = []
        self._said_before = [(reply.to, reply.text) for reply in self.view.replies]
        self._waits: set[anyio.CancelScope] = set()

    @property
    def history_path(self) -> Path:
        return _path_of(self.runtime.home.histories, self.conversation.key, self.conversation.epoch)

    async def begin(self, conversation: Conversation) -> None:
        """Take the config as it is now, and keep it until the end."""
        self.setup = self.runtime.setup
        self.hooks = self.setup.hooks.on(self.message.address.channel)
        message = self.message
        chosen = message.language or await self.hooks.first("choose_language", message=message)
        language = chosen or language_of(message.text, conversation.language)
        self.conversation = replace(conversation, language=language)
        role = conversation.role or message.role
        self.persona = self.setup.persona(message.agent, role) or self.setup.default
        self.view = replace(self.view, language=language, workspace=self.persona.name, role=role)
        self.feed.running = True
        opinions = await self.hooks.collect("allow_streaming", turn=self.view)
        self.view = replace(self.view, streams=False not in opinions and not message.background)
        self.display.begin()

    def stop(self, ending: Ending) -> None:
        self.stopping = self.stopping or ending
        for wait in self._waits:
            wait.cancel()
        self.on_change()

    @contextmanager
    def until_stopped(self) -> Iterator[None]:
        """Leave the block, without an error, as soon as the turn is stopped."""
        with anyio.CancelScope() as scope:
            self.on_change = lambda: scope.cancel() if self.stopping else None
            self.on_change()
            yield

    @contextmanager
    def aside(self) -> Iterator[None]:
        self.asides += 1
        try:
            yield
        finally:
            self.asides -= 1

    @contextmanager
    def waiting_for_person(self, seconds: float) -> Iterator[None]:
        """Leave the block at the timeout or at a stop. Meanwhile the worker's place is free."""
        with anyio.move_on_after(0 if self.stopping else seconds) as wait:
            self._waits.add(wait)
            try:
                with self.pool.parked(self.worker), self.aside():
                    yield
            finally:
                self._waits.discard(wait)

    @property
    def seconds(self) -> float:
        return time.time() - self.message.received_at

    @property
    def pool(self) -> Pool:
        return self.runtime.background_pool if self.message.background else self.runtime.pool

    async def within_budget(self) -> bool:
        return await self.runtime.ledger.allows_more(self._charges, self.view.language)

    def spend(self, model: str, usage: Usage) -> None:
        if usage != Usage():
            payer = (self.message.session_key, self.message.agent)
            self._charges.append(self.runtime.ledger.charge(*payer, model, usage))
            self._spent += usage

    async def advance(self, progress: Progress) -> None:
        # Among several daemons, the write also proves that the turn is still this one's.
        if progress != self.progress or self.runtime.peers.node:
            self.progress = progress
            await self._commit([])

    async def count_rerun(self) -> None:
        """Call before real work. A turn that only stood in line cannot have caused a crash."""
        if self.recovered and not self._rerun_counted:
            self._rerun_counted = True
            await self.advance(replace(self.progress, reruns=self.progress.reruns + 1))

    async def remember(self, conversation: Conversation) -> None:
        """Store the conversation now, because a crash must not bring back its old state."""
        self.conversation = conversation
        await retry_while_unavailable(self.runtime.store.commit, Commit(conversation=conversation))

    async def review(self, reply: Reply) -> Reply:
        """Let the plugins have their say on the model's text."""
        return await review(self.hooks, self.view, reply)

    def reply(self, kind: ReplyKind, text: str) -> Reply:
        return Reply(kind, text, self.message.address)

    def said_before_crash(self, reply: Reply) -> bool:
        """True once for each copy that an earlier run of this turn stored."""
        if found := (reply.to, reply.text) in self._said_before:
            self._said_before.remove((reply.to, reply.text))
        return found

    async def say(self, reply: Reply) -> Delivery | None:
        """Returns the delivery of its last item."""
        if reply.kind == "closing":
            self.progress = replace(self.progress, answered=True)
        deliveries = await self._commit([reply])
        return deliveries[-1] if deliveries else None

    async def finish(self, *replies: Reply, ending: Ending | None = None) -> None:
        """Store the last replies together with the outcome, in one write."""
        if ending:
            replies += held_back(self.view)
        said = replace(self.view, replies=self.view.replies + replies).delivered
        outcome: Outcome = ending.outcome if ending else "answered" if said else "silent"
        notices = [
            ending and self.setup.redact(self._notice_of(ending)),
            self.afterword and self.afterword(outcome),
        ]
        added = tuple(self.reply("notice", text) for text in notices if text)
        replies, said = replies + added, said + added
        await self.display.emit_ending(ending)
        result = Result(
            id=self.message.id,
            session_key=self.message.session_key,
            outcome=outcome,
            messages=tuple(reply.text for reply in said),
            seconds=self.seconds,
            error=self.setup.redact(ending.cause) if ending and ending.cause else None,
            usage=self._spent,
            started_tool=self.progress.started_tool,
        )
        if self.prompted and not self.message.background:
            before, tool = self.conversation.history_length, self.progress.started_tool
            unfinished = left_to_retry(
                self.conversation.unfinished,
                Unfinished(self.prompted.id, before, tool, time.time()),
                cut_short=ending is not None,
                began=self.worker is not None or tool,
                sent_at=self.message.received_at,
            )
            self.conversation = replace(self.conversation, unfinished=unfinished)
        if self.in_line:
            # pi has just written this file, so the answer comes from memory. Going through a
            # thread would add a tenth to the whole turn.
            length = history.length(self.history_path)
            self.conversation = replace(self.conversation, history_length=length)
        await self._commit(list(replies), result)
        if self.display.presence:
            self.display.presence.end(silent=result.outcome == "silent")
        self.feed.publish(result)
        self.on_finish(self)
        await anyio.lowlevel.checkpoint()  # The answer goes out before the log line.
        detail = f": {result.error}" if result.error else ""
        log.info("turn %r %s in %.2f s%s", result.id, result.outcome, result.seconds, detail)

    def _notice_of(self, ending: Ending) -> str:
        if not (background := self.message.background):
            return ending.notice
        cause = ending.cause or ending.outcome
        told = phrases.BACKGROUND_FAILED(self.view.language, label=background.label, cause=cause)
        return told if background.reports_failure else ""

    async def _notes(self, replies: list[Reply], result: Result | None) -> Values:
        store = self.runtime.store
        if self.message.background:
            said = [each for each in replies if not each.suppressed]
            return (
                await notes.adding(store, said[0].to, "\n".join(each.text for each in said))
                if said
                else ()
            )
        heard = self.told and result and result.outcome in ("answered", "silent")
        return await notes.clearing(store, self.message.address, self.told) if heard else ()

    async def _commit(self, replies: list[Reply], result: Result | None = None) -> list[Delivery]:
        replies = [reply for reply in replies if reply.suppressed != "empty"]
        here, language = self.message.address, self.view.language
        packs = [
            await pack(
                reply,
                self.display.quoted() if reply.to == here else "",
                self.setup,
                self.persona.guard,
                language,
            )
            for reply in replies
        ]
        for reply, packed in zip(replies, packs, strict=True):
            if reply.options and packed.items:
                buttons = await retry_while_unavailable(
                    offer, self.runtime.store, self.setup, reply, self.message.sender
                )
                packed.items[0] = replace(packed.items[0], buttons=buttons)
        charges, self._charges = self._charges, []
        commit = Commit(
            message=self.message,
            replies=replies,
            items=[item for each in packs for item in each.items],
            files={key: data for each in packs for key, data in each.files.items()},
            progress=self.progress,
            charges=charges,
            values=await self._notes(replies, result),
            conversation=self.conversation if result and self.in_line else None,
            result=result,
        )
        await retry_while_unavailable(self.runtime.store.commit, commit)
        self.view = replace(self.view, replies=(*self.view.replies, *replies))
        deliveries = []
        if result or any(not reply.suppressed for reply in replies):
            self.display.statuses.flush()
        for reply, packed in zip(replies, packs, strict=True):
            if reply.to == here and not reply.suppressed:
                self.feed.publish(Said(reply.text, reply.options))
            previewed = reply.kind in ("narration", "closing") or not (self.prompted or result)
            streamed = self.display.presence if previewed and reply.to == here else None
            for item in packed.items:
                preview = streamed.take_preview() if streamed else None
                deliveries.append(self.runtime.outbox.dispatch(item, preview))
        return deliveries
