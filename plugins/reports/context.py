"""The objects that every step of work on a report needs."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from anyio import to_thread

from ...core import Phrase, escaped
from .citations import CheckedText, check, with_quotations_found
from .event_log import EventLog
from .roles import Verdict
from .settings import ReportSettings
from .source_store import SourceStore
from .standings import WORDING
from .state import Report, Section, Stage
from .team import Team


class ReportFailed(Exception):
    """Work on a report cannot go on, though what was saved can be resumed.

    The message is in the report's language.
    """


@dataclass(frozen=True)
class ReportContext:
    """A report with its settings, model calls, sources and event log, for one run of work."""

    report: Report
    settings: ReportSettings
    team: Team
    sources: SourceStore
    event_log: EventLog
    save: Callable[[], Awaitable[None]]

    def note_progress(self, phrase: Phrase, **fields: object) -> None:
        """Emit a progress note in the report's language."""
        self.event_log.event("thinking", content=phrase(self.report.language, **fields))

    def set_stage(self, stage: Stage) -> None:
        self.report.stage = stage
        self.event_log.event("status", state=stage)

    def ask(self, text: str, *options: Phrase) -> None:
        """Set the report's question, which is announced once the work has been saved."""
        self.report.pending_deletion = []  # A yes now answers this question, not the last one.
        self.report.question = (text, [option(self.report.language) for option in options])

    def show_partial(self, section: Section) -> None:
        """Emit the text so far of a draft that is being written."""
        self.event_log.event("section", **section_fields(self.report, section), done=False)

    async def show(self, section: Section, *, done: bool = False) -> None:
        """Emit a section's text, once it has been checked in a thread."""
        fields = await to_thread.run_sync(section_fields, self.report, section)
        self.event_log.event("section", **fields, done=done)


def check_section(
    report: Report, section: Section, text: str, verdicts: dict[str, Verdict] | None = None
) -> CheckedText:
    """Check a text against the passages that a section may cite.

    Unless ``verdicts`` are given, those on the section's best draft apply.
    """
    if verdicts is None and section.best:
        verdicts = section.best.verdicts
    passages, title = report.citable(section), section.plan.title
    return check(text, passages, title=title, given=report.topic, verdicts=verdicts)


def section_fields(report: Report, section: Section) -> dict[str, str]:
    """Return a section's fields for an event. Its citations still carry their passages' numbers.

    For a partial draft this is quick, since only its quotations are looked up.
    """
    if section.partial:
        found = with_quotations_found(section.partial, report.citable(section), section.plan.title)
    else:
        found = check_section(report, section, section.text).body
    body = found.render(
        lambda citation: f"[{citation.passage}]",
        lambda standing: WORDING[standing].mark(report.language),
    )
    heading = f"### {report.number_of(section)}. {escaped(section.plan.title)}"
    return {
        "content": f"{heading}\n\n{body}",
        "section_id": section.key,
        "title": section.plan.title,
    }
