"""Whether a chat's message is meant for the gateway, and for which of its agents."""

from collections.abc import Callable

import anyio

from ...core import Channel, ChannelSettings, Incoming, Message, Sender
from ...core.access import needs_mention
from ...core.agents import with_agent
from ...core.channel import message_id
from ...core.merging import PAUSE_SECONDS
from ...core.quotes import has_quoted
from ...core.routing import split_command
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
        """When each sender's last piece came, and the agent that it went to."""

    async def addressed(self, incoming: Incoming, message: Message) -> Message | None:
        """Return the message with its agent, or None if it is only overheard in a group."""
        sender, config, now = incoming.sender, self._config(), anyio.current_time()
        oldest = now - _SAME_BURST_SECONDS
        self._bursts = {who: burst for who, burst in self._bursts.items() if burst[0] > oldest}
        last, agent = self._bursts.pop(sender, (oldest, ""))
        is_piece = incoming.partial or incoming.attachments or has_quoted(incoming, "forward")
        continues = last > (oldest if is_piece else now - PAUSE_SECONDS)
        agent = agent if continues else ""
        if sender.group and not (continues or self._is_for_us(incoming, message)):
            return None
        if (agents := config.settings.agents).entries:
            agent = await self._agent_replied_to(message) or agent
            message = with_agent(message, agents, config.commands, replied_to=agent)
        if incoming.partial:
            self._bursts[sender] = now, message.agent
        return message

    def _is_for_us(self, incoming: Incoming, message: Message) -> bool:
        settings, sender = self._channel.settings, incoming.sender
        agents, (name, _) = self._config().settings.agents, split_command(message.text) or ("", "")
        return (
            incoming.addressed
            or any(each.id == name for each in agents.entries)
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
