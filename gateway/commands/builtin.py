"""The chat commands that every channel has. They are of the same type as plugins' commands."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial
from typing import Any

from ...core import ChatCommand, ConversationError, Message, Phrase, ToAgent, Turn
from ...core.changes import Change
from ...core.choices import Choices
from ...core.config.schema import GatewayConfig
from ...core.conversation import Retry
from ...core.quotes import has_quoted
from ..access.owners import OWNERS_ONLY
from ..config.command_catalog import CommandCatalog
from ..conversations.changes import TurnContext
from ..conversations.service import ConversationService
from ..queue.inbox import Inbox
from ..store import Store
from ..usage.tracker import UsageTracker
from . import models, phrases
from .approvals import APPROVALS_HELP, ApprovalsCommand
from .command_list import list_commands
from .status import StatusCommand
from .usage import describe_usage

_CONTINUE = (
    "Your work on this request of mine was cut short. Check what is already done before you repeat "
    "any step, then finish it."
)

_RECENT_DAYS = 30

_Run = Callable[[TurnContext, str], Awaitable[str | ToAgent | Choices]]


class BuiltInCommands:
    """Each command is a method that takes the running turn and the text after its name."""

    def __init__(
        self,
        store: Store,
        inbox: Inbox,
        conversations: ConversationService,
        usage: UsageTracker,
        catalog: CommandCatalog,
    ) -> None:
        self._catalog = catalog
        self._store = store
        self._conversations = conversations
        self._tracker = usage
        self._status = StatusCommand(store, inbox, conversations).run
        self._usage = partial(describe_usage, store, usage)

    def offered(self, settings: GatewayConfig) -> list[ChatCommand]:
        """Return the commands that a config has, in the order that /help lists them."""
        commands = [
            self._command("help", phrases.HELP_HELP, _without_words(self._help), immediate=True),
            self._command("new", phrases.HELP_NEW, self._new),
            self._command("stop", phrases.HELP_STOP, self._stop, immediate=True),
            self._command("retry", phrases.HELP_RETRY, self._retry),
            self._command(
                "status", phrases.HELP_STATUS, _without_words(self._status), immediate=True
            ),
            self._command("model", phrases.HELP_MODEL, self._model),
            self._command("think", phrases.HELP_THINK, self._think),
            self._command("compact", phrases.HELP_COMPACT, self._compact),
            self._command("usage", phrases.HELP_USAGE, _without_words(self._usage), immediate=True),
            self._command("start", phrases.HELP_START, _without_words(self._start), immediate=True),
        ]
        approvals = ApprovalsCommand(self._store).run
        command = self._command("approvals", APPROVALS_HELP, approvals, immediate=True)
        commands.append(replace(command, owner_only=True))
        if settings.roles.names:
            commands.append(self._command("role", phrases.HELP_ROLE, self._role))
        return commands

    def _command(
        self, name: str, help: Phrase, method: _Run, *, immediate: bool = False
    ) -> ChatCommand:
        async def run(view: Turn, argument: str) -> Any:  # Only ours may return Choices.
            turn = self._conversations.calling_turn
            assert turn, "a command runs within its turn"
            return await method(turn, argument)

        return ChatCommand(name=name, help=help, run=run, immediate=immediate)

    async def _change(self, turn: TurnContext, change: Change) -> str:
        try:
            return await self._conversations.change(turn.message.session_key, change)
        except ConversationError as declined:
            # It lists the choices, which in a chat is a proper answer.
            return _noting_unused(str(declined), change.value, turn)

    async def _start(self, turn: TurnContext) -> str:
        return phrases.GREETING(turn.language)

    async def _help(self, turn: TurnContext) -> str:
        return await list_commands(turn, self._catalog)

    async def _new(self, turn: TurnContext, argument: str) -> str | ToAgent:
        message = turn.message
        if not (argument or _carries_more(message)):
            return await self._change(turn, Change("reset"))
        # A turn that runs again after a crash may have stored its new session already.
        if turn.conversation.state.reset_at != message.received_at:
            await self._conversations.change(message.session_key, Change("reset"))
        return ToAgent(argument)

    async def _stop(self, turn: TurnContext, argument: str) -> str:
        change = Change.stop(argument)
        unused = argument if change.kind == "stop" else ""
        return _noting_unused(await self._change(turn, change), unused, turn)

    async def _model(self, turn: TurnContext, argument: str) -> str | Choices:
        if argument.lower() in ("", "list", "列表"):
            return await models.list_models(self._store, turn, self._tracker.day(_RECENT_DAYS))
        if not turn.message.owner:
            return OWNERS_ONLY(turn.language)
        wanted = argument.removeprefix(models.CURRENT_MARK).strip()
        try:
            return await self._conversations.change(
                turn.message.session_key, Change("model", wanted)
            )
        except ConversationError as declined:
            if options := await models.options_matching(turn, wanted):
                return Choices(str(declined), options)
            return _noting_unused(str(declined), wanted, turn)

    async def _think(self, turn: TurnContext, argument: str) -> str:
        if argument and not turn.message.owner:
            return OWNERS_ONLY(turn.language)
        return await self._change(turn, Change("thinking", argument))

    async def _compact(self, turn: TurnContext, argument: str) -> str:
        return await self._change(turn, Change("compact", argument))

    async def _retry(self, turn: TurnContext, argument: str) -> str | Retry:
        if argument or _carries_more(turn.message):  # They may be meant to change what is done.
            return phrases.RETRY_ALONE(turn.language)
        unfinished = turn.conversation.state.unfinished
        original = unfinished and await self._store.message(unfinished.message_id)
        if not unfinished or not original:
            return phrases.NOTHING_TO_RETRY(turn.language)
        unprompted = None if unfinished.reached_agent else original
        if (found := turn.config.find_command(original.text)) and found[0].name == "new":
            original = replace(original, text=found[1])
        if not (unfinished.started_tool or unfinished.overtaken):
            await turn.conversation.rewind_unfinished_turn(unfinished)
            return Retry(original.text, request=original, continues=False, unprompted=unprompted)
        request = replace(original, text=_CONTINUE, quote=original.text, overheard=())
        if unfinished.started_tool:  # Then the agent has seen the files already.
            request = replace(request, images=(), attachments=())
        return Retry(request.text, request=request, continues=True, unprompted=unprompted)

    async def _role(self, turn: TurnContext, argument: str) -> str:
        settings, message = turn.config.settings, turn.message
        choices, wanted = [*settings.roles.names, "default"], argument.removeprefix("set ").strip()
        if wanted not in choices:
            entry = settings.agents.by_id.get(message.agent)
            role = turn.conversation.state.role or message.role or (entry and entry.role)
            roles = phrases.ROLES(turn.language, role=role or "default", roles=", ".join(choices))
            return _noting_unused(roles, "" if wanted in ("list", "set") else wanted, turn)
        if not message.owner:
            return OWNERS_ONLY(turn.language)
        turn.conversation.set_role(None if wanted == "default" else wanted)
        return phrases.ROLE_SET(turn.language, role=wanted)


def _without_words(method: Callable[[TurnContext], Awaitable[str]]) -> _Run:
    """Wrap a command that takes no argument, so that it says so if it is given one."""

    async def run(turn: TurnContext, argument: str) -> str:
        return _noting_unused(await method(turn), argument, turn)

    return run


def _noting_unused(answer: str, words: str, turn: TurnContext) -> str:
    return f"{answer}\n\n{phrases.UNUSED_WORDS(turn.language)}" if words else answer


def _carries_more(message: Message) -> bool:
    return bool(message.attachments or message.images or has_quoted(message, "forward"))
