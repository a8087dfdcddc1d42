"""Saying why data did not fit its model."""

from pydantic import ValidationError

from .config.problems import dotted
from .messages import well_formed


def faults_in(error: ValidationError) -> str:
    """Return one line on the first few faults. Unlike the error's own text, it repeats no value."""
    faults = (
        (dotted(each["loc"]), each["msg"].removeprefix("Value error, "))
        for each in error.errors()[:5]
    )
    line = "; ".join(f"{where}: {what}" if where else what for where, what in faults)
    return well_formed(line[:1000])
