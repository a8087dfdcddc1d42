"""The questions that are waiting for a person, at most one in each chat."""

import secrets
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Any

import anyio

from ...core import Address, Button, Language, Message, Phrase, Press
from ...core.questions import chosen_option
from ...core.quotes import has_quoted, replied_words
from ..base.peers import Peers

_EXPIRED = "This question is closed. 这个问题已结束。"
NOT_YOURS = Phrase("This is not for you to answer.", "这个问题不由你来回答。")
_OWNERS_ONLY = Phrase("Only an owner can answer this.", "只有所有者可以回答这个问题。")
_AMBIGUOUS = Phrase(
    "That may have been meant for an earlier question. Please answer the latest one again.",
    "这条回答可能是针对之前的问题。请重新回答最新的问题。",
)
_LONGEST_LABEL = 60
_LATE_SECONDS = 120
_REPEAT_SECONDS = 2


@dataclass(eq=False)
class Question:
    """A question to a person. It is closed by its first valid answer, a timeout or a stop."""

    to: Address
    options: tuple[str, ...]
    """Empty when any text will do."""
    language: Language
    addressee: str | None
    """Who may answer besides the owners."""
    shown: str = ""
    """Its text, once that has arrived."""
    on_answer: Callable[[str], object] = lambda answer: None
    answer: str | None = None
    follows_lapsed: bool = False
    """The question before it has just gone unanswered."""
    closed: anyio.Event = field(default_factory=anyio.Event)
    id: str = field(default_factory=lambda: secrets.token_hex(8))

    @property
    def buttons(self) -> tuple[Button, ...]:
        labels = (each[:_LONGEST_LABEL].strip() or "…" for each in self.options)
        return tuple(Button(label, f"{self.id}:{n}") for n, label in enumerate(labels))

    def settle(self, answer: str, sender: str, *, owner: bool) -> str:
        """Close the question with an answer. Return why the answer does not count, or nothing."""
        if self.closed.is_set():
            return _EXPIRED
        if not owner and sender != self.addressee:
            return (_OWNERS_ONLY if self.addressee is None else NOT_YOURS)(self.language)
        self.answer = answer
        self.closed.set()
        self.on_answer(answer)
        return ""

    def settle_typed(self, answer: str, message: Message) -> str:
        """Do as ``settle``, unless the typed answer may have been meant for an earlier question."""
        if self.follows_lapsed or _letters(replied_words(message)) not in _letters(self.shown):
            self.follows_lapsed = False
            return _AMBIGUOUS(self.language)
        return self.settle(answer, message.sender, owner=message.owner)


def _letters(text: str) -> str:
    """Return what a quotation keeps of a text, whatever the platform did to its markup."""
    return "".join(filter(str.isalnum, text))


class Questions:
    """The open questions of this daemon's turns, and copies of the other daemons'.

    A chat has at most one open question, so that a typed answer can mean only one thing.
    """

    def __init__(self, peers: Peers) -> None:
        self._peers = peers
        self._open: dict[Address, Question] = {}
        self._lapsed: dict[Address, float] = {}
        self._elsewhere: dict[Address, tuple[Question, float]] = {}
        """Copies of other daemons' questions, since the answer may come in here."""
        peers.subscribe("question", self._copy)
        peers.subscribe("answer", self._take_answer)

    async def wait_for_answer(self, question: Question, shown: str) -> None:
        """Wait for the answer to a question that has arrived."""
        question.shown = shown
        facts = (
            question.id,
            str(question.to),
            question.options,
            question.language,
            question.addressee,
        )
        try:
            while not question.closed.is_set():
                self._peers.publish("question", [*facts, shown, question.follows_lapsed])
                with anyio.move_on_after(_REPEAT_SECONDS):
                    await question.closed.wait()
        finally:
            self._peers.publish("answer", [question.id, None])

    def _copy(self, payload: list[Any]) -> None:
        id, to, options, language, addressee, shown, follows_lapsed = payload
        copy = Question(Address.parse(to), tuple(options), language, addressee, shown=shown, id=id)
        copy.follows_lapsed = follows_lapsed
        copy.on_answer = lambda answer: self._peers.publish("answer", [id, answer])
        known = self._known().get(copy.to)
        kept = known if known and known.id == id and not known.closed.is_set() else copy
        self._elsewhere[copy.to] = kept, anyio.current_time() + 3 * _REPEAT_SECONDS

    def _take_answer(self, payload: list[Any]) -> None:
        id, answer = payload
        for question in self._known().values():
            if question.id == id and not question.closed.is_set():
                question.answer = answer
                question.closed.set()

    def _known(self) -> Mapping[Address, Question]:
        if not self._elsewhere:
            return self._open
        self._elsewhere = {
            to: each for to, each in self._elsewhere.items() if each[1] > anyio.current_time()
        }
        return {to: question for to, (question, _) in self._elsewhere.items()} | self._open

    def at(self, chat: Address) -> Question | None:
        """Return the question that is open in a chat and has arrived there."""
        question = self._known().get(chat)
        return question if question and question.shown and not question.closed.is_set() else None

    @asynccontextmanager
    async def opened(self, question: Question) -> AsyncIterator[None]:
        """Make this the chat's open question for the block, once its earlier one has closed."""
        while (earlier := self._open.get(question.to)) and not earlier.closed.is_set():
            await earlier.closed.wait()
        now = anyio.current_time()
        self._lapsed = {to: at for to, at in self._lapsed.items() if now - at < _LATE_SECONDS}
        question.follows_lapsed = self._lapsed.pop(question.to, None) is not None
        self._open[question.to] = question
        try:
            yield
        finally:
            question.closed.set()
            if question.answer is None and question.addressee is None:
                self._lapsed[question.to] = anyio.current_time()
            if self._open.get(question.to) is question:
                del self._open[question.to]

    def press(self, press: Press, *, owner: bool) -> str:
        """Answer with a button. Return why the press does not count, or nothing."""
        sender = press.sender
        for question in self._known().values():
            to, at = question.to, sender.address
            here = (to.origin, to.chat) == (at.origin, at.chat)
            for button, option in zip(question.buttons, question.options, strict=True):
                if here and button.value == press.value:
                    return question.settle(option, sender.id, owner=owner)
        return _EXPIRED

    def answer(self, message: Message) -> str:
        """Answer with a typed message. Return why it does not count, or nothing."""
        found = self.answered_by(message)
        return found[0].settle_typed(found[1], message) if found else _EXPIRED

    def answered_by(self, message: Message) -> tuple[Question, str] | None:
        """Return the question that a typed message answers and the answer, if it is one."""
        question = self.at(message.address)
        if (
            not question
            or message.attachments
            or message.background
            or has_quoted(message, "forward")
        ):
            return None
        if question.options:
            option = chosen_option(message.text, question.options)
            return None if option is None else (question, option)
        return (question, message.text) if message.sender == question.addressee else None
