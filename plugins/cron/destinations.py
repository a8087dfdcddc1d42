"""The chats that a person is offered for a job's result."""

from typing_extensions import TypedDict

from ...core import Address, PluginContext, Transcripts

_CONVERSATIONS = 100
_OFFERED = 30


class Destination(TypedDict):
    """A chat, with words by which a person can tell it from others."""

    address: str
    label: str


async def recent_chats(context: PluginContext) -> list[Destination]:
    """Return the chats that can be reached, the pinned ones first and then the latest."""
    transcripts = context.services(Transcripts)[0]  # type: ignore[type-abstract]
    labels: dict[str, str] = {}
    for each in await transcripts.list(_CONVERSATIONS):
        if each.chat and context.reaches(Address.parse(each.chat)):
            labels.setdefault(each.chat, each.title)
    return [Destination(address=chat, label=label) for chat, label in labels.items()][:_OFFERED]
