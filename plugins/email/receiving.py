"""One mail, from the mailbox to the gateway: who wrote it, whether it counts, and what it says."""

import logging
import time
from collections.abc import Awaitable, Callable
from dataclasses import replace

import anyio

from ...core import (
    Address,
    Attachment,
    Incoming,
    Link,
    Outgoing,
    Phrase,
    Quoted,
    Sender,
    language_of,
)
from .authentication import authenticate, screen
from .files import Files
from .headers import Header, Ignored
from .imap import Listing, Mailbox
from .providers import Account
from .quotes import bare_subject, is_command, is_for_gateway, quoted_letters
from .reading import Mail, digest, read
from .settings import EmailSettings
from .threads import Place, Threads, order_in, platform_id

log = logging.getLogger(__name__)

MAX_MAIL_BYTES = 50 * 2**20
MAX_MAILS = {3600: 60, 86_400: 300}
"""How many of one sender's mails are answered within so many seconds."""

_START_BYTES = 2**20
_CAPPED = Phrase(
    "This mail was not given to the agent, because so many have come from you that it may be a "
    "loop. Up to 60 an hour and 300 a day are answered, and the rest get no further notice. "
    "Please send it again later.",
    "你发来的邮件太多，可能形成了邮件循环，因此这封邮件没有交给助手。每小时最多回复 60 封，"
    "每天最多 300 封，超出的邮件不再另行通知。请稍后重发。",
)


def chat_of(address: str, thread: str = "", name: str = "") -> Sender:
    return Sender(address=Address("email", address, thread=thread), id=address, name=name)


async def proven_content(mailbox: Mailbox, listing: Listing, account: Account) -> bytes | None:
    """Return a mail whose From is proven, or None if it is gone. Raises as ``authenticate`` does.

    Of one that is too large, this is only the start.
    """
    is_whole = listing.size <= MAX_MAIL_BYTES
    if not (data := await mailbox.content(listing.uid, 0 if is_whole else _START_BYTES)):
        return None
    # The sender was admitted by the header that was fetched first.
    if Header(data).sender() != Header(listing.header).sender():
        raise Ignored("its header is malformed")
    try:
        await anyio.to_thread.run_sync(authenticate, data, account, abandon_on_cancel=True)
    except Ignored:
        if not is_whole:
            raise Ignored("it is over 50 MB, so its signature cannot be checked") from None
        raise
    return data


class Receiver:
    """Gives the gateway each mail that counts, once, and logs why any other does not."""

    def __init__(
        self,
        settings: EmailSettings,
        account: Account,
        threads: Threads,
        files: Files,
        link: Link,
        send: Callable[[Outgoing], Awaitable[str]],
    ) -> None:
        self._offers_pairing = settings.dm_policy == "pairing"
        self._account = account
        self._threads = threads
        self._files = files
        self._link = link
        self._send = send

    async def take(self, mailbox: Mailbox, listing: Listing) -> None:
        """Deal with a mail. If this raises, the mail is to be tried again."""
        who = "an unknown sender"
        try:
            header = Header(listing.header)
            who = next(iter(header.addresses("from")), who)
            who = header.sender()[0]
            if not (self._offers_pairing or await self._link.admits(chat_of(who))):
                raise Ignored("the address is not admitted; see `allowFrom` and `dmPolicy`")
            screen(header, self._account, time.time())
            if data := await proven_content(mailbox, listing, self._account):
                await self._hand_over(await anyio.to_thread.run_sync(read, data), mailbox, listing)
        except Ignored as reason:
            is_known = "@" in who and await self._link.admits(chat_of(who))
            level = logging.WARNING if is_known else logging.INFO
            log.log(level, "email: ignoring mail %d from %s: %s", listing.uid, who, reason)

    async def _hand_over(self, mail: Mail, mailbox: Mailbox, listing: Listing) -> None:
        if await self._threads.was_taken(mail):
            log.info("email: mail %d from %s is a copy of an earlier one", listing.uid, mail.sender)
            return
        place = await self._threads.place(mail)
        if is_cut := listing.size > MAX_MAIL_BYTES:
            mail = replace(mail, files=[])
        files = await self._files.offer(mailbox.validity, listing.uid, mail.files)
        incoming = _incoming(mail, place, files, await self._tells_subject(mail, place))
        if is_cut:
            note = "(this mail is over 50 MB, so its files are left out)"
            incoming = replace(incoming, text=f"{incoming.text}\n\n{note}")
        earlier = await self._threads.arrivals(mail.sender)
        times = [*earlier[-max(MAX_MAILS.values()) - 1 :], listing.arrived]
        is_capped = _is_over_cap(times) and incoming.text != "/stop"
        if is_capped and _is_over_cap(earlier):
            await self._threads.keep_arrivals(mail.sender, times)
            raise Ignored("so many have come that it may be a loop")
        await self._threads.note_arriving(mail, place.thread, incoming.id)
        await (self._tell_of_cap if is_capped else self._link.receive)(incoming)
        await self._threads.note_taken(mail, place.thread)
        await self._threads.keep_arrivals(mail.sender, times)

    async def _tells_subject(self, mail: Mail, place: Place) -> bool:
        """Return whether the agent is given a mail's subject, which would spoil an answer."""
        if is_command(mail.words.own) or not bare_subject(mail.subject):
            return False
        may_answer = is_for_gateway(mail.words.own) or (place.parent and place.parent.is_question)
        return place.is_new or (not may_answer and await self._threads.has_new_subject(mail))

    async def _tell_of_cap(self, incoming: Incoming) -> None:
        log.warning("email: so many mails come from %s that it may be a loop", incoming.sender.id)
        if await self._link.admits(incoming.sender):
            to, text = incoming.sender.address, _CAPPED(language_of(incoming.text))
            key = digest(incoming.id)
            await self._send(Outgoing(to=to, text=text, key=key, reply_to=incoming.id))


def _is_over_cap(times: list[float]) -> bool:
    """Return whether the last of these arrivals is one too many."""
    return any(
        sum(abs(times[-1] - each) < seconds for each in times) > most
        for seconds, most in MAX_MAILS.items()
    )


def _incoming(
    mail: Mail, place: Place, files: tuple[Attachment, ...], tells_subject: bool
) -> Incoming:
    words, parent = mail.words, place.parent
    text = words.own
    if tells_subject:
        stands_alone = not text and is_command(mail.subject)
        text = mail.subject if stands_alone else f"Subject: {mail.subject}\n\n{text}".strip()
    forwards = filter(None, (words.forward, *mail.enclosed))
    quoted = [Quoted(kind="forward", text=each) for each in forwards]
    quote = words.quote if _adds_something(mail, place) else ""
    if quote or (parent and (text or files)):
        quoted.append(Quoted(id=parent.id if parent else "", text=quote))
    # A mail is as old as the one that it answers, so a late "yes" cannot approve a newer question.
    # A Date has no fraction of a second.
    order = order_in(parent.id) / 1000 + 0.0005 if parent else mail.written_at + 1
    return Incoming(
        sender=chat_of(mail.sender, place.thread, mail.name),
        id=platform_id(order, mail.fingerprint),
        text=text,
        quoted=tuple(quoted),
        attachments=files,
    )


def _adds_something(mail: Mail, place: Place) -> bool:
    """Return whether the agent should see a mail's quotation, which may hide answers of its own."""
    own, parent = mail.words.own, place.parent
    if is_command(own) or (parent and parent.is_question):
        return False
    if parent is None:
        return place.is_new or not is_for_gateway(own)
    return parent.known_words != digest(quoted_letters(mail.words.quote))
