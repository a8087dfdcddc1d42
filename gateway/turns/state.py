"""What is known of a running turn."""

import time
from collections.abc import Iterable
from dataclasses import replace

import anyio

from ...core import ChatCommand, Message, Reply, Turn
from ...core.conversation import Progress
from ...core.endings import Ending
from ...core.loops import LoopDetector
from ...core.messages import ReplyKind
from ...core.pi_commands import PiCommand
from ...core.provider_errors import ProviderError
from ...core.revisions import Revision
from ..conversations.changes import TurnContext
from ..queue.open_turns import OpenTurn
from ..queue.steps import Steps
from . import phrases
from .outcome import TurnOutcome, failure_of
from .policy import TurnPolicy


class TurnState:
    """One running turn: what it began with, and how far it has come.

    The public attributes are fixed when the turn begins, so a reload does not affect it. The rest
    is private, changes only through the ``note_`` methods, and is read through properties.
    """

    def __init__(self, open_turn: OpenTurn, context: TurnContext, view: Turn) -> None:
        self.context = context
        self.message = message = context.message
        self.language = open_turn.language = context.language
        self.config = context.config
        self.agent = context.agent
        self.conversation = context.conversation
        self.usage = context.usage
        self.hooks = context.config.hooks.on(message.address.channel)
        self.policy = TurnPolicy.of(message)
        self.feed = open_turn.feed
        self.control = open_turn.control
        self.queue = open_turn.queue
        self.recovered = open_turn.recovered
        self.steps = open_turn.steps = Steps()
        self.loops = LoopDetector()
        self._view = view
        self._progress = open_turn.pending.progress
        self._request: Message | None = None
        self._command: ChatCommand | None = None
        self._pi_command: PiCommand | None = None
        self._notes: tuple[str, ...] = ()
        self._revisions: tuple[Revision, ...] = ()
        self._corrections: tuple[Revision, ...] = ()
        self._is_model_failing = False
        self._files_taken = False
        self._is_remembering = False
        self._has_steered = context.conversation.agent_session is not None

    @property
    def view(self) -> Turn:
        """What hooks and plugins see of the turn."""
        return self._view

    @property
    def progress(self) -> Progress:
        """What decides the turn's fate after a crash. ``ReplyWriter`` stores it."""
        return self._progress

    @property
    def request(self) -> Message | None:
        """The message that is meant for the agent, and that /retry would put to it again."""
        return self._request

    def note_command(self, command: ChatCommand) -> None:
        self._command = command

    def text_of_button(self, option: str) -> str:
        """Return what a press on one of the turn's options sends.

        The buttons of a command that may give way lead to the gateway's, whoever has their names.
        """
        is_ours = self._command in self.config.qualified.values()
        return self.config.qualify(option) if is_ours else option

    @property
    def pi_command(self) -> PiCommand | None:
        """The template, skill or extension command that the request names."""
        return self._pi_command

    @property
    def runs_extension_command(self) -> bool:
        return self._pi_command is not None and self._pi_command.kind == "extension"

    def note_pi_command(self, command: PiCommand) -> None:
        self._pi_command = command

    @property
    def reached_agent(self) -> bool:
        return self._view.prompted_at > 0

    @property
    def history_start(self) -> int | None:
        """The history's length before this message, until the outcome is stored, if it has one."""
        is_own = self.reached_agent and self._request and self._request.id == self.message.id
        is_known = is_own and not (self._has_steered or self.message.background)
        return self.conversation.state.history_length if is_known else None

    @property
    def background_notes(self) -> tuple[str, ...]:
        """The notes on background work that the agent was given with the message."""
        return self._notes

    @property
    def revisions(self) -> tuple[Revision, ...]:
        """The edits and deletions that are done with once the agent has taken this message in."""
        return self._revisions

    @property
    def corrections(self) -> tuple[Revision, ...]:
        """Those of the revisions that the agent is told of."""
        return self._corrections

    def note_revisions(self, all: Iterable[Revision], told: Iterable[Revision]) -> None:
        self._revisions, self._corrections = tuple(all), tuple(told)

    @property
    def is_model_failing(self) -> bool:
        """Whether the last model call has failed, and the turn is going to try again."""
        return self._is_model_failing

    @property
    def files_taken(self) -> bool:
        """Whether a plugin has fetched the message's files."""
        return self._files_taken

    @property
    def is_remembering(self) -> bool:
        """Whether the model has been sent notes from a ``NoteSource``."""
        return self._is_remembering

    def note_remembering(self, is_remembering: bool) -> None:
        self._is_remembering = is_remembering

    def note_files_taken(self) -> None:
        self._files_taken = True

    def note_model_failing(self, is_failing: bool) -> None:
        self._is_model_failing = is_failing

    def note_request(self, request: Message) -> None:
        self._request = request

    def note_prompted(self, background_notes: tuple[str, ...] = ()) -> None:
        self._notes = background_notes
        if not self.reached_agent:
            self._view = replace(self._view, prompted_at=time.time())

    def note_progress(self, progress: Progress) -> None:
        self._progress = progress

    def note_model_call(self) -> None:
        if session := self.conversation.agent_session:
            self.steps.note_model_call(session.model, session.context_window)

    def note_step(self) -> None:
        self._view = replace(self._view, steps=self._view.steps + 1)

    def note_last_sent(self, reply: Reply | None) -> None:
        """Record what send_message has just sent, or None once the agent does something else."""
        self._view = replace(self._view, last_sent=reply)

    def note_stored(self, replies: list[Reply]) -> None:
        self._view = replace(self._view, replies=(*self._view.replies, *replies))

    def note_undeliverable(self, reply: Reply) -> None:
        failed = reply.suppress("undeliverable")
        replies = tuple(failed if each is reply else each for each in self._view.replies)
        self._view = replace(self._view, replies=replies)

    def reply(self, kind: ReplyKind, text: str) -> Reply:
        """Return a reply to the turn's own chat."""
        return Reply(kind, text, self.message.address)

    def answer(self, text: str) -> TurnOutcome:
        """Return the outcome of a turn that ends with the gateway's own words, or with none."""
        return TurnOutcome(self.reply("notice", text) if text else None)

    def failure(self, error: Exception | ProviderError | str) -> Ending:
        """Return the ending of a turn that has failed of an expected error."""
        return failure_of(error, self.config, self.language)

    async def stop_when_overdue(self) -> None:
        """Stop the turn when the agent has had it for as long as the policy allows."""
        if seconds := self.policy.seconds:
            await anyio.sleep(self._view.prompted_at + seconds - time.time())
            self.control.stop(self.failure(phrases.TOO_LONG(self.language, seconds=seconds)))
