"""The chats that a person is offered for a job's result."""

from typing_extensions import TypedDict

from ...core import API, Address, Conversations, PluginContext

_CONVERSATIONS = 30
_ENTRIES = 20
_LABEL_LENGTH = 60


class Destination(TypedDict):
    """A chat, with words by which a person can tell it from others."""

    address: str
    label: str


async def recent_chats(context: PluginContext) -> list[Destination]:
    """Return the chats that were answered lately and can still be reached, the latest first."""
    conversations = context.services(Conversations)[0]  # type: ignore[type-abstract]
    labels: dict[str, str] = {}
    for each in await conversations.list(last=_CONVERSATIONS):
        entries = await conversations.transcript(each.key, last=_ENTRIES)
        to = next((entry.to for entry in reversed(entries) if entry.to), None)
        if not to or (chat := Address.parse(to)).channel == API or not context.reaches(chat):
            continue
        is_job = each.key.startswith("cron:")  # Its prompts say nothing about the chat.
        said = next((e.text for e in entries if e.role == "user" and not is_job), "")
        labels[to] = labels.get(to) or " ".join(said[:_LABEL_LENGTH].split())
    return [{"address": address, "label": label} for address, label in labels.items()]
