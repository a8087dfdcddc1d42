"""Making changes to a conversation, within the turn that holds it.

Each function returns a sentence for the person. One that cannot make its change as asked raises
ConversationError with the cause ``invalid``, and one that asks pi may raise AgentError.
"""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from difflib import get_close_matches

from ...core import ConversationError, Language, Message
from ...core.changes import Change
from ..config.snapshot import ConfigSnapshot
from ..pi.agents import ResolvedAgent
from ..pi.errors import NothingToCompact
from ..pi.interface import AgentSession
from ..queue.inbox import Inbox
from ..usage.tracker import SPENT, TurnUsage
from . import bash, phrases
from .held import HeldConversation

_MODELS_LISTED = 30


@dataclass(frozen=True, slots=True)
class TurnContext:
    """What a running turn began with. It stays the same until the turn ends."""

    message: Message
    language: Language
    config: ConfigSnapshot
    agent: ResolvedAgent
    conversation: HeldConversation
    usage: TurnUsage


async def apply(change: Change, turn: TurnContext, inbox: Inbox) -> str:
    match change.kind:
        case "stop" | "stop-all":
            return await inbox.stops.stop_conversation(
                turn.message, turn.language, drop_waiting=change.kind == "stop-all"
            )
        case "reset":
            await turn.conversation.start_session(turn.message.received_at)
            return phrases.NEW(turn.language)
        case "model":
            return await _set_model(turn, change.value.strip().lower())
        case "thinking":
            return await _set_thinking(turn, change.value.strip().lower())
        case "compact":
            return await _compact(turn, change.value)
        case "attach":
            await turn.conversation.attach(turn.config, turn.agent, turn.message.id)
            return phrases.ATTACHED(turn.language)
        case "detach":  # Any turn takes in what was said there, before it gets this far.
            return phrases.DETACHED(turn.language)
        case "bash":
            bash.check(change.value, turn.agent, turn.language)
            async with _session(turn) as session:
                await turn.conversation.before_effects()
                return await bash.run(change.value, session, turn.config, turn.language)


async def _set_model(turn: TurnContext, wanted: str) -> str:
    names, default = await available_models(turn)
    if wanted == "default":
        turn.conversation.set_model(None)
        turn.conversation.note_window(default, names.get(default, 0))
        return phrases.MODEL_SET(turn.language, model=default)
    exact = [name for name in names if wanted in (name.lower(), name.lower().partition("/")[2])]
    matches = exact or [name for name in names if wanted in name.lower()]
    if len(matches) != 1 or not wanted:
        near = matches or get_close_matches(wanted[:200], names, n=5, cutoff=0.4) or [*names]
        listed = ", ".join(f"`{name}`" for name in near[:_MODELS_LISTED])
        raise ConversationError("invalid", phrases.WHICH_MODEL(turn.language, names=listed))
    turn.conversation.set_model(matches[0])
    turn.conversation.note_window(matches[0], names[matches[0]])
    return phrases.MODEL_SET(turn.language, model=matches[0])


async def available_models(turn: TurnContext) -> tuple[dict[str, int], str]:
    """Return the models that pi has credentials for, with their windows, and the default."""
    # Opened without the conversation's own choice, which may no longer be available.
    async with _session(turn, default_model=True) as session:
        return await session.models(), session.default_model


async def _set_thinking(turn: TurnContext, level: str) -> str:
    async with _session(turn) as session:
        current, levels = await session.thinking_levels()
    if level not in (*levels, "default"):
        offer = phrases.THINKING_LEVELS(turn.language, level=current, levels=", ".join(levels))
        raise ConversationError("invalid", offer)
    turn.conversation.set_thinking(None if level == "default" else level)
    return phrases.THINKING_SET(turn.language, level=level)


async def _compact(turn: TurnContext, instructions: str) -> str:
    if not await turn.usage.within_budget(turn.language):
        raise ConversationError("failed", SPENT(turn.language))
    async with _session(turn) as session:
        try:
            done = await session.compact(instructions)
        except NothingToCompact:
            return phrases.NOTHING_TO_COMPACT(turn.language)
        turn.usage.add(session.model, done.usage)
    turn.conversation.forget_unfinished_turn()
    return phrases.COMPACTED(turn.language, before=done.before, after=done.after)


@asynccontextmanager
async def _session(
    turn: TurnContext, *, default_model: bool = False
) -> AsyncIterator[AgentSession]:
    conversation, channel = turn.conversation, turn.message.address.channel
    try:
        yield await conversation.open(turn.config, turn.agent, channel, default_model=default_model)
    finally:
        await conversation.close()
