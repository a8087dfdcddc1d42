"""What happens before the agent is given a message: the last checks, and fetching its files."""

from dataclasses import replace

from ...core import Message, Phrase
from ...core.endings import Ending
from ...core.quotes import with_quoted, without
from ..base.retry import retry_while_unavailable
from ..media.downloads import Downloads
from ..media.incoming import Unpacked, Unpacker
from ..media.workspace import FileProblem
from ..store import Store
from ..usage.tracker import SPENT
from . import phrases
from .replies import ReplyWriter
from .state import TurnState

_NO_MODEL = Phrase(
    "no model is set up; run `pi-gateway login` on the gateway's machine, and restart it",
    "还没有配置模型，请在网关所在的机器上运行 `pi-gateway login`，然后重启",
)


async def reason_not_to_ask(turn: TurnState, store: Store) -> Ending | None:
    """Return how a turn ends if the agent should not be asked after all."""
    message = turn.message
    if turn.config.agent(message.agent) is None:
        return turn.failure(phrases.NO_SUCH_AGENT(turn.language, id=message.agent))
    if askers := message.delegated_by:
        # Whoever asked is no longer waiting if their turn has ended, or their daemon has died.
        has_ended = await retry_while_unavailable(store.result, askers[-1])
        if has_ended or turn.recovered:
            return Ending("stopped")
    if turn.control.ending:
        return turn.control.ending
    if message.background and turn.config.demo:  # Its script would pass for the work's result.
        return turn.failure(_NO_MODEL(turn.language))
    if not await turn.usage.within_budget(turn.language):
        return turn.failure(SPENT(turn.language))
    return None


def without_known_head(message: Message, turn: TurnState) -> Message:
    """Return the message without the head of its thread, if the session has been given that."""
    is_known = str(message.address) in turn.conversation.state.known_threads
    return without(message, "thread") if is_known else message


async def with_attachments(
    message: Message, turn: TurnState, replies: ReplyWriter, downloads: Downloads
) -> Message:
    """Return the message with its files, and those of what it points at, made part of it.

    The person is shown each transcript, and told of each file that fails, unless it was only
    overheard. Raises FileProblem if nothing else is left.
    """
    await replies.count_rerun()
    files = Unpacker(message, downloads, turn.agent.guard.workspace, turn.language)
    own = await files.unpack(message.attachments)
    quoted, shown = [], [own]
    for each in message.quoted:
        found = await files.unpack(each.attachments)
        quoted.append(replace(each, text=found.under(each.text), attachments=()))
        shown += [] if each.kind == "overheard" else [found]
    if own.problems and not (message.text.strip() or own.files or own.spoken):
        raise FileProblem("\n".join(own.problems))
    for found in shown:
        await tell_of_files(found, turn, replies)
    return replace(
        with_quoted(message, quoted) if quoted else message,
        text=own.under(message.text),
        images=(*message.images, *files.images),
        attachments=(),
    )


async def tell_of_files(found: Unpacked, turn: TurnState, replies: ReplyWriter) -> None:
    """Show the person what was heard and which files failed, unless this turn has done so."""
    said = {reply.text for reply in turn.view.replies}
    for text in (f"🎙 {words}" for words in found.spoken):
        if text not in said:
            await replies.say(replace(turn.reply("notice", text), markdown=False), quiet=True)
    for text in (f"⚠️ {problem}" for problem in found.problems):
        if text not in said:
            await replies.say(turn.reply("notice", text))
