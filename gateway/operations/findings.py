"""What the doctor reports."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, slots=True)
class Finding:
    """The result of one of the doctor's checks, with what to do if it is not ok."""

    verdict: Literal["ok", "warning", "broken"]
    subject: str
    text: str
    remedy: str = ""
