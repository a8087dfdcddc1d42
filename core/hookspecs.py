"""The hooks that a plugin can implement.

An implementation may be sync or async, and may leave out the arguments that it does not need.
"""

from collections.abc import Iterable
from typing import Any

import pluggy

from .activity import Activity, Wording
from .channel import Channel
from .language import Language
from .messages import Message, Reply, Result, Turn
from .plugin import AgentTool, ChatCommand, Handler, PreviewFilter, Route, ToolCall

PROJECT = "pi_gateway"

hookimpl = pluggy.HookimplMarker(PROJECT)
_hookspec = pluggy.HookspecMarker(PROJECT)


@_hookspec
def register_channels() -> Iterable[Channel] | None:
    """Return the channels that the gateway should listen and answer on."""


@_hookspec
def register_commands() -> Iterable[ChatCommand] | None:
    """Return the slash commands that the plugin adds to every chat."""


@_hookspec
def register_tools() -> Iterable[AgentTool[Any]] | None:
    """Return the tools that the plugin offers to the agent."""


@_hookspec
def register_routes() -> Iterable[Route] | None:
    """Return the routes that the plugin serves on the gateway's HTTP port."""


@_hookspec
def register_services() -> Iterable[object] | None:
    """Return objects, such as a TaskType, that ``PluginContext.services`` finds by their type."""


@_hookspec
def run_in_background() -> None:
    """Do long-running work until the plugin stops, which cancels it. It must be async.

    If it raises, it is started again, with backoff.
    """


@_hookspec
def admit_message(message: Message) -> bool | None:
    """Return False to refuse a message before it is stored. A hook that fails refuses it too."""


@_hookspec
def claim_message(message: Message) -> Handler | None:
    """Return a handler that answers a message in the agent's place, or None to leave it.

    This may be called twice for one message, so do the work in the handler and not here.
    """


@_hookspec
def choose_language(message: Message) -> Language | None:
    """Return the language for the gateway's own messages, or None to follow the person's."""


@_hookspec
def format_status(turn: Turn, activity: Activity) -> Wording | None:
    """Return the wording of an activity's status, or None to leave it to other plugins.

    The first wording is used. If no plugin has one, the status is not shown.
    """


@_hookspec
def allow_streaming(turn: Turn) -> bool | None:
    """Return False to run this turn without previews and statuses."""


@_hookspec
def filter_preview(turn: Turn) -> PreviewFilter | None:
    """Return a new filter for the preview of the message that is starting to stream, or None."""


@_hookspec
def approve_tool(turn: Turn, call: ToolCall) -> bool | None:
    """Return False to block a tool call. A hook that fails blocks it too."""


@_hookspec
def review_reply(turn: Turn, reply: Reply) -> Reply | None:
    """Return a changed or suppressed copy of the model's reply, or None to leave it as it is.

    Each plugin sees the previous one's result.
    """


@_hookspec
def turn_ended(turn: Turn, result: Result) -> None:
    """React to the end of a turn. The result is already stored when this is called."""
