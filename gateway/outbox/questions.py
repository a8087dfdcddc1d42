"""The questions that are waiting for a person, at most one in each chat."""

import secrets
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Any

import anyio

from ...core import Address, Button, Channel, Language, Message, Phrase, Press
from ...core.language import language_of
from ...core.questions import chosen_option, is_no_with_reason, is_refusal, is_vague_answer
from ...core.quotes import has_quoted, replied_words
from ..base.peers import Peers
from ..base.tasks import Signal
from .buttons import is_press

_EXPIRED = "This question is closed. 这个问题已结束。"
NOT_YOURS = Phrase("This is not for you to answer.", "这个问题不由你来回答。")
_OWNERS_ONLY = Phrase("Only an owner can answer this.", "只有所有者可以回答这个问题。")
_AMBIGUOUS = Phrase(
    "That may have been meant for an earlier question. Please answer the latest one again.",
    "这条回答可能是针对之前的问题。请重新回答最新的问题。",
)
_TOO_LATE = Phrase(
    "This question is closed, so your message has gone nowhere. Send it again if it is for the "
    "agent.",
    "这个问题已结束，你的消息没有被处理。如果是给助手的，请再发一次。",
)
_BE_PLAIN = Phrase(
    "The question is still open. Answer with one of these: {options}.",
    "这个问题仍在等待回答。请回复其中之一：{options}。",
)
_NOT_AN_ANSWER = Phrase(
    "The question above is still open, because that was taken as an ordinary message. Answer yes "
    "or no. To refuse with a reason, type “no, …”.",
    "刚才那条被当作普通消息，上面的问题仍在等待回答。请回复“是”或“否”。"
    "拒绝并说明原因，请回复“不，……”。",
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
    """Who may answer besides the owners. None makes it an approval."""
    requester: str | None = None
    """The sender whose own turn asks for the approval in this chat, if it is an owner's."""
    posted_at: float = 0.0
    shown: str = ""
    """Its text, once that has arrived."""
    order: int = 0
    """What ``Channel.order_of`` says of its message."""
    on_answer: Callable[[str], object] = lambda answer: None
    answer: str | None = None
    """An option or, where words are taken, the words."""
    follows_lapsed: bool = False
    """The question before it has just gone unanswered."""
    was_reminded: bool = False
    """An owner has been told that their words were no answer to it."""
    closed: anyio.Event = field(default_factory=anyio.Event)
    id: str = field(default_factory=lambda: secrets.token_hex(8))

    @property
    def is_approval(self) -> bool:
        return self.addressee is None

    @property
    def buttons(self) -> tuple[Button, ...]:
        labels = (each[:_LONGEST_LABEL].strip() or "…" for each in self.options)
        return tuple(Button(label, f"{self.id}:{n}") for n, label in enumerate(labels))

    def settle(self, answer: str, sender: str, *, owner: bool) -> str:
        """Close the question with an answer. Return why the answer does not count, or nothing."""
        if self.closed.is_set():
            return _EXPIRED
        if not owner and sender != self.addressee:
            return (_OWNERS_ONLY if self.is_approval else NOT_YOURS)(self.language)
        self.answer = answer
        self.closed.set()
        self.on_answer(answer)
        return ""

    def settle_typed(self, answer: str, message: Message, order: int) -> str:
        """Do as ``settle``, unless the typed answer may have been meant for an earlier question."""
        if self.is_approval and not message.owner:  # Or they would use up the owner's warning.
            return _OWNERS_ONLY(self.language)
        if self.is_approval and answer not in self.options:
            if is_vague_answer(answer):
                return _BE_PLAIN(self.language, options=" / ".join(self.options))
        # Words only ever refuse, which is safe whatever they were meant for.
        elif self._may_be_for_another(message, order):
            self.follows_lapsed = False
            return _AMBIGUOUS(self.language)
        return self.settle(answer, message.sender, owner=message.owner)

    def takes_words_of(self, message: Message) -> bool:
        """Return whether a message that names no option is an owner's answer to this approval."""
        if not (self.is_approval and message.owner) or message.images or message.partial:
            return False
        if not self._quotes_nothing_else(message) or message.text.lstrip().startswith("/"):
            return False
        if is_no_with_reason(message.text) or replied_words(message):
            return True
        # Anything else may be for the group, for the owner's own agent, or a program's next job.
        return message.sender == self.requester and message.interactive and not message.group

    def _may_be_for_another(self, message: Message, order: int) -> bool:
        was_sent_before = message.received_at < self.posted_at or 0 < order < self.order
        return self.follows_lapsed or was_sent_before or not self._quotes_nothing_else(message)

    def _quotes_nothing_else(self, message: Message) -> bool:
        return _letters(replied_words(message)) in _letters(self.shown)


def _letters(text: str) -> str:
    """Return what a quotation keeps of a text, whatever the platform did to its markup."""
    return "".join(filter(str.isalnum, text))


class Questions:
    """The open questions of this daemon's turns, and copies of the other daemons'.

    A chat has at most one open question, so that a typed answer can mean only one thing.
    """

    def __init__(self, peers: Peers) -> None:
        self._peers = peers
        self.node = peers.node
        self._freed = Signal()
        self._open: dict[Address, Question] = {}
        self._lapsed: dict[Address, tuple[float, bool]] = {}
        """When a chat's last question went unanswered, and whether it was an approval."""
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
        origin = question.requester, question.posted_at, question.order
        try:
            while not question.closed.is_set():
                self._peers.publish("question", [*facts, shown, question.follows_lapsed, *origin])
                with anyio.move_on_after(_REPEAT_SECONDS):
                    await question.closed.wait()
        finally:
            self._peers.publish("answer", [question.id, None])

    def _copy(self, payload: list[Any]) -> None:
        id, to, options, language, addressee, shown, follows_lapsed, *origin = payload
        copy = Question(Address.parse(to), tuple(options), language, addressee, shown=shown, id=id)
        copy.follows_lapsed = follows_lapsed
        if origin:  # An older daemon does not send it.
            copy.requester, copy.posted_at, copy.order = origin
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
                self._freed.notify()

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
        """Make this the chat's open question for the block, once the earlier one's has ended."""
        while question.to in self._open or self.at(question.to):
            with anyio.move_on_after(_REPEAT_SECONDS):  # A dead daemon's question just expires.
                await self._freed.wait()
        oldest = anyio.current_time() - _LATE_SECONDS
        self._lapsed = {to: lapse for to, lapse in self._lapsed.items() if lapse[0] > oldest}
        lapse = self._lapsed.get(question.to)
        question.follows_lapsed = lapse is not None and (lapse[1] or question.is_approval)
        self._open[question.to] = question
        try:
            yield
        finally:
            question.closed.set()
            if question.answer is not None:
                self._lapsed.pop(question.to, None)
            elif question.posted_at:
                self._lapsed[question.to] = anyio.current_time(), question.is_approval
            del self._open[question.to]
            self._freed.notify()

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

    def answer(self, message: Message, channel: Channel | None) -> str:
        """Answer with a typed message. Return why it does not count, or nothing."""
        if found := self.answered_by(message):
            order = channel.order_of(message.platform_id) if channel else 0
            return found[0].settle_typed(found[1], message, order)
        return _TOO_LATE(language_of(message.text))

    def reminder_for(self, message: Message) -> str:
        """Return a notice, once for each approval, if an owner's words only look like an answer."""
        question, text = self.at(message.address), message.text
        if not question or question.was_reminded or not question.is_approval:
            return ""
        if not message.owner or is_press(message):
            return ""
        seems_so = is_refusal(text) or (is_vague_answer(text) and not message.group)
        question.was_reminded = seems_so and not self.answered_by(message)
        return _NOT_AN_ANSWER(question.language) if question.was_reminded else ""

    def answered_by(self, message: Message) -> tuple[Question, str] | None:
        """Return the question that a typed message answers and the answer, if it is one."""
        question = self.at(message.address)
        if (
            not question
            or message.attachments
            or message.background
            or is_press(message)  # Its text, such as “Yes”, answers what offered that button.
            or has_quoted(message, "forward")
        ):
            return None
        if question.options:
            option = chosen_option(message.text, question.options)
            if option is None and question.takes_words_of(message):
                return question, message.text
            return None if option is None else (question, option)
        return (question, message.text) if message.sender == question.addressee else None
