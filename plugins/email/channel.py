"""Sending and receiving through one mailbox."""

import logging
import math
from collections.abc import AsyncIterator

import anyio

from ...core import Attachment, Channel, Link, Outgoing, Storage, Undeliverable
from .checking import UNVERIFIED, UNVERIFIED_REMEDY, check_account
from .files import Files
from .imap import Mailbox
from .providers import account_of
from .receiving import Receiver
from .settings import EmailSettings, plain_address
from .smtp import submit
from .threads import Threads, order_in
from .watching import Watcher
from .writing import written

log = logging.getLogger(__name__)

_PRUNE_SECONDS = 86_400


class EmailChannel(Channel):
    """The channel for one mailbox. A chat is a person's address, and a thread one of their own."""

    name = "email"
    settings: EmailSettings
    limit = 500_000
    max_file_bytes = 14 * 10**6  # As base64, this stays under the 20 MB that iCloud takes.
    patience = 900  # A large mail may take long, and a dead socket has a timeout of its own.
    one_message_per_turn = True
    attaches_files = True
    downloads_on_arrival = True

    def __init__(self, settings: EmailSettings, storage: Storage) -> None:
        self.settings = settings
        self.identity = settings.address
        self._account = account_of(settings)
        self._storage = storage
        self._threads = Threads(storage)
        self._files = Files(self._account)
        self._pruned_at = -math.inf

    async def run(self, link: Link) -> None:
        account = self._account
        receiver = Receiver(self.settings, account, self._threads, self._files, link, self.send)
        async with Mailbox.opened(account) as mailbox:
            if not account.verifies_senders:
                log.warning("email: %s; %s", UNVERIFIED, UNVERIFIED_REMEDY)
            watcher = Watcher(account, self._storage, mailbox, receiver, link)
            await watcher.start()
            while True:
                if is_idle := not await watcher.catch_up():
                    self._files.forget()
                if anyio.current_time() > self._pruned_at + _PRUNE_SECONDS:
                    self._pruned_at = anyio.current_time()
                    await self._threads.prune()
                await watcher.wait(was_idle=is_idle)

    async def check(self) -> bool:
        self.setup_warnings = await check_account(self._account, self.settings.allow_from)
        return True

    def order_of(self, id: str) -> int:
        return order_in(id)

    async def send(self, message: Outgoing) -> str:
        try:
            person = plain_address(message.to.chat)
        except ValueError as error:
            raise Undeliverable(str(error)) from None
        heading = await self._threads.heading(person, message)
        mail = await anyio.to_thread.run_sync(written, self._account, person, message, heading)
        id = await self._threads.note_sending(person, message, mail.subject, mail.text)
        await submit(self._account, person, mail.data)
        return id

    async def download(self, attachment: Attachment) -> AsyncIterator[bytes]:
        yield await self._files.content(attachment.ref)
