"""Reading saved reports, including those that 0.1.0 called completed although they were not."""

import json
import re
from typing import Any

from ...core import Language, Refused
from . import phrases
from .framing import lacks_framing, mark_as_current
from .state import VERSION, Report, Section

_MARK = "checked"
_PROVIDER_BODY = re.compile(r"(?:\b([45]\d\d)\b:? *)?(?:\{\s*\"|<!doctype|<html).*", re.I | re.S)


def stored_summary(report: Report) -> dict[str, Any]:
    """Return a report's summary, marked so that a list can trust it without loading the report."""
    return report.summary() | {_MARK: True}


def trusted_summary(stored: dict[str, Any]) -> dict[str, Any] | None:
    """Return a stored summary, or None if it has to be worked out again from its report."""
    return {key: stored[key] for key in stored if key != _MARK} if _MARK in stored else None


def load_report(data: bytes) -> Report:
    """Parse a saved report, and mark what it lacks as unfinished. This can take a while.

    Raise Refused if a later version saved it, and ValueError if it is damaged.
    """
    fields = json.loads(data)
    if fields["version"] > VERSION:
        why = f"report {fields['id']} was saved by a later pi-gateway; upgrade"
        raise Refused("unavailable", why)
    report = Report.model_validate(fields)
    report.error = _without_provider_body(report.error, report.language)
    for section in (*report.sections, *(each for undo in report.undo for each in undo.touched)):
        section.error = _without_provider_body(section.error, report.language)
        _mark_if_unjudged(section)
    if report.stage == "completed":
        if report.sections_left:
            report.stage, report.question = "interrupted", None
        elif not (report.interactive or report.work):
            if report.framing:  # Nobody has changed its sections, whatever digest it holds.
                mark_as_current(report)
            elif lacks_framing(report):
                report.stage, report.error = "interrupted", phrases.NO_FRAMING(report.language)
    return report


def _mark_if_unjudged(section: Section) -> None:
    if section.status == "done" and section.best and not section.best.evaluation:
        section.status, section.unjudged, section.best = "failed", section.best.draft.content, None


def _without_provider_body(error: str, language: Language) -> str:
    """Replace a provider's raw answer, which is hard to read and may name the account."""
    return _PROVIDER_BODY.sub(
        lambda found: f"{found[1] or ''} {phrases.PROVIDER_FAILED(language)}".strip(), error
    )
