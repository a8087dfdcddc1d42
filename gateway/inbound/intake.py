"""Step 1 of a message: take it from a channel, check its sender, and pass it to the inbox.

A channel, such as ``plugins/telegram``, translates what its platform reports into an ``Incoming``
and calls ``receive``. It acknowledges the message to the platform only after that has returned.
"""

import logging
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace

import anyio

from ...core import (
    Address,
    Channel,
    ChannelSettings,
    Incoming,
    Message,
    Phrase,
    Press,
    Refused,
    Sender,
)
from ...core.access import Verdict, role_for
from ...core.channel import message_id
from ...core.language import language_of
from ...core.messages import OPTION_PREFIX
from ...core.quotes import UNREADABLE, quoted_in, storable_files, with_quoted
from ..access.pairing import Pairing
from ..access.senders import check_access, is_owner, person_of, with_pairing
from ..base.peers import Peers
from ..config.command_catalog import CommandCatalog
from ..config.snapshot import ConfigSnapshot
from ..outbox import Outbox, buttons
from ..outbox.questions import NOT_YOURS, Questions
from ..queue.inbox import Inbox, cannot_store
from ..store import Store, StoreUnavailable
from . import group_context, phrases
from .addressing import Addressing
from .edits import Edits
from .pi_commands import with_pi_command
from .requests import tell_owner

log = logging.getLogger(__name__)

_REFUSALS_REMEMBERED = 1000


class Intake:
    """The ``Link`` that one running channel is given.

    Messages are stored in the order they were received, even if the channel handles its events
    concurrently. When ``receive`` returns, the message is on disk or needs nothing more.
    """

    def __init__(
        self,
        config: Callable[[], ConfigSnapshot],
        store: Store,
        inbox: Inbox,
        outbox: Outbox,
        questions: Questions,
        catalog: CommandCatalog,
        peers: Peers,
        channel: Channel,
        alive: Callable[[], None],
    ) -> None:
        self._config = config
        self._store = store
        self._inbox = inbox
        self._outbox = outbox
        self._questions = questions
        self._catalog = catalog
        self._peers = peers
        self._channel = channel
        self._alive = alive
        self._pairing = Pairing(store)
        self._in_order = anyio.Lock()
        self._addressing = Addressing(config, store, questions, channel)
        self._edits = Edits(config, store, outbox)
        self._refused_burst: Sender | None = None
        self._logged_refusals: set[tuple[str, str]] = set()

    @property
    def commands(self) -> Mapping[str, Phrase]:
        return {
            name: each.help if isinstance(each.help, Phrase) else Phrase(each.help, each.help)
            for name, each in self._config().listed_commands.items()
        } | self._catalog.menu(is_public=isinstance(self._channel.settings, ChannelSettings))

    def alive(self) -> None:
        self._alive()

    async def admits(self, sender: Sender) -> bool:
        return await self._check_access(sender) in ("allow", "guest")

    async def receive(self, incoming: Incoming) -> None:
        self._outbox.release(incoming.sender.address)
        self._peers.publish("written", str(incoming.sender.address))
        if not (incoming.text.strip() or incoming.attachments or quoted_in(incoming)):
            is_mention = incoming.sender.group and incoming.addressed
            incoming = replace(incoming, text="(only a mention)" if is_mention else UNREADABLE)
        try:
            async with self._in_order:
                await self._take(with_pi_command(incoming, self._channel, self._catalog))
        except StoreUnavailable as error:
            raise cannot_store(incoming.text, error) from error

    async def deleted(self, chat: Address, id: str) -> None:
        try:
            async with self._in_order:
                await self._edits.note_deletion(message_id(self._channel, chat, id))
                await group_context.remove(self._store, chat, id)
        except StoreUnavailable as error:
            raise cannot_store("", error) from error

    async def _take(self, incoming: Incoming) -> None:
        match verdict := await self._check_access(incoming.sender):
            case "allow" | "guest":
                message = await self._with_rights(self._message(incoming), verdict)
                await (self._take_edit if incoming.edited else self._submit)(incoming, message)
            case "pair" if not incoming.edited:
                await self._offer_pairing(incoming)
            case "deny" if incoming.addressed or not incoming.sender.group:
                self._log_refusal(incoming.sender)

    async def press(self, press: Press) -> str:
        sender = press.sender
        if not await self.admits(sender):
            return NOT_YOURS("en")
        if found := await buttons.chosen(self._store, press):
            id, text = f"{OPTION_PREFIX}{found[0]}", found[1]
            await self.receive(Incoming(sender=sender, id=id, text=text, addressed=True))
            return ""
        return self._questions.press(press, owner=is_owner(self._config(), sender))

    async def _check_access(self, sender: Sender) -> Verdict:
        return await check_access(self._store, self._config(), self._channel, sender)

    async def _with_rights(self, message: Message, verdict: Verdict) -> Message:
        if verdict == "guest":
            return replace(message, guest=True)
        try:
            return await with_pairing(self._store, message)
        except StoreUnavailable:
            if self._inbox.stop_in(message):  # A stop has to work without the store.
                return message
            self._inbox.note_refused(message)
            raise

    async def _take_edit(self, incoming: Incoming, message: Message) -> None:
        if await self._edits.note_edit(message):
            return
        # It may now have the mention that it lacked. Any other unknown message is too old to run.
        if await group_context.holds(self._store, message):
            await self._submit(incoming, message)

    async def _submit(self, incoming: Incoming, message: Message) -> None:
        if reminder := self._questions.reminder_for(message):
            with suppress(Refused, StoreUnavailable):
                await self._outbox.post(message.address, reminder, kind="notice")
        if not (addressed := await self._addressing.addressed(incoming, message)):
            await group_context.note(self._store, message)
            return
        try:
            await self._submit_addressed(incoming.sender, addressed)
        except (Refused, StoreUnavailable):
            self._inbox.note_refused(addressed)
            raise
        self._inbox.stops.refused.forget(message.id)

    async def _submit_addressed(self, sender: Sender, message: Message) -> None:
        if takes_context := sender.group and not self._inbox.is_for_gateway(message):
            message = await group_context.with_context(self._store, message)
        try:
            await self._note_sender(sender, message)
        except StoreUnavailable:
            if not self._inbox.stop_in(message):
                raise
        was_told, self._refused_burst = self._refused_burst == sender, None
        try:
            is_new = await self._inbox.submit(message)
        except Refused as refusal:
            if refusal.cause == "unavailable":
                raise  # It stays unacknowledged, so the platform brings it again.
            if not (was_told and message.partial):
                await self._outbox.post(sender.address, str(refusal), kind="notice")
            self._refused_burst = sender if message.partial else None
            return
        if is_new and takes_context:
            await group_context.forget(self._store, sender.address)

    async def _note_sender(self, sender: Sender, message: Message) -> None:
        # Approvals and alerts will go to this chat.
        if message.owner and not (sender.owner or sender.group):
            await self._pairing.note_chat(person_of(sender), replace(sender.address, thread=""))
        await buttons.withdraw(self._store, sender)

    def _message(self, incoming: Incoming) -> Message:
        sender, to, settings = incoming.sender, incoming.sender.address, self._channel.settings
        message = Message(
            address=to,
            text=incoming.text,
            id=message_id(self._channel, to, incoming.id),
            sender=sender.id,
            sender_name=sender.name,
            group=sender.group,
            private_thread=sender.private_thread,
            within=sender.within,
            sender_roles=sender.roles,
            role=role_for(settings, sender) if isinstance(settings, ChannelSettings) else "",
            owner=is_owner(self._config(), sender),
            sender_has_token=sender.owner,
            attachments=storable_files(incoming.attachments),
            platform_id="" if incoming.id.startswith(OPTION_PREFIX) else incoming.id,
            partial=incoming.partial,
            interactive=True,
        )
        quoted = quoted_in(incoming)
        return with_quoted(message, quoted) if quoted else message

    async def _offer_pairing(self, incoming: Incoming) -> None:
        sender, language = incoming.sender, language_of(incoming.text)
        if applicant := await self._pairing.apply(sender, language):
            log.info("%s asks to be let in; see `pi-gateway pairing list`", applicant.key)
            name = self._channel.name
            text = phrases.PAIRING(language, id=sender.id, code=applicant.code, channel=name)
            await self._outbox.post(sender.address, text, kind="notice")
            await tell_owner(self._store, self._outbox, self._config(), applicant)
        else:
            self._log_refusal(sender)

    def _log_refusal(self, sender: Sender) -> None:
        """Log once for each sender and chat, with the ids that an owner needs to allow them."""
        if len(self._logged_refusals) > _REFUSALS_REMEMBERED:
            self._logged_refusals.clear()
        if (key := (sender.address.chat, sender.id)) not in self._logged_refusals:
            self._logged_refusals.add(key)
            keys = "groups and groupAllowFrom" if sender.group else "allowFrom and `pairing list`"
            log.info("ignoring sender %s in %s; see %s", sender.id, sender.address, keys)
