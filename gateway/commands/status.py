"""/status: where a conversation works, how full its context is, and what it is doing."""

from time import monotonic

import anyio

from ...core import Language, escaped
from ...core.messages import well_formed
from ...core.text.quoting import printable
from ..conversations.changes import TurnContext
from ..conversations.context_size import context_size
from ..conversations.service import ConversationService
from ..queue.inbox import Inbox
from ..queue.open_turns import OpenTurn
from ..queue.steps import telling_argument
from ..store import Store
from . import phrases
from .git_head import Head, head_of

_LONGEST_DETAIL = 200
_DISK_SECONDS = 1


class StatusCommand:
    """Answers beside a running turn, so it takes no place in pi and calls no model.

    The project, the branch, the session's title and a tool's arguments are only shown to an owner
    outside a group.
    """

    def __init__(self, store: Store, inbox: Inbox, conversations: ConversationService) -> None:
        self._store = store
        self._inbox = inbox
        self._conversations = conversations
        self._started = monotonic()

    async def run(self, turn: TurnContext) -> str:
        is_private = turn.message.owner and not turn.message.group
        # In a cluster, a command is given to the daemon that holds its conversation.
        running = self._inbox.queue(turn.message.session_key).running
        model, window = self._conversations.setups.model_in_use(turn.conversation.state, turn.agent)
        lines = await _place_of_work(turn) if is_private else []
        lines.append(phrases.STATUS_MODEL(turn.language, model=model or "-"))
        lines.append(await self._context(turn, window, is_in_use=running is not None))
        if running and running.feed.running:
            lines.append(_current_step(turn, running, is_private=is_private))
        return "\n".join([*lines, *await self._state(turn)])

    async def _context(self, turn: TurnContext, window: int, *, is_in_use: bool) -> str:
        size = await context_size(self._store, turn.conversation.history_path, is_in_use=is_in_use)
        if isinstance(size, str):
            return phrases.CONTEXT_UNCOUNTED[size](turn.language)
        if not window:
            return phrases.CONTEXT_TOKENS(turn.language, tokens=size)
        return phrases.CONTEXT(turn.language, share=size / window, tokens=size, window=window)

    async def _state(self, turn: TurnContext) -> list[str]:
        entries = await self._inbox.entries(turn.message.session_key)
        waiting = [each for each in entries if each.position or not each.running]
        position = entries[0].position if entries else None
        others = await self._other_agents_at_work(turn)
        state = phrases.WORKING if others or len(waiting) < len(entries) else phrases.IDLE
        hours, minutes = divmod(int(monotonic() - self._started) // 60, 60)
        status = phrases.STATUS(
            turn.language,
            state=(phrases.IN_LINE if position else state)(turn.language, position=position),
            waiting=len(waiting),
            layers=", ".join(turn.agent.launch(turn.message.address.channel).layers),
            hours=hours,
            minutes=minutes,
        )
        return [status, *(phrases.AT_WORK(turn.language, agent=id) for id in others)]

    async def _other_agents_at_work(self, turn: TurnContext) -> list[str]:
        """Return the agents that are answering in this chat, each in a conversation of its own."""
        if not turn.config.settings.agents.entries:
            return []
        here = (
            each for each in await self._inbox.running() if each.address == turn.message.address
        )
        agents = {each.agent for each in here if not (each.background or each.delegated_by)}
        return sorted(agents - {turn.message.agent})


async def _place_of_work(turn: TurnContext) -> list[str]:
    """Return the lines on the project, its branch and the session."""
    language, session, folder = turn.language, turn.conversation.session, turn.agent.guard.workspace
    project = phrases.STATUS_PROJECT if session.project else phrases.STATUS_WORKSPACE
    lines = [project(language, path=_as_text(turn, str(folder)))]
    head: Head | None = Head()
    with anyio.move_on_after(_DISK_SECONDS):  # The folder may be on a network that is away.
        head = await anyio.to_thread.run_sync(head_of, folder, abandon_on_cancel=True)
    if head and head.branch:
        lines.append(phrases.STATUS_BRANCH(language, branch=_as_text(turn, head.branch)))
    elif head:
        phrase = phrases.STATUS_DETACHED if head.commit else phrases.STATUS_BRANCH_UNKNOWN
        lines.append(phrase(language, commit=head.commit[:7]))
    title = _as_text(turn, session.title) or phrases.UNTITLED(language)
    return [*lines, phrases.STATUS_SESSION(language, title=title)]


def _current_step(turn: TurnContext, running: OpenTurn, *, is_private: bool) -> str:
    language, step = turn.language, running.steps.current
    detail = telling_argument(step.arguments)
    phrase = phrases.STEPS[step.kind]
    if running.feed.question and step.kind != "approval":  # A delegated turn may have asked it.
        phrase, detail = phrases.STEPS["question"], ""
    elif step.kind == "start" and turn.config.find_command(running.message.text):
        phrase, detail = phrases.STEP_COMMAND, running.message.text
    words = phrase(language, tool=_as_text(turn, step.tool) or phrases.A_TOOL(language))
    line = phrases.STATUS_STEP(
        language,
        step=words,
        time=_duration(monotonic() - step.began, language),
        whole=_duration(monotonic() - running.steps.began, language),
    )
    if is_private and detail:
        return phrases.WITH_DETAIL(language, line=line, detail=_as_text(turn, detail))
    return line


def _as_text(turn: TurnContext, text: str) -> str:
    """Return someone else's text as a short line that holds no secret and no markup."""
    # Masking comes first, since a secret that was cut in two would no longer be recognised.
    line = " ".join(turn.config.mask(printable(well_formed(text))).split())
    return escaped(line if len(line) <= _LONGEST_DETAIL else f"{line[:_LONGEST_DETAIL]}…")


def _duration(seconds: float, language: Language) -> str:
    minutes, rest = divmod(int(seconds), 60)
    return (phrases.MINUTES if minutes else phrases.SECONDS)(
        language, minutes=minutes, seconds=rest
    )
