"""Giving pi a turn's prompt: as words under a header, or as one of pi's own commands."""

from ...core import Message, Phrase, escaped
from ...core.header import header_of, own_words, with_header
from ...core.pi_commands import CommandCall, find_typed, split_slashed
from ..pi.errors import AgentError
from ..pi.interface import AgentSession
from ..pi.launch import local_model_name
from . import watchers
from .recovery import Recovery
from .replies import ReplyWriter
from .state import TurnState

_GONE = Phrase("pi has no command {name} in this session", "pi 在这个会话中没有 {name} 命令")
_PICTURES_OFF = Phrase(
    "⚠️ The model is not shown pictures, because `agent.localModel.images` is off. "
    "If the model can see them, set that to `true`.",
    "⚠️ 图片没有交给模型，因为 `agent.localModel.images` 未开启。如果模型能看图，请设为 `true`。",
)
_TEXT_ONLY = Phrase(
    "⚠️ {model} cannot see pictures. Choose a model that can with /model or `agent.model`.",
    "⚠️ {model} 看不到图片。请用 /model 或 `agent.model` 换一个能看图的模型。",
)


async def give_prompt(
    turn: TurnState,
    replies: ReplyWriter,
    session: AgentSession,
    prompt: Message,
    heard: tuple[str, ...],
    recovery: Recovery,
) -> None:
    """Start a run. ``heard`` are the notes on background work that go with the prompt."""
    call, zone = _call_in(prompt, turn), turn.config.zone
    if call and not await session.load_command(call.command):
        raise AgentError(_GONE(turn.language, name=escaped(f"/{call.command.name}")))
    notes = [] if recovery.omits_notes else await watchers.notes_for(turn)
    turn.note_remembering(bool(notes))
    await session.set_notes(notes)
    if call and call.command.kind == "extension":
        # The model may never hear of it, so the notes and the corrections wait for another turn.
        turn.note_revisions((), ())
        await replies.forbid_rerun()
        framed = CommandCall(call.command, call.argument, header_of(prompt, zone=zone), call.after)
        await session.prompt_command(framed, (), patience=recovery.patience)
        return
    if prompt.images and not session.sees_pictures:
        await _tell_of_unseen_pictures(turn, replies, session.model)
    turn.note_prompted(heard)
    asides = ((), ()) if recovery.omits_notes else (heard, turn.corrections)
    if call:
        before, after = header_of(prompt, *asides, zone=zone), own_words(call.after)
        framed = CommandCall(call.command, own_words(call.argument), before, after)
        await session.prompt_command(framed, prompt.images, patience=recovery.patience)
    else:
        text = with_header(prompt, *asides, zone=zone)
        await session.prompt(text, prompt.images, patience=recovery.patience)


async def _tell_of_unseen_pictures(turn: TurnState, replies: ReplyWriter, model: str) -> None:
    """Say once that the model gets no pictures, unless they were only overheard in a group."""
    request = turn.request or turn.message
    pointed_at = (each.attachments for each in request.quoted if each.kind != "overheard")
    added = (each.added_files for each in turn.corrections)
    is_meant = request.images or request.attachments or any(pointed_at) or any(added)
    is_local = model == local_model_name(turn.agent.settings)
    text = (_PICTURES_OFF if is_local else _TEXT_ONLY)(turn.language, model=escaped(model))
    is_said = any(reply.text == text for reply in turn.view.replies)
    if is_meant and turn.policy.shows_progress and not is_said:
        await replies.say(turn.reply("notice", text))


def _call_in(prompt: Message, turn: TurnState) -> CommandCall | None:
    """Return the turn's command, unless the prompt is a reminder or the message has been edited."""
    command, request = turn.pi_command, turn.request
    if not (command and request and prompt.text.startswith(request.text)):
        return None
    name, argument = split_slashed(request.text) or ("", "")
    if not find_typed([command], name):
        return None
    # What has been added to the request is about its files, and is no argument.
    return CommandCall(command, argument, after=prompt.text.removeprefix(request.text).strip())
