"""Fetching what a message points at, which an event gives only as an id."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

import anyio

from ...core import Quoted, Undeliverable
from .api import MESSAGE_GONE, MESSAGES, TEMPORARY, ApiError, Json, OpenApi
from .card_text import UNREADABLE_CARD
from .content import MALFORMED, read_content, type_of
from .directory import Directory
from .recent import Recent

NOT_FETCHED = (Undeliverable, *TEMPORARY, *MALFORMED)

# Feishu repeats an event that takes over three seconds, which is harmless. A quote is worth that.
_FETCH_SECONDS = 8
_DETAILS_SECONDS = 4
_MOST_CARDS_FETCHED = 5


@dataclass(frozen=True, slots=True)
class Original:
    """A message as it is quoted. If it is a bundle, ``forwarded`` holds the messages in it."""

    quoted: Quoted
    forwarded: tuple[Quoted, ...] = ()
    is_ours: bool = False

    def as_reply(self) -> tuple[Quoted, ...]:
        return self.forwarded or (self.quoted,)

    def as_forward(self) -> tuple[Quoted, ...]:
        # Feishu names whoever forwarded a single message, and not who wrote it.
        return self.forwarded or (replace(self.quoted, kind="forward", author=""),)

    def as_thread_head(self) -> tuple[Quoted, ...]:
        head = replace(self.quoted, kind="thread")
        if self.forwarded:
            lines = (f"{each.author}: {each.text}".removeprefix(": ") for each in self.forwarded)
            files = tuple(file for each in self.forwarded for file in each.attachments)
            head = replace(head, text="\n".join(["(forwarded)", *lines]), attachments=files)
        return (head,)


class Quotes:
    """Finds quoted messages with as few calls as it can, since each counts toward a quota.

    It remembers the bot's own messages and the heads of threads. Any other message is fetched each
    time, because it may have been edited unseen.
    """

    def __init__(self, api: OpenApi, directory: Directory, app_id: str) -> None:
        self._api = api
        self._directory = directory
        self._app_id = app_id
        self._known = Recent[Original]()

    def note_sent(self, id: str, text: str) -> None:
        """Remember a text of the bot's. Fetching a streamed card may give only how it began."""
        self._known[id] = Original(Quoted(id=id, text=text), is_ours=True)

    def is_ours(self, id: str) -> bool:
        return id in self._known and self._known[id].is_ours

    def forget(self, id: str) -> None:
        self._known.pop(id, None)

    async def original(self, id: str, *, keep: bool = False) -> Original:
        """Return a message, and remember it if ``keep``. Raise one of ``NOT_FETCHED``."""
        if known := self._known.get(id):
            return known
        items = await self.fetch(id)
        message = {each["message_id"]: each for each in items}[id]
        if message.get("deleted"):
            return Original(Quoted(id=id, text="(a message that was recalled)"))
        forwarded = list(_in_bundle(id, _by_bundle(items)))
        with anyio.move_on_after(_DETAILS_SECONDS):
            await self._add_details([message, *forwarded])
        original = Original(
            self._quoted(message, id),
            tuple(replace(self._quoted(each, id), kind="forward") for each in forwarded),
            is_ours=message["sender"].get("id") == self._app_id,
        )
        if keep:
            self._known[id] = original
        return original

    async def fetch(self, id: str) -> list[Json]:
        """Return a message as the API gives it, and those in it if it is a bundle."""
        path, named = f"{MESSAGES}/{id}", {"with_sender_name": True}
        as_sent = named | {"card_msg_content_type": "user_card_content"}
        with anyio.fail_after(_FETCH_SECONDS):
            try:
                found = await self._api.call("GET", path, params=as_sent)
            except ConnectionError:  # Feishu fails on some bundles if asked for cards as sent.
                found = await self._api.call("GET", path, params=named)
        return list(found["items"])

    async def _add_details(self, messages: list[Json]) -> None:
        """Fill in the names, and the bundled cards, that Feishu has left out."""
        for each in messages:
            sender = each.setdefault("sender", {})
            if sender.get("sender_type") == "user" and not sender.get("sender_name"):
                sender["sender_name"] = await self._directory.name(sender["id"])
            each["shared_name"] = await self._directory.shared_name(each)
        cards = (each for each in messages[1:] if type_of(each) == "interactive")
        hidden = [each for each in cards if UNREADABLE_CARD in read_content(each).text]
        for each in hidden[:_MOST_CARDS_FETCHED]:
            with suppress(*NOT_FETCHED):
                each["body"] = (await self.fetch(each["message_id"]))[0]["body"]

    def _quoted(self, message: Json, id: str) -> Quoted:
        # A bundled file is only served under the id of its outermost bundle.
        content = read_content(message, files_in=id, shared_name=message.get("shared_name", ""))
        sender = message.get("sender") or {}
        author = sender.get("sender_name") or sender.get("id") or ""
        if sender.get("id") == self._app_id and not message.get("upper_message_id"):
            text = content.text or "(a file that you sent)"
            return Quoted(id=id, text=text, attachments=content.attachments)
        return Quoted(id=id, author=author, text=content.text, attachments=content.attachments)


def failure_note(error: BaseException) -> str:
    """Return what the agent is told in place of a message that could not be fetched."""
    reason = "Feishu did not give it"
    if isinstance(error, ApiError) and error.code in MESSAGE_GONE:
        reason = "it was recalled or deleted"
    elif isinstance(error, ApiError) and error.scopes:
        reason = f"the Feishu app lacks the permission {' or '.join(error.scopes)}"
    return f"(a message that cannot be read here, because {reason})"


def _by_bundle(items: list[Json]) -> dict[str, list[Json]]:
    bundles = defaultdict(list)
    for each in sorted(items, key=lambda each: int(each.get("create_time") or 0)):
        bundles[each.get("upper_message_id") or ""].append(each)
    return bundles


def _in_bundle(id: str, bundles: dict[str, list[Json]]) -> Iterator[Json]:
    """Yield a bundle's messages in order, with each bundle inside it opened in its place."""
    for each in bundles.pop(id, ()):
        if each["message_id"] in bundles:
            yield from _in_bundle(each["message_id"], bundles)
        else:
            yield each
