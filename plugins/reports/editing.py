"""Changes that a person asks for. Each touches only its target, and can be undone."""

from collections.abc import Iterable

from ...core import CompletionFailed
from . import phrases
from .context import ReportContext, section_fields
from .coordinator import cause_of, check_draft, evaluate
from .evidence import search_evidence
from .intents import Intent, Step
from .roles import Change, EditingBrief, SectionPlan
from .state import Report, Section, Undo, shown_to_model

MAX_SECTIONS = 12
MAX_UNDO = 20

_LENGTH_FACTORS = {"expand": 1.5, "condense": 0.6}


class EditRefused(Exception):
    """A requested change is impossible, and nothing was changed.

    The message is in the report's language.
    """


def numbered(report: Report, number: int) -> Section:
    """Return the section with a number, counting from 1. Raise EditRefused if there is none."""
    if not 1 <= number <= len(report.sections):
        raise EditRefused(
            phrases.NO_SUCH_SECTION(report.language, number=number, count=len(report.sections))
        )
    return report.sections[number - 1]


def current_number(report: Report) -> int:
    """Return the number of the section that "here" refers to."""
    return next((n for n, each in enumerate(report.sections, 1) if each.id == report.cursor), 1)


def target_of(report: Report, intent: Intent) -> Section:
    here = current_number(report)
    positions = {
        "here": here,
        "previous": max(here - 1, 1),
        "first": 1,
        "last": len(report.sections),
    }
    return numbered(report, positions.get(intent.target, intent.number))


def save_undo(
    report: Report, touched: Iterable[Section] = (), *, replanned: Iterable[Section] = ()
) -> None:
    """Record the order of the sections, and those that are about to change, for ``undo``."""
    before = Undo(
        order=[each.id for each in report.sections],
        touched=[s.model_copy(deep=True) for s in touched],
        plans={each.id: each.plan for each in replanned},
    )
    report.undo = [*report.undo, before][-MAX_UNDO:]


def undo(report: Report) -> Undo:
    """Revert the last change, and return its record. Raise EditRefused if there is none.

    Sections that were written since then keep their text.
    """
    if not report.undo:
        raise EditRefused(phrases.NOTHING_TO_UNDO(report.language))
    before = report.undo.pop()
    by_id = {each.id: each for each in (*report.sections, *before.touched)}
    report.sections = [by_id[id] for id in before.order]
    for section in report.sections:
        section.plan = before.plans.get(section.id, section.plan)
    return before


async def edit(ctx: ReportContext, section: Section, change: Change, instruction: str) -> None:
    """Have the model change a section's text, or amend its plan if it is not written yet.

    The new text is evaluated once. If that fails, it is kept, and the section counts as unjudged.
    """
    report = ctx.report
    if not section.text:  # The instruction goes into the plan, for the writer to follow.
        save_undo(report, replanned=[section])
        words = round(section.plan.word_count * _LENGTH_FACTORS.get(change, 1))
        wishes = {"requirements": f"{section.plan.requirements} {instruction}".strip()}
        section.plan = section.plan.model_copy(
            update=wishes | {"word_count": max(20, min(words, 5000))}
        )
        return
    # A copy takes the edit, so that a failure or a stop leaves the section as it was.
    edited = section.model_copy(deep=True)
    if change in ("expand", "add") or section.search_again:
        plan = section.plan
        queries = [f"{plan.title} {instruction}", *plan.search_queries[:2], plan.title]
        await search_evidence(ctx, edited, queries)
    brief = EditingBrief(
        section=section.plan,
        content=section.text,
        change_type=change,
        instruction=instruction,
        available_content=shown_to_model(report.citable(edited)),
    )
    draft = await check_draft(ctx, edited, await ctx.team.edit(brief), {})
    if draft.issues:
        second = await ctx.team.edit(brief.model_copy(update={"to_fix": draft.issues}))
        mended = await check_draft(ctx, edited, second, {})
        draft = min(draft, mended, key=lambda each: len(each.issues))
    done = Section(id=section.id, plan=section.plan, evidence=edited.evidence, edited=True)
    try:
        done.status, done.best = "done", await evaluate(ctx, done, draft.content)
    except CompletionFailed as error:
        done.status, done.unjudged = "failed", draft.content
        done.error = cause_of(error, report.language)
    save_undo(report, [section])
    report.sections[report.number_of(section) - 1], report.cursor = done, done.id
    ctx.event_log.event("edit", **section_fields(report, done), change_type=change)


def restructure(report: Report, steps: list[Step]) -> tuple[list[Section], list[Section]]:
    """Apply all but the removals. Return the sections that were changed, and those to remove.

    Numbers are those from before any step.
    """
    named = [None if step.do == "add" else numbered(report, step.number) for step in steps]
    if any(step.do in ("add", "rename") and not step.title for step in steps) or not steps:
        raise EditRefused(phrases.WHAT_TO_CHANGE(report.language))
    if len(report.sections) + named.count(None) > MAX_SECTIONS:
        raise EditRefused(phrases.TOO_MANY_SECTIONS(report.language, count=MAX_SECTIONS))
    if any(step.do != "remove" for step in steps):
        save_undo(report, replanned=filter(None, named))
    first_new = report.next_id
    for step, section in zip(steps, named, strict=True):
        index = step.position - 1 if step.position > 0 else len(report.sections)
        if step.do == "add" and step.title:
            report.add_section(SectionPlan(title=step.title, requirements=step.requirements), index)
        elif section and step.do == "rename" and step.title:
            requirements = step.requirements or section.plan.requirements
            section.plan = section.plan.model_copy(
                update={"title": step.title, "requirements": requirements}
            )
        elif section and step.do == "move":
            report.sections.insert(index, report.sections.pop(report.number_of(section) - 1))
    to_remove = [s for step, s in zip(steps, named, strict=True) if s and step.do == "remove"]
    touched = [each for each in report.sections if each in named or each.id >= first_new]
    return [each for each in touched if each not in to_remove], to_remove


def remove(ctx: ReportContext, ids: list[int]) -> None:
    """Remove sections by id. Raise EditRefused if none would be left."""
    report = ctx.report
    to_remove = [each for each in report.sections if each.id in ids]
    if len(to_remove) == len(report.sections):
        raise EditRefused(phrases.LAST_SECTION(report.language))
    save_undo(report, to_remove)
    report.sections = [each for each in report.sections if each.id not in ids]
    for each in to_remove:
        ctx.event_log.event(
            "edit", content="", section_id=each.key, title=each.plan.title, change_type="remove"
        )
