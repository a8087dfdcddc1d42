"""The settings under ``response``."""

import os
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from ...core import AnyCase, Milliseconds, ModelName, PluginSettings, ResponseMode

_VARIABLES: dict[str, tuple[str, dict[str, object]]] = {
    "RESPONSE_MODE": ("default_mode", {"user": "user", "developer": "developer"}),
    "ENABLE_POLISH": (
        "enable_polish",
        dict.fromkeys(("true", "1", "yes", "on"), True)
        | dict.fromkeys(("false", "0", "no", "off"), False),
    ),
}


class ResponseSettings(PluginSettings):
    """The settings under ``response``.

    ``RESPONSE_MODE`` and ``ENABLE_POLISH`` override two of them.
    """

    default_mode: Annotated[ResponseMode, AnyCase] = "user"
    language: Annotated[Literal["auto", "en", "zh"], AnyCase] = "auto"
    enable_polish: bool = True
    polish_max_retries: int = Field(2, ge=0, le=10)
    polish_timeout_ms: int = Field(3000, gt=0, le=60_000, description="For all tries together.")
    polish_cache_ttl_ms: Milliseconds = 3_600_000
    model: ModelName | None = Field(None, description="For polish. Unset: the agent's.")
    style: str = Field(
        "Be warm, brief and concrete. Use everyday words, and at most one emoji.",
        description="The reporter's second layer.",
    )
    reporter_calls: Literal[1, 2] = Field(
        1, description="2 applies the style in a call of its own."
    )
    long_turn_ms: Milliseconds = Field(60_000, description="When a turn earns a closing note.")

    @model_validator(mode="after")
    def _follow_environment(self) -> Self:
        for variable, (field, values) in _VARIABLES.items():
            if given := os.environ.get(variable, "").strip().lower():
                if given not in values:
                    raise ValueError(f"the variable {variable} must be one of {', '.join(values)}")
                object.__setattr__(self, field, values[given])
        return self
