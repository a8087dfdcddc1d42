"""A report's state machine. It runs straight through, or stops to ask if it is interactive."""

from ...core import NO, YES, CompletionFailed, chosen_option, escaped
from . import coordinator, editing, phrases, prompts
from .context import ReportContext, ReportFailed, section_fields
from .editing import EditRefused
from .intents import Intent, Situation, numbers_named, plain_intent
from .state import Report, Section, Work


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

    def __init__(self, ctx: ReportContext) -> None:
        self._ctx = ctx
        self._report = ctx.report
        self._language = ctx.report.language

    async def do(self, work: Work) -> Work | None:
        """Do one piece of work, and return the next if there is one.

        Raise ReportFailed on failure.
        """
        await self._read_sources()
        leaving = (plain_intent(work.text) or Intent(action="chat")).action in ("save", "pause")
        if not self._report.sections and not leaving:
            return await self._outline()
        match work.kind:
            case "input":
                return await self._respond(work.text)
            case "finalize":
                self._ctx.set_stage("finalizing")
                self._ctx.note_progress(phrases.ASSEMBLING)
                await coordinator.write_framing(self._ctx)
                return None
        return await self._write()

    def ask_what_next(self, above: str = "") -> None:
        """Ask the question that fits the report's stage, with the text ``above`` before it."""
        ctx, stage = self._ctx, self._report.stage
        if stage == "outlined":
            text, options = phrases.OUTLINE_READY, [phrases.START, phrases.CHANGE_OUTLINE]
        elif stage == "completed":
            text, options = (
                phrases.ALL_WRITTEN,
                [phrases.EXPORT, phrases.CHANGE_SOMETHING, phrases.SAVE],
            )
        else:
            text, options = (
                phrases.GO_ON,
                [phrases.CONTINUE, phrases.EDIT_AGAIN, phrases.SKIP, phrases.EXPORT_NOW],
            )
        ctx.ask(f"{above}\n\n{text(self._language)}".strip(), *options)

    async def _read_sources(self) -> None:
        ctx, report = self._ctx, self._report
        if report.unread:
            ctx.note_progress(phrases.READING, count=len(report.unread))
            ctx.event_log.activity(
                "tool_selection",
                milestone=True,
                name="sources",
                label=phrases.READING_SHORT(self._language),
            )
            known = len(report.skipped)
            await ctx.sources.read_unread()
            for each in report.skipped[known:][:30]:
                ctx.note_progress(phrases.SKIPPED, what=each)
            await ctx.save()

    async def _outline(self) -> Work | None:
        self._ctx.set_stage("outlining")
        try:
            await coordinator.plan(self._ctx)
        except CompletionFailed as error:
            raise ReportFailed(phrases.NO_OUTLINE(self._language, cause=error)) from None
        self._show_outline()
        self._ctx.set_stage("outlined")
        if self._report.interactive:
            self.ask_what_next()
            return None
        return Work(kind="write")

    def _show_outline(self) -> None:
        for fields in outline_events(self._report):
            self._ctx.event_log.event("outline", **fields)

    async def _write(self) -> Work | None:
        self._ctx.set_stage("writing")
        await coordinator.write_all(self._ctx)
        self._ctx.set_stage("completed")
        if self._report.interactive:
            self.ask_what_next()
            return None
        return Work(kind="finalize")

    async def _respond(self, text: str) -> Work | None:
        report = self._report
        pending_deletion = report.pending_deletion
        options = report.question[1] if report.question else []
        text = chosen_option(text, options) or text
        report.pending_deletion = []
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
            return self._say(phrases.NOT_UNDERSTOOD(self._language, cause=error))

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
                    left_out = section.status == "skipped" and report.stage == "completed"
                    if left_out or section.status == "failed":
                        section.status = "pending"
                return Work(kind="write")
            case "skip":
                # After an edit the current section is done already, and the next is what is meant.
                section = editing.target_of(report, Intent(action="skip"))
                if section.status == "pending":
                    section.status = "skipped"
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
                return self._after_restructuring(
                    editing.restructure(report, intent.steps), text, intent
                )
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
        self._ctx.note_progress(phrases.EDITING, **names)
        was_written = bool(section.text)
        await editing.edit(self._ctx, section, intent.change, text)
        return self._say(
            (phrases.EDITED if was_written else phrases.NOTED)(self._language, **names)
        )

    def _after_restructuring(
        self, to_remove: list[Section], text: str, intent: Intent
    ) -> Work | None:
        if not to_remove:
            return self._changed("")
        numbers = {step.number for step in intent.steps if step.do == "remove"}
        # The person may have named a section only to say what to take out of it.
        sure = numbers <= set(numbers_named(text)) and not any(each.text for each in to_remove)
        return self._remove_or_ask(to_remove, sure=sure)

    def _remove_or_ask(self, to_remove: list[Section], *, sure: bool) -> Work | None:
        if sure:
            return self._remove([each.id for each in to_remove])
        titles = ", ".join(
            f"{self._report.number_of(s)}. {escaped(s.plan.title)}" for s in to_remove
        )
        self._ctx.ask(phrases.REALLY_REMOVE(self._language, titles=titles), YES, NO)
        self._report.pending_deletion = [each.id for each in to_remove]
        return None

    def _remove(self, ids: list[int]) -> Work | None:
        editing.remove(self._ctx, ids)
        return self._changed(phrases.REMOVED(self._language))

    def _undo(self) -> Work | None:
        for section in editing.undo(self._report).touched:
            if section.text:
                self._ctx.event_log.event(
                    "edit", **section_fields(self._report, section), change_type="rewrite"
                )
        return self._changed(phrases.UNDONE(self._language))

    def _changed(self, note: str) -> Work | None:
        self._show_outline()
        if self._report.stage == "completed" and any(
            s.status == "pending" for s in self._report.sections
        ):
            self._ctx.set_stage("outlined")
        return self._say(note)

    def _say(self, note: str) -> Work | None:
        self.ask_what_next(note)
        return None
