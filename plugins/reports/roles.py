"""The input (a brief) and the output of each role in writing a report.

The classes that a model has to fill in are described in comments. A docstring would become part of
their JSON schema, and so of the prompt.
"""

from contextlib import suppress
from typing import Annotated, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    Field,
    ValidationError,
    ValidatorFunctionWrapHandler,
    field_validator,
)

from .settings import ReportType

Change = Literal["expand", "condense", "rewrite", "add", "remove"]

WEIGHTS = {"completeness": 0.3, "accuracy": 0.3, "relevance": 0.25, "coherence": 0.15}

Score = Annotated[float, Field(ge=0, le=1)]


def _one_line(text: str) -> str:
    if not (line := " ".join(text.split())):
        raise ValueError("a title may not be blank")
    return line


Title = Annotated[str, Field(max_length=200), AfterValidator(_one_line)]


class Evidence(BaseModel):
    """A passage as a model sees it."""

    number: int
    source: str
    heading: str = ""
    date: str = ""
    text: str


# What one section should cover, and how long it should be.
class SectionPlan(BaseModel):
    title: Title
    requirements: str = Field("", description="What the section has to cover.")
    suggested_sources: list[str] = []
    search_queries: list[str] = Field([], description="Keywords, in the language of the sources.")
    word_count: int = Field(400, ge=20, le=5000)
    importance: float = Field(1, gt=0, le=10, description="Its weight beside the other sections.")


class OutlineBrief(BaseModel):
    """The outliner's input: the topic, and a sample of the sources."""

    query: str
    report_type: ReportType
    sources: list[str]
    search_results: list[Evidence]
    synthesis_results: str


# The outliner's output.
class Outline(BaseModel):
    title: Title
    sections: list[SectionPlan] = Field(min_length=3, max_length=7)


class WritingBrief(BaseModel):
    """The writer's input: a section's plan and evidence, and any draft to improve or continue."""

    query: str
    report_type: ReportType
    outline: list[str]
    section: SectionPlan
    available_content: list[Evidence]
    previous_section: str = ""
    last_draft: str = ""
    to_fix: list[str] = []
    written_so_far: str = ""


class EditingBrief(BaseModel):
    """The editor's input: a section's text, and the change that the person asked for."""

    section: SectionPlan
    content: str
    change_type: Change
    instruction: str
    available_content: list[Evidence]
    to_fix: list[str] = []


class Draft(BaseModel):
    """A writer's text, with what code found in it."""

    section_id: int
    content: str
    sources_used: list[str]
    word_count: int
    issues: list[str]
    flaws: list[Literal["repetition", "language"]] = []


class SentenceToJudge(BaseModel):
    """A factual sentence of a draft, with the numbers of the passages that it cites."""

    sentence: int
    text: str
    cites: list[int]


# The evaluator's judgement of one sentence. The span comes first, so that it is looked for first.
class Verdict(BaseModel):
    sentence: int
    span: str = Field("", description="The words of a passage that decide it, copied exactly.")
    verdict: Literal["supported", "unsupported", "contradicted", "not_factual"]


class EvaluationBrief(BaseModel):
    """The evaluator's input: a draft, with its plan and evidence."""

    section: SectionPlan
    content: str
    available_sources: list[Evidence]
    sentences: list[SentenceToJudge] = []
    to_fix: list[str] = []
    """What was wrong with the evaluator's own last answer."""


# The evaluator's score for each criterion.
class Scores(BaseModel):
    completeness: Score
    accuracy: Score
    relevance: Score
    coherence: Score


# What the evaluator thinks should happen to a draft next.
class Recommendation(BaseModel):
    action: Literal["approve", "need_more_content", "need_rewrite"]
    reason: str = ""
    suggestions: list[str] = []
    search_query: str = Field("", description="With need_more_content: what to look for.")


# The evaluator's output.
class Evaluation(BaseModel):
    verdicts: list[Verdict] = Field([], exclude=True)
    scores: Scores
    issues: list[str] = []
    recommendation: Recommendation

    @field_validator("verdicts", mode="wrap")
    @classmethod
    def _usable(cls, given: object, validate: ValidatorFunctionWrapHandler) -> list[Verdict]:
        """Drop malformed verdicts, so that a model that cannot give them can still give scores."""
        usable: list[Verdict] = []
        for each in given if isinstance(given, list) else []:
            with suppress(ValidationError):
                usable += validate([each])
        return usable

    @property
    def confidence(self) -> float:
        """The weighted mean of the scores. It is computed here, since models are poor at sums."""
        return round(
            sum(weight * getattr(self.scores, name) for name, weight in WEIGHTS.items()), 6
        )


class SearchBrief(BaseModel):
    """A search for a section's evidence, with the numbers of the passages that it already has."""

    section_id: int
    search_queries: list[str]
    existing_sources: list[int]


class SearchResult(BaseModel):
    """The new evidence that a search found for a section."""

    section_id: int
    additional_content: list[int]
    """The numbers of passages that the section did not have."""

    @property
    def success(self) -> bool:
        return bool(self.additional_content)


class TranslationBrief(BaseModel):
    """The translator's input: search queries, and the language that they are needed in."""

    queries: list[str]
    language: str


# The translator's output.
class Translation(BaseModel):
    queries: list[str] = Field(min_length=1)


class FramingBrief(BaseModel):
    """The input for writing the introduction and summary: the finished sections."""

    title: str
    sections: list[dict[str, str]]
    to_fix: list[str] = []


# A report's introduction and summary.
class Framing(BaseModel):
    introduction: str = Field(min_length=1)
    summary: str = Field(min_length=1)
