"""The command /bash, which runs a shell command in the current project with no model call."""

import re

from ..core import (
    ChatCommand,
    ConversationError,
    Conversations,
    Phrase,
    Plugin,
    PluginContext,
    PluginSettings,
    Turn,
    fenced,
    hookimpl,
)

_LONGEST_COMMAND = 20_000
_IN_FENCE = re.compile(r"```(?:(?:bash|sh|shell)?\n)?(.*?)```|`([^`]+)`", re.DOTALL)
# What the shell takes literally comes first, so that nothing inside it is changed.
_PIECE = re.compile(
    r"""(?P<literal>\\.|'[^']*'|"(?:\\.|[^"\\])*")"""
    r"|[“”„][^“”„]*[“”]|[‘’‚][^‘’‚]*[‘’]|(?<!\S)—|[\xa0\u3000]",
    re.DOTALL,
)
_PLAIN = str.maketrans("“”„‘’‚", "\"\"\"'''")
_SPELT_OUT = {"—": "--", "\xa0": " ", "\u3000": " "}

_HELP = Phrase(
    "run a shell command in the project; the agent sees the result",
    "在项目中运行一条 shell 命令，助手能看到结果",
)
_USAGE = Phrase(
    "Put the command after it, as in `/bash git status`.",
    "请在后面写上命令，例如 `/bash git status`。",
)
_TOO_LONG = Phrase(
    "A command may have at most {count} characters.", "一条命令最多只能有 {count} 个字符。"
)
_STRAIGHTENED = Phrase("With plain punctuation, that was:", "换成普通标点后，运行的是：")


class Bash:
    def __init__(self, context: PluginContext, settings: PluginSettings) -> None:
        self._context = context

    @hookimpl
    def register_commands(self) -> list[ChatCommand]:
        return [ChatCommand(name="bash", help=_HELP, run=self._run, owner_only=True)]

    async def _run(self, turn: Turn, argument: str) -> str:
        if len(argument) > _LONGEST_COMMAND:
            return _TOO_LONG(turn.language, count=_LONGEST_COMMAND)
        if not (typed := without_code_marks(argument)):
            return _USAGE(turn.language)
        command = straightened(typed)
        [conversations] = self._context.services(Conversations)  # type: ignore[type-abstract]
        try:
            answer = await conversations.bash(turn.message.session_key, command)
        except ConversationError as error:
            if error.cause != "invalid":
                raise
            return str(error)
        if command == typed:
            return answer
        return f"{_STRAIGHTENED(turn.language)}\n{fenced(command)}\n{answer}"


def without_code_marks(text: str) -> str:
    """Take a command out of Markdown's backticks, in which the shell would run its output."""
    found = _IN_FENCE.fullmatch(text := text.strip())
    return (found[1] or found[2] or "").strip() if found else text


def straightened(command: str) -> str:
    """Undo what a phone's keyboard does to quotes, ``--`` and spaces, except inside plain ones."""
    if "<<" in command:  # The text of a here-document is meant as it stands.
        return command
    return _PIECE.sub(
        lambda found: found["literal"] or _SPELT_OUT.get(found[0]) or found[0].translate(_PLAIN),
        command,
    )


plugin = Plugin(id="bash", settings=PluginSettings, create=Bash)
