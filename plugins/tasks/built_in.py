"""The task types that are always there: send a message, post, and hand to the agent."""

from difflib import get_close_matches
from typing import Any

from pydantic import BaseModel, Field

from ...core import (
    Address,
    Language,
    PluginContext,
    TaskFailed,
    TaskType,
    ToAgent,
    Turn,
    escaped,
    fenced,
)
from . import phrases
from .fast_format import FEED_NAMES, folded
from .settings import TaskSettings

SEND, POST = "message", "post"


class QueuedNote(str):
    """What a task returns when its text is stored for delivery and has not been sent yet."""


class Send(BaseModel):
    """The arguments of a task that sends a message to a contact."""

    contact: str = Field(min_length=1)
    message: str = Field(pattern=r"\S")


class Post(BaseModel):
    """The arguments of a task that publishes a text on the feed."""

    text: str = Field(pattern=r"\S")


class NoArguments(BaseModel):
    """The arguments of the task that hands the input to the agent unchanged."""


class BuiltInTasks:
    """Describes and runs the built-in task types."""

    def __init__(self, context: PluginContext, settings: TaskSettings) -> None:
        self._context = context
        self._settings = settings

    def types(self) -> list[TaskType[Any]]:
        names = ", ".join(self._settings.contacts) or "none"
        return [
            TaskType(
                name=SEND,
                description=f"Send a message to one contact. The contacts: {names}.",
                arguments=Send,
                describe=self._describe_send,
                run=self._send,
            ),
            TaskType(
                name=POST,
                description="Publish a text on the person's feed (朋友圈).",
                arguments=Post,
                describe=lambda post, language: (
                    f"{phrases.WILL_POST(language)}\n{fenced(post.text)}"
                ),
                run=self._post,
                named_by=(*FEED_NAMES, "publish", "feed", "发布"),
            ),
            TaskType(
                name="agent",
                description="Any other clear request or question, for an assistant to do now.",
                arguments=NoArguments,
                describe=lambda _, language: phrases.WILL_ASK(language),
                run=_hand_over,
            ),
        ]

    def _describe_send(self, send: Send, language: Language) -> str:
        name = escaped(self._resolve_contact(send.contact, language))
        return f"{phrases.WILL_SEND(language, name=name)}\n{fenced(send.message)}"

    async def _send(self, turn: Turn, send: Send) -> str:
        name = self._resolve_contact(send.contact, turn.language)
        done = phrases.SENT(turn.language, name=escaped(name))
        return await self._deliver(turn, self._settings.contacts[name], send.message) or done

    async def _post(self, turn: Turn, post: Post) -> str:
        if not self._settings.feed:
            raise TaskFailed(phrases.NO_FEED(turn.language))
        note = await self._deliver(turn, self._settings.feed, post.text)
        return note or phrases.POSTED(turn.language)

    async def _deliver(self, turn: Turn, to: str, text: str) -> str | None:
        """Send a text, and return a note if it is only queued.

        Raise TaskFailed if it is refused.
        """
        state = await self._context.say(turn, text, to=Address.parse(to), markdown=False)
        if state == "failed":
            raise TaskFailed(phrases.UNDELIVERED(turn.language, to=to))
        return QueuedNote(phrases.QUEUED(turn.language, to=to)) if state == "queued" else None

    def _resolve_contact(self, typed: str, language: Language) -> str:
        """Return a contact's configured name. Raise TaskFailed, with suggestions, if unknown."""
        if name := self._settings.contact(typed):
            return name
        names = {folded(name): name for name in self._settings.contacts}
        near = [
            escaped(names[each])
            for each in get_close_matches(folded(typed[:100]), names, cutoff=0.5)
        ]
        hint = (
            phrases.NEAR(language, names=", ".join(near))
            if near
            else phrases.ADD_CONTACTS(language)
        )
        raise TaskFailed(f"{phrases.UNKNOWN_CONTACT(language, name=escaped(typed[:100]))} {hint}")


async def _hand_over(turn: Turn, _: NoArguments) -> ToAgent:
    return ToAgent(turn.message.text)
