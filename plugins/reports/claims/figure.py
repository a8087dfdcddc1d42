"""One number of a sentence or table row, with all that the text says about it."""

from dataclasses import dataclass
from decimal import Decimal
from typing import Literal, NamedTuple

from . import wording
from .units import NONE, Unit


class Place(NamedTuple):
    """Where a number stands: its sentence or row, the number of its cell, and its offset."""

    text: str
    cell: int
    start: int


@dataclass(frozen=True, slots=True)
class Figure:
    """One reading of a number. Several share a ``place`` if the text is ambiguous, as in "5m"."""

    written: str
    place: Place
    digits: Decimal
    """The number without its sign and scale."""
    scale: Decimal = Decimal(1)
    unit: Unit = NONE
    kind: Literal["amount", "count", "name", "year"] = "amount"
    """A count is small or vague enough to be the writer's own. A name is the 11 of Windows 11."""
    sign: int = 0
    is_bracketed: bool = False
    """Whether its sign is that of accounts, where (120) may be a cost rather than a loss."""
    trend: int = 0
    outcome: int = 0
    """1 for a profit or surplus, and -1 for a loss or deficit."""
    bound: str = ""
    """One of "above", "below" and "about", if it is not given as exact."""
    role: str = ""
    """It is "old" after "from", and "new" after "to". Otherwise it may be the size of a change."""
    per: Unit = NONE
    """The day of "50 mg a day"."""
    noun: str = ""
    """The word that follows it."""
    clause: str = ""
    """The words around it, or its column's name with its row's date."""
    column: str = ""
    row: str = ""
    """The first cell of its row."""

    @property
    def value(self) -> Decimal:
        return self.digits * self.scale

    @property
    def may_be_negative(self) -> bool:
        """Whether it is negative, or some word of its clause may make it so."""
        is_open = self.trend <= 0 and self.outcome <= 0
        return self.is_negative or bool(is_open and wording.BELOW_ZERO.search(self.clause))

    @property
    def is_negative(self) -> bool:
        """Whether a sign or a word makes it negative: "-4", "a loss of 4" or "fell by 4"."""
        return self.sign < 0 or self.outcome < 0 or (self.trend < 0 and not self.role)
