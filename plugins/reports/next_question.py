"""The question that an interactive report asks whenever its work stops."""

from ...core import escaped
from . import phrases
from .context import ReportContext
from .intake import Reading


def ask_what_next(ctx: ReportContext, above: str = "") -> None:
    """Ask the question that fits the report's stage, with the text ``above`` before it."""
    report, stage = ctx.report, ctx.report.stage
    if report.awaits_sources:
        if not report.error:  # An error names them already.
            above = Reading(skipped=report.skipped).describe(report.language)
        text, options = phrases.ADD_OR_GO_ON, [phrases.GO_WITHOUT, phrases.SAVE]
    elif report.error or (report.has_failed_sections and stage != "outlined"):
        text, options = phrases.TRY_AGAIN, [phrases.CONTINUE, phrases.SAVE]
        if report.has_failed_sections:
            options.append(phrases.EXPORT_NOW)
            above += "" if report.error else f"\n\n{escaped(report.shortfall())}"
    elif stage == "outlined":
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
    ctx.ask(f"{above}\n\n{text(report.language)}".strip(), *options)
