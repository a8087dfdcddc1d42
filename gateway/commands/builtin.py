"""The chat commands that every channel has. They are of the same type as plugins' commands."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from time import monotonic

from ...core import ChatCommand, ConversationError, Message, Phrase, ToAgent, Turn, Usage
from ...core.changes import Change
from ...core.config.schema import GatewayConfig
from ...core.conversation import Retry
from ...core.quotes import has_quoted
from ...core.routing import split_command
from ..access.owners import OWNERS_ONLY
from ..conversations.changes import TurnContext, list_models
from ..conversations.service import ConversationService
from ..queue.inbox import Inbox
from ..store import Store
from ..usage.tracker import UsageTracker
from . import phrases

_CONTINUE = (
    "Your work on this request of mine was cut short. Check what is already done before you repeat "
    "any step, then finish it."
)

_Run = Callable[[TurnContext, str], Awaitable[str | ToAgent]]


class BuiltInCommands:
    """Each command is a method that takes the running turn and the text after its name."""

    def __init__(
        self, store: Store, inbox: Inbox, conversations: ConversationService, usage: UsageTracker
    ) -> None:
        self._store = store
        self._inbox = inbox
        self._conversations = conversations
        self._tracker = usage
        self._started = monotonic()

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
        if settings.roles.names:
            commands.append(self._command("role", phrases.HELP_ROLE, self._role))
        return commands

    def _command(
        self, name: str, help: Phrase, method: _Run, *, immediate: bool = False
    ) -> ChatCommand:
        async def run(view: Turn, argument: str) -> str | ToAgent:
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
        return "\n".join(
            f"- /{name}: {each.help(turn.language) if isinstance(each.help, Phrase) else each.help}"
            for name, each in turn.config.listed_commands.items()
            if turn.message.owner or not each.owner_only
        )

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

    async def _model(self, turn: TurnContext, argument: str) -> str:
        if argument.lower() in ("", "list", "列表"):
            return await list_models(turn)
        if not turn.message.owner:
            return OWNERS_ONLY(turn.language)
        return await self._change(turn, Change("model", argument))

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
        name, words = split_command(original.text) or ("", "")
        if name == "new":
            original = replace(original, text=words)
        if not (unfinished.started_tool or unfinished.overtaken):
            await turn.conversation.rewind_unfinished_turn(unfinished)
            return Retry(original.text, request=original, continues=False)
        request = replace(original, text=_CONTINUE, quote=original.text, overheard=())
        if unfinished.started_tool:  # Then the agent has seen the files already.
            request = replace(request, images=(), attachments=())
        return Retry(request.text, request=request, continues=True)

    async def _status(self, turn: TurnContext) -> str:
        entries = await self._inbox.entries(turn.message.session_key)
        waiting = [each for each in entries if each.position or not each.running]
        position = entries[0].position if entries else None
        others = await self._other_agents_at_work(turn)
        state = phrases.WORKING if others or len(waiting) < len(entries) else phrases.IDLE
        model = turn.conversation.state.model or self._conversations.usual_model(turn.agent)
        hours, minutes = divmod(int(monotonic() - self._started) // 60, 60)
        status = phrases.STATUS(
            turn.language,
            state=(phrases.IN_LINE if position else state)(turn.language, position=position),
            waiting=len(waiting),
            model=model or "-",
            layers=", ".join(turn.agent.launch(turn.message.address.channel).layers),
            hours=hours,
            minutes=minutes,
        )
        return "\n".join([status, *(phrases.AT_WORK(turn.language, agent=id) for id in others)])

    async def _other_agents_at_work(self, turn: TurnContext) -> list[str]:
        """Return the agents that are answering in this chat, each in a conversation of its own."""
        if not turn.config.settings.agents.entries:
            return []
        here = (
            each for each in await self._inbox.running() if each.address == turn.message.address
        )
        agents = {each.agent for each in here if not (each.background or each.delegated_by)}
        return sorted(agents - {turn.message.agent})

    async def _usage(self, turn: TurnContext) -> str:
        language, message = turn.language, turn.message
        lines = [phrases.USAGE(language, used=await self._store.usage(message.session_key))]
        if message.owner:
            today = await self._store.spending("agent", self._tracker.day())
            lines.append(phrases.USAGE_TODAY(language, used=sum(today.values(), Usage())))
            if turn.config.settings.agents.entries:
                by_agent = {message.agent: Usage()} | today
                lines += [phrases.USAGE_OF(language, name=n, used=u) for n, u in by_agent.items()]
        return "\n".join(lines)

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
