"""Deciding whose command a message that begins with a slash is, or whether it is a typo."""

from collections.abc import Sequence
from dataclasses import replace

import anyio

from ...core import ChatCommand, Handler, Message, Phrase, Refused, ToAgent, escaped
from ...core.conversation import Retry
from ...core.endings import Ending
from ...core.messages import API
from ...core.pi_commands import QUALIFIER, PiCommand, as_typed, find_typed, meant, split_slashed
from ...core.routing import GATEWAY_QUALIFIER, split_qualified
from ..access.owners import OWNERS_ONLY
from ..base.errors import TurnAbandoned
from ..base.retry import retry_while_unavailable
from ..config.command_catalog import CommandCatalog, may_use
from ..pi.errors import AgentError
from ..queue.inbox import REQUEUED, Inbox
from ..store import Store
from .outcome import TurnOutcome
from .state import TurnState

_WAIT_SECONDS = 15
# A project may be what breaks pi, so the command that leaves it has to work then.
_RUNS_WHILE_PI_FAILS = "project"
_NOT_KNOWN = Phrase(
    "Nothing was run, because you may have a {name} of your own, and pi has not listed its "
    "commands: {cause}\n\nTry again, or send {qualified} for the gateway's.",
    "没有运行任何命令，因为你可能有自己的 {name}，而 pi 没有列出它的命令：{cause}\n\n"
    "请重试，或者发送 {qualified} 使用网关的命令。",
)
_TOO_SLOW = Phrase("it took over {seconds} s.", "耗时超过 {seconds} 秒。")
_NO_SUCH = Phrase("There is no command {name}.", "没有 {name} 这个命令。")
_MEANT = Phrase("Did you mean {names}?", "你是想用 {names} 吗？")
_OR = Phrase(" or ", " 或 ")
_OTHERWISE = Phrase(
    "/help lists the commands. To say this to the agent, put any word before it.",
    "/help 会列出所有命令。如果是想对助手说，请在前面随便加一个词。",
)


class CommandRouter:
    """Finds the command of pi's that a turn is for, and notes it in the turn's state.

    Guests have none, so a slash of theirs reaches the agent as text.
    """

    def __init__(self, catalog: CommandCatalog, store: Store, inbox: Inbox) -> None:
        self._catalog = catalog
        self._store = store
        self._inbox = inbox

    async def in_place_of(
        self, turn: TurnState, ours: ChatCommand
    ) -> TurnOutcome | ToAgent | Handler | None:
        """Return what becomes of a turn if its command gives way to the user's, or else None."""
        theirs = await self._taker(turn, turn.message, ours)
        if theirs is None or isinstance(theirs, TurnOutcome) or turn.queue:
            return theirs
        return await self._queue_again(turn)

    async def to_repeat(
        self, turn: TurnState, asked: ToAgent
    ) -> tuple[ChatCommand, str] | TurnOutcome | ToAgent:
        """Return the gateway's command that /retry has taken up, such as /bash, if it is one."""
        original = asked.unprompted if isinstance(asked, Retry) else None
        if not (original and original.owner and (found := turn.config.find_command(original.text))):
            return asked
        command = found[0]
        if turn.config.qualified.get(command.name) is not command or command.immediate:
            return asked
        if theirs := await self._taker(turn, original, command):
            return theirs if isinstance(theirs, TurnOutcome) else asked
        if turn.message.owner:
            turn.note_request(original)
        return found

    async def route(self, turn: TurnState, asked: ToAgent) -> TurnOutcome | ToAgent:
        """Return what the agent is asked, or an answer that takes no model call."""
        message = turn.message
        request = _original_of(asked) if isinstance(asked, Retry) else message
        text = request.text if isinstance(asked, Retry) else asked.text
        # What a plugin has made of the sender's words may come from anywhere.
        if not ((slashed := split_slashed(text)) and request.text.endswith(text)):
            return asked
        name, argument = slashed
        if not turn.config.leaves_to_pi(name):
            return asked
        try:
            commands = await self._commands(turn, request, name)
        except AgentError:
            turn.note_request(request)
            raise
        if turn.control.ending:
            return asked
        if not (command := find_typed(commands, name)):
            is_typed = asked.text == message.text and not message.background
            return (is_typed and _hint(turn, name, argument, commands)) or asked
        if not (may_use(message, command) and may_use(request, command)):
            return turn.answer(OWNERS_ONLY(turn.language))
        # A refused message is found in the history by its words, which a template does not keep.
        await retry_while_unavailable(self._store.check_hold, message)
        turn.note_pi_command(command)
        if isinstance(asked, Retry) and asked.continues:
            unfinished = turn.conversation.state.unfinished
            if command.kind == "extension" or not (unfinished and unfinished.started_tool):
                return replace(asked, text=text, request=request)
        return asked

    async def _taker(
        self, turn: TurnState, message: Message, ours: ChatCommand
    ) -> TurnOutcome | ToAgent | Handler | None:
        """Return the plugin's handler or the text for pi that a command gives way to, if any.

        If pi cannot tell, this returns a refusal, since ours may do what the user never asked for.
        """
        if ours.name not in turn.config.yielding or split_qualified(message.text):
            return None
        hooks = turn.config.hooks
        if turn.policy.claimable and (handler := await hooks.claim(message, only_outside=True)):
            return handler
        if message.guest:
            return None
        try:
            with turn.control.until_stopped(), anyio.fail_after(_WAIT_SECONDS):
                if await self._catalog.has_command(turn.agent, ours.name):
                    return ToAgent(message.text)
        except TimeoutError:
            return _not_known(turn, ours, _TOO_SLOW(turn.language, seconds=_WAIT_SECONDS))
        except AgentError as error:
            if ours.name != _RUNS_WHILE_PI_FAILS:
                return _not_known(turn, ours, escaped(turn.failure(error).cause or ""))
        return None

    async def _commands(self, turn: TurnState, request: Message, name: str) -> list[PiCommand]:
        found: Sequence[PiCommand] = ()
        if not (turn.message.guest or request.guest):
            with turn.control.until_stopped():
                found = await self._catalog.commands(turn.agent)
                if not find_typed(found, name):
                    found = await self._catalog.commands(turn.agent, fresh=True)
        # Nobody would be there to see the notices of an extension's command, or to answer it.
        return [each for each in found if each.kind != "extension" or not request.background]

    async def _queue_again(self, turn: TurnState) -> TurnOutcome:
        """Pass a message on to the queue, which it skipped because our command is immediate."""
        message = turn.message
        try:
            feed = await self._inbox.accept(replace(message, id=message.id + REQUEUED))
        except Refused as refusal:
            return turn.answer(str(refusal))
        if message.address.channel != API:
            return TurnOutcome()
        with turn.control.external_wait():  # A program looks for the answer under its own id.
            result = await feed.ended()
        if result is None:
            raise TurnAbandoned
        if result.outcome not in ("answered", "silent"):
            return TurnOutcome(
                ending=turn.failure(result.error) if result.error else Ending("stopped")
            )
        return turn.answer("\n\n".join(result.messages))


def _not_known(turn: TurnState, ours: ChatCommand, cause: str) -> TurnOutcome:
    if ours.owner_only and not turn.message.owner:
        return turn.answer(OWNERS_ONLY(turn.language))
    prefix = turn.config.command_prefix(turn.message.address)
    name, qualified = (f"`{prefix}{each}{ours.name}`" for each in ("", GATEWAY_QUALIFIER))
    return turn.answer(_NOT_KNOWN(turn.language, name=name, cause=cause, qualified=qualified))


def _original_of(retry: Retry) -> Message:
    """Return the message that /retry has taken up. One that is only continued is its quote."""
    request = retry.request
    return replace(request, text=request.quote, quote="") if retry.continues else request


def _hint(
    turn: TurnState, name: str, argument: str, commands: Sequence[PiCommand]
) -> TurnOutcome | None:
    config, message, language = turn.config, turn.message, turn.language
    if name.lower() in config.settings.agents.by_id:
        return None
    ours = [n for n, each in config.listed_commands.items() if message.owner or not each.owner_only]
    theirs = [config.name_for_pi(each.name) for each in commands if may_use(message, each)]
    near = meant(name, argument, [*theirs, *ours])
    if not (near or name.startswith(("skill:", QUALIFIER, GATEWAY_QUALIFIER))):
        return None
    prefix = config.command_prefix(message.address)
    sentences = [_NO_SUCH(language, name=f"`{prefix}{name}`")]
    if near:
        names = _OR(language).join(as_typed(each, prefix) for each in near)
        sentences.append(_MEANT(language, names=names))
    return turn.answer("\n".join([*sentences, _OTHERWISE(language)]))
