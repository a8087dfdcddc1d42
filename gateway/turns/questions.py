"""Putting a turn's questions to a person: approvals, and the dialogs of pi extensions."""

import logging
import math
import secrets
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from functools import partial

import anyio

from ...core import Address, Phrase, Refused, Reply, escaped
from ...core.events import Asked
from ...core.messages import API
from ...core.questions import NO, YES, is_refusal
from ..base.retry import retry_while_unavailable
from ..base.tasks import side_tasks
from ..outbox import Delivery, Outbox
from ..outbox.posted_questions import CloseQuestion, PostedQuestion
from ..outbox.questions import Question, Questions
from ..pi.interface import AgentSession, ExtensionDialog
from ..queue.inbox import Inbox
from ..store import Commit, OutboxItem, Store, StoreUnavailable, Values
from . import phrases
from .policy import is_unprompted
from .state import TurnState

log = logging.getLogger(__name__)

MAX_OPTIONS = 200

_LONGEST_OUTCOME = 60
_UNANSWERED = "unanswered"
"""The space that says, by chat, which run of the daemon asked for an approval and has no answer."""

_ANSWERED = Phrase("answered", "已回答")
_PASSED_ON = Phrase(
    "not run, and the agent gets your message instead", "未执行，你的消息会转给助手"
)
_STILL_OPEN = Phrase(
    "Your message waits its turn, because the question above is still open. Answer yes or no, or "
    "send /stop.",
    "上面的问题还没有回答，你的消息正在排队。请回复“是”或“否”，或发送 /stop。",
)


class Asker:
    """Asks people questions for any turn. While a turn waits, its place in pi is free."""

    def __init__(self, store: Store, inbox: Inbox, outbox: Outbox, questions: Questions) -> None:
        self._store = store
        self._inbox = inbox
        self._outbox = outbox
        self._questions = questions
        self._run_id = secrets.token_hex(8)

    async def relay(self, turn: TurnState, session: AgentSession, dialog: ExtensionDialog) -> None:
        """Put an extension's dialog to the turn's sender, and give pi the answer."""
        language, message = turn.language, turn.message
        if not message.interactive:
            log.info("cancelled a pi extension's dialog: %r", dialog.text.partition("\n")[0])
            return await session.answer_dialog(dialog, None)
        options: Sequence[str] = (
            (YES(language), NO(language)) if dialog.yes_or_no else dialog.options
        )
        shown = tuple(map(turn.config.mask, options[:MAX_OPTIONS]))
        question = Question(message.address, shown, language, message.sender)
        seconds = min(dialog.seconds or math.inf, _seconds_to_answer(turn))
        with anyio.move_on_after(seconds), turn.control.until_stopped():
            async with self.reserved(turn, session, question):
                await self.ask(turn, question, dialog.text)
        answer = question.answer
        if answer in shown:
            answer = options[shown.index(answer)]
        if dialog.yes_or_no and answer is not None:
            return await session.answer_dialog(dialog, answer == YES(language))
        return await session.answer_dialog(dialog, answer)

    @asynccontextmanager
    async def reserved(
        self, turn: TurnState, session: AgentSession, question: Question
    ) -> AsyncIterator[None]:
        """Wait until a question may be asked, and hold the chat's next one back during the block.

        The wait ends, since each question ahead has a time limit.
        """
        step = turn.steps.waiting_for("approval" if question.is_approval else "question")
        with turn.control.external_wait(), step, session.parked():
            async with self._questions.opened(question):
                yield

    async def ask(
        self,
        turn: TurnState,
        question: Question,
        text: str,
        record: Callable[[str], Awaitable[None]] | None = None,
    ) -> None:
        """Ask a ``reserved`` question, and wait until it has its answer or has timed out.

        ``record`` is given the answer before the chat is shown that it counts.
        """
        # A delegated turn's questions are shown to the person who began the chain.
        chain = turn.message.delegated_by
        first = (self._inbox.turn(chain[0]) if chain else None) or turn
        delivery = asked = None
        try:
            with anyio.move_on_after(_seconds_to_answer(turn)):
                question.follows_lapsed |= await self._was_left_open(question.to)
                delivery = await self._post(turn, question, turn.config.mask(text))
                if question.to == first.message.address:
                    first.feed.publish(asked := Asked(delivery.item.text, question.options))
                await delivery.settled()
                if delivery.arrived:
                    await self._wait_for_answer(turn, question, delivery)
            question.closed.set()
            if record and question.answer is not None:
                await record(question.answer)
            if delivery and question.answer is not None:
                await self._note_answered(question, delivery)
        finally:
            if first.feed.question is asked:
                first.feed.question = None
            if delivery and question.to.channel != API:
                self._close(question, delivery)

    async def _wait_for_answer(
        self, turn: TurnState, question: Question, delivery: Delivery
    ) -> None:
        async with side_tasks() as start_soon:
            if question.to.channel != API:
                channel = turn.config.channels.get(question.to.origin)
                if channel and delivery.last:
                    question.order = channel.order_of(delivery.last[0])
                start_soon(partial(self._note_shown, question, delivery))
                start_soon(partial(self._remind, turn, question))
            await self._questions.wait_for_answer(question, delivery.item.text)

    async def _remind(self, turn: TurnState, question: Question) -> None:
        """Tell an owner, once, that a message of theirs has queued behind the open approval."""
        while question.is_approval and turn.queue:
            await turn.queue.grew.wait()
            if question.was_reminded:
                return
            waiting = (each.message for each in turn.queue.waiting)
            if any(each.owner and each.address == question.to for each in waiting):
                with suppress(Refused, StoreUnavailable):
                    await self._outbox.post(question.to, _STILL_OPEN(turn.language), kind="notice")
                return

    async def _was_left_open(self, chat: Address) -> bool:
        """Return whether another daemon, or this one before a restart, left an approval open."""
        asker = await retry_while_unavailable(self._store.get, _UNANSWERED, str(chat))
        return asker not in (None, self._run_id)

    async def _post(self, turn: TurnState, question: Question, text: str) -> Delivery:
        question.posted_at = time.time()
        to, options = question.to, question.options
        channel = turn.config.channels.get(to.origin)
        buttons = question.buttons if channel and len(options) <= channel.max_buttons else ()
        if [button.label for button in buttons] != list(options):
            text += "\n\n" + "\n".join(f"{n}. {each}" for n, each in enumerate(options, 1))
        if not buttons:
            text += "\n\n" + (phrases.PICK if options else phrases.TYPE)(question.language)
        item = OutboxItem(to, text, buttons=buttons, is_question=True)
        item = replace(item, unprompted=is_unprompted(turn.message, to))
        items = [] if to.channel == API else [item]
        asker = self._run_id if question.is_approval else None
        posted = [self._posted(question, each).value for each in items]
        commit = Commit(
            message=turn.message,
            replies=[Reply("question", text, to)],
            first_items=items,
            items=items,
            values=[(_UNANSWERED, str(to), asker), *posted],
        )
        await retry_while_unavailable(self._store.commit, commit)
        return self._outbox.dispatch(item) if items else Delivery(item).settle(None)

    def _posted(self, question: Question, item: OutboxItem) -> PostedQuestion:
        return PostedQuestion(self._questions.node, item.key, question.to, question.language)

    async def _note_shown(self, question: Question, delivery: Delivery) -> None:
        posted = replace(self._posted(question, delivery.item), shown=delivery.last)
        with anyio.CancelScope(shield=True), suppress(StoreUnavailable):
            await self._store.put(*posted.value)

    async def _note_answered(self, question: Question, delivery: Delivery) -> None:
        posted = self._posted(question, delivery.item)
        closed = replace(posted, shown=delivery.last, outcome=_outcome(question))
        values: Values = [
            (_UNANSWERED, str(question.to), None),
            *([] if question.to.channel == API else [closed.value]),
        ]
        with suppress(StoreUnavailable):  # Then one answer too many is asked for.
            await self._store.commit(Commit(values=values))

    def _close(self, question: Question, delivery: Delivery) -> None:
        posted = replace(self._posted(question, delivery.item), outcome=_outcome(question))
        self._outbox.add(CloseQuestion(posted, self._store, self._outbox, delivery))


def _seconds_to_answer(turn: TurnState) -> float:
    return turn.config.settings.agent.approvals.timeout_ms / 1000


def _outcome(question: Question) -> str:
    """Return what takes the place of a closed question's buttons."""
    answer, language = question.answer, question.language
    if answer is None:
        return phrases.UNANSWERED(language)
    if answer in question.options:
        return escaped(answer[:_LONGEST_OUTCOME]) or _ANSWERED(language)
    if question.is_approval:
        return (NO if is_refusal(answer) else _PASSED_ON)(language)
    return _ANSWERED(language)
