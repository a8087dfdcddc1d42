"""What /model offers: a list of the likeliest models, and buttons for the first of them."""

from collections.abc import Collection, Sequence

from ...core.choices import Choices
from ..conversations.changes import TurnContext, available_models
from ..store import Store
from . import phrases

CURRENT_MARK = "✓"

_MOST_LISTED = 30
_MOST_BUTTONS = 8
_LONGEST_LABEL = 60


async def list_models(store: Store, turn: TurnContext, since: str) -> Choices:
    """Return the answer to a bare /model. The models that were used from that day on lead."""
    names, default = await available_models(turn)
    current = turn.conversation.state.model or default
    used = await store.spending("model", since) if turn.message.owner else {}
    known = [current, default, *sorted(used, key=lambda name: used[name].tokens, reverse=True)]
    known += turn.agent.settings.model_failover.fallbacks
    provider = current.partition("/")[0]
    rest = sorted(names, key=lambda name: name.partition("/")[0] != provider)
    ranked = list(dict.fromkeys([*(name for name in known if name in names), *rest]))
    lines = [f"- `{name}`" for name in ranked[:_MOST_LISTED]]
    text = phrases.MODELS(turn.language, model=current, names="\n".join(lines))
    if len(ranked) > _MOST_LISTED:
        text += "\n\n" + phrases.MORE_MODELS(turn.language, count=len(ranked) - _MOST_LISTED)
    back = ["default"] if turn.conversation.state.model else []
    return Choices(text, _options(turn, [*back, *ranked], names, current))


async def options_matching(turn: TurnContext, wanted: str) -> tuple[str, ...]:
    """Return the buttons for a word that is in the names of several models."""
    if not _room_for_buttons(turn):
        return ()
    names, default = await available_models(turn)
    matches = [name for name in names if wanted.lower() in name.lower()]
    return _options(turn, matches, names, turn.conversation.state.model or default)


def _room_for_buttons(turn: TurnContext) -> int:
    channel = turn.config.channels.get(turn.message.address.origin)
    return min(channel.max_buttons, _MOST_BUTTONS) if channel and turn.message.owner else 0


def _options(
    turn: TurnContext, offered: Sequence[str], names: Collection[str], current: str
) -> tuple[str, ...]:
    """Return the commands that choose these models, since a press is like typing its label."""
    options = []
    for name in offered[: _room_for_buttons(turn)]:
        start = f"/model {CURRENT_MARK} " if name == current else "/model "
        options.append(start + _short_name(name, names, _LONGEST_LABEL - len(start)))
    return tuple(options)


def _short_name(name: str, names: Collection[str], room: int) -> str:
    """Return a part of a name that is in no other, so that it fits a button and picks the model."""
    for part in (name.partition("/")[2], name, name[-room:]):
        is_unique = sum(part.lower() in each.lower() for each in names) == 1
        if is_unique and 0 < len(part) <= room and part.lower() not in ("default", "list"):
            return part
    return name
