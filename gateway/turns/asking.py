"""A turn's questions to a person: its own, its tools' approvals, and pi extensions' dialogs."""

import json
from collections.abc import Sequence
from dataclasses import replace

import anyio

from ...core import Address, Channel, Message, Reply, ToolCall, wire
from ...core.events import Asked
from ...core.messages import API, well_formed
from ...core.questions import NO, YES
from ...core.text.quoting import fenced
from ..access.owners import owner_chat
from ..outbox import Delivery
from ..outbox.drafts import OneOffAction
from ..outbox.questions import Question
from ..store import Commit, OutboxItem, retry_while_unavailable
from . import phrases
from .turn import ActiveTurn

MAX_OPTIONS = 200

_LONGEST_CALL = 12_000


async def ask(
    turn: ActiveTurn,
    text: str,
    options: Sequence[str] = (),
    *,
    owner_at: Address | None = None,
    seconds: float | None = None,
) -> str | None:
    """The answer, or None after a timeout or /stop. With ``owner_at``, an owner is asked there."""
    to, addressee = (owner_at, None) if owner_at else (turn.message.address, turn.message.sender)
    question = Question(to, tuple(options[:MAX_OPTIONS]), turn.view.language, addressee)
    patience = turn.setup.settings.agent.approvals.timeout_ms / 1000
    try:
        with turn.waiting_for_person(min(seconds or patience, patience)):
            async with turn.runtime.questions.opened(question):
                question.delivery = delivery = await _post(turn, question, turn.setup.redact(text))
                await delivery.settled()
                if delivery.arrived:
                    await turn.runtime.questions.awaited(question, delivery.item.text)
    finally:
        _first_turn(turn).feed.question = None
        _show_outcome(turn, question)
    return question.answer


async def _post(turn: ActiveTurn, question: Question, text: str) -> Delivery:
    to, language = question.to, question.language
    channel = turn.setup.channels.get(to.origin)
    buttons = question.buttons if channel and len(question.options) <= channel.max_buttons else ()
    if [button.label for button in buttons] != list(question.options):
        text += "\n\n" + "\n".join(f"{n}. {each}" for n, each in enumerate(question.options, 1))
    if not buttons:
        text += "\n\n" + (phrases.PICK if question.options else phrases.TYPE)(language)
    item = OutboxItem(to, text, buttons=buttons)
    items = [] if to.channel == API else [item]
    commit = Commit(message=turn.message, replies=[Reply("question", text, to)], items=items)
    await retry_while_unavailable(turn.runtime.store.commit, commit)
    if to == (first := _first_turn(turn)).message.address:
        first.feed.publish(Asked(text, question.options))
    return turn.runtime.outbox.dispatch(item) if items else Delivery(item).settle(None)


def _show_outcome(turn: ActiveTurn, question: Question) -> None:
    """Take the buttons away, and leave the answer in their place."""
    if not (delivery := question.delivery) or not delivery.item.buttons:
        return
    outcome = (question.answer or phrases.UNANSWERED(question.language))[:60]

    async def amend(channel: Channel) -> None:
        if delivery.last:
            id, message = delivery.last
            text = f"{message.text}\n\n→ {outcome}"
            fits = await anyio.to_thread.run_sync(channel.measure, text, True) <= channel.limit
            await channel.edit(
                id, replace(message, text=text if fits else message.text, buttons=())
            )

    turn.runtime.outbox.add(OneOffAction(question.to, amend))


async def refusal_of(turn: ActiveTurn, call: ToolCall) -> str | None:
    """Ask an owner about this one call. Returns what to tell the model, unless they said yes."""
    language, message = turn.view.language, await _first_message(turn)
    if (to := await _where_an_owner_is(turn)) is None:
        return "This tool needs an owner's approval, and no owner can be reached."
    only_command = call.arguments.keys() <= {"command", "timeout"} and call.arguments.get("command")
    shown = str(only_command or json.dumps(call.arguments, ensure_ascii=False, indent=1))
    text = f"{phrases.APPROVE(language, tool=call.name)}\n{fenced(shown[:_LONGEST_CALL])}"
    if len(shown) > _LONGEST_CALL:
        text += "\n" + phrases.NOT_ALL_SHOWN(language, count=len(shown) - _LONGEST_CALL)
    if to != message.address:
        text += "\n" + phrases.ASKED_BY(language, sender=message.sender, chat=message.address)
    answer = await ask(turn, text, (YES(language), NO(language)), owner_at=to)
    if answer is None:
        return "No owner approved this call in time, so it did not run."
    return None if answer == YES(language) else "An owner refused this call. Do not work around it."


async def _where_an_owner_is(turn: ActiveTurn) -> Address | None:
    message = await _first_message(turn)
    if message.owner and not message.background:
        return message.address
    chat = await owner_chat(turn.runtime.store, turn.setup)
    return chat or (message.address if message.group or message.background else None)


async def _first_message(turn: ActiveTurn) -> Message:
    chain = turn.message.delegated_by
    return (await turn.runtime.store.message(chain[0]) if chain else None) or turn.message


def _first_turn(turn: ActiveTurn) -> ActiveTurn:
    """The one that a person began, if this one was delegated."""
    chain = turn.message.delegated_by
    return (turn.runtime.inbox.turn(chain[0]) if chain else None) or turn


async def answer_dialog(turn: ActiveTurn, dialog: wire.Dialog) -> wire.Json:
    """The fields of pi's response. None of them means that the dialog is cancelled."""
    fields, language = dialog.fields, turn.view.language
    prefill = fields.get("prefill")
    parts = [
        dialog.title,
        fields.get("message"),
        fields.get("placeholder"),
        prefill and fenced(str(prefill)),
    ]
    text = well_formed("\n".join(str(part) for part in parts if part)) or "?"
    given = fields.get("options") if isinstance(fields.get("options"), list) else []
    values = {well_formed(str(each)): each for each in given or ()}
    options = [YES(language), NO(language)] if dialog.method == "confirm" else list(values)
    timeout = fields.get("timeout")
    seconds = timeout / 1000 if isinstance(timeout, int | float) else None
    if (answer := await ask(turn, text, options, seconds=seconds)) is None:
        return {}
    if dialog.method == "confirm":
        return {"confirmed": answer == options[0]}
    return {"value": values.get(answer, answer)}
