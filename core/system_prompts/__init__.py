"""The layered system prompt: a base, then one segment for each capability that is on.

The text depends on the config alone, so it is byte-stable and providers can cache it.
"""

from collections.abc import Container, Sequence
from dataclasses import dataclass

from ..config.schema import AgentSettings
from .background import CRON, DELEGATION, HEARTBEAT
from .base import BASE
from .chat import CHANNEL, MEDIA
from .concise import CONCISE
from .memory import MEMORY

_BASE_ID = "identity"
_SEGMENTS = {
    "concise-mode": CONCISE,
    "heartbeat": HEARTBEAT,
    "cron": CRON,
    "media": MEDIA,
    "delegation": DELEGATION,
    "channel": CHANNEL,
    "memory": MEMORY,
}

LAYER_IDS = (_BASE_ID, *_SEGMENTS)
LATER_LAYER_IDS = frozenset({"memory"})
"""These came after 0.1.0, so a user's segment with the same id takes the layer's place."""


@dataclass(frozen=True, slots=True)
class Layer:
    """One part of the system prompt. ``agent.gatewayPrompts`` turns it on or off by its id."""

    id: str
    text: str


def layers_for(agent: AgentSettings, channel: str, capabilities: Container[str]) -> list[Layer]:
    """Return the layers that a channel's workers start with, in their fixed order."""
    own_ids = {own.id for own in agent.segments}
    candidates = [
        ("appendSystemPrompt", agent.append_system_prompt, True),
        (_BASE_ID, BASE, True),
        *((id, text, id in capabilities) for id, text in _SEGMENTS.items() if id not in own_ids),
        *((own.id, own.text, channel in (own.channels or [channel])) for own in agent.segments),
    ]
    return [
        Layer(id, text.strip())
        for id, text, automatic in candidates
        if agent.gateway_prompts.get(id, automatic) and text.strip()
    ]


def render(layers: Sequence[Layer]) -> str:
    """Return the exact text that is appended to pi's own prompt."""
    return "\n\n".join(layer.text for layer in layers) + "\n"
