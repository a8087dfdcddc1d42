"""Following a chat through the lists of messages that its client sends.

A front end sends the whole chat each time. The messages before the newest are its *position*.
A second message at the same position means that the person has regenerated or edited. Other
clients send windows and fixed preambles, which look the same, so only front ends are followed.

Four kinds of value are stored. They hold digests and ids, and never what was said.

- ``turn/POSITION/KEY`` is the latest turn that a conversation began at a position.
- ``turn/latest/KEY`` points to a named chat's latest turn, whose position changes when the person
  edits or deletes an earlier message.
- ``chat/TAIL/TIME`` says that a conversation's list once ended in these messages, and what the
  answer was. It finds the conversation of a chat that has no id.
- ``lists/KEY`` marks a ``user`` that has turned out to be LibreChat's.

The first three begin with the time of writing, by which the oldest are removed.
"""

import logging
import re
import time
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from hashlib import sha256
from typing import Any, NamedTuple

import anyio

from ...core import (
    API,
    NO,
    YES,
    Address,
    Conversations,
    Message,
    Phrase,
    PluginContext,
    chosen_option,
    language_of,
)
from . import phrases
from .bodies import Line, as_text
from .callers import Caller

log = logging.getLogger(__name__)

ROWS_KEPT = 10_000
_PRUNE_SECONDS = 3600
_STOP = re.compile(r"\s*/stop(\s|$)", re.IGNORECASE)
# Few enough to outlast a client's dropping of old messages, and enough to tell chats apart.
_TAIL = 5
_CANDIDATES = 50
_ENTRIES_SEARCHED = 200
_QUOTED_CHARACTERS = 8000
# The least that retention.inboxDays can be. After that, a message may have run and been forgotten.
_RESULTS_KEPT_SECONDS = 2 * 86_400


class _Turn(NamedTuple):
    """A turn that was begun at some position."""

    time: float
    key: str
    id: str
    fingerprint: str


@dataclass(frozen=True, slots=True)
class Step:
    """What to do for a request: send its message, or else give the reply."""

    message: Message
    reply: str = ""
    turn_row: str = ""
    """Where its turn is stored, if it is."""
    chat_row: str = ""
    """Where its answer is to be stored, if the chat has no id."""
    continued: str = ""
    """The earlier answer to which the client will add this one."""


class Chats:
    """Chooses each request's conversation, and keeps it from repeating a turn that used tools."""

    def __init__(self, context: PluginContext) -> None:
        self._context = context
        self._storage = context.storage

    @property
    def _conversations(self) -> Conversations:
        return self._context.services(Conversations)[0]  # type: ignore[type-abstract]

    async def is_front_end(self, caller: Caller, lines: Sequence[Line]) -> bool:
        """Return whether a caller is known to be a front end, or shows it with this list."""
        if caller.may_be_librechat:
            if await self._storage.get(_mark(caller)):
                return True
            if await self._is_in_transcript(caller.key, lines):
                await self.note_front_end(caller)
                return True
        return caller.is_front_end

    async def note_front_end(self, caller: Caller) -> None:
        """Remember a caller that may be LibreChat, and has just behaved like it."""
        if caller.may_be_librechat:
            with if_store_allows():
                await self._storage.put(_mark(caller), True)

    async def next_step(self, caller: Caller, lines: Sequence[Line], message: Message) -> Step:
        """Decide what to do for a copy of a chat, and store the turn that it is to begin."""
        if is_stop(message):
            return await self._stop(caller, lines, message)
        # Under a lock, so that the second of two equal requests finds the first one's turn.
        lock = f"chats {_digest([caller.key])[:2]}"
        return await self._context.locked(lock, partial(self._decide, caller, lines, message))

    async def note_turn(self, step: Step, id: str) -> None:
        """Store that a step carried on another turn, as the answer to a question does."""
        if step.turn_row and id != step.message.id:
            with if_store_allows():
                match await self._storage.get(step.turn_row):
                    case [began, key, _, fingerprint]:
                        await self._storage.put(step.turn_row, [began, key, id, fingerprint])

    async def note_answer(self, step: Step, text: str) -> None:
        """Store a step's answer, by which the chat's next request will be recognised."""
        if step.chat_row and text:
            key, answer = step.message.session_key, _digest([step.continued + text])
            with if_store_allows():
                await self._storage.put(step.chat_row, [time.time(), key, answer])

    async def prune_forever(self) -> None:
        """Remove all but the newest turns and the newest chat endings, now and every hour."""
        while True:
            for prefix in ("turn/", "chat/"):
                with if_store_allows():
                    rows: dict[str, Any] = await self._storage.scan(prefix)
                    for _, key in sorted((row[0], key) for key, row in rows.items())[:-ROWS_KEPT]:
                        await self._storage.put(key, None)
            await anyio.sleep(_PRUNE_SECONDS)

    async def _stop(self, caller: Caller, lines: Sequence[Line], message: Message) -> Step:
        """Address a stop to its chat. It waits for no lock, no write and no confirmation."""
        if caller.names_chat:
            return Step(_moved(message, caller.key, caller))
        key = await self._conversation_of(caller, lines[: message_index(lines)], ())
        return Step(_moved(message, key, caller), chat_row=_tail(caller, lines) + _ordered_id())

    async def _decide(self, caller: Caller, lines: Sequence[Line], message: Message) -> Step:
        newest = max(index for index, line in enumerate(lines) if line.role == "user")
        before, asked = lines[:newest], lines[newest]
        continued = "".join(line.text for line in lines[newest + 1 :])
        # Without an id, all of a person's chats begin at one position, so their words must differ.
        opening = "" if caller.names_chat or before else asked.fingerprint
        position = f"turn/{_digest([caller.key, opening, *(line.text for line in before)])}/"
        turns = sorted(_Turn(*row) for row in await self._rows(position))
        repeated = next((t for t in reversed(turns) if t.fingerprint == asked.fingerprint), None)

        key = caller.key
        times = sum((line.role, line.text) == ("user", asked.text) for line in lines)
        if caller.names_chat:
            repeated = await self._latest_if_repeated(caller, asked, times) or repeated
        else:
            key = await self._conversation_of(caller, lines if continued else before, turns)
        earlier = repeated or next((turn for turn in turns if turn.key == key), None)
        step = Step(_moved(message, key, caller), turn_row=position + key)
        if continued and (earlier or await self._is_in_transcript(key, lines)):
            text = _in_language_of(lines, phrases.CONTINUE)
            step = Step(replace(step.message, text=text, images=()), continued=continued)
        elif earlier:
            step = await self._go_back(step, lines, earlier, is_edit=not repeated)
        elif _was_asked_to_confirm(lines) and _says(NO, asked):
            step = Step(step.message, _in_language_of(lines, phrases.NOT_RUN))

        key = step.message.session_key
        if step.turn_row:
            turn = _Turn(time.time(), key, step.message.id, asked.fingerprint)
            await self._storage.put(step.turn_row, list(turn))
            if caller.names_chat:
                await self._storage.put(_latest(caller), [turn.time, step.turn_row, times])
        if not caller.names_chat:
            step = replace(step, chat_row=_tail(caller, lines[: newest + 1]) + _ordered_id())
            await self._storage.put(step.chat_row, [time.time(), key, ""])
        # A chat may have been begun with another model, or be a copy of another chat.
        history = lines if continued else lines[: message_index(lines)]
        if history and not await self._conversations.get(key):
            quote = as_text(history)[-_QUOTED_CHARACTERS:]
            step = replace(step, message=replace(step.message, quote=quote))
        return step

    async def _latest_if_repeated(self, caller: Caller, asked: Line, times: int) -> _Turn | None:
        """Return a named chat's latest turn if it was for this message, wherever that stood.

        ``times`` is how often the list has these words. It grows if the person says them anew.
        """
        match await self._storage.get(_latest(caller)):
            case [_, str(turn_row), int(times_then)] if times <= times_then:
                row: Any = await self._storage.get(turn_row)
                if row and (turn := _Turn(*row)).fingerprint == asked.fingerprint:
                    return turn
        return None

    async def _go_back(
        self, step: Step, lines: Sequence[Line], earlier: _Turn, *, is_edit: bool
    ) -> Step:
        """Decide on a message at a position where an earlier turn began."""
        message, result = step.message, await self._context.result(earlier.id)
        is_open = not result and await self._context.is_open(earlier.id)
        is_recent = time.time() - earlier.time < _RESULTS_KEPT_SECONDS
        is_retry = earlier.id == message.id
        if is_retry or (not (result or is_edit) and (is_open or is_recent)):
            # A known id joins its turn. One that was refused the first time is accepted now.
            there = Address(API, earlier.key)
            return Step(replace(message, id=earlier.id, session_key=earlier.key, address=there))
        if result.started_tool if result else is_open or not is_recent:
            answer = result.messages if result and not is_edit else ()
            return Step(message, "\n\n".join([*answer, _in_language_of(lines, phrases.RUN_AGAIN)]))
        was_answered = result and result.outcome != "failed" and earlier.key == message.session_key
        if was_answered and not message.text.lstrip().startswith("/"):
            note = _in_language_of(lines, phrases.EDITED if is_edit else phrases.REGENERATED)
            return replace(step, message=replace(message, text=f"{message.text}\n{note}"))
        return step

    async def _conversation_of(
        self, caller: Caller, lines: Sequence[Line], turns: Sequence[_Turn]
    ) -> str:
        """Return the key of the conversation whose chat ends in these messages, or a new key."""
        if lines:
            # An answer that failed or was stopped is missing from the list, or only a part.
            asked = lines[:-1] if lines[-1].role == "assistant" else lines
            answers = ("", _digest([lines[-1].text]))
            taken = {turn.key for turn in turns}
            # Of two chats that read the same so far, take one that has not gone on from here.
            found = [
                (key not in taken, bool(answer), when, str(key))
                for when, key, answer in await self._rows(_tail(caller, asked))
                if answer in answers or asked is lines
            ]
            if found:
                return max(found)[-1]
            if await self._is_in_transcript(caller.key, lines):
                return caller.key
        return f"{caller.key[:200]}:chat:{_ordered_id()}"

    async def _is_in_transcript(self, key: str, lines: Sequence[Line]) -> bool:
        """Return whether the last answer in a list, and the message before it, were said here."""
        pairs = zip(reversed(lines[:-1]), reversed(lines[1:]), strict=True)
        exchanges = ((a, b) for a, b in pairs if (a.role, b.role) == ("user", "assistant"))
        if not (exchange := next(exchanges, None)):
            return False
        asked, answer = (line.text.strip() for line in exchange)
        entries = await self._conversations.transcript(key, _ENTRIES_SEARCHED)
        replies = (each.text.strip() for each in entries if each.role != "user")
        return any(asked in each.text for each in entries if each.role == "user") and any(
            text and (answer.startswith(text) or answer.endswith(text)) for text in replies
        )

    async def _rows(self, prefix: str) -> list[Any]:
        found = await self._storage.scan(prefix, last=_CANDIDATES)
        return [row for row in found.values() if isinstance(row, list)]


@contextmanager
def if_store_allows() -> Iterator[None]:
    """Log a failure of the store and go on, where it must not cost an answer or a stop."""
    try:
        yield
    except Exception as error:  # The store's errors are not among a plugin's names.
        log.warning("the record of OpenAI requests was not updated: %s", error)


def is_stop(message: Message) -> bool:
    """Return whether a message is the command /stop, which has to work on a full disk."""
    return bool(_STOP.match(message.text))


def message_index(lines: Sequence[Line]) -> int:
    """Return which message to run: the newest, or the one that its "yes" asks to run again."""
    index = max(index for index, line in enumerate(lines) if line.role == "user")
    while _was_asked_to_confirm(lines[max(index - 2, 0) : index + 1]) and _says(YES, lines[index]):
        index -= 2
    return index


def _was_asked_to_confirm(lines: Sequence[Line]) -> bool:
    questions = phrases.RUN_AGAIN.en, phrases.RUN_AGAIN.zh
    is_exchange = [line.role for line in lines[-3:]] == ["user", "assistant", "user"]
    return is_exchange and lines[-2].text.rstrip().endswith(questions)


def _says(answer: Phrase, line: Line) -> bool:
    return chosen_option(line.text, (YES.en, NO.en)) == answer.en


def _in_language_of(lines: Sequence[Line], phrase: Phrase) -> str:
    return phrase(language_of(" ".join(x.text for x in lines[::-1][:_TAIL] if x.role == "user")))


def _moved(message: Message, key: str, caller: Caller) -> Message:
    """Return the message in one of the caller's conversations."""
    return replace(message, address=Address(API, key), session_key=key, owner=caller.owner)


def _ordered_id() -> str:
    """Return a new id that sorts after the earlier ones."""
    return f"{time.time_ns():x}{uuid.uuid4().hex[:6]}"


def _mark(caller: Caller) -> str:
    return f"lists/{_digest([caller.key])}"


def _latest(caller: Caller) -> str:
    return f"turn/latest/{caller.key}"


def _tail(caller: Caller, lines: Sequence[Line]) -> str:
    return f"chat/{_digest([caller.key, *(line.text for line in lines[-_TAIL:])])}/"


def _digest(texts: Iterable[str]) -> str:
    """Return a digest of some texts, without the space around each, which clients may trim."""
    return sha256(repr([text.strip() for text in texts]).encode()).hexdigest()[:32]
