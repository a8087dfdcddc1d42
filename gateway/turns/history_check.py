"""Finding out whether a provider refuses a history itself, or only the message that followed it."""

from contextlib import aclosing

from ...core import wire
from ...core.provider_errors import ProviderError
from ..pi.errors import ModelFailed
from ..pi.interface import AgentSession, ExtensionDialog, ToolAnswer, ToolGate, ToolRequest
from .state import TurnState

_CHECK = "This is a check of the connection. Say OK, and use no tool."


async def error_without_message(turn: TurnState, session: AgentSession) -> ProviderError | None:
    """Ask the model something harmless, and return the error if even that fails.

    Nobody sees the answer, and no tool runs. The caller has to rewind the history afterwards.
    """
    error = None
    await session.prompt(_CHECK, ())
    try:
        with turn.control.on_stop(session.abort):
            async with aclosing(session.events()) as events:
                async for event in events:
                    match event:
                        case wire.AssistantMessage():
                            turn.usage.add(event.model, event.usage)
                            error = ProviderError.read(event.error) if event.failed else None
                            if not event.failed:
                                session.abort()
                        case wire.CompactionEnd(_, usage):
                            turn.usage.add(session.model, usage)
                        case ToolGate() | ToolRequest():
                            await session.answer_tool(event, ToolAnswer(error="Use no tool."))
                        case ExtensionDialog():
                            await session.answer_dialog(event, None)
    except ModelFailed as failure:
        return failure.error
    return error
