"""Plain model calls: no tools, no history, the same providers and logins as the agent."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, Protocol, TypeVar

from pydantic import BaseModel, ValidationError

from .messages import Usage, well_formed
from .validation import faults_in

M = TypeVar("M", bound=BaseModel)

_OPENING = re.compile(r"\{")
_OPENINGS_TRIED = 50


@dataclass(frozen=True, slots=True, kw_only=True)
class Prompt:
    """One request to a model."""

    system: str
    text: str
    model: str | None = None
    """The model, as ``provider/model``. Unset: the agent's."""
    seconds: float = 120
    """The time limit for all tries together, waiting included."""
    retries: int = 2
    """How often to retry after a temporary fault, and as often after an invalid answer."""
    max_tokens: int | None = None
    session_key: str = ""
    """The conversation that the usage is counted for."""


@dataclass(frozen=True, slots=True)
class Completion:
    """A model's answer, without its reasoning. ``usage`` counts every try."""

    text: str
    model: str
    usage: Usage
    truncated: bool = False
    """Whether it was cut off at the limit of tokens. That may leave no text at all."""


class CompletionFailed(Exception):
    """Raised when a model call gives no usable answer.

    A ``cause`` of ``malformed`` means that the model answered, but never in the shape asked for.
    """

    def __init__(self, cause: Literal["unreachable", "timeout", "malformed"], detail: str) -> None:
        super().__init__(detail)
        self.cause = cause


class Completions(Protocol):
    """The service for plain model calls, which have no tools and no history.

    Both methods raise CompletionFailed. Cancelling a call stops the model.
    """

    async def text(
        self, prompt: Prompt, on_text: Callable[[str], None] | None = None
    ) -> Completion:
        """Return the model's answer to a prompt.

        ``on_text`` is called with each piece as it streams. After the first one, there is no retry.
        """

    async def json(
        self, prompt: Prompt, shape: type[M], check: Callable[[M], object] | None = None
    ) -> tuple[M, Completion]:
        """Return the model's answer parsed as ``shape``, and the completion that it came from.

        The model is shown the schema. If its answer does not validate, or ``check`` raises
        ValueError, it is shown that error and asked again.
        """


def read_json(text: str, shape: type[M]) -> M:
    """Return the first JSON object in a model's answer that fits ``shape``.

    Code fences and other text around it are ignored. Raises ValueError if there is none.
    """
    decoder, fault, after = json.JSONDecoder(strict=False), "", 0
    for _, opening in zip(range(_OPENINGS_TRIED), _OPENING.finditer(text), strict=False):
        if opening.start() < after:
            continue
        try:
            found, after = decoder.raw_decode(text, opening.start())
            return shape.model_validate_json(well_formed(json.dumps(found, ensure_ascii=False)))
        except ValidationError as error:
            fault = fault or faults_in(error)
        except json.JSONDecodeError as error:
            # What lies inside a broken object is only a piece of the answer.
            fault, after = fault or f"the JSON is broken: {error}", error.pos
        except RecursionError:
            raise ValueError("the JSON is nested too deeply") from None
    raise ValueError(fault or "there is no JSON object in the answer")
