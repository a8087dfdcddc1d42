"""A turn's questions to a person: the approvals of its tools, and pi extensions' dialogs."""

import json
import logging
import secrets
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import anyio

from ...core import Address, Channel, Message, Reply, ToolCall
from ...core.events import Asked
from ...core.messages import API
from ...core.questions import NO, YES
from ...core.text.quoting import fenced
from ..access.owners import owner_chat
from ..base.retry import retry_while_unavailable
from ..outbox import Delivery, Outbox
from ..outbox.drafts import OneOffAction
from ..outbox.questions import Question, Questions
from ..pi.interface import AgentSession, ExtensionDialog
from ..queue.inbox import Inbox
from ..store import Commit, OutboxItem, Store, StoreUnavailable
from . import phrases
from .state import TurnState

log = logging.getLogger(__name__)

MAX_OPTIONS = 200

_LONGEST_CALL = 12_000
_UNANSWERED = "unanswered"
"""The space that says, by chat, which run of the daemon asked for an approval and has no answer."""


class Asker:
    """Asks people questions for any turn. While a turn waits, its place in pi is free."""

    def __init__(self, store: Store, inbox: Inbox, outbox: Outbox, questions: Questions) -> None:
        self._store = store
        self._inbox = inbox
        self._outbox = outbox
        self._questions = questions
        self._run_id = secrets.token_hex(8)

    async def refusal_of(
        self, turn: TurnState, session: AgentSession, call: ToolCall
    ) -> str | None:
        """Ask an owner about one tool call. Return what to tell the model, unless they agree."""
        language, message = turn.language, await self._first_message(turn)
        if (to := await self._where_an_owner_is(turn, message)) is None:
            return "This tool needs an owner's approval, and no owner can be reached."
        shown = turn.config.mask(_describe(call))
        text = f"{phrases.APPROVE(language, tool=call.name)}\n{fenced(shown[:_LONGEST_CALL])}"
        if len(shown) > _LONGEST_CALL:
            text += "\n" + phrases.NOT_ALL_SHOWN(language, count=len(shown) - _LONGEST_CALL)
        if to != message.address:
            text += "\n" + phrases.ASKED_BY(language, sender=message.sender, chat=message.address)
        question = Question(to, (YES(language), NO(language)), language, addressee=None)
        answer = await self._ask(turn, session, question, text)
        if answer is None:
            return "No owner approved this call in time, so it did not run."
        if answer != YES(language):
            return "An owner refused this call. Do not work around it."
        return None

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
        answer = await self._ask(turn, session, question, dialog.text, dialog.seconds)
        if answer in shown:
            answer = options[shown.index(answer)]
        if dialog.yes_or_no and answer is not None:
            return await session.answer_dialog(dialog, answer == YES(language))
        return await session.answer_dialog(dialog, answer)

    async def _ask(
        self,
        turn: TurnState,
        session: AgentSession,
        question: Question,
        text: str,
        seconds: float | None = None,
    ) -> str | None:
        """Return the answer, or None after a timeout or a stop."""
        longest = turn.config.settings.agent.approvals.timeout_ms / 1000
        # A delegated turn's questions are shown to the person who began the chain.
        chain = turn.message.delegated_by
        first = (self._inbox.turn(chain[0]) if chain else None) or turn
        delivery = None
        try:
            with (
                anyio.move_on_after(min(seconds or longest, longest)),
                turn.control.until_stopped(),
                turn.control.external_wait(),
                turn.steps.waiting_for("approval" if question.addressee is None else "question"),
                session.parked(),
            ):
                async with self._questions.opened(question):
                    question.follows_lapsed |= await self._was_left_open(question.to)
                    delivery = await self._post(turn, question, turn.config.mask(text))
                    if question.to == first.message.address:
                        first.feed.publish(Asked(delivery.item.text, question.options))
                    await delivery.settled()
                    if delivery.arrived:
                        await self._questions.wait_for_answer(question, delivery.item.text)
        finally:
            first.feed.question = None
            if delivery and delivery.item.buttons:
                self._replace_buttons(question, delivery)
        if question.addressee is None and question.answer is not None:
            with suppress(StoreUnavailable):  # Then one answer too many is asked for.
                await self._store.put(_UNANSWERED, str(question.to), None)
        return question.answer

    async def _was_left_open(self, chat: Address) -> bool:
        """Return whether another daemon, or this one before a restart, left an approval open."""
        asker = await retry_while_unavailable(self._store.get, _UNANSWERED, str(chat))
        return asker not in (None, self._run_id)

    async def _post(self, turn: TurnState, question: Question, text: str) -> Delivery:
        to, options = question.to, question.options
        channel = turn.config.channels.get(to.origin)
        buttons = question.buttons if channel and len(options) <= channel.max_buttons else ()
        if [button.label for button in buttons] != list(options):
            text += "\n\n" + "\n".join(f"{n}. {each}" for n, each in enumerate(options, 1))
        if not buttons:
            text += "\n\n" + (phrases.PICK if options else phrases.TYPE)(question.language)
        item = OutboxItem(to, text, buttons=buttons, is_question=True)
        items = [] if to.channel == API else [item]
        commit = Commit(
            message=turn.message,
            replies=[Reply("question", text, to)],
            items=items,
            values=[(_UNANSWERED, str(to), self._run_id if question.addressee is None else None)],
        )
        await retry_while_unavailable(self._store.commit, commit)
        return self._outbox.dispatch(item) if items else Delivery(item).settle(None)

    def _replace_buttons(self, question: Question, delivery: Delivery) -> None:
        """Take a closed question's buttons away, and leave the answer in their place."""
        answer = (question.answer or phrases.UNANSWERED(question.language))[:60]

        async def edit(channel: Channel) -> None:
            if delivery.last:
                id, message = delivery.last
                text = f"{message.text}\n\n→ {answer}"
                fits = await anyio.to_thread.run_sync(channel.measure, text, True) <= channel.limit
                edited = replace(message, text=text if fits else message.text, buttons=())
                await channel.edit(id, edited)

        self._outbox.add(OneOffAction(question.to, edit))

    async def _first_message(self, turn: TurnState) -> Message:
        """Return the message that a person sent, if this turn was delegated from it."""
        chain = turn.message.delegated_by
        return (await self._store.message(chain[0]) if chain else None) or turn.message

    async def _where_an_owner_is(self, turn: TurnState, message: Message) -> Address | None:
        if message.owner and not message.background:
            return message.address
        chat = await owner_chat(self._store, turn.config)
        return chat or (message.address if message.group or message.background else None)


def _describe(call: ToolCall) -> str:
    """Return a shell command as it is, and any other call as its arguments in JSON."""
    if call.arguments.keys() <= {"command", "timeout"} and call.arguments.get("command"):
        return str(call.arguments["command"])
    return json.dumps(call.arguments, ensure_ascii=False, indent=1)
