"""What the rest of the gateway knows of pi: a host that opens sessions, and a session's events.

``host.PiHost`` and ``session.PiSession`` implement this, with pi processes that are shared or one
for each session. Every method that talks to pi may raise an ``errors.AgentError``.
"""

from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, NewType, Protocol

from ...core import Image, Note, Prompt, ToolCall, Usage, wire
from ...core.config.schema import PoolSettings
from ...core.pi_commands import CommandCall, PiCommand
from ...core.run_state import RunEnded
from .launch import LaunchSpec

Checkpoint = NewType("Checkpoint", int)
"""A place in a history. Only ``conversations.history`` knows what the number means."""

Waiting = Callable[[Callable[[], int]], AbstractContextManager[object]]
"""Wraps a wait for a place. It is given a function that returns the position in the line."""


class FileVersion(NamedTuple):
    """Tells whether a file has been changed or replaced since it was last seen."""

    inode: int
    size: int
    modified_ns: int


class History(Protocol):
    """The file in which pi keeps a session. ``conversations.history`` implements this."""

    @property
    def path(self) -> Path: ...

    def version(self) -> FileVersion | None:
        """Return None if there is no file yet."""

    def checkpoint(self) -> Checkpoint:
        """Return the history's present end."""

    async def prepare(self, workspace: Path) -> None:
        """Make the file ready for pi to load, with ``workspace`` as its working folder."""

    async def prepare_mount(self, workspace: Path) -> None:
        """Do only as much of ``prepare`` as may create or replace the file. It is quick."""

    async def rewind(self, checkpoint: Checkpoint) -> None:
        """Remove all that was added after a checkpoint."""


class Account(Protocol):
    """Pays for what a session spends outside its runs' events, also after it has been closed."""

    async def charge(self, model: str, usage: Usage) -> None: ...

    async def within_budget(self) -> bool: ...


@dataclass(frozen=True, slots=True, kw_only=True)
class SessionSpec:
    """Everything that a session is opened with."""

    launch: LaunchSpec
    history: History
    model: str | None = None
    """None is the launch's default, here and for ``thinking``."""
    thinking: str | None = None
    background: bool = False
    """Nobody waits for it, so it may not take a place that a person's turn could need."""
    alone: bool = False
    """It may be what makes pi die, so it gets a process of its own."""
    waiting: Waiting = nullcontext
    account: Account | None = None
    quiet_seconds: float
    """How long the model may be silent before it counts as hung."""
    tool_seconds: float
    """The same while a tool runs, or for a summary that is asked for."""


@dataclass(frozen=True, slots=True)
class ToolGate:
    """pi holds a tool call, its own or the gateway's, until ``answer_tool`` lets it go ahead."""

    id: str
    call: ToolCall
    cwd: str


@dataclass(frozen=True, slots=True)
class ToolRequest:
    """The model has called one of the gateway's tools, and pi waits for ``answer_tool``."""

    id: str
    call: ToolCall


@dataclass(frozen=True, slots=True)
class ToolAnswer:
    """A tool's result for the model. With an ``error``, the call fails or is blocked."""

    text: str = ""
    error: str | None = None
    final: bool = False
    """The run ends here, with no further model call."""


@dataclass(frozen=True, slots=True, kw_only=True)
class ExtensionDialog:
    """One of the user's pi extensions asks a question, and waits for ``answer_dialog``."""

    id: str
    text: str
    """Markdown."""
    yes_or_no: bool = False
    options: tuple[str, ...] = ()
    """Empty when any text will do, or when the answer is yes or no."""
    seconds: float | None = None


@dataclass(frozen=True, slots=True)
class Compacted:
    """The history's size in tokens before and after compacting, and what the summary cost."""

    before: int
    after: int
    usage: Usage


@dataclass(frozen=True, slots=True)
class BashResult:
    """How a shell command ended. Of a long output, pi keeps only the end."""

    output: str
    exit_code: int | None
    """None if it was ended before it had finished."""
    is_cut: bool = False
    timed_out: bool = False


@dataclass(frozen=True, slots=True)
class ExtensionNotice:
    """What an extension has shown while one of their commands ran."""

    text: str
    is_problem: bool = False


@dataclass(frozen=True, slots=True)
class SwitchRefused:
    """An extension's command has tried to leave the session for another, and was kept from it."""


@dataclass(frozen=True, slots=True)
class CommandFailed:
    """The handler of an extension's command has raised an error."""

    error: str


@dataclass(frozen=True, slots=True)
class ModelChosen:
    """An extension's command has set the model or the thinking level. None is unchanged."""

    model: str | None
    thinking: str | None


@dataclass(frozen=True, slots=True)
class CompletionCall:
    """One try at a plain model call."""

    prompt: Prompt
    on_text: Callable[[str], None] | None = None
    quiet_seconds: float | None = None
    """How long the model may be silent before it counts as hung. None: for ever."""
    on_usage: Callable[[str, Usage], Awaitable[None]] | None = None
    """Is given the model and what the call has cost, even if the call is cancelled."""


AgentOutput = (
    wire.ModelCall
    | wire.TextDelta
    | wire.AssistantMessage
    | wire.ToolStart
    | wire.ToolEnd
    | wire.Retry
    | wire.CompactionStart
    | wire.CompactionEnd
)
AgentRequest = ToolGate | ToolRequest | ExtensionDialog
CommandOutput = ExtensionNotice | SwitchRefused | CommandFailed | ModelChosen
SessionEvent = AgentOutput | AgentRequest | CommandOutput | RunEnded


class AgentSession(Protocol):
    """One history, loaded in pi. It belongs to whoever opened it, until they close it.

    One task prompts and reads the events. ``steer``, ``abort`` and the two ``answer`` methods may
    be called from any task meanwhile.
    """

    @property
    def model(self) -> str:
        """The model in use, as ``provider/id``."""

    @property
    def context_window(self) -> int:
        """That model's context window in tokens, or 0 if pi does not know it."""

    @property
    def sees_pictures(self) -> bool:
        """Whether that model takes pictures. If not, pi leaves them out of what it is sent."""

    @property
    def default_model(self) -> str:
        """The model of a session that names none."""

    async def set_notes(self, notes: Sequence[Note]) -> None:
        """Choose the notes that the model is sent with the history. They are not added to it.

        Call this before each prompt, since a session keeps those of its last turn or loses them.
        """

    async def prompt(self, text: str, images: Sequence[Image], *, patience: int = 1) -> None:
        """Start a run. Read ``events`` to its end before asking anything else of the session.

        The model may be silent for ``patience`` times the spec's ``quiet_seconds``.
        """

    async def load_command(self, command: PiCommand) -> bool:
        """Have pi load a command that is newer than the session. Return whether it has it.

        Raises ExtensionChanged if that takes opening the session again.
        """

    async def prompt_command(
        self, call: CommandCall, images: Sequence[Image], *, patience: int = 1
    ) -> None:
        """Do as ``prompt``, with a command that ``load_command`` has found.

        Only an extension's command yields ``CommandOutput``. Its events end when its handler has
        returned and every run that it started is over, and it cannot be steered.
        """

    async def bash(self, command: str, seconds: float) -> BashResult:
        """Run a shell command where the agent's own would run, and add it to the history.

        It is ended after so many seconds, or when this is cancelled.
        """

    def events(self) -> AsyncGenerator[SessionEvent, None]:
        """Yield what happens for the current message. The last event is RunEnded.

        If that says ``steered``, the run goes on: call this again for the steering message.
        Raises ModelFailed, and stays usable, if the model has no login or is silent for too long.
        """

    def steer(self, text: str, images: Sequence[Image]) -> bool:
        """Offer a message to the running agent. Return False if it cannot take one now.

        If the run ends without having been steered, the message has left no trace.
        """

    def abort(self) -> None:
        """End the run. Its events go on up to RunEnded, or AgentLost if pi does not comply."""

    async def answer_tool(self, request: ToolGate | ToolRequest, answer: ToolAnswer) -> None: ...

    async def answer_dialog(self, dialog: ExtensionDialog, answer: str | bool | None) -> None:
        """Give one of the options, any text, or yes or no. None cancels the dialog."""

    def parked(self, *, for_agent: bool = False) -> AbstractContextManager[None]:
        """Free the session's place for another turn while it waits for a person or an agent."""

    async def models(self) -> dict[str, int]:
        """Return the context window of each model that pi has credentials for, by its name."""

    async def use_model(self, name: str) -> None:
        """Switch to another model until the session is closed."""

    async def thinking_levels(self) -> tuple[str, list[str]]:
        """Return the thinking level in use, and the levels that the model offers."""

    async def compact(self, instructions: str) -> Compacted:
        """Have the model summarise the history. Raises NothingToCompact."""

    def checkpoint(self) -> Checkpoint:
        """Return the history's present end."""

    async def rewind(self, checkpoint: Checkpoint) -> None:
        """Make the agent forget all that came after a checkpoint."""

    async def reload(self) -> None:
        """Read the history again, after something else has added to it."""

    async def close(self) -> None:
        """Give the session up, even in mid-run. Once this returns, pi adds nothing more to it."""


class AgentHost(Protocol):
    """Runs pi for the whole gateway: the agent's sessions, and plugins' plain model calls."""

    @property
    def default_model(self) -> str | None:
        """The model that pi last chose when it was told none. None until a pi has started."""

    @property
    def completions_pid(self) -> int | None:
        """The process that runs completions, if there is one."""

    @property
    def most_turns(self) -> int:
        """How many turns of the first launch can run at once."""

    def configure(self, settings: PoolSettings, launches: Sequence[LaunchSpec]) -> None:
        """Apply a config. The first launch is kept warm, and no unlisted one is kept at all."""

    async def open(self, spec: SessionSpec) -> AgentSession:
        """Wait for a place, however long that takes, and load the history as it is on disk."""

    async def forget(self, history: Path) -> None:
        """End a history's idle session, with its MCP servers and its extensions' state."""

    async def problems(self, launch: LaunchSpec) -> list[str]:
        """Load a throwaway session, and return what is wrong with its extensions and servers."""

    async def commands(self, launch: LaunchSpec) -> list[PiCommand]:
        """Load a throwaway session, and return the commands that a person can type in it."""

    async def models(self, launch: LaunchSpec) -> list[wire.Json]:
        """Return pi's records of the models that it has credentials for."""

    async def try_launch(self, launch: LaunchSpec) -> tuple[str, list[wire.Json]]:
        """Start a throwaway pi, and return its default model and the result of ``models``."""

    async def complete(
        self,
        launch: LaunchSpec,
        call: CompletionCall,
        idle_seconds: float,
    ) -> wire.AssistantMessage:
        """Make one plain model call. Raises CallFailed."""

    def describe(self) -> dict[str, Any]:
        """Return the status's ``workers``, ``max``, ``waiting``, ``isolation`` and ``reasons``."""
