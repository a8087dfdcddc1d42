"""Building a report's document: its contents, references, warnings and statistics."""

from collections import Counter
from datetime import datetime
from functools import cached_property

from . import phrases
from .charts import CitedRow, charts_of
from .citations import CheckedText
from .context import check_section
from .document import Document, Part, Reference, StandingCount, slug_of
from .framing import INTRODUCTION, SUMMARY, FramingCheck, current_framing, lacks_framing
from .pieces import Citation
from .prose import word_count
from .rows import cells_of
from .sources.passage import Passage
from .standings import HEADING, TALLY, WORDING, Standing
from .state import Report, Section


def assemble(report: Report, threshold: float) -> Document:
    """Build the document for a report, finished or not.

    Sections whose confidence is below ``threshold`` get a warning.
    """
    return _Assembly(report, threshold).document()


def unfinished_notes(report: Report) -> list[str]:
    """Say what a report's document still lacks, if anything."""
    if report.sections_left:
        unframed = [phrases.NO_FRAMING_YET(report.language)] if lacks_framing(report) else []
        return [report.shortfall(), *unframed]
    return (
        [report.error or phrases.FRAMING_MISSING(report.language)] if lacks_framing(report) else []
    )


def confidence_of(report: Report) -> float | None:
    """Return the sections' mean confidence, weighted by importance, or None if none has a score.

    A section that could not be written counts as zero.
    """
    scored = [
        (each.plan.importance, each.best.confidence if each.best else 0.0)
        for each in report.sections
        if (each.status == "failed" and not each.unjudged) or (each.best and each.best.evaluation)
    ]
    if not scored:
        return None
    total = sum(weight for weight, _ in scored)
    return round(sum(weight * (score or 0) for weight, score in scored) / total, 2)


class _Assembly:
    def __init__(self, report: Report, threshold: float) -> None:
        self._report = report
        self._language = report.language
        self._threshold = threshold
        self._numbers: dict[Citation, int] = {}
        self._anchors: Counter[str] = Counter()
        self._bodies: list[CheckedText] = []

    def document(self) -> Document:
        report, language = self._report, self._language
        sections = [each for each in report.sections if each.kept or each.status != "skipped"]
        titles, framing = [each.plan.title for each in sections] or [""], current_framing(report)
        parts = []
        if framing and not INTRODUCTION.match(titles[0]):
            parts.append(self._frame_part(phrases.INTRODUCTION(language), framing.introduction))
        parts += [self._section_part(report.number_of(each), each) for each in sections]
        if framing and not SUMMARY.match(titles[-1]):
            parts.append(self._frame_part(phrases.SUMMARY(language), framing.summary))
        references = [
            self._reference(citation, number) for citation, number in self._numbers.items()
        ]
        standings = self._standings()
        counts = " · ".join(f"{each.label} {each.count}" for each in standings)
        metadata = self._metadata(len(sections)) | {
            f"{each.name}_statements": each.count for each in standings
        }
        return Document(
            title=report.title or report.topic[:200],
            language=language,
            notes=self._notes(),
            contents_heading=phrases.CONTENTS(language),
            parts=parts,
            references_heading=phrases.REFERENCES(language),
            references=references,
            standings_heading=HEADING(language),
            standings=standings,
            tally=TALLY(language, counts=counts),
            about_heading=phrases.ABOUT(language),
            about=[
                (label(language), value(language, **metadata))
                for key, (label, value) in phrases.FACTS.items()
                if metadata[key] is not None
            ],
            metadata=metadata,
        )

    def _section_part(self, number: int, section: Section) -> Part:
        body = check_section(self._report, section, section.kept)
        part = self._part(f"{number}. {section.plan.title}", body)
        part.section_id, part.warnings = section.key, self._warnings(section, body)
        part.charts = charts_of(
            [
                CitedRow(
                    row, self._report.passages[each.passage - 1], said.words, self._numbers[each]
                )
                for said in body.statements
                if not said.has_failed
                for each in said.citations
                for row in each.sentences
            ]
        )
        return part

    def _frame_part(self, heading: str, text: str) -> Part:
        body = self._check_framing(text)
        part = self._part(heading, body)
        if body.failed:
            part.warnings = [phrases.SOME_UNSUPPORTED(self._language, count=body.failed)]
        return part

    @cached_property
    def _check_framing(self) -> FramingCheck:
        return FramingCheck(self._report)

    def _part(self, heading: str, body: CheckedText) -> Part:
        self._bodies.append(body)
        markdown = body.body.render(self._cite, self._mark)
        slug = slug_of(heading)
        earlier = self._anchors[slug]
        self._anchors[slug] += 1
        return Part(
            anchor=f"{slug}-{earlier}" if earlier else slug, heading=heading, markdown=markdown
        )

    def _cite(self, citation: Citation) -> str:
        number = self._numbers.setdefault(citation, len(self._numbers) + 1)
        return f"[\\[{number}\\]](#ref-{number})"

    def _mark(self, standing: Standing) -> str:
        mark = WORDING[standing].mark(self._language)
        return mark and f"[{mark}](#standing-{standing})"

    def _standings(self) -> list[StandingCount]:
        counts = Counter(each.standing for body in self._bodies for each in body.statements)
        return [
            StandingCount(
                name=name,
                label=label(self._language),
                mark=mark(self._language),
                meaning=meaning(self._language),
                count=counts[name],
            )
            for name, (label, mark, meaning) in WORDING.items()
        ]

    def _reference(self, citation: Citation, number: int) -> Reference:
        passage = self._report.passages[citation.passage - 1]
        is_row = bool(cells_of(citation.sentences[0]))
        return Reference(
            number=number,
            source=passage.source,
            place=self._place(passage, is_row=is_row),
            url=passage.url,
            quotation=(" | " if is_row else " ").join(citation.sentences),
            author=passage.author,
            date=passage.date,
        )

    def _place(self, passage: Passage, *, is_row: bool) -> str:
        if not passage.page:
            return passage.heading
        page = (phrases.SLIDE if passage.is_slide else phrases.PAGE)(
            self._language, page=passage.page
        )
        # A row's heading holds its table's caption, which may be all that gives its unit.
        return f"{page} · {passage.heading}" if is_row and passage.heading else page

    def _warnings(self, section: Section, body: CheckedText) -> list[str]:
        best, score = section.best, section.best.confidence if section.best else None
        flaws = best.draft.flaws if best else []
        found = {
            phrases.NOT_WRITTEN: section.status == "failed" and not section.unjudged,
            phrases.UNFINISHED: section.status in ("pending", "skipped")
            and not (best or section.unjudged),
            phrases.NOT_JUDGED: score is None and bool(best or section.unjudged),
            phrases.BELOW_THRESHOLD: score is not None and score < self._threshold,
            phrases.SECTION_UNSOURCED: bool(
                section.kept and self._report.passages and not body.citations
            ),
            phrases.SOME_UNSUPPORTED: body.failed > 0,
            phrases.LINKS_REMOVED: bool(body.links_removed),
            phrases.REPEATS: "repetition" in flaws,
            phrases.WRONG_LANGUAGE: "language" in flaws,
        }
        fields = {
            "cause": section.error,
            "score": score,
            "threshold": self._threshold,
            "count": body.failed,
        }
        return [phrase(self._language, **fields) for phrase, applies in found.items() if applies]

    def _notes(self) -> list[str]:
        report = self._report
        notes = unfinished_notes(report)
        if any(each.kept for each in report.sections) and not any(
            b.citations for b in self._bodies
        ):
            note = phrases.NOTHING_VERIFIED if report.passages else phrases.NO_EVIDENCE
            notes.append(note(self._language))
        notes += [
            phrases.LEFT_OUT(self._language, number=number, title=each.plan.title)
            for number, each in enumerate(report.sections, 1)
            if each.status == "skipped" and not each.kept
        ]
        return notes + [phrases.SKIPPED(self._language, what=each) for each in report.skipped[:30]]

    def _metadata(self, section_count: int) -> dict[str, str | int | float | None]:
        report = self._report
        cited = (report.passages[citation.passage - 1] for citation in self._numbers)
        return {
            "id": report.id,
            "title": report.title,
            "created_at": datetime.fromtimestamp(report.created_at).astimezone().date().isoformat(),
            "section_count": section_count,
            "total_words": sum(word_count(body.prose) for body in self._bodies),
            "sources_count": len({passage.url or passage.source for passage in cited}),
            "verified_citations": sum(len(body.citations) for body in self._bodies),
            "unsupported_claims": sum(body.failed for body in self._bodies),
            "confidence": confidence_of(report),
            "generation_time": round(report.seconds, 1),
            "tokens": report.tokens,
        }
