"""A report's state machine. It runs straight through, or stops to ask if it is interactive."""

from ...core import NO, YES, CompletionFailed, chosen_option, escaped
from . import coordinator, editing, phrases, prompts
from .context import ReportContext, ReportFailed, section_fields
from .editing import EditRefused
from .framing import write_framing
from .intake import MAX_NAMED, Reading, SourceIntake
from .intents import Intent, Situation, numbers_named, plain_intent
from .next_question import ask_what_next
from .requests import split_links
from .sources.urls import redacted
from .state import Report, Section, Work

_WISHES_KEPT = 10


def outline_events(report: Report) -> list[dict[str, object]]:
    """Return the fields of one ``outline`` event for each section."""
    colon = "：" if report.language == "zh" else ": "
    return [
        {
            "content": colon.join(
                filter(None, (f"{index}. {each.plan.title}", each.plan.requirements))
            ),
            "index": index,
            "total": len(report.sections),
            "section_id": each.key,
            "title": each.plan.title,
        }
        for index, each in enumerate(report.sections, 1)
    ]


class Assistant:
    """Carries out a report's next step, or the person's input. All its state is in the report."""

    def __init__(self, ctx: ReportContext, intake: SourceIntake) -> None:
        self._ctx = ctx
        self._intake = intake
        self._report = ctx.report
        self._language = ctx.report.language
        self._preface = ""
        """What became of the links in the person's message, to be said before the answer."""

    async def do(self, work: Work) -> Work | None:
        """Do one piece of work, and return the next if there is one.

        Raise ReportFailed on failure.
        """
        if work.kind == "input":
            return await self._take_input(work.text)
        await self._read_sources()
        if not self._report.sections:
            return await self._outline()
        return await (self._finalize() if work.kind == "finalize" else self._write())

    async def _read_sources(self) -> None:
        async with self._intake.lock:
            reading = await self._intake.read(self._ctx)
        if reading.skipped and not self._report.awaits_sources:
            named = Reading(skipped=reading.skipped).describe(self._language)
            self._ctx.event_log.notice(named)

    async def _take_input(self, text: str) -> Work | None:
        """Add the links in the person's message to the sources, and act on its words."""
        report = self._report
        words, links = split_links(text)
        if links:
            report.unread += [each for each in links if each not in report.unread]
            for each in links:  # The model may be shown the message, but no password in it.
                text = text.replace(each, redacted(each))
            text = words if not words or plain_intent(words) else text
        text = chosen_option(text, report.question[1] if report.question else []) or text
        plain = plain_intent(text)
        if not report.sections and not (plain and plain.action in ("save", "pause")):
            if plain and plain.action == "continue":
                report.awaits_sources = False
            elif text and (not plain or plain.action == "edit"):
                report.wishes = [*report.wishes, text][-_WISHES_KEPT:]
            return Work(kind="outline")
        if links:
            async with self._intake.lock:
                self._preface = (await self._intake.read(self._ctx)).describe(self._language)
        elif report.sections:
            await self._read_sources()
        return await self._respond(text) if text else self._say("")

    async def _outline(self) -> Work | None:
        self._ctx.set_stage("outlining")
        if self._report.awaits_sources:
            return await self._wait_for_sources()
        try:
            await coordinator.plan(self._ctx)
        except CompletionFailed as error:
            cause = coordinator.cause_of(error, self._language)
            raise ReportFailed(phrases.NO_OUTLINE(self._language, cause=cause)) from None
        self._show_outline()
        self._ctx.set_stage("outlined")
        if self._report.interactive:
            ask_what_next(self._ctx)
            return None
        return Work(kind="write")

    async def _wait_for_sources(self) -> Work | None:
        """Ask about the unreadable sources, or raise ReportFailed if there are no others."""
        report = self._report
        if await self._ctx.sources.size():
            return self._say("")
        causes = "; ".join(report.skipped[:MAX_NAMED]) + ("。" if self._language == "zh" else ".")
        advice = "" if report.interactive else phrases.ADD_OR_RESUME(self._language)
        raise ReportFailed(f"{phrases.NO_SOURCES(self._language, causes=causes)} {advice}".strip())

    def _show_outline(self) -> None:
        for fields in outline_events(self._report):
            self._ctx.event_log.event("outline", **fields)

    async def _write(self) -> Work | None:
        report = self._report
        self._ctx.set_stage("writing")
        await coordinator.write_all(self._ctx)
        if not report.sections_left:
            self._ctx.set_stage("completed")
        elif report.interactive:
            raise ReportFailed(report.shortfall())
        return self._say("") if report.interactive else Work(kind="finalize")

    async def _finalize(self) -> Work | None:
        report = self._report
        self._ctx.set_stage("finalizing")
        self._ctx.note_progress(phrases.ASSEMBLING)
        if report.sections_left and not report.interactive:
            return None  # An introduction and summary would be stale once it is resumed.
        try:
            await write_framing(self._ctx)
        except CompletionFailed as error:
            because = phrases.BECAUSE(
                self._language, cause=coordinator.cause_of(error, self._language)
            )
            report.error = f"{phrases.NO_FRAMING(self._language)} {because}"
        return None

    async def _respond(self, text: str) -> Work | None:
        report = self._report
        pending_deletion, report.pending_deletion = report.pending_deletion, []
        try:
            if pending_deletion and (answer := chosen_option(text, (YES.en, NO.en))):
                if answer == YES.en:
                    return self._remove(pending_deletion)
                return self._say(phrases.KEPT(self._language))
            if plain := plain_intent(text):
                return await self._act(plain, text, is_plain=True)
            return await self._act(await self._interpret(text), text, is_plain=False)
        except EditRefused as refusal:
            return self._say(str(refusal))
        except CompletionFailed as error:
            cause = escaped(coordinator.cause_of(error, self._language))
            return self._say(phrases.NOT_UNDERSTOOD(self._language, cause=cause))

    async def _interpret(self, text: str) -> Intent:
        report = self._report
        self._ctx.note_progress(phrases.INTERPRETING)
        situation = Situation(
            message=text,
            state=report.stage,
            outline=[f"{n}. {s.plan.title} ({s.status})" for n, s in enumerate(report.sections, 1)],
            current_section=editing.current_number(report),
            last_question=report.question[0] if report.question else "",
        )
        intent = await self._ctx.team.decide(prompts.INTERPRETER, situation, Intent)
        if (
            intent.action == "edit"
            and len(named := set(numbers_named(text))) == 1
            and intent.target == "number"
        ):
            intent.number = named.pop()  # Code counts better than a model.
        return intent

    async def _act(self, intent: Intent, text: str, *, is_plain: bool) -> Work | None:
        """Carry out an intent. ``is_plain`` says that code recognised it, without a model."""
        ctx, report = self._ctx, self._report
        match intent.action:
            case "continue":
                for section in report.sections:
                    if section.status == "skipped" and report.stage == "completed":
                        section.status = "pending"
                return Work(kind="write")
            case "skip":
                # After an edit the current section is done already, and the next is what is meant.
                section = editing.target_of(report, Intent(action="skip"))
                if section.status == "pending" or (
                    section.status == "failed" and not section.edited
                ):
                    section.status = "skipped"
                    number = report.number_of(section)
                    ctx.note_progress(phrases.SKIPPING, number=number, title=section.plan.title)
                return Work(kind="write")
            case "export":
                if not any(each.kept for each in report.sections):
                    raise EditRefused(phrases.NOTHING_TO_EXPORT(self._language))
                report.format = intent.format or report.format
                return Work(kind="finalize")
            case "outline":
                self._show_outline()
                ctx.set_stage("outlined")
                return self._say("")
            case "pause":
                ctx.ask(phrases.WAITING(self._language), phrases.CONTINUE, phrases.SAVE)
            case "save":
                report.closed = True
                ctx.ask(phrases.SAVED(self._language, id=report.id))
            case "undo":
                return self._undo()
            case "restructure":
                return self._restructure(intent, text)
            case "edit" if intent.change == "remove" and is_plain:
                return self._remove_or_ask(
                    [editing.target_of(report, intent)], sure=intent.target == "number"
                )
            case "edit":
                return await self._edit(editing.target_of(report, intent), intent, text)
            case "chat" if intent.reply:
                return self._say(escaped(intent.reply))
            case _:
                ctx.ask(phrases.WHAT_TO_CHANGE(self._language))
        return None

    async def _edit(self, section: Section, intent: Intent, text: str) -> Work | None:
        names = {"number": self._report.number_of(section), "title": escaped(section.plan.title)}
        self._ctx.note_progress(phrases.EDITING, **names | {"title": section.plan.title})
        was_written = bool(section.text)
        await editing.edit(self._ctx, section, intent.change, text)
        self._settle_stage()
        return self._say(
            (phrases.EDITED if was_written else phrases.NOTED)(self._language, **names)
        )

    def _restructure(self, intent: Intent, text: str) -> Work | None:
        changed, to_remove = editing.restructure(self._report, intent.steps)
        if not to_remove:
            return self._changed(
                phrases.OUTLINE_CHANGED(self._language, titles=self._named(changed))
            )
        if changed:
            self._show_outline()
            self._settle_stage()
        numbers = {step.number for step in intent.steps if step.do == "remove"}
        # The person may have named a section only to say what to take out of it.
        sure = numbers <= set(numbers_named(text)) and not any(each.text for each in to_remove)
        return self._remove_or_ask(to_remove, sure=sure)

    def _remove_or_ask(self, to_remove: list[Section], *, sure: bool) -> Work | None:
        if sure:
            return self._remove([each.id for each in to_remove])
        titles = self._named(to_remove)
        self._ctx.ask(phrases.REALLY_REMOVE(self._language, titles=titles), YES, NO)
        self._report.pending_deletion = [each.id for each in to_remove]
        return None

    def _remove(self, ids: list[int]) -> Work | None:
        titles = self._named([each for each in self._report.sections if each.id in ids])
        editing.remove(self._ctx, ids)
        return self._changed(phrases.REMOVED(self._language, titles=titles))

    def _undo(self) -> Work | None:
        touched = editing.undo(self._report).touched
        for section in touched:
            if section.text:
                self._ctx.event_log.event(
                    "edit", **section_fields(self._report, section), change_type="rewrite"
                )
        restored = phrases.RESTORED(self._language, titles=self._named(touched)) if touched else ""
        return self._changed(f"{phrases.UNDONE(self._language)} {restored}".strip())

    def _named(self, sections: list[Section]) -> str:
        """Return sections' numbers and titles, as Markdown."""
        return ", ".join(f"{self._report.number_of(s)}. {escaped(s.plan.title)}" for s in sections)

    def _changed(self, note: str) -> Work | None:
        self._show_outline()
        self._settle_stage()
        return self._say(note)

    def _settle_stage(self) -> None:
        """Bring the stage in line with the sections, after a change to them."""
        report = self._report
        if report.stage == "completed" and report.sections_left:
            self._ctx.set_stage("interrupted" if report.has_failed_sections else "outlined")
        elif report.stage == "interrupted" and not report.sections_left:
            self._ctx.set_stage("completed")

    def _say(self, note: str) -> Work | None:
        ask_what_next(self._ctx, f"{self._preface}\n\n{note}".strip())
        self._preface = ""
        return None
