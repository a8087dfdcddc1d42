"""Whether a chat's message is meant for the gateway, and for which of its agents."""

from collections.abc import Callable

import anyio

from ...core import Channel, ChannelSettings, Incoming, Message, Sender
from ...core.access import needs_mention
from ...core.agents import with_agent
from ...core.channel import message_id
from ..config.snapshot import ConfigSnapshot
from ..outbox.questions import Questions
from ..store import Store

_SAME_BURST_SECONDS = 3


class Addressing:
    """Decides this for one channel's messages, which it must be given in order.

    Only the first piece of an album, a paste or a burst of forwards has the mention or names an
    agent, so the next pieces go where that one went.
    """

    def __init__(
        self,
        config: Callable[[], ConfigSnapshot],
        store: Store,
        questions: Questions,
        channel: Channel,
    ) -> None:
        self._config = config
        self._store = store
        self._questions = questions
        self._channel = channel
        self._bursts: dict[Sender, tuple[float, str]] = {}
        """Until when a sender's next piece may come, and the agent that it then goes to."""

    async def addressed(self, incoming: Incoming, message: Message) -> Message | None:
        """Return the message with its agent, or None if it is only overheard in a group."""
        sender, config, now = incoming.sender, self._config(), anyio.current_time()
        self._bursts = {who: burst for who, burst in self._bursts.items() if burst[0] > now}
        continues, agent = self._bursts.pop(sender, (0.0, ""))
        if sender.group and not (continues or self._is_for_us(incoming, message)):
            return None
        if (agents := config.settings.agents).entries:
            agent = await self._agent_replied_to(message) or agent
            message = with_agent(message, agents, config.commands, replied_to=agent)
        if incoming.partial:
            self._bursts[sender] = now + _SAME_BURST_SECONDS, message.agent
        return message

    def _is_for_us(self, incoming: Incoming, message: Message) -> bool:
        settings, sender = self._channel.settings, incoming.sender
        return (
            incoming.addressed
            or not (isinstance(settings, ChannelSettings) and needs_mention(settings, sender))
            or self._questions.answered_by(message) is not None
        )

    async def _agent_replied_to(self, message: Message) -> str:
        """Return the agent whose words a message replies to, or in whose thread it stands."""
        for each in sorted(message.quoted, key=lambda each: each.kind != "reply"):
            if not each.id or each.kind == "forward":
                continue
            id = message_id(self._channel, message.address, each.id)
            if agent := await self._store.sender_of(id):
                return agent
            if each.kind == "thread" and (head := await self._store.message(id)):
                return head.agent
        return ""
