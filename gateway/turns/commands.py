"""The chat commands that every channel has."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import partial
from time import monotonic
from typing import Any

import anyio

from ...core import ChatCommand, Message, Phrase, ToAgent, Turn
from ...core.messages import API, Usage, well_formed
from ...core.routing import split_command
from ...core.wire import usage_of
from ..config.snapshot import ConfigSnapshot
from ..pi import history
from ..pi.worker import PiRefused
from ..plugin_host.hooks import invoke
from . import command_phrases as say
from . import phrases
from .agent import Stopped, ask_agent, borrowed_worker
from .endings import stopped
from .lane import Lane
from .turn import ActiveTurn, Ending

_MODELS_LISTED = 30
_CONTINUE = (
    "Your work on this request of mine was cut short. Check what is already done before you repeat "
    "any step, then finish it."
)


@dataclass(frozen=True)
class Command:
    """``run`` returns the answer, unless it has nothing to say or ends the turn itself."""

    help: str | Phrase
    run: Callable[[Lane, ActiveTurn, str], Awaitable[str | ToAgent | None]]
    immediate: bool = False
    owner_only: bool = False


def commands_of(setup: ConfigSnapshot) -> dict[str, Command]:
    added = {
        name: Command(each.help, partial(_from_plugin, each), each.immediate, each.owner_only)
        for name, each in setup.commands.items()
        if name not in _BUILT_IN
    }
    roles = {"role": Command(say.HELP_ROLE, _role)} if setup.settings.roles.names else {}
    return _BUILT_IN | roles | added


def find_command(setup: ConfigSnapshot, text: str) -> tuple[Command, str] | None:
    """Any other text that starts with a slash is meant for the agent."""
    name, argument = split_command(text) or ("", "")
    command = commands_of(setup).get(name) if name else None
    return (command, argument) if command else None


async def find_claim(setup: ConfigSnapshot, message: Message) -> tuple[Command, str] | None:
    """A plugin's handler for a message that is no command, in the shape of one."""
    hooks = setup.hooks.on(message.address.channel)
    if message.background:
        return None
    if (handler := await hooks.first("claim_message", message=message)) is None:
        return None

    async def run(turn: Turn, argument: str) -> Any:
        return await invoke(handler, turn)

    return Command("", partial(_from_plugin, ChatCommand(name="", help="", run=run))), ""


async def _from_plugin(
    command: ChatCommand, lane: Lane, turn: ActiveTurn, argument: str
) -> str | ToAgent | None:
    seconds = turn.setup.settings.agent.tool_timeout_ms / 1000
    with anyio.fail_after(seconds), turn.until_stopped(), turn.aside():
        run: Callable[..., Any] = command.run
        answer = await invoke(run, turn.view, argument)
        return answer if isinstance(answer, ToAgent) else well_formed(str(answer or ""))
    raise Stopped


async def _help(lane: Lane, turn: ActiveTurn, argument: str) -> str:
    language = turn.view.language
    return "\n".join(
        f"- /{name}: {each.help(language) if isinstance(each.help, Phrase) else each.help}"
        for name, each in commands_of(turn.setup).items()
        if turn.message.owner or not each.owner_only
    )


async def _new(lane: Lane, turn: ActiveTurn, argument: str) -> str:
    old = turn.conversation
    turn.conversation = replace(old, epoch=old.epoch + 1, unfinished=None)
    return say.NEW(turn.view.language)


async def _stop(lane: Lane, turn: ActiveTurn, argument: str) -> str | None:
    language = turn.view.language
    dropped = list(lane.waiting) if argument.lower() == "all" else []
    for each in dropped:
        each.stop(Ending("stopped", phrases.DROPPED(language, text=each.message.text[:60])))
    # The first in line counts as running, even in the moment before it is picked up.
    target = lane.current or (lane.waiting[0] if lane.waiting else None)
    # Or the chat's turn with another agent.
    target = target or await turn.runtime.inbox.turn_at(turn.message.address)
    if target is None:
        return say.NOTHING_RUNNING(language)
    target.stop(stopped(turn))
    if left := sum(not each.stopping for each in lane.waiting):
        return say.STOPPED_WITH_WAITING(language, count=left)
    here = turn.message.address
    # In a chat, the stopped turn's own notice is answer enough.
    return (
        None if here == target.message.address and here.channel != API else say.STOPPING(language)
    )


async def _retry(lane: Lane, turn: ActiveTurn, argument: str) -> str | None:
    unfinished = turn.conversation.unfinished
    original = unfinished and await turn.runtime.store.message(unfinished.message_id)
    if not unfinished or not original:
        return say.NOTHING_TO_RETRY(turn.view.language)
    if unfinished.started_tool or unfinished.overtaken:
        await turn.advance(replace(turn.progress, started_tool=True))
        again = replace(original, text=_CONTINUE, quote=original.text, overheard=())
        seen = unfinished.started_tool
        await ask_agent(lane, turn, replace(again, images=(), attachments=()) if seen else again)
    else:
        # The failed attempt is still in pi's history, and would be there twice.
        await anyio.to_thread.run_sync(
            history.cut_back, turn.history_path, unfinished.history_length
        )
        turn.runtime.forget(turn.history_path)
        await turn.remember(replace(turn.conversation, history_length=unfinished.history_length))
        await ask_agent(lane, turn, original)
    return None


async def _status(lane: Lane, turn: ActiveTurn, argument: str) -> str:
    language, runtime = turn.view.language, turn.runtime
    minutes = int(monotonic() - runtime.started) // 60
    return say.STATUS(
        language,
        state=(say.WORKING if lane.current else say.IDLE)(language),
        waiting=len(lane.waiting),
        model=turn.conversation.model or runtime.model_of(turn.persona) or "-",
        layers=", ".join(turn.persona.profile(turn.message.address.channel).layers),
        hours=minutes // 60,
        minutes=minutes % 60,
    )


async def _model(lane: Lane, turn: ActiveTurn, argument: str) -> str:
    language, chosen = turn.view.language, turn.conversation
    if argument and not turn.message.owner:
        return say.OWNERS_ONLY(language)
    # Asked without the conversation's own choice, which may no longer be available.
    turn.conversation = replace(chosen, model=None)
    try:
        async with borrowed_worker(turn) as worker:
            found = await worker.models()
    finally:
        turn.conversation = chosen
    names = [f"{model['provider']}/{model['id']}" for model in found]
    if not argument:
        listed = "\n".join(f"- `{name}`" for name in names[:_MODELS_LISTED])
        more = "\n- …" if len(names) > _MODELS_LISTED else ""
        return say.MODELS(language, model=chosen.model or worker.default_model, names=listed + more)
    if argument.lower() == "default":
        turn.conversation = replace(chosen, model=None)
        return say.MODEL_SET(language, model=worker.default_model)
    wanted = argument.lower()
    exact = [name for name in names if wanted in (name.lower(), name.lower().partition("/")[2])]
    matches = exact or [name for name in names if wanted in name.lower()]
    if len(matches) != 1:
        near = matches or get_close_matches(wanted[:200], names, n=5, cutoff=0.4) or names
        return say.WHICH_MODEL(language, names=", ".join(f"`{n}`" for n in near[:_MODELS_LISTED]))
    turn.conversation = replace(chosen, model=matches[0])
    return say.MODEL_SET(language, model=matches[0])


async def _think(lane: Lane, turn: ActiveTurn, argument: str) -> str:
    language, level = turn.view.language, argument.lower()
    if level and not turn.message.owner:
        return say.OWNERS_ONLY(language)
    async with borrowed_worker(turn) as worker:
        levels = (await worker.request("get_available_thinking_levels"))["levels"]
        current = (await worker.request("get_state"))["thinkingLevel"]
    if level not in (*levels, "default"):
        return say.THINKING_LEVELS(language, level=current, levels=", ".join(levels))
    turn.conversation = replace(turn.conversation, thinking=None if level == "default" else level)
    return say.THINKING_SET(language, level=level)


async def _compact(lane: Lane, turn: ActiveTurn, argument: str) -> str:
    language = turn.view.language
    within = turn.setup.settings.agent.tool_timeout_ms / 1000
    async with borrowed_worker(turn) as worker:
        with turn.until_stopped():
            try:
                done = await worker.request("compact", within=within, customInstructions=argument)
            except PiRefused as error:
                if str(error).startswith(("Nothing to compact", "Already compacted")):
                    return say.NOTHING_TO_COMPACT(language)
                raise
            turn.spend(worker.model, usage_of(done))
            turn.conversation = replace(turn.conversation, unfinished=None)
            before, after = done["tokensBefore"], done.get("estimatedTokensAfter", 0)
            return say.COMPACTED(language, before=before, after=after)
        raise Stopped


async def _usage(lane: Lane, turn: ActiveTurn, argument: str) -> str:
    store, language, agent = turn.runtime.store, turn.view.language, turn.message.agent
    text = say.USAGE(language, used=await store.usage(turn.message.session_key))
    if not turn.message.owner:
        return text
    today = await store.spending("agent", turn.runtime.ledger.day())
    lines = [text, say.USAGE_TODAY(language, used=sum(today.values(), Usage()))]
    if turn.setup.settings.agents.entries:
        lines += [
            say.USAGE_OF(language, name=name, used=used)
            for name, used in ({agent: Usage()} | today).items()
        ]
    return "\n".join(lines)


async def _role(lane: Lane, turn: ActiveTurn, argument: str) -> str:
    language, roles = turn.view.language, turn.setup.settings.roles.names
    wanted = argument.removeprefix("set ").strip()
    if wanted not in (*roles, "default"):
        entry = turn.setup.settings.agents.by_id.get(turn.message.agent)
        role = turn.conversation.role or turn.message.role or (entry and entry.role) or "default"
        return say.ROLES(language, role=role, roles=", ".join([*roles, "default"]))
    if not turn.message.owner:
        return say.OWNERS_ONLY(language)
    turn.conversation = replace(turn.conversation, role=None if wanted == "default" else wanted)
    return say.ROLE_SET(language, role=wanted)


_BUILT_IN = {
    "help": Command(say.HELP_HELP, _help, immediate=True),
    "new": Command(say.HELP_NEW, _new),
    "stop": Command(say.HELP_STOP, _stop, immediate=True),
    "retry": Command(say.HELP_RETRY, _retry),
    "status": Command(say.HELP_STATUS, _status, immediate=True),
    "model": Command(say.HELP_MODEL, _model),
    "think": Command(say.HELP_THINK, _think),
    "compact": Command(say.HELP_COMPACT, _compact),
    "usage": Command(say.HELP_USAGE, _usage, immediate=True),
}
