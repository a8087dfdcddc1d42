"""Lending a conversation's session to pi in a terminal, and taking in what was said there.

1. A change in the conversation's queue marks it as attached. From then on its turns wait.
2. The daemon on the terminal's machine copies the history beside the terminal's own sessions.
3. The command line calls ``step`` every few seconds, which stores what pi has added to the copy.
4. The next turn adds that to the history, once the terminal is closed or no longer heard from.

The two sides meet only in the store, so any daemon may restart or run the turn. The copy is deleted
only when all of it has been taken in. Otherwise it stays, as one of the terminal's sessions.
"""

import time
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import anyio
from anyio.to_thread import run_sync

from ...core import Address, ConversationError, Message, Refused
from ...core.agents import agent_in_key, bound_agent
from ...core.changes import Change
from ...core.conversation import Conversation
from ...core.messages import API
from ..base.retry import retry_while_unavailable
from ..config.snapshot import ConfigSnapshot
from ..pi import settings_files
from ..queue.inbox import Inbox
from ..store import Store
from . import history, session_files
from .held import HeldConversation

SILENT_SECONDS = 20
"""After so long without a word from the terminal, the conversation goes on without it."""

_SPACE = "attached"
"""By token: the entries that the terminal has added, and the time of its last step or its end."""
_CLOSED, _TAKEN, _GIVEN_UP = "closed", "taken", "given up"
_POLL_SECONDS = 0.25
_CONVERSATIONS_OFFERED = 50
_RECENT_ENTRIES = 20


@dataclass(frozen=True, slots=True)
class Step:
    """Where an attachment stands, and while it is open, how pi is started on it."""

    stage: Literal["waiting", "open", "closing", "taken", "lost"]
    file: str = ""
    folder: str = ""
    agent: str = ""
    role: str | None = None
    model: str | None = None
    thinking: str | None = None


class AttachService:
    """The terminal's side. A token names one attachment, and is the id of its change."""

    def __init__(
        self, config: Callable[[], ConfigSnapshot], store: Store, inbox: Inbox, histories: Path
    ) -> None:
        self._config = config
        self._store = store
        self._inbox = inbox
        self._histories = histories

    async def find(self, words: str) -> str:
        """Return the key that words are, or are part of. For none, that of an owner's last chat."""
        if words and await self._store.overviews(1, words):
            return words
        keys = [each.key for each in await self._store.overviews(_CONVERSATIONS_OFFERED)]
        found = [key for key in keys if words.casefold() in key.casefold()]
        if words and len(found) == 1:
            return found[0]
        if not words and (latest := await self._latest_of_owner(keys)):
            return latest
        listed = "".join(f"\n  {key}" for key in found or keys)
        cause = f"name one of these conversations:{listed}" if keys else "there is no conversation"
        raise ConversationError("invalid", cause)

    async def _latest_of_owner(self, keys: list[str]) -> str | None:
        """Return where an owner last wrote. A chat comes before HTTP, which scripts use too."""
        found = []
        for key in keys:
            async for each in self._messages_in(key):
                if each.owner and not (each.background or each.delegated_by):
                    found.append((each.address.channel != API, each.received_at, key))
                    if each.address.channel != API:
                        break
        return max(found)[-1] if found else None

    async def _messages_in(self, key: str) -> AsyncIterator[Message]:
        """Yield a conversation's recent messages, the latest first."""
        for entry in reversed(await self._store.transcript(key, _RECENT_ENTRIES)):
            is_message = entry.role == "user" and entry.message_id
            if is_message and (message := await self._store.message(str(entry.message_id))):
                yield message

    async def step(self, key: str, token: str, *, closed: bool) -> Step:
        """Ask for the conversation, keep it, or give it back. Repeating a step does no harm."""
        result = await self._store.result(token)  # First, since it is stored with the mark.
        state = await self._store.conversation(key)
        if state.attached == token:
            return await self._keep(state, token, closed=closed)
        if result is None:
            return await self._ask_for(state, token, closed=closed)
        if result.outcome != "answered":
            raise ConversationError("stopped", result.error or "\n".join(result.messages))
        was_taken = await self._store.get(_SPACE, token) == _TAKEN
        await self._store.put(_SPACE, token, None)
        return Step("taken" if was_taken else "lost")

    async def _ask_for(self, state: Conversation, token: str, *, closed: bool) -> Step:
        if closed:
            await self._inbox.stop(token)
            return Step("lost")
        if await self._store.message(token):
            return Step("waiting")
        seen = await self._store.get(_SPACE, state.attached) if state.attached else None
        if isinstance(seen, float) and time.time() - seen < SILENT_SECONDS:
            raise ConversationError("invalid", "that conversation is open in another terminal")
        if [each async for each in self._messages_in(state.key) if each.guest and not each.group]:
            cause = "that is a guest's chat, which must not learn what your own pi can read"
            raise ConversationError("invalid", cause)
        await self._queue(state.key, token, Change("attach"))
        return Step("waiting")

    async def _keep(self, state: Conversation, token: str, *, closed: bool) -> Step:
        seen = await self._store.get(_SPACE, token)
        if seen in (_CLOSED, _TAKEN, _GIVEN_UP):
            return Step("closing")
        config, session = self._config(), await self._store.session(state.key)
        assert session, "it is stored with the mark"
        agents = config.settings.agents
        id = agent_in_key(state.key, agents) or bound_agent(_message(state.key, token), agents)
        agent = config.agent(id or "", state.role) or config.default_agent
        folder = await run_sync(agent.folder_of, session.project)
        sessions = await run_sync(settings_files.sessions_folder, folder, agent.settings)
        copy = sessions / f"pi-gateway_{token}{session_files.ATTACHED_SUFFIX}"
        with history.reporting_unavailable():
            if seen is None and not await anyio.Path(copy).exists():
                await self._store.restore_history(session.file)
                await run_sync(
                    session_files.copy_as_new, self._histories / session.file, copy, folder
                )
            added = await run_sync(session_files.entries_after, copy, state.history_length)
        if len(added) != await self._store.get(_SPACE, f"{token} size"):
            await self._store.put_bytes(_SPACE, token, added)
            await self._store.put(_SPACE, f"{token} size", len(added))
        await self._store.put(_SPACE, token, _CLOSED if closed else time.time())
        if closed:
            with suppress(Refused):  # Then the next message takes the entries in.
                await self._queue(state.key, f"{token}-closed", Change("detach"))
            return Step("closing")
        id = id or agents.default_id
        return Step("open", str(copy), str(folder), id, state.role, state.model, state.thinking)

    async def _queue(self, key: str, id: str, change: Change) -> None:
        await self._inbox.accept(_message(key, id, change.label), watched=False, change=change)


def _message(key: str, id: str, text: str = "") -> Message:
    return Message(address=Address(API, key), text=text, id=id, session_key=key, owner=True)


async def is_closed(store: Store, held: HeldConversation) -> bool:
    """Return whether the terminal that has a conversation has given it back."""
    seen = await retry_while_unavailable(store.get, _SPACE, held.state.attached)
    return seen in (_CLOSED, _TAKEN)


async def wait_for_terminal(
    store: Store, held: HeldConversation, give_up: Callable[[], bool]
) -> None:
    """Wait until the terminal is closed or silent, or until ``give_up`` is true."""
    last, silent_polls = None, 0
    # Polls are counted, so that a laptop's sleep is not taken for the terminal's silence.
    while silent_polls < SILENT_SECONDS / _POLL_SECONDS and not give_up():
        seen = await retry_while_unavailable(store.get, _SPACE, held.state.attached)
        if seen in (_CLOSED, _TAKEN, _GIVEN_UP):
            return
        last, silent_polls = seen, silent_polls + 1 if seen == last else 0
        await anyio.sleep(_POLL_SECONDS)


async def take_back(store: Store, held: HeldConversation) -> None:
    """Add what the terminal has stored to the history, and end the attachment."""
    token, is_whole = held.state.attached, await is_closed(store, held)
    added = await retry_while_unavailable(store.get_bytes, _SPACE, token)
    await held.detach(added or b"")
    await retry_while_unavailable(store.put, _SPACE, token, _TAKEN if is_whole else _GIVEN_UP)
    await held.save()
    if not is_whole:  # The command may never come back to remove it.
        await retry_while_unavailable(store.put, _SPACE, token, None)
    await retry_while_unavailable(store.put_bytes, _SPACE, token, None)
    await retry_while_unavailable(store.put, _SPACE, f"{token} size", None)
