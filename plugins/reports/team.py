"""The model calls for each role: outliner, writer, editor, evaluator and assembler."""

import re
from collections.abc import Callable
from typing import TypeVar

from pydantic import BaseModel

from ...core import Completion, CompletionFailed, Completions, Prompt
from . import prompts
from .citations import check
from .prose import is_in
from .roles import (
    EditingBrief,
    Evaluation,
    EvaluationBrief,
    Framing,
    FramingBrief,
    Outline,
    OutlineBrief,
    WritingBrief,
)
from .settings import ReportSettings
from .state import Report

M = TypeVar("M", bound=BaseModel)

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

    async def evaluate(self, brief: EvaluationBrief) -> Evaluation:
        return await self.decide(prompts.EVALUATOR, brief, Evaluation)

    async def write_framing(self, brief: FramingBrief) -> Framing:
        given = " ".join(
            [brief.title, *(text for each in brief.sections for text in each.values())]
        )

        def keeps_to_the_sections(framing: Framing) -> None:
            for text in (framing.introduction, framing.summary):
                if faults := check(text, {}, given=given).faults:
                    raise ValueError(f"use only what the sections say. {' '.join(faults[:3])}")
                if not is_in(self._report.language, text):
                    raise ValueError("it is in the wrong language")

        return await self.decide(prompts.ASSEMBLER, brief, Framing, keeps_to_the_sections)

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
        return Prompt(
            system=prompts.in_language(system, self._report.language),
            text=brief.model_dump_json(),
            model=self._settings.model,
            seconds=self._settings.step_timeout_ms / 1000,
            session_key=self._report.session_key,
        )

    def _count(self, completion: Completion) -> None:
        usage = completion.usage
        self._report.tokens += usage.input + usage.cached + usage.output
