"""A report's introduction and summary, written from its sections and checked like them."""

import hashlib
import json
import re
from collections.abc import Callable

from anyio import to_thread

from .citations import CheckedText, Statement, check
from .context import ReportContext, check_section
from .roles import Framing, FramingBrief
from .state import Report, Section

INTRODUCTION = re.compile(r"(introduction|引言|前言|导言)\b", re.IGNORECASE)
SUMMARY = re.compile(r"(summary|conclusions?|总结|结论|结语)\b", re.IGNORECASE)


class FramingCheck:
    """What a report's sections say, without what failed, and a check of other text against it."""

    def __init__(self, report: Report) -> None:
        written = [each for each in report.sections if each.kept]
        bodies = [check_section(report, each, each.kept) for each in written]
        said = [[each for each in body.statements if not each.has_failed] for body in bodies]
        self.brief = FramingBrief(
            title=report.title,
            sections=[
                # A section of opinions or questions has no statements, but still has a subject.
                {
                    "title": section.plan.title,
                    "content": _cited(own) if body.statements else body.prose,
                }
                for section, body, own in zip(written, bodies, said, strict=True)
            ],
        )
        self._passages = {n: each for s in written for n, each in report.citable(s).items()}
        self._verdicts = {k: v for s in written if s.best for k, v in s.best.verdicts.items()}
        titles = (report.topic, report.title, *(each.plan.title for each in written))
        self._given = "\n".join([*titles, *(each.words for own in said for each in own)])

    def __call__(self, text: str) -> CheckedText:
        """Check a text. A sentence has a verdict only if a section has the very same sentence."""
        return check(text, self._passages, given=self._given, verdicts=self._verdicts)


async def write_framing(ctx: ReportContext) -> None:
    """Write the introduction and summary, unless they are current. Raise CompletionFailed."""
    report = ctx.report
    if not await to_thread.run_sync(lacks_framing, report):
        return
    checked = await to_thread.run_sync(FramingCheck, report)
    report.framing = await ctx.team.write_framing(checked.brief, lambda text: checked(text).faults)
    mark_as_current(report)


def mark_as_current(report: Report) -> None:
    """Record that the introduction and summary belong to the sections as they are now."""
    report.framed = _digest(report, lambda section: section.kept)


def current_framing(report: Report) -> Framing | None:
    """Return the introduction and summary, unless the sections have changed since."""
    # 0.1.0 took its digest of the texts without their citations.
    texts = (lambda s: s.kept, lambda s: check_section(report, s, s.kept).prose)
    is_current = report.framing and any(_digest(report, each) == report.framed for each in texts)
    return report.framing if is_current else None


def lacks_framing(report: Report) -> bool:
    """Return whether a report's text needs an introduction or summary that it does not have."""
    titles = [each.plan.title for each in report.sections if each.kept]
    if not titles or (INTRODUCTION.match(titles[0]) and SUMMARY.match(titles[-1])):
        return False
    return current_framing(report) is None


def _digest(report: Report, text_of: Callable[[Section], str]) -> str:
    """Return a digest of the written sections. Saved reports hold it, so it must not change."""
    sections = [{"title": s.plan.title, "content": text_of(s)} for s in report.sections if s.kept]
    whole = {"title": report.title, "sections": sections}
    data = json.dumps(whole, ensure_ascii=False, separators=(",", ":")).encode()
    return hashlib.sha256(data).hexdigest()


def _cited(statements: list[Statement]) -> str:
    return "\n".join(
        " ".join([each.words, *(f'[{mark.passage}: "{mark.quotation}"]' for mark in each.marks)])
        for each in statements
    )
