"""Running a person's shell command in a conversation's session, and wording its result."""

from collections.abc import Callable

import anyio

from ...core import ConversationError, Language, Phrase, fenced
from ..config.snapshot import ConfigSnapshot
from ..pi.agents import ResolvedAgent
from ..pi.interface import AgentSession, BashResult

MOST_LINES = 60
MOST_CHARACTERS = 3000

_SECONDS_TO_REPORT = 5
_DENIED = Phrase(
    "The config does not let this agent use `bash`, so no command is run for it. "
    "See `tools.allow` and `tools.deny`.",
    "配置不允许这个助手使用 `bash`，所以不会为它运行命令。请查看 `tools.allow` 和 `tools.deny`。",
)
_NO_COMMAND = Phrase(
    "The command is empty, or has a NUL character in it.", "命令为空，或者含有 NUL 字符。"
)
_EXIT = Phrase("{mark} Exit code {code}", "{mark} 退出码 {code}")
_KILLED = Phrase("❌ The command ended without an exit code.", "❌ 命令已结束，但没有退出码。")
_TOO_LONG = Phrase(
    "⏹ The command was ended after {seconds:.3g} {unit}, the limit of `agent.toolTimeoutMs`.",
    "⏹ 命令运行 {seconds:.3g} {unit}后被终止，这是 `agent.toolTimeoutMs` 的上限。",
)
_SECONDS, _MINUTES = Phrase("s", "秒"), Phrase("min", "分钟")
_NO_OUTPUT = Phrase("There was no output.", "没有输出。")
_CUT = Phrase(
    "This is the end of a longer output. The agent can read more of it.",
    "输出较长，这里只显示结尾。助手可以读到更多。",
)


def check(command: str, agent: ResolvedAgent, language: Language) -> None:
    """Raise ConversationError if a command may not be run."""
    if not agent.settings.tools.offer("bash"):
        raise ConversationError("invalid", _DENIED(language))
    if not command.strip() or "\0" in command:
        raise ConversationError("invalid", _NO_COMMAND(language))


async def run(
    command: str, session: AgentSession, config: ConfigSnapshot, language: Language
) -> str:
    """Run a command for no longer than a tool may take, and return what to show of it."""
    # A plugin's command has the same limit, and must be left the time to say what has happened.
    left = anyio.current_effective_deadline() - anyio.current_time()
    left -= min(_SECONDS_TO_REPORT, left / 4)
    seconds = max(0, min(config.settings.agent.tool_timeout_ms / 1000, left))
    return describe(await session.bash(command, seconds), seconds, config.mask, language)


def describe(
    result: BashResult, seconds: float, mask: Callable[[str], str], language: Language
) -> str:
    """Return the end of a command's output and its exit code, as Markdown."""
    whole = mask(result.output).rstrip().lstrip("\n")  # First, or the cut could halve a secret.
    shown = "\n".join(whole[-MOST_CHARACTERS:].split("\n")[-MOST_LINES:])
    if result.timed_out:
        count, unit = (seconds, _SECONDS) if seconds < 120 else (seconds / 60, _MINUTES)
        ending = _TOO_LONG(language, seconds=count, unit=unit(language))
    elif result.exit_code is None:
        ending = _KILLED(language)
    else:
        ending = _EXIT(language, mark="❌" if result.exit_code else "✓", code=result.exit_code)
    notes = [_CUT(language)] if result.is_cut or shown != whole else []
    return "\n".join([fenced(shown) if shown else _NO_OUTPUT(language), *notes, ending])
