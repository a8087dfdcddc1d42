"""Concise mode: no previews, no narration, no sign-off. The prompt segment belongs to core."""

import re
from typing import Literal

from pydantic import Field

from ..core import ChannelName, Phrase, Plugin, PluginContext, PluginSettings, Reply, Turn, hookimpl

_NARRATION = "narration"
_MAX_SIGN_OFF_LENGTH = 120
# Digits, code and links are how a short line gives away that it carries information.
_INFORMATIVE = re.compile(r"\d|`|://|\]\(|[A-Za-z]\.[A-Za-z]{2,}")


class ConciseSettings(PluginSettings):
    """The settings under ``plugins.config.concise-mode``."""

    enabled: bool = False
    channels: list[ChannelName] = Field([], description="Empty: every channel.")
    suppress: Literal["sign-off", "all"] = Field(
        "sign-off", description="Which closing replies are dropped after a ✅ summary."
    )

    def covers(self, channel: str) -> bool:
        """Return whether concise mode applies to a channel."""
        return not self.channels or channel in self.channels


def is_sign_off(text: str) -> bool:
    """Return whether a closing reply is a mere sign-off, and so safe to drop.

    The test is strict, because a doubtful reply may be the answer.
    """
    is_short_line = len(text) <= _MAX_SIGN_OFF_LENGTH and len(text.splitlines()) == 1
    return is_short_line and not _INFORMATIVE.search(text)


def _just_summarised(turn: Turn) -> bool:
    """Return whether the last message that the agent sent was a ✅ summary to this chat."""
    sent = turn.last_sent
    return sent is not None and sent.to == turn.message.address and sent.text.startswith("✅")


class ConciseMode:
    """The plugin that turns previews off and suppresses narration and sign-offs."""

    def __init__(self, context: PluginContext, settings: ConciseSettings) -> None:
        self._suppress_all = settings.suppress == "all"

    @hookimpl
    async def allow_streaming(self) -> bool:
        return False

    @hookimpl
    async def review_reply(self, turn: Turn, reply: Reply) -> Reply | None:
        has_text = bool(reply.text) and not reply.suppressed
        if reply.kind == "narration" and has_text:
            return reply.suppress(_NARRATION)
        if reply.kind != "closing":
            return None
        if has_text:
            droppable = self._suppress_all or is_sign_off(reply.text)
            return reply.suppress("sign-off") if droppable and _just_summarised(turn) else None
        dropped = [earlier for earlier in turn.replies if earlier.suppressed == _NARRATION]
        has_spoken = any(each.kind != "notice" for each in turn.delivered)
        if dropped and not has_spoken and not turn.message.background:
            # The answer was in the narration, and dropping it would leave the person with nothing.
            return Reply("closing", dropped[-1].text, reply.to)
        return None


plugin = Plugin(
    id="concise-mode",
    settings=ConciseSettings,
    create=ConciseMode,
    switch=Phrase(
        "Concise mode: short progress notes and one summary, without previews",
        "简洁模式：简短的进度和一条总结，不显示预览",
    ),
)
