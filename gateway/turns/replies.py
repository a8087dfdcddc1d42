"""Storing what a turn says, and only then passing it to the outbox and to whoever watches."""

import logging
from collections.abc import Sequence
from dataclasses import replace

from ...core import Address, Outcome, Reply, Result, Status, escaped
from ...core.agents import is_unusual_agent
from ...core.conversation import Progress
from ...core.endings import Ending
from ...core.events import Said
from ...core.messages import API, well_formed
from ..base.errors import exits_as_errors
from ..base.retry import retry_while_unavailable
from ..media.outgoing import Packed, pack, with_files_attached
from ..outbox import Delivery, Outbox, buttons
from ..store import Commit, OutboxItem, Store, Values
from . import notes, one_message
from .live.output import LiveOutput
from .outcome import TurnOutcome
from .policy import is_unprompted
from .review import held_back, masked
from .state import TurnState

log = logging.getLogger(__name__)

_HEARD = ("answered", "silent")
"""The outcomes after which the agent surely keeps what came with the message."""


class ReplyWriter:
    """Makes all of one turn's writes to the store.

    Nothing leaves before it is on disk. Each write carries the turn's progress and its unsaved
    charges, and the last one also the outcome and the conversation.

    In a chat that takes one message for each turn, replies are stored as they come, and go to the
    outbox together.
    """

    def __init__(self, turn: TurnState, live: LiveOutput, store: Store, outbox: Outbox) -> None:
        self._turn = turn
        self._live = live
        self._store = store
        self._outbox = outbox
        self._names_agent = is_unusual_agent(turn.message, turn.config.settings.agents)
        self._is_uncounted_rerun = turn.recovered
        self._said_before_crash = [(reply.to, reply.text) for reply in turn.view.replies]
        self._joins = outbox.takes_one_message(turn.message.address) or bool(turn.progress.unsent)
        self._unsent = one_message.UnsentReplies(turn)

    def keeps(self, reply: Reply) -> bool:
        """Return whether a reply would wait for the end of the turn, to go out with the others."""
        return self._joins and reply.to == self._turn.message.address

    async def say(
        self, reply: Reply, *, quiet: bool = False, at_once: bool = False
    ) -> Delivery | None:
        """Store and send a reply. Return the delivery of its last item, if it has any yet.

        ``at_once`` is for what cannot wait even in a chat that takes one message for each turn.
        """
        if reply.kind == "closing":
            self._turn.note_progress(replace(self._turn.progress, answered=True))
        reply = await masked(reply, self._turn.config.mask)
        if self.keeps(reply):
            reply = one_message.without_passing_remarks(reply)
        deliveries = await self._commit([reply], quiet=quiet, at_once=at_once)
        return deliveries[-1] if deliveries else None

    async def send_unsent(self) -> None:
        """Send what is waiting for the end of the turn, because the person has to read it now."""
        if self._turn.progress.unsent:
            await self._commit([], at_once=True)

    def said_before_crash(self, reply: Reply) -> bool:
        """Return True once for each copy of a reply that an earlier run of this turn stored."""
        if found := (reply.to, reply.text) in self._said_before_crash:
            self._said_before_crash.remove((reply.to, reply.text))
        return found

    def note_crash(self) -> None:
        """Prepare for the turn to run again, as it would after a restart."""
        self._is_uncounted_rerun = True
        self._said_before_crash = [(reply.to, reply.text) for reply in self._turn.view.replies]

    async def count_rerun(self) -> None:
        """Count a rerun. Call this before real work, since waiting cannot have caused a crash."""
        if self._is_uncounted_rerun:
            self._is_uncounted_rerun = False
            await self._save(replace(self._turn.progress, reruns=self._turn.progress.reruns + 1))
            await retry_while_unavailable(
                self._store.transcripts.remove_open_calls, self._turn.message
            )

    async def forbid_rerun(self) -> None:
        """Record that the turn is about to have effects, so that a crash does not repeat it."""
        await self._save(replace(self._turn.progress, started_tool=True, answered=False))

    async def _save(self, progress: Progress) -> None:
        if progress == self._turn.progress:
            await retry_while_unavailable(self._store.check_hold, self._turn.message)
        else:
            self._turn.note_progress(progress)
            await self._commit([])

    async def finish(self, outcome: TurnOutcome, last_line: str = "") -> Result:
        """Store the last replies together with the outcome, in one write.

        ``last_line`` follows them quietly if the turn shows statuses, and is no part of the result.
        """
        turn, ending = self._turn, outcome.ending
        replies = [await masked(outcome.reply, turn.config.mask)] if outcome.reply else []
        if ending and not replies:
            replies += held_back(turn.view)
        if self._joins and not ending:
            whole = replace(turn.view, replies=(*turn.view.replies, *replies))
            replies += one_message.in_place_of_answer(whole)
        said = replace(turn.view, replies=(*turn.view.replies, *replies)).delivered
        # A notice, as of a failover, does not turn the agent's silence into an answer.
        is_answer = any(each.kind != "notice" or not turn.reached_agent for each in said)
        name: Outcome = "answered" if is_answer else "silent"
        notices = []
        if ending:
            name, can_retry = ending.outcome, turn.request is not None
            text = turn.policy.notice(ending, turn.language, turn.message.text, can_retry=can_retry)
            notices.append(turn.config.redact(text))
        notices.append(turn.config.mask(_afterword(outcome, name)))
        added = [turn.reply("notice", text) for text in notices if text]
        await self._live.emit_ending(ending)
        result = Result(
            id=turn.message.id,
            session_key=turn.message.session_key,
            outcome=name,
            messages=tuple(reply.text for reply in (*said, *added)),
            seconds=self._live.seconds,
            error=turn.config.redact(error) if (error := self._error_of(ending)) else None,
            usage=turn.usage.total,
            started_tool=turn.progress.started_tool,
            truncated=ending is not None and ending.reason == "truncated",
        )
        successor = outcome.successor.message.id if outcome.successor else None
        last = [*replies, *added]
        await self._commit(last, result, successor, last_line=last_line, partial=outcome.partial)
        return result

    def _error_of(self, ending: Ending | None) -> str | None:
        """Return the result's error. The provider's own words are only for a caller of the API."""
        message = self._turn.message
        is_for_caller = message.address.channel == API and not message.delegated_by
        return (ending.error if is_for_caller else ending.cause) if ending else None

    async def _commit(
        self,
        replies: list[Reply],
        result: Result | None = None,
        successor: str | None = None,
        *,
        quiet: bool = False,
        at_once: bool = False,
        last_line: str = "",
        partial: str = "",
    ) -> list[Delivery]:
        turn = self._turn
        replies = [reply for reply in replies if reply.suppressed != "empty"]
        packs = [await self._pack_alone(reply, quiet=quiet) for reply in replies]
        shown_line = last_line if turn.view.streams else ""
        if self._joins:
            kept = [each for each in replies if self.keeps(each) and not each.suppressed]
            due = await self._unsent.add(kept, self._pack, is_due=at_once or result is not None)
            last = self._addressed(due, turn.message.address, quiet=False)
        else:
            last = Packed(self._last_items(shown_line))
        values = [*await self._notes(replies, result), *turn.usage.values()]
        history_start = turn.history_start if result else None
        conversation, sessions = turn.conversation.between_turns() if result else (None, [])
        summary = None if self._joins else next(iter(last.items), None)
        commit = Commit(
            message=turn.message,
            replies=replies,
            first_items=[next(iter(each.items), None) for each in packs],
            partial=partial,
            summary=(last_line, summary) if last_line else None,
            items=[item for each in (*packs, last) for item in each.items],
            files={key: data for each in (*packs, last) for key, data in each.files.items()},
            progress=turn.progress,
            charges=turn.usage.take_unsaved(),
            values=values,
            revisions=turn.revisions if result and result.outcome in _HEARD else (),
            conversation=conversation,
            sessions=sessions,
            result=result,
            history_start=history_start,
            successor=successor,
        )
        await retry_while_unavailable(self._store.commit, commit)
        turn.note_stored(replies)
        if result or any(not reply.suppressed for reply in replies):
            self._live.flush_statuses()
        deliveries = [
            delivery
            for reply, packed in zip(replies, packs, strict=True)
            for delivery in self._send(reply, packed, is_last=result is not None)
        ]
        if shown_line:
            turn.feed.publish(Status("summary", shown_line))
        return deliveries + [self._outbox.dispatch(item) for item in last.items]

    def _last_items(self, line: str) -> list[OutboxItem]:
        message = self._turn.message
        if not line or message.address.channel == API:
            return []
        line = f"**{escaped(message.agent)}:** {line}" if self._names_agent else line
        item = OutboxItem(message.address, line, is_notice=True, conversation=message.session_key)
        return [replace(item, agent=message.agent, quiet=True, language=self._turn.language)]

    async def _pack_alone(self, reply: Reply, *, quiet: bool) -> Packed:
        if self.keeps(reply):
            return Packed()
        return self._addressed(await self._pack(reply), reply.to, quiet=quiet)

    async def _pack(self, reply: Reply) -> Packed:
        turn = self._turn
        packed = await pack(
            reply, self._quoted(reply.to), turn.config, turn.agent.guard, turn.language
        )
        if reply.options and packed.items:
            sender, named = turn.message.sender, turn.message.agent if self._names_agent else ""
            offered = await buttons.offer(
                self._store, turn.config, reply, sender, named, turn.text_of_button
            )
            packed.items[0] = replace(packed.items[0], buttons=offered)
        return packed

    def _quoted(self, to: Address) -> str:
        return self._live.quoted() if to == self._turn.message.address else ""

    def _addressed(self, packed: Packed, to: Address, *, quiet: bool) -> Packed:
        """Return a reply's items as the outbox takes them, with the turn that they come from."""
        turn, agent = self._turn, self._turn.message.agent
        if (channel := turn.config.channels.get(to.origin)) and channel.attaches_files:
            packed = with_files_attached(packed, self._quoted(to), channel.max_file_bytes)
        for index, item in enumerate(packed.items):
            if not (index or item.is_file) and self._names_agent:
                label = f"**{escaped(agent)}:**" if item.markdown else f"{agent}:"
                item = replace(item, text=f"{label}\n\n{item.text}")
            packed.items[index] = replace(
                item,
                conversation=turn.message.session_key,
                agent=agent,
                quiet=quiet,
                language=turn.language,
                unprompted=is_unprompted(turn.message, to),
            )
        return packed

    def _send(self, reply: Reply, packed: Packed, *, is_last: bool) -> list[Delivery]:
        turn = self._turn
        is_here = reply.to == turn.message.address
        if is_here and not reply.suppressed:
            turn.feed.publish(Said(reply.text, reply.options))
        # The preview in the chat is of the model's text, or of what a plugin's handler will say.
        is_from_handler = turn.request is None and not is_last
        was_previewed = is_here and (reply.kind in ("narration", "closing") or is_from_handler)
        if is_here and packed.items and not was_previewed and (above := self._live.take_preview()):
            above.end()  # A later reply that took its place would stand ahead of this one.
        return [
            self._outbox.dispatch(item, self._live.take_preview() if was_previewed else None)
            for item in packed.items
        ]

    async def _notes(self, replies: Sequence[Reply], result: Result | None) -> Values:
        turn = self._turn
        if turn.policy.leaves_notes and (said := [each for each in replies if not each.suppressed]):
            return await notes.adding(self._store, said[0].to, "\n".join(r.text for r in said))
        if turn.background_notes and result and result.outcome in _HEARD:
            return await notes.clearing(self._store, turn.message.address, turn.background_notes)
        return ()


def _afterword(outcome: TurnOutcome, name: Outcome) -> str:
    try:
        with exits_as_errors():
            return well_formed(outcome.afterword(name) or "") if outcome.afterword else ""
    except Exception:
        log.exception("a plugin's afterword failed, and is left out")
        return ""
