"""The Link that a running channel is given: who gets in, and how their words become a message."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import replace

import anyio

from ...core import Channel, ChannelSettings, Incoming, Message, Phrase, Press, Refused, Sender
from ...core.access import Verdict, needs_mention, role_for
from ...core.language import language_of
from ...core.messages import well_formed
from ..access import senders
from ..access.pairing import Pairing
from ..outbox import buttons
from ..outbox.questions import NOT_YOURS
from ..queue.inbox import Inbox
from ..turns.commands import commands_of
from ..turns.runtime import Runtime
from . import group_context, phrases

log = logging.getLogger(__name__)

MAX_QUOTE_CHARACTERS = 8000

_SAME_BURST_SECONDS = 3
_REMEMBERED = 1000


class Intake:
    def __init__(
        self, runtime: Runtime, inbox: Inbox, channel: Channel, alive: Callable[[], None]
    ) -> None:
        self._runtime = runtime
        self._inbox = inbox
        self._channel = channel
        self._alive = alive
        self._pairing = Pairing(runtime.store)
        # First come, first stored, even for a channel that handles its events concurrently.
        self._in_order = anyio.Lock()
        self._continuing: dict[Sender, float] = {}
        self._turned_away: set[tuple[str, str]] = set()

    @property
    def commands(self) -> Mapping[str, Phrase]:
        helps = {name: each.help for name, each in commands_of(self._runtime.setup).items()}
        return {n: h if isinstance(h, Phrase) else Phrase(h, h) for n, h in helps.items()}

    def alive(self) -> None:
        self._alive()

    async def admits(self, sender: Sender) -> bool:
        return await self._judge(sender) == "allow"

    async def receive(self, incoming: Incoming) -> None:
        if not incoming.text.strip() and not (incoming.attachments or incoming.quote):
            if not (incoming.sender.group and incoming.addressed):
                return
            incoming = replace(incoming, text="(only a mention)")
        async with self._in_order:
            match await self._judge(incoming.sender):
                case "allow":
                    await self._take(incoming)
                case "pair":
                    await self._offer_pairing(incoming)
                case "deny" if incoming.addressed or not incoming.sender.group:
                    self._note_refusal(incoming.sender)

    async def press(self, press: Press) -> str:
        sender = press.sender
        if not await self.admits(sender):
            return NOT_YOURS("en")
        if found := await buttons.chosen(self._runtime.store, press):
            typed = Incoming(
                sender=sender, id=f"{buttons.PREFIX}{found[0]}", text=found[1], addressed=True
            )
            await self.receive(typed)
            return ""
        return self._runtime.questions.press(press, owner=self._is_owner(sender))

    def _is_owner(self, sender: Sender) -> bool:
        return senders.is_owner(self._runtime.setup, sender)

    async def _judge(self, sender: Sender) -> Verdict:
        runtime = self._runtime
        return await senders.check_access(runtime.store, runtime.setup, self._channel, sender)

    async def _take(self, incoming: Incoming) -> None:
        store, sender, message = self._runtime.store, incoming.sender, self._message(incoming)
        if sender.group:
            if not self._is_for_us(incoming, message):
                await group_context.note(store, incoming)
                return
            if not self._inbox.is_for_gateway(message):
                message = replace(
                    message, overheard=await group_context.recall(store, sender.address)
                )
        elif message.owner and not sender.owner:
            await self._pairing.note_chat(
                senders.person_of(sender), replace(sender.address, thread="")
            )
        await buttons.withdraw(store, sender)
        try:
            is_new = await self._inbox.offer(message)
        except Refused as refusal:
            if refusal.cause == "unavailable":
                raise  # Unacknowledged, so the platform brings it again.
            await self._runtime.outbox.post(sender.address, str(refusal), kind="notice")
            return
        if is_new and message.overheard:
            await group_context.forget(store, sender.address)

    def _is_for_us(self, incoming: Incoming, message: Message) -> bool:
        settings, sender, now = self._channel.settings, incoming.sender, anyio.current_time()
        self._continuing = {who: until for who, until in self._continuing.items() if until > now}
        addressed = (
            incoming.addressed
            or not (isinstance(settings, ChannelSettings) and needs_mention(settings, sender))
            # Only the first piece of an album or a paste carries the mention.
            or self._continuing.pop(sender, None) is not None
            or self._runtime.questions.answered_by(message) is not None
        )
        if addressed and incoming.partial:
            self._continuing[sender] = now + _SAME_BURST_SECONDS
        return addressed

    def _message(self, incoming: Incoming) -> Message:
        sender, to, settings = incoming.sender, incoming.sender.address, self._channel.settings
        return Message(
            address=to,
            text=incoming.text,
            id=":".join(filter(None, (to.origin, self._channel.identity, to.chat, incoming.id))),
            sender=sender.id,
            sender_name=sender.name,
            group=sender.group,
            within=sender.within,
            sender_roles=sender.roles,
            role=role_for(settings, sender) if isinstance(settings, ChannelSettings) else "",
            owner=self._is_owner(sender),
            attachments=tuple(replace(a, name=well_formed(a.name)) for a in incoming.attachments),
            quote=well_formed(incoming.quote[:MAX_QUOTE_CHARACTERS]),
            platform_id="" if incoming.id.startswith(buttons.PREFIX) else incoming.id,
            partial=incoming.partial,
            interactive=True,
        )

    async def _offer_pairing(self, incoming: Incoming) -> None:
        sender, language = incoming.sender, language_of(incoming.text)
        if applicant := await self._pairing.apply(sender, language):
            log.info("%s asks to be let in; see `pi-gateway pairing list`", applicant.key)
            name = self._channel.name
            text = phrases.PAIRING(language, id=sender.id, code=applicant.code, channel=name)
            await self._runtime.outbox.post(sender.address, text, kind="notice")
        else:
            self._note_refusal(sender)

    def _note_refusal(self, sender: Sender) -> None:
        """Once each, with the ids that the owner needs in order to allow it."""
        if len(self._turned_away) > _REMEMBERED:
            self._turned_away.clear()
        if (key := (sender.address.chat, sender.id)) not in self._turned_away:
            self._turned_away.add(key)
            keys = "groups and groupAllowFrom" if sender.group else "allowFrom and `pairing list`"
            log.info("ignoring sender %s in %s; see %s", sender.id, sender.address, keys)
