"""Planning a report, and taking each section through its own loop of writing and judging."""

import anyio

from ...core import CompletionFailed, Language
from . import phrases
from .context import ReportContext, ReportFailed, check_section
from .evidence import in_source_languages, search_evidence
from .framing import INTRODUCTION, SUMMARY
from .pieces import MAX_CHARACTERS, without_unfinished_mark
from .prose import is_in, repeats, word_count
from .roles import Draft, OutlineBrief, Verdict, WritingBrief
from .state import Attempt, Report, Section, shown_to_model

_SHOW_SECONDS = 0.25
# Each event carries the whole text. Waiting for it to grow by a share keeps the total linear.
_SHOW_GROWTH = 1.08
_PREVIOUS_SHOWN = 800


async def plan(ctx: ReportContext) -> None:
    """Have the model outline the report, and add the sections to it."""
    report = ctx.report
    ctx.note_progress(phrases.PLANNING, topic=report.topic[:100])
    names, passages = await ctx.sources.overview(await in_source_languages(ctx, [report.topic]))
    ctx.event_log.activity("llm_call", purpose=phrases.PLANNING_SHORT(report.language))
    brief = OutlineBrief(
        query="\n\n".join([report.topic, *report.wishes]),
        report_type=report.type,
        sources=names,
        search_results=shown_to_model(dict(enumerate(passages, 1))),
        synthesis_results=report.synthesis,
    )
    outline = await ctx.team.outline(brief)
    # Unattended, these two are written last, from the finished sections.
    body = [
        s
        for s in outline.sections
        if not (INTRODUCTION.fullmatch(s.title) or SUMMARY.fullmatch(s.title))
    ]
    report.title = outline.title
    for each in outline.sections if report.interactive or len(body) < 3 else body:
        report.add_section(each)
    ctx.event_log.activity(
        "plan_details", milestone=True, steps=[{"name": s.plan.title} for s in report.sections]
    )


async def write_all(ctx: ReportContext) -> None:
    """Finish the sections that are left: concurrently, or in order if a person is reading along.

    Raise ReportFailed if the report ends up with no text at all.
    """
    report = ctx.report
    pending = report.sections_left
    for section in pending:
        section.status, section.error = "pending", ""
    if report.interactive:
        for section in pending:
            report.cursor = section.id
            await _SectionLoop(ctx, section).run()
        report.cursor = next((each.id for each in report.sections_left), report.cursor)
    else:
        slots = anyio.Semaphore(ctx.settings.max_parallel)

        async def write_section(section: Section) -> None:
            async with slots:
                await _SectionLoop(ctx, section).run()

        async with anyio.create_task_group() as writers:
            for section in pending:
                writers.start_soon(write_section, section)
    if pending and not any(section.kept for section in report.sections):
        for section in pending:
            section.status = "pending"
        raise ReportFailed(phrases.NOTHING_WRITTEN(report.language, cause=pending[0].error))


async def evaluate(ctx: ReportContext, section: Section, text: str) -> Attempt:
    """Have the model judge a section's text, and check it. Raise CompletionFailed."""
    evaluation, verdicts = await ctx.team.evaluate(section.plan, text, ctx.report.citable(section))
    draft = await check_draft(ctx, section, text, verdicts)
    return Attempt(draft=draft, evaluation=evaluation, verdicts=verdicts)


def cause_of(error: CompletionFailed, language: Language) -> str:
    """Say why a model call failed, for the person."""
    return phrases.MODEL_FAILED[error.cause](language, detail=error)


async def check_draft(
    ctx: ReportContext, section: Section, text: str, verdicts: dict[str, Verdict]
) -> Draft:
    """Check a draft's claims, language and overlap with other sections, without a model."""
    return await anyio.to_thread.run_sync(_checked_draft, ctx.report, section, text, verdicts)


def _checked_draft(
    report: Report, section: Section, text: str, verdicts: dict[str, Verdict]
) -> Draft:
    found = check_section(report, section, text, verdicts)
    draft = Draft(
        section_id=section.id,
        content=text,
        sources_used=sorted({report.passages[each.passage - 1].source for each in found.citations}),
        word_count=word_count(found.prose),
        issues=list(dict.fromkeys(found.faults)),
    )
    if not is_in(report.language, found.prose):
        draft.flaws.append("language")
        draft.issues.append("It is in the wrong language.")
    # Only against finished sections, or two that overlap would both be sent back.
    for other in report.sections:
        if (
            other.id != section.id
            and other.status == "done"
            and repeats(found.prose, check_section(report, other, other.kept).prose)
        ):
            draft.flaws.append("repetition")
            draft.issues.append(f'It repeats the section "{other.plan.title}". Leave that out.')
    return draft


class _SectionLoop:
    """Writes, evaluates and rewrites one section until it passes or runs out of rewrites.

    Every step starts from the saved section, so the loop can resume at any point.
    """

    def __init__(self, ctx: ReportContext, section: Section) -> None:
        self._ctx = ctx
        self._section = section
        self._report = ctx.report
        self._names = {"number": ctx.report.number_of(section), "title": section.plan.title}
        self._shown_at = 0.0
        self._shown_length = 0

    async def run(self) -> None:
        ctx, section = self._ctx, self._section
        ctx.note_progress(phrases.WRITING, **self._names)
        try:
            while section.status == "pending":
                await (self._evaluate() if section.unjudged else self._write())
                if section.status == "pending":
                    await ctx.save()
        except CompletionFailed as error:
            self._give_up(cause_of(error, self._report.language))
        await ctx.save()
        if section.kept:
            await ctx.show(section, done=True)
        settled = len(self._report.sections) - len(self._report.sections_left)
        progress = {"current": settled, "total": len(self._report.sections)}
        ctx.event_log.activity("step_progress", milestone=True, name=section.plan.title, **progress)

    def _give_up(self, cause: str) -> None:
        section = self._section
        section.error, section.status = cause, "failed"
        if section.best:  # Only a rewrite failed, and an earlier draft has been evaluated.
            section.status, section.partial, section.unjudged = "done", "", ""
        self._ctx.note_progress(phrases.SECTION_FAILED, cause=cause, **self._names)
        self._ctx.event_log.activity("reflection", failure=cause)

    async def _write(self) -> None:
        ctx, section, plan = self._ctx, self._section, self._section.plan
        await self._gather_evidence()
        earlier = self._report.sections[: self._report.number_of(section) - 1]
        latest, judged = section.latest, section.latest and section.latest.evaluation
        so_far = section.partial = without_unfinished_mark(section.partial)
        brief = WritingBrief(
            query=self._report.topic,
            report_type=self._report.type,
            outline=[
                f"{each.plan.title}: {each.plan.requirements}" for each in self._report.sections
            ],
            section=plan,
            available_content=shown_to_model(self._report.citable(section)),
            previous_section=earlier[-1].kept[-_PREVIOUS_SHOWN:] if earlier else "",
            last_draft=latest.draft.content if latest else "",
            to_fix=[
                *(latest.draft.issues if latest else []),
                *(judged.issues + judged.recommendation.suggestions if judged else []),
            ],
            written_so_far=so_far,
        )
        text = await ctx.team.write(brief, self._on_text)
        section.unjudged, section.partial = _continued(so_far, text)[:MAX_CHARACTERS], ""
        await ctx.show(section)

    async def _gather_evidence(self) -> None:
        section, plan = self._section, self._section.plan
        judged = section.latest and section.latest.evaluation
        if section.evidence is None or section.search_again:
            queries = [*plan.search_queries[:2], plan.title, f"{plan.title} {plan.requirements}"]
            if not await search_evidence(self._ctx, section, queries):
                await search_evidence(self._ctx, section, [self._report.topic])
        elif judged and judged.recommendation.action == "need_more_content" and not section.partial:
            self._ctx.note_progress(phrases.SEARCHING, **self._names)
            await search_evidence(
                self._ctx, section, [judged.recommendation.search_query, *judged.issues]
            )

    def _on_text(self, piece: str) -> None:
        section, now = self._section, anyio.current_time()
        if len(section.partial) > MAX_CHARACTERS:
            return
        section.partial += piece
        if (
            now - self._shown_at >= _SHOW_SECONDS
            and len(section.partial) >= self._shown_length * _SHOW_GROWTH
        ):
            self._shown_at, self._shown_length = now, len(section.partial)
            self._ctx.show_partial(section)

    async def _evaluate(self) -> None:
        ctx, section, threshold = self._ctx, self._section, self._ctx.settings.threshold
        attempt = await evaluate(ctx, section, section.unjudged)
        tried = [each for each in (section.best, attempt) if each]
        section.best = max(
            tried, key=lambda a: (a.passes(threshold), -len(a.draft.issues), a.confidence or 0)
        )
        section.latest, section.unjudged, self._shown_length = attempt, "", 0
        passed = attempt.passes(threshold)
        reason = "" if passed else _failure_reason(attempt, self._report.language)
        facts = {"success": passed, "name": section.plan.title, "reason": reason}
        ctx.event_log.activity(
            "evaluation", milestone=not passed, confidence=attempt.confidence, **facts
        )
        if passed or section.edited or section.rewrites >= ctx.settings.max_rewrites:
            section.status, section.latest = "done", None
            ctx.note_progress(
                phrases.PASSED if passed else phrases.KEPT_BEST,
                score=section.best.confidence,
                **self._names,
            )
        else:
            section.rewrites += 1
            ctx.note_progress(
                phrases.REWRITING, count=section.rewrites, reason=reason[:150], **self._names
            )


def _failure_reason(attempt: Attempt, language: Language) -> str:
    """Return why a draft failed, worded for the person.

    The draft's own issues are not used, since they are worded for the writer and in English.
    """
    if issues := attempt.draft.issues:
        return phrases.FAILED_CHECKS(language, count=len(issues))
    judged = attempt.evaluation
    said = [*judged.issues, judged.recommendation.reason] if judged else []
    return next(filter(None, said), phrases.LOW_SCORE(language))


def _continued(so_far: str, text: str) -> str:
    """Join a continuation to the text so far, unless the model started again from the top."""
    if not so_far.strip() or text.lstrip().startswith(so_far.strip()):
        return text
    needs_space = so_far[-1] in ".!?,;:]" and text[:1].isascii() and text[:1].isalpha()
    return f"{so_far} {text}" if needs_space else so_far + text
