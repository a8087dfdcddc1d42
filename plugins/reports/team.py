"""The model calls for each role, from the outliner to the assembler."""

import re
from collections.abc import Callable
from functools import partial
from typing import TypeVar

from anyio import to_thread
from pydantic import BaseModel

from ...core import Completion, CompletionFailed, Completions, Prompt
from . import prompts
from .citations import check
from .languages import are_in
from .prose import is_in
from .roles import (
    EditingBrief,
    Evaluation,
    EvaluationBrief,
    Framing,
    FramingBrief,
    Outline,
    OutlineBrief,
    SectionPlan,
    SentenceToJudge,
    Translation,
    TranslationBrief,
    Verdict,
    WritingBrief,
)
from .settings import ReportSettings
from .sources.passage import Passage
from .state import Report, shown_to_model

M = TypeVar("M", bound=BaseModel)

_MOST_VERDICTS = 120
_WRAPPED = re.compile(r"\A\s*```(?:markdown|md)\n(.*)```\s*\Z", re.DOTALL)
_NUMBERING = re.compile(
    r"\A(?:\d{1,2}[.、)]\s*(?!\d)|第.{1,3}[章节][:：\s]*|[一二三四五六七]、)(?=\S)"
)


class Team:
    """Makes a report's model calls and adds their tokens to its count.

    The calls share no history. Every method raises CompletionFailed if the model fails.
    """

    def __init__(self, completions: Completions, settings: ReportSettings, report: Report) -> None:
        self._completions = completions
        self._settings = settings
        self._report = report

    async def outline(self, brief: OutlineBrief) -> Outline:
        outline = await self.decide(prompts.OUTLINER, brief, Outline)
        for plan in outline.sections:
            plan.title = _NUMBERING.sub("", plan.title)  # Code numbers them, and they may move.
        return outline

    async def write(self, brief: WritingBrief, on_text: Callable[[str], None]) -> str:
        return await self._compose(prompts.WRITER, brief, on_text)

    async def edit(self, brief: EditingBrief) -> str:
        return await self._compose(prompts.EDITOR, brief, None)

    async def evaluate(
        self, section: SectionPlan, text: str, passages: dict[int, Passage]
    ) -> tuple[Evaluation, dict[str, Verdict]]:
        """Score a section's text. Also return the verdicts on its sentences, by their keys."""
        checked = partial(check, text, passages, title=section.title, given=self._report.topic)
        statements = (await to_thread.run_sync(checked)).statements
        # What code has refused needs no verdict, and without passages none is possible.
        asked = [each for each in statements if passages and not each.has_failed][:_MOST_VERDICTS]
        brief = EvaluationBrief(
            section=section,
            content=text,
            available_sources=shown_to_model(passages),
            sentences=[
                SentenceToJudge(
                    sentence=number, text=each.words, cites=sorted({m.passage for m in each.marks})
                )
                for number, each in enumerate(asked, 1)
            ],
        )
        keys = {number: each.key for number, each in enumerate(asked, 1)}

        def verdicts_of(answer: Evaluation) -> dict[str, Verdict]:
            return {keys[each.sentence]: each for each in answer.verdicts if each.sentence in keys}

        def false_spans(answer: Evaluation) -> list[str]:
            verdicts = verdicts_of(answer)
            return [
                f"The span for sentence {verdicts[each.key].sentence} is not in its passage."
                for each in (checked(verdicts=verdicts).statements if verdicts else [])
                if each.has_false_span
            ]

        evaluation = await self._decide_and_correct(
            prompts.EVALUATOR, brief, Evaluation, false_spans
        )
        return evaluation, verdicts_of(evaluation)

    async def write_framing(
        self, brief: FramingBrief, faults: Callable[[str], list[str]]
    ) -> Framing:
        """Write the introduction and summary. ``faults`` returns what is wrong with either."""

        def in_language(framing: Framing) -> None:
            for text in (framing.introduction, framing.summary):
                if not is_in(self._report.language, check(text, {}).prose):
                    raise ValueError("it is in the wrong language")

        def both_faults(framing: Framing) -> list[str]:
            return faults(framing.introduction) + faults(framing.summary)

        return await self._decide_and_correct(
            prompts.ASSEMBLER, brief, Framing, both_faults, in_language
        )

    async def translate(self, queries: list[str], language: str) -> list[str]:
        """Return search queries in a language, which is given by its English name."""

        def is_complete(answer: Translation) -> None:
            if len(answer.queries) != len(queries):
                raise ValueError(f"there have to be {len(queries)} queries")
            if not are_in(answer.queries, language):
                raise ValueError(f"the queries are not in {language}")

        brief = TranslationBrief(queries=queries, language=language)
        return (await self.decide(prompts.TRANSLATOR, brief, Translation, is_complete)).queries

    async def _decide_and_correct(
        self,
        system: str,
        brief: BaseModel,
        shape: type[M],
        faults: Callable[[M], list[str]],
        accept: Callable[[M], None] | None = None,
    ) -> M:
        """Ask for JSON, and send its faults back once. Return the answer that has fewer."""
        first = await self.decide(system, brief, shape, accept)
        if not (found := await to_thread.run_sync(faults, first)):
            return first
        try:
            second = await self.decide(
                system, brief.model_copy(update={"to_fix": found}), shape, accept
            )
        except CompletionFailed:
            return first
        return second if len(await to_thread.run_sync(faults, second)) < len(found) else first

    async def decide(
        self,
        system: str,
        brief: BaseModel,
        shape: type[M],
        accept: Callable[[M], None] | None = None,
    ) -> M:
        """Ask the model for JSON in a given shape. ``accept`` rejects one by raising ValueError."""
        found, completion = await self._completions.json(self._prompt(system, brief), shape, accept)
        self._count(completion)
        return found

    async def _compose(
        self, system: str, brief: BaseModel, on_text: Callable[[str], None] | None
    ) -> str:
        completion = await self._completions.text(self._prompt(system, brief), on_text)
        self._count(completion)
        if not completion.text.strip() and not getattr(brief, "written_so_far", ""):
            raise CompletionFailed("malformed", "the model wrote nothing")
        return _WRAPPED.sub(r"\1", completion.text)

    def _prompt(self, system: str, brief: BaseModel) -> Prompt:
        is_translation = isinstance(brief, TranslationBrief)
        return Prompt(
            system=system if is_translation else prompts.in_language(system, self._report.language),
            text=brief.model_dump_json(),
            model=self._settings.model,
            seconds=self._settings.step_timeout_ms / 1000,
            session_key=self._report.session_key,
        )

    def _count(self, completion: Completion) -> None:
        usage = completion.usage
        self._report.tokens += usage.input + usage.cached + usage.output
