"""Turning what an extension's command shows and does into the turn's replies and outcome."""

from dataclasses import replace

from ...core import Phrase, escaped
from ..pi.interface import CommandFailed, CommandOutput, ExtensionNotice, ModelChosen, SwitchRefused
from . import phrases
from .outcome import TurnOutcome
from .replies import ReplyWriter
from .state import TurnState

_MOST_NOTICES = 20
_LONGEST_NOTICE = 12_000
_DONE = Phrase("✓ The command has finished.", "✓ 命令已执行完毕。")
_CUT = Phrase("(The rest of this notice is left out.)", "（这条通知的其余部分已省略。）")
_LEFT_OUT = Phrase("(Notices left out before this one: {count})", "（此前省略了 {count} 条通知）")
_KEPT = Phrase(
    "⚠️ The command tried to move to another session, which an extension cannot do in a chat. "
    "This session goes on. /new, /fork and /resume change it.",
    "⚠️ 这个命令试图切换到另一个会话，但扩展在聊天中不能这样做。当前会话保持不变。"
    "可以用 /new、/fork 或 /resume 切换。",
)


class CommandOutputHandler:
    """Handles one run of an extension's command. Of a flood of notices, it keeps both ends."""

    def __init__(self, turn: TurnState, replies: ReplyWriter) -> None:
        self._turn = turn
        self._replies = replies
        self._count = 0
        self._last = ""
        self._error: str | None = None

    async def handle(self, event: CommandOutput) -> None:
        turn = self._turn
        match event:
            case ExtensionNotice(text, is_problem):
                self._count += 1
                self._last = f"⚠️ {text}" if is_problem else text
                if self._count <= _MOST_NOTICES:
                    await self._show(self._last)
            case SwitchRefused():
                await self._replies.say(turn.reply("notice", _KEPT(turn.language)))
            case CommandFailed(error):
                self._error = error
            case ModelChosen(model, thinking):
                turn.conversation.set_model(model or turn.conversation.state.model)
                turn.conversation.set_thinking(thinking or turn.conversation.state.thinking)

    async def conclude(self) -> TurnOutcome | None:
        """Return the turn's outcome, unless that is up to a run which the command has started."""
        turn, left_out = self._turn, self._count - _MOST_NOTICES - 1
        if left_out >= 0:
            gap = _LEFT_OUT(turn.language, count=left_out) if left_out else ""
            await self._show(f"{gap}\n{self._last}".strip())
        if turn.control.ending:
            return None
        if self._error is not None:
            return TurnOutcome(ending=turn.failure(escaped(turn.config.redact(self._error))))
        if turn.reached_agent:
            return None
        said = [] if self._count or turn.view.delivered else [_DONE(turn.language)]
        if turn.message.attachments or turn.message.images:
            said.append(phrases.UNUSED_FILES(turn.language))
        return turn.answer("\n\n".join(said))

    async def _show(self, text: str) -> None:
        shown = self._turn.config.mask(text)  # First, or the cut could halve a secret.
        if len(shown) > _LONGEST_NOTICE:
            shown = f"{shown[:_LONGEST_NOTICE]}\n{_CUT(self._turn.language)}"
        await self._replies.say(replace(self._turn.reply("notice", shown), markdown=False))
