"""Saving a message's file parts where the agent can read them."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from hashlib import sha256

from starlette.exceptions import HTTPException

from ...core import Message, PluginContext, safe_name
from .bodies import File


async def with_files(context: PluginContext, message: Message, files: Sequence[File]) -> Message:
    """Save files among the workspace's uploads, and return the message with their paths."""
    kind, _, rest = message.session_key.partition(":")
    workspace = context.workspace(rest.partition(":")[0] if kind == "agent" else "")
    day = datetime.fromtimestamp(message.received_at).astimezone().date()
    lines = [message.text]
    for index, file in enumerate(files):
        # Named as the channels' uploads are, so that retention.uploadDays covers them.
        unique = sha256(f"{message.id}:{index}".encode()).hexdigest()[:8]
        name = safe_name(file.filename or "")
        try:
            path = await workspace.save(f"uploads/{day}-{unique}/{name}", file.content())
        except OSError as error:
            raise HTTPException(503, f"{name} could not be saved: {error}") from None
        lines.append(f"(attached: {path})")
    return replace(message, text="\n".join(lines))
