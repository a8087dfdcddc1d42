"""Which thread a mail belongs to, and what the channel remembers in order to tell and to answer.

A chat is one person's address, and every record's key is derived from it. So whatever References a
mail has, it can only continue a thread of its own sender. The thread "" is the chat itself, where
unprompted mail goes and where the replies to that mail arrive.
"""

import re
import time
from dataclasses import dataclass
from typing import Any

from ...core import Outgoing, Storage
from .quotes import bare_subject, letters
from .reading import Mail, digest

_PREFIX = "record/"
_KEPT_SECONDS = 90 * 86_400
_PAGE = 500
_OWN_ID = re.compile(r"<(?P<key>[0-9a-f]{32})\.(?P<thread>[0-9a-f]{16}|)pi(?:\.ref)?@.+>")


@dataclass(frozen=True, slots=True)
class Heading:
    """What a reply to a mail needs."""

    subject: str
    references: list[str]
    """Its ancestors' Message-IDs, and last its own."""


@dataclass(frozen=True, slots=True)
class Sent:
    """One of the bot's mails."""

    id: str
    """The platform's id, as ``send`` returned it."""
    is_question: bool
    known_words: str
    """A digest of its letters if the agent has them in its history, or else ""."""


@dataclass(frozen=True, slots=True)
class Place:
    """Where a mail belongs."""

    thread: str
    is_new: bool
    parent: Sent | None = None


def own_message_id(message: Outgoing, address: str, *, as_reference: bool = False) -> str:
    """Return a Message-ID that is the same on every try, and that tells a reply's thread.

    The form ``as_reference`` goes in References, for when the server replaces the Message-ID.
    """
    thread = message.to.thread if re.fullmatch("[0-9a-f]{16}", message.to.thread) else ""
    return f"<{message.key}.{thread}pi{'.ref' * as_reference}@{address.rpartition('@')[2]}>"


def platform_id(moment: float, key: str) -> str:
    """Return the id by which the gateway knows a mail. It begins with the mail's order."""
    return f"{int(moment * 1000)}-{key}"


def order_in(id: str) -> int:
    return int(found[0]) if (found := re.match(r"\d{1,20}(?=-)", id)) else 0


class Threads:
    """The records of mails, threads and subjects. Each is kept for 90 days after its last write."""

    def __init__(self, storage: Storage) -> None:
        self._storage = storage

    async def place(self, mail: Mail) -> Place:
        for own in filter(None, map(_OWN_ID.fullmatch, reversed(mail.ancestors))):
            sent = await self._get("sent", mail.sender, own["key"])
            parent = sent and Sent(sent["id"], sent["isQuestion"], sent["knownWords"])
            if sent or not own["thread"] or await self._get("thread", mail.sender, own["thread"]):
                return Place(own["thread"], is_new=False, parent=parent)
        for id in mail.ancestors:
            if known := await self._get("id", mail.sender, id):
                return Place(known["thread"], is_new=False)
        # Some clients send no References, and some servers replace the Message-ID.
        subject = bare_subject(mail.subject)
        if mail.is_reply and (known := await self._get("subject", mail.sender, subject)):
            return Place(known["thread"], is_new=False)
        return Place(mail.fingerprint[:16], is_new=True)

    async def has_new_subject(self, mail: Mail) -> bool:
        """Return whether the bot has yet to write to a mail's sender under its subject."""
        return not await self._get("subject", mail.sender, bare_subject(mail.subject))

    async def was_taken(self, mail: Mail) -> bool:
        return bool(await self._get("taken", mail.sender, mail.fingerprint))

    async def note_arriving(self, mail: Mail, thread: str, id: str) -> None:
        """Remember what an answer needs. This comes before the gateway is given the mail."""
        references = [*mail.ancestors, mail.id] if mail.id else []
        for kind, name in (("mail", id), ("thread", thread)):
            await self._put(kind, mail.sender, name, subject=mail.subject, references=references)

    async def note_taken(self, mail: Mail, thread: str) -> None:
        """Remember that the gateway has a mail, to ignore a copy and to place a sequel."""
        if mail.id:
            await self._put("id", mail.sender, mail.id, thread=thread)
        await self._put("taken", mail.sender, mail.fingerprint)

    async def heading(self, person: str, message: Outgoing) -> Heading | None:
        """Return the heading of the mail that a message answers, or None if it starts a thread."""
        if message.unprompted and not message.to.thread:
            return None
        found = await self._get("mail", person, message.reply_to) if message.reply_to else None
        found = found or await self._get("thread", person, message.to.thread)
        return found and Heading(found["subject"], found["references"])

    async def note_sending(self, person: str, message: Outgoing, subject: str, text: str) -> str:
        """Remember a mail before it is sent, and return its platform id."""
        earlier = await self._get("sent", person, message.key)  # An earlier try may have arrived.
        id = earlier["id"] if earlier else platform_id(time.time(), message.key)
        words = "" if message.unprompted else digest(letters(text))
        facts = {"id": id, "isQuestion": message.awaits_answer, "knownWords": words}
        await self._put("sent", person, message.key, **facts)
        await self._put("subject", person, bare_subject(subject), thread=message.to.thread)
        return str(id)

    async def arrivals(self, person: str) -> list[float]:
        """Return when a person's latest mails arrived."""
        return list((await self._get("arrivals", person, "") or {}).get("times", ()))

    async def keep_arrivals(self, person: str, times: list[float]) -> None:
        await self._put("arrivals", person, "", times=times)

    async def prune(self) -> None:
        before, oldest = "", time.time() - _KEPT_SECONDS
        while page := await self._storage.scan(_PREFIX, last=_PAGE, before=before):
            before, records = min(page), dict[str, Any](page)
            for key in [key for key, record in records.items() if record["at"] < oldest]:
                await self._storage.put(key, None)

    async def _get(self, kind: str, person: str, name: str) -> Any:
        return await self._storage.get(_key(kind, person, name))

    async def _put(self, kind: str, person: str, name: str, **facts: Any) -> None:
        await self._storage.put(_key(kind, person, name), facts | {"at": time.time()})


def _key(kind: str, person: str, name: str) -> str:
    return f"{_PREFIX}{kind}/{digest(f'{person} {name}')}"
