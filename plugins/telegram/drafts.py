"""Showing previews as Telegram's drafts, which private chats have.

A draft is not a message. It rings no phone and has a stop button. It cannot be finished or deleted:
it goes when the bot sends a message there, or 30 seconds after it was last sent.
"""

import secrets
from dataclasses import dataclass

import anyio

from ...core import Address, MarkupRefused, RateLimited, Undeliverable
from .api import BotApi, Json
from .chats import topic_fields

_PREFIX = "draft:"
_LIFE_SECONDS = 30
_RENEW_SECONDS = 20


def is_draft(id: str) -> bool:
    return id.startswith(_PREFIX)


@dataclass(slots=True)
class _Draft:
    id: str
    content: Json
    touched_at: float
    sent_at: float = 0.0
    paused_until: float = 0.0
    is_visible: bool = False
    is_stopped: bool = False


class Drafts:
    """The drafts that one bot is showing. A chat or topic has at most one."""

    def __init__(self, api: BotApi) -> None:
        self._api = api
        self._open: dict[Address, _Draft] = {}

    async def start(self, to: Address, content: Json) -> str | None:
        """Show a new draft and return its id, or None if the preview has to be a message."""
        now = anyio.current_time()
        self._open = {k: v for k, v in self._open.items() if now - v.touched_at < _LIFE_SECONDS}
        # Another agent is answering, and two drafts would displace each other.
        if to in self._open:
            return None
        draft = _Draft(f"{_PREFIX}{1 + secrets.randbelow(2**31 - 1)}", content, now)
        try:
            await self._send(to, draft)
        except MarkupRefused:
            raise
        except (Undeliverable, ConnectionError):
            return None
        self._open[to] = draft
        return draft.id

    async def update(self, to: Address, id: str, content: Json) -> None:
        draft = self._open.setdefault(to, _Draft(id, content, 0.0))
        if draft.id == id:
            draft.content = content
            await self._send(to, draft)

    async def renew(self, to: Address) -> bool:
        """Keep a chat's draft showing while its text stands still. Return whether one shows."""
        if (draft := self._open.get(to)) is None:
            return False
        if not draft.is_visible or anyio.current_time() - draft.sent_at > _RENEW_SECONDS:
            await self._send(to, draft)
        return draft.is_visible

    def note_message(self, to: Address) -> None:
        """Learn that a message has gone to a chat, which removes its draft."""
        if draft := self._open.get(to):
            draft.is_visible = False

    def note_stop(self, to: Address, number: int) -> None:
        """Learn that the person has stopped a draft, which removes it."""
        if (draft := self._open.get(to)) and draft.id == f"{_PREFIX}{number}":
            draft.is_visible, draft.is_stopped = False, True

    def close(self, to: Address, id: str) -> bool:
        """Stop showing and renewing a draft. Return whether the person still sees it."""
        if (draft := self._open.get(to)) is None or draft.id != id:
            return False
        del self._open[to]
        return draft.is_visible and anyio.current_time() - draft.sent_at < _LIFE_SECONDS

    async def _send(self, to: Address, draft: _Draft) -> None:
        draft.touched_at = now = anyio.current_time()
        if draft.is_stopped or now < draft.paused_until:
            return
        try:
            await self._api.call(
                "sendMessageDraft",
                chat_id=int(to.chat),
                draft_id=int(draft.id.removeprefix(_PREFIX)),
                can_stop=True,
                **topic_fields(to),
                **draft.content,
            )
        except RateLimited as limit:  # Passing this on would hold up the answer too.
            draft.paused_until = now + limit.seconds
        else:
            draft.sent_at, draft.is_visible = now, not draft.is_stopped
