"""A report as it is saved after every step. A new field needs a default, so old reports open."""

import secrets
import time
from typing import Any, Literal

from pydantic import BaseModel, Field

from ...core import Language
from . import phrases
from .claims.quotations import lines_of
from .roles import Draft, Evaluation, Evidence, Framing, SectionPlan, Verdict
from .settings import Format, ReportType
from .sources.passage import Passage

VERSION = 1

Stage = Literal["outlining", "outlined", "writing", "interrupted", "completed", "finalizing"]


class Attempt(BaseModel):
    """One draft of a section, with its evaluation if it has had one."""

    draft: Draft
    evaluation: Evaluation | None = None
    verdicts: dict[str, Verdict] = {}
    """The evaluator's verdict on each sentence, by ``Statement.key``."""

    @property
    def confidence(self) -> float | None:
        return self.evaluation.confidence if self.evaluation else None

    def passes(self, threshold: float) -> bool:
        """Return whether code found no issue and the confidence reaches ``threshold``."""
        return (
            not self.draft.issues and self.confidence is not None and self.confidence >= threshold
        )


class Section(BaseModel):
    """One section's plan and progress. Its ``id`` stays the same when sections are reordered."""

    id: int
    plan: SectionPlan
    status: Literal["pending", "done", "skipped", "failed"] = "pending"
    """A section is ``done`` only once its ``best`` draft has been evaluated."""
    evidence: list[int] | None = None
    """The numbers of the passages that it may cite. None until they have been searched for."""
    search_again: bool = False
    """Whether sources have been added since its evidence was searched for."""
    partial: str = ""
    """The text so far of a draft that is being written, or was interrupted."""
    unjudged: str = ""
    """A whole draft that is waiting for the evaluator."""
    latest: Attempt | None = None
    best: Attempt | None = None
    rewrites: int = 0
    edited: bool = False
    """Whether the person had it changed. It is then evaluated, but never rewritten unasked."""
    error: str = ""

    @property
    def key(self) -> str:
        return f"sec-{self.id}"

    @property
    def text(self) -> str:
        """The text that the person last saw, with the writer's citation marks."""
        return self.partial or self.unjudged or (self.best.draft.content if self.best else "")

    @property
    def kept(self) -> str:
        """The text for the document: a whole draft rather than the start of a rewrite."""
        return self.best.draft.content if self.best else self.text


class Undo(BaseModel):
    """The order before a change, and the sections and plans that it touched."""

    order: list[int]
    touched: list[Section]
    plans: dict[int, SectionPlan] = {}
    """The earlier plans of sections whose text was left alone, and may have been written since."""


class Work(BaseModel):
    """The next step to take on a report. For ``input``, ``text`` is the person's message."""

    kind: Literal["outline", "write", "input", "finalize"]
    text: str = ""


class Upload(BaseModel):
    """An uploaded file that waits in the plugin's storage to be read."""

    name: str
    key: str


class Report(BaseModel, serialize_by_alias=True):
    """Everything that is needed to resume a report, apart from its sources.

    It is stored as JSON, so a field can be renamed only with an alias. Section ids are never
    reused, and ``passages`` only grows, so the numbers in citations stay valid.
    """

    version: int = VERSION
    id: str = Field(default_factory=lambda: secrets.token_hex(4))
    created_at: float = Field(default_factory=time.time)
    topic: str
    type: ReportType = "analysis"
    language: Language = "en"
    interactive: bool = False
    format: Format = "md"
    session_key: str = ""
    """The conversation that asked for it. Its files are then read with a chat's rights."""
    chat: str = ""
    workspace: str = ""
    unread: list[str] = []
    """The paths and URLs that are not in the source store yet."""
    uploads: list[Upload] = []
    synthesis: str = ""
    wishes: list[str] = []
    """What the person said before there was an outline."""
    awaits_sources: bool = False
    """Whether the person has to add sources, or agree to go on without the unreadable ones."""

    stage: Stage = "outlining"
    work: Work | None = Work(kind="outline")
    paused: bool = False
    """Whether the work waits for the person, even after a restart."""
    last_input: str = ""
    """The id of the message that caused the work."""
    question: tuple[str, list[str]] | None = None
    pending_deletion: list[int] = Field(default=[], alias="doomed")
    """The ids of the sections whose removal the person has been asked to confirm."""
    closed: bool = False
    """Whether the person has saved or exported it, so that their messages go to the agent again."""
    error: str = ""

    title: str = ""
    sections: list[Section] = []
    next_id: int = 1
    cursor: int = 0
    """The id of the section that "here" means."""
    passages: list[Passage] = []
    """The passages that any writer was given. Citations number them from 1."""
    skipped: list[str] = []
    framing: Framing | None = None
    framed: str = ""
    """A digest of the sections that the framing was written from."""
    undo: list[Undo] = []
    tokens: int = 0
    seconds: float = 0

    @property
    def sections_left(self) -> list[Section]:
        """The sections that still have to be written or evaluated."""
        return [each for each in self.sections if each.status in ("pending", "failed")]

    @property
    def has_failed_sections(self) -> bool:
        return any(each.status == "failed" for each in self.sections)

    @property
    def problem(self) -> str:
        """Why the report is not finished, if a failure is the reason."""
        return self.shortfall() if self.has_failed_sections and not self.error else self.error

    def shortfall(self) -> str:
        """Say which sections are missing or unjudged, and why."""
        left, said = self.sections_left, [phrases.INCOMPLETE(self.language)]
        for phrase, sections in (
            (phrases.SECTIONS_UNWRITTEN, [each for each in left if not each.unjudged]),
            (phrases.SECTIONS_UNJUDGED, [each for each in left if each.unjudged]),
        ):
            if sections:
                numbers = ", ".join(str(self.number_of(each)) for each in sections)
                said.append(phrase(self.language, numbers=numbers))
        if causes := list(dict.fromkeys(each.error for each in left if each.error)):
            said.append(phrases.BECAUSE(self.language, cause="; ".join(causes[:3])))
        return ("" if self.language == "zh" else " ").join(said)

    def summary(self) -> dict[str, Any]:
        """Return the fields that are stored for listing reports without loading them."""
        busy = self.work is not None and not self.paused
        return {
            "id": self.id,
            "title": self.title or self.topic[:200],
            "state": self.stage,
            "busy": busy,
            "interactive": self.interactive,
            "closed": self.closed,
            "error": None if busy else self.problem or None,
            "createdAt": self.created_at,
            "sessionKey": self.session_key,
            "chat": self.chat,
            "written": sum(each.status == "done" for each in self.sections),
            "total": len(self.sections),
        }

    def add_section(self, plan: SectionPlan, index: int | None = None) -> Section:
        section = Section(id=self.next_id, plan=plan)
        self.next_id += 1
        self.sections.insert(len(self.sections) if index is None else index, section)
        return section

    def number_of(self, section: Section) -> int:
        return [each.id for each in self.sections].index(section.id) + 1

    def citable(self, section: Section) -> dict[int, Passage]:
        """Return the passages that a section may cite, by number."""
        return {number: self.passages[number - 1] for number in section.evidence or ()}


def shown_to_model(passages: dict[int, Passage]) -> list[Evidence]:
    return [
        Evidence(
            number=number,
            source=each.source,
            heading=each.heading,
            date=each.date,
            text="\n".join(lines_of(each)),
        )
        for number, each in passages.items()
    ]
