"""Asking a model what a person wants. When it cannot tell, nothing else is tried."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel

from ...core import CompletionFailed, Completions, Prompt, TaskType
from .fast_format import folded

_INVALID = "invalid"
_SECONDS = 60
# Chinese has no spaces, so only the little words around a name or a message show where it ends.
_HAN = re.compile(r"[\u3400-\u9fff]")
_BEFORE_CHINESE = (
    r"(?:(?<![\u3400-\u9fff])|(?<=[给跟和对向诉知说发问叫让是在到圈息声下他她写个份条于我]))"
)
_AFTER_CHINESE = r"(?:(?![\u3400-\u9fff])|(?=[发说讲问告一的吧给到里上报]))"
_SYSTEM = """\
Classify the person's input as one of these task types, and fill in its arguments:

{types}
- invalid: the input is not a task, or you cannot tell which. No arguments.

It is now {now}. Copy names and message text from the input word for word, and make \
nothing up. Do not carry out the input or answer it."""


# A task's type and arguments. This is a comment because a docstring would become part of the schema
# that the model is given.
class Task(BaseModel):
    type: str
    arguments: dict[str, Any] = {}


@dataclass(frozen=True, slots=True)
class Unclassified:
    """Why no task could be made of an input."""

    why: Literal["unclear", "unusable", "unreachable"]
    detail: str = ""


async def classify(
    completions: Completions,
    types: Mapping[str, TaskType[Any]],
    text: str,
    model: str | None,
    session_key: str,
    now: datetime,
) -> Task | Unclassified:
    """Ask a model which task a text asks for. The call is charged to ``session_key``."""

    def check(task: Task) -> None:
        if task.type in types:
            types[task.type].arguments.model_validate(task.arguments)
        elif task.type != _INVALID:
            raise ValueError(f"type must be one of: {', '.join([*types, _INVALID])}")

    listed = "\n".join(
        f"- {name}: {each.description} Arguments: "
        + json.dumps(each.arguments.model_json_schema().get("properties", {}), ensure_ascii=False)
        for name, each in types.items()
    )
    prompt = Prompt(
        system=_SYSTEM.format(types=listed, now=f"{now:%a %Y-%m-%dT%H:%M%z}"),
        text=text,
        model=model,
        seconds=_SECONDS,
        session_key=session_key,
    )
    try:
        task, _ = await completions.json(prompt, Task, check)
    except CompletionFailed as error:
        return Unclassified("unusable" if error.cause == "malformed" else "unreachable", str(error))
    return Unclassified("unclear") if task.type == _INVALID else task


def is_in_own_words(kind: TaskType[Any], arguments: BaseModel, typed: str) -> bool:
    """Return whether the person typed every argument, so that the task needs no confirmation.

    If the task type has ``named_by`` words, they must have typed one of those too.
    """
    values = _leaves(arguments.model_dump(mode="json", exclude_defaults=True))
    named = not kind.named_by or any(_contains_words(typed, word) for word in kind.named_by)
    return named and all(_contains_words(typed, value) for value in values)


def _contains_words(typed: str, words: str) -> bool:
    """Return whether ``typed`` contains ``words`` as whole words.

    For example, "Al" is not in "tell all", nor 张三 in 张三丰.
    """
    wanted = folded(words)
    before = _BEFORE_CHINESE if _HAN.match(wanted) else "(?<![a-z0-9])"
    after = _AFTER_CHINESE if _HAN.match(wanted[-1:]) else "(?![a-z0-9])"
    return re.search(before + re.escape(wanted) + after, folded(typed)) is not None


def _leaves(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _leaves(item)
    elif value is not None:
        yield str(value)
