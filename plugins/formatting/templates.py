"""What a model is asked to do with each kind of status, and what it may hand back."""

import re
import unicodedata
from dataclasses import dataclass

from ...core import Language

LANGUAGE_NAMES = {"en": "English", "zh": "Simplified Chinese"}

_NUMBER = re.compile(r"\d+(?:\.\d+)?")
_NOT_A_STATUS = re.compile(r"no\\?_reply|://|\]\(|```|^\s*[{\[]", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Template:
    """The instruction and the length limit for rewording one kind of status."""

    brief: str
    chinese_limit: int

    def limit(self, language: Language) -> int:
        """Return the most characters allowed. English needs about twice as many as Chinese."""
        return self.chinese_limit * (1 if language == "zh" else 2)


GENERIC = Template("Say it the way you would to a friend.", 60)
POLISH = {
    "task_status": Template("Say where the task stands.", 50),
    "llm_call": Template("Say that you are thinking, with no mention of models.", 30),
    "tool_selection": Template("Say what is being done, not which tool does it.", 40),
    "plan_details": Template("Keep the numbered list, in everyday words.", 100),
    "step_progress": Template("Say how far the work has come, encouragingly.", 40),
    "evaluation": Template("Say how the check went, without hiding a shortfall.", 60),
    "reflection": Template("Say calmly that there was a problem, and what happens next.", 80),
}


def numbers_in(text: str) -> list[str]:
    return _NUMBER.findall(unicodedata.normalize("NFKC", text))


def is_usable(text: str, limit: int) -> bool:
    """Return whether a model's text fits the limit and has no link, code, JSON or silence token."""
    return 0 < len(text) <= limit and not _NOT_A_STATUS.search(text)
