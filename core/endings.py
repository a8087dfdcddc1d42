"""The ways a turn can end without an answer, and what the person is told of each."""

from dataclasses import dataclass
from typing import Literal

from .language import Language, Phrase
from .messages import Outcome

Reason = Literal[
    "stopped",
    "dropped",
    "deleted",
    "superseded",
    "denied",
    "declined",
    "restarted",
    "cut-short",
    "truncated",
    "looping",
    "failed",
]

DENIED = Phrase("This message was not admitted.", "这条消息未获准进入。")

_FAILED = Phrase("❌ That failed: {cause}", "❌ 处理失败：{cause}")
_RETRY = Phrase("/retry tries again.", "发送 /retry 可以重试。")
_ENDINGS: dict[Reason, tuple[Outcome, Phrase]] = {
    "stopped": (
        "stopped",
        Phrase("⏹ Stopped. /retry takes it up again.", "⏹ 已停止。发送 /retry 可以继续。"),
    ),
    "dropped": (
        "stopped",
        Phrase("⏹ Stopped before it began: {text}", "⏹ 尚未开始，已取消：{text}"),
    ),
    "deleted": ("stopped", Phrase("", "")),
    "superseded": (
        "interrupted",
        Phrase("⏹ Set aside for your newer message.", "⏹ 已中断，先处理你的新消息。"),
    ),
    "denied": ("stopped", DENIED),
    "declined": ("stopped", Phrase("{cause}", "{cause}")),
    "restarted": (
        "interrupted",
        Phrase(
            "⚠️ The gateway restarted while working on this. Part of it may be done, so it was not "
            "repeated. /retry continues it.",
            "⚠️ 处理这条消息时网关重启了。部分操作可能已经完成，所以没有自动重做。"
            "发送 /retry 可以继续。",
        ),
    ),
    "cut-short": (
        "interrupted",
        Phrase(
            "⚠️ The agent was cut short: {cause}\n"
            "Part of the work may be done. /retry continues it.",
            "⚠️ 助手意外中断：{cause}\n部分操作可能已经完成。发送 /retry 可以继续。",
        ),
    ),
    "truncated": (
        "interrupted",
        Phrase(
            "✂️ This answer was cut off at the model's output limit. /retry continues it.",
            "✂️ 回答达到了模型的输出上限，被截断了。发送 /retry 可以继续。",
        ),
    ),
    "looping": (
        "stopped",
        Phrase(
            "⏹ Stopped, because {cause}. Tell it what to do instead, or send /retry to go on.",
            "⏹ 已停止：{cause}。请告诉它换个做法，或发送 /retry 继续。",
        ),
    ),
    "failed": ("failed", _FAILED),
}


@dataclass(frozen=True, slots=True)
class Ending:
    """Why a turn ends without an answer.

    ``dropped`` is a stop before the turn began, and ``superseded`` one by a newer message.
    ``deleted`` means that the sender has deleted the message, ``denied`` that they have lost
    access, and ``declined`` that a change cannot be made as asked.
    """

    reason: Reason
    cause: str | None = None
    """What went wrong, in the person's language."""
    advice: str | None = None
    """What to do about a failure, if that is not simply /retry."""
    detail: str = ""
    """The provider's own words, which a chat is not shown."""

    @property
    def error(self) -> str | None:
        """The error of the turn's result."""
        return f"{self.cause}: {self.detail}" if self.detail else self.cause

    @property
    def outcome(self) -> Outcome:
        return _ENDINGS[self.reason][0]

    def notice(self, language: Language, message_text: str, *, can_retry: bool) -> str:
        """Return the gateway's words for it."""
        words = _ENDINGS[self.reason][1](language, cause=self.cause, text=message_text[:60])
        if not (can_retry and self.reason == "failed"):
            return words
        return f"{words}\n{self.advice or _RETRY(language)}"
