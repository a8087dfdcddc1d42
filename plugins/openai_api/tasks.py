"""The requests that a front end makes for itself, such as for a chat's title or its tags."""

import re
from collections.abc import Sequence

from starlette.datastructures import Headers

from ...core import Prompt
from .bodies import Line, as_text

# How the default prompts begin. "### Task:" is not enough: Open WebUI also puts it before a
# person's own message when that comes with documents or search results.
_OPEN_WEBUI = re.compile(
    r"### Task:\s+("
    r"Generate a concise(, 3-5 word)? title (with an emoji )?summarizing the chat history"
    r"|Generate 1-3 broad tags"
    r"|Generate a detailed prompt for a[mn] image generation"
    r"|(Predict 3-5 useful messages|Suggest 3-5 relevant follow-up)"
    r"|Analyze the chat history to determine"
    r"|You are an autocompletion system"
    r"|Summarize the conversation history that will be compacted"
    r")"
    r"|Your task is to reflect the speaker's likely facial expression"
    r"|You have been provided with a set of responses from various models"
    r"|Review the completed conversation turn and decide whether long-term memory"
)
_OPEN_WEBUI_TOOL_CHOICE = "Your task is to choose and return the correct tool(s)"
_LIBRECHAT = (
    "Provide a concise, 5-word-or-less title for the conversation",
    "Analyze this conversation and provide:\n1. The detected language",
    "Hold on, before you continue I need you to write me a checkpoint",
    "Hold on again, update your checkpoint",
)
_SYSTEM = "Do the task that you are given, and answer with nothing but its result."


def task_prompt(headers: Headers, system: str, lines: Sequence[Line], key: str) -> Prompt | None:
    """Return the plain model call for a front end's own request, or None for a person's message."""
    text = lines[-1].text
    is_task = (
        headers.get("x-openwebui-task", "") not in ("", "{{TASK}}")
        or (len(lines) == 1 and _OPEN_WEBUI.match(text))
        or (system.startswith("Available Tools:") and _OPEN_WEBUI_TOOL_CHOICE in system)
        or text.startswith(_LIBRECHAT)
    )
    if not is_task:
        return None
    text = text if len(lines) == 1 else as_text(lines)
    return Prompt(system=system or _SYSTEM, text=text, session_key=key)
