"""Previews through Slack's streams, which exist only in threads."""

import logging
from dataclasses import dataclass

import anyio

from ...core import Address, Outgoing, RateLimited
from .api import CallRefused, WebApi
from .recent import Recent
from .status import AgentStatus
from .stream_text import settled_markdown

log = logging.getLogger(__name__)

_ASK_AGAIN_SECONDS = 600
_REMEMBER_SECONDS = 24 * 3600


@dataclass
class _Stream:
    sent: str | None
    """The Markdown that Slack has, or None once nothing more can be added to it."""
    is_open: bool = True


class Streams:
    """The previews that began as streams. Any of them can go on as an ordinary message.

    A chat in which Slack refuses a stream is not asked again for ten minutes.
    """

    def __init__(self, api: WebApi, status: AgentStatus) -> None:
        self._api = api
        self._status = status
        self.team = ""
        """The app's own workspace, which is the writer's where an event names none."""
        self._streams = Recent[tuple[str, str], _Stream](_REMEMBER_SECONDS)
        self._refused = Recent[str, bool](_ASK_AGAIN_SECONDS)
        self._writers = Recent[tuple[str, str], tuple[str, str]](_REMEMBER_SECONDS)
        self._recipients = Recent[Address, tuple[str, str] | None](_REMEMBER_SECONDS)

    def note_writer(self, chat: str, id: str, user: str, team: str) -> None:
        """Remember who wrote a message, since a stream in a channel has to name its recipient."""
        self._writers.put((chat, id), (user, team or self.team))

    def answering(self, to: Address, id: str) -> None:
        """Make a message's writer the recipient of the next streams in its thread."""
        self._recipients.put(to, self._writers.get((to.chat, id)))

    def began_as_stream(self, to: Address, id: str) -> bool:
        return self._streams.get((to.chat, id)) is not None

    async def start(self, message: Outgoing) -> str | None:
        """Begin a preview as a stream and return its id, or None if it has to be posted."""
        to = message.to
        user, team = self._recipients.get(to) or ("", "")
        if not to.thread or self._refused.get(to.chat) or not (team or to.chat.startswith("D")):
            return None
        if not (text := await _settled(message)):
            return None
        try:
            started = await self._api.call(
                "chat.startStream",
                channel=to.chat,
                thread_ts=to.thread,
                markdown_text=text,
                recipient_user_id=user,
                recipient_team_id=team,
            )
        except RateLimited:  # Starting has a lower limit than posting.
            return None
        except (CallRefused, ConnectionError) as error:
            log.debug("slack: previews in %s are edited, not streamed: %s", to.chat, error)
            self._refused.put(to.chat, True)
            if isinstance(error, ConnectionError):  # It may have arrived.
                raise
            return None
        self._streams.put((to.chat, started["ts"]), _Stream(text))
        return str(started["ts"])

    async def extend(self, id: str, message: Outgoing) -> bool:
        """Add what is new in a preview to its stream. Return False if it has to be edited."""
        stream = self._streams.get((message.to.chat, id))
        if stream is None or (sent := stream.sent) is None:
            return False
        text = await _settled(message)
        # Less of a line may be settled than before, when a mark has opened in it.
        if text is None or not (text.startswith(sent) or (text and sent.startswith(text))):
            return False
        if added := text[len(sent) :]:
            stream.sent = None  # Until Slack answers, it is not known what it has.
            try:
                await self._api.call(
                    "chat.appendStream", channel=message.to.chat, ts=id, markdown_text=added
                )
            except CallRefused:  # Slack ends a stream by itself after some minutes.
                return False
            except RateLimited:
                stream.sent = sent
                raise
            stream.sent = text
        return True

    async def stop(self, to: Address, id: str, *, even_unknown: bool = False) -> None:
        """End a message's stream, if it has one, so that it can be edited or deleted."""
        if even_unknown:
            self._streams.put((to.chat, id), _Stream(None))
        if (stream := self._streams.get((to.chat, id))) and stream.is_open:
            stream.sent = None
            await self._api.call(
                "chat.stopStream",
                channel=to.chat,
                ts=id,
                session_status=self._status.of(to),  # Otherwise stopping would clear it.
                ignore_error="message_not_in_streaming_state",
            )
            stream.is_open = False


async def _settled(message: Outgoing) -> str | None:
    if not (message.draft and message.markdown) or message.quiet or message.buttons:
        return None
    return await anyio.to_thread.run_sync(settled_markdown, message.text)
