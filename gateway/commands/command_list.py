"""The answer to /help: the gateway's commands, and then pi's own."""

from ...core import Phrase, escaped
from ...core.pi_commands import PiCommand, as_typed, find
from ...core.routing import GATEWAY_QUALIFIER
from ...core.sessions import title_from
from ..config.command_catalog import CommandCatalog, may_use
from ..conversations.changes import TurnContext

_WAIT_SECONDS = 8
_MOST_LISTED = 100
_TITLE = Phrase("pi's templates, skills and extension commands:", "pi 的模板、技能和扩展命令：")
_MORE = Phrase("- … and {count} more", "- …… 还有 {count} 个")


async def list_commands(turn: TurnContext, catalog: CommandCatalog) -> str:
    """Return the commands that a turn's sender can use with its agent, in its project."""
    message, config, language = turn.message, turn.config, turn.language
    theirs = (
        ()
        if message.guest
        else await catalog.commands_within(_WAIT_SECONDS, turn.agent, fresh=True)
    )
    prefix = config.command_prefix(message.address)
    given_way = {
        name: each
        for name, each in config.qualified.items()
        if config.commands.get(name) is not each or (name in config.yielding and find(theirs, name))
    }
    ours = [
        *((f"/{n}", c) for n, c in config.listed_commands.items() if given_way.get(n) is not c),
        *((as_typed(GATEWAY_QUALIFIER + n, prefix), c) for n, c in given_way.items()),
    ]
    lines = [
        f"- {typed}: {each.help(language) if isinstance(each.help, Phrase) else each.help}"
        for typed, each in ours
        if (message.owner or not each.owner_only) and each is not config.qualified.get("start")
    ]
    if usable := [each for each in theirs if may_use(message, each)]:
        usable.sort(key=lambda each: each.is_built_in)
        lines += ["", _TITLE(language), "", *(_line(each, turn) for each in usable[:_MOST_LISTED])]
    if len(usable) > _MOST_LISTED:
        lines.append(_MORE(language, count=len(usable) - _MOST_LISTED))
    return "\n".join(lines)


def _line(command: PiCommand, turn: TurnContext) -> str:
    config = turn.config
    typed = as_typed(config.name_for_pi(command.name), config.command_prefix(turn.message.address))
    # It may be the first line of a private file.
    description = "" if turn.message.group else title_from(command.description, config.mask)
    return f"- {typed}: {escaped(description)}" if description else f"- {typed}"
