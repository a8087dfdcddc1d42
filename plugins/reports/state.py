"""A report as it is saved after every step. A new field needs a default, so old reports open."""

import secrets
import time
from typing import Any, Literal

from pydantic import BaseModel, Field

from ...core import Language
from .roles import Draft, Evaluation, Evidence, Framing, SectionPlan
from .settings import Format, ReportType
from .sources.passage import Passage

VERSION = 1

Stage = Literal["outlining", "outlined", "writing", "interrupted", "completed", "finalizing"]


class Attempt(BaseModel):
    """One draft of a section, with its evaluation if it has had one."""

    draft: Draft
    evaluation: Evaluation | None = None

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
    evidence: list[int] | None = None
    """The numbers of the passages that it may cite. None until they have been searched for."""
    partial: str = ""
    """The text so far of a draft that is being written, or was interrupted."""
    unjudged: str = ""
    """A whole draft that is waiting for the evaluator."""
    latest: Attempt | None = None
    best: Attempt | None = None
    rewrites: int = 0
    edited: bool = False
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
    synthesis: str = ""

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

    def summary(self) -> dict[str, Any]:
        """Return the fields that are stored for listing reports without loading them."""
        return {
            "id": self.id,
            "title": self.title or self.topic[:200],
            "state": self.stage,
            "busy": self.work is not None and not self.paused,
            "interactive": self.interactive,
            "closed": self.closed,
            "error": self.error or None,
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
        Evidence(number=number, source=each.source, text=" ".join(each.text.split()))
        for number, each in passages.items()
    ]
