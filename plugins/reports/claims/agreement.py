"""Whether two figures are the same number, and whether what is said about them agrees."""

from decimal import Decimal

from . import wording
from .figure import Figure
from .figures import UNSTATED
from .units import PERCENT, POINTS, TIMES

_ROUNDING = Decimal("0.1")
"""The most by which rounding may move a figure, as a share of it. 1.4 is not "1"."""
_ROUND_NUMBER = Decimal("0.01")
_ABOUT = Decimal("0.05")
_BEYOND_BOUND = Decimal("0.25")
_RELATIVE = (PERCENT.kind, POINTS.kind, TIMES.kind)


def is_same_amount(claimed: Figure, source: Figure) -> bool:
    """Return whether a claimed figure is a source's, as it stands or rounded, in any unit."""
    if not claimed.digits and claimed.kind == "name":  # A version, which may be cut short.
        return f"{source.written}.".startswith(f"{claimed.written}.")
    if source.kind == "name" and source.written.startswith(f"{claimed.written}."):
        return True
    if (actual := _in_unit_of(claimed, source)) is None:
        return False
    if {claimed.kind, source.kind} & {"year", "name"}:
        return actual == claimed.value
    error = abs(actual - claimed.value)
    if not error or error > claimed.value * _BEYOND_BOUND:  # Most pairs end here, which is quick.
        return not error
    last_digit = Decimal(1).scaleb(int(claimed.digits.as_tuple().exponent)) * claimed.scale
    last_nonzero = Decimal(1).scaleb(int(claimed.value.normalize().as_tuple().exponent))
    allowed = min(last_digit / 2, actual * _ROUNDING)
    if claimed.bound or (source.kind == "count" and source.bound):
        allowed = max(min(last_nonzero / 2, actual * _ROUNDING), actual * _ABOUT)
        if claimed.kind == "count" and claimed.unit.kind:  # "A third", or "doubled".
            allowed = claimed.value * _ROUNDING
    elif claimed.digits >= 1000:
        allowed = max(allowed, min(last_nonzero / 2, actual * _ROUND_NUMBER))
    is_beyond = _side(actual, claimed.value) == claimed.bound
    return error <= (claimed.value * _BEYOND_BOUND if is_beyond else allowed)


def disagreement(claimed: Figure, source: Figure) -> str:
    """Return how two figures of the same amount contradict each other, or nothing."""
    if claimed.kind == "year":
        return "order" if {claimed.bound, source.bound} == {"above", "below"} else ""
    if claimed.per.kind == source.per.kind and claimed.per != source.per:
        return "rate"
    actual = _in_unit_of(claimed, source) or claimed.value
    sides = {claimed.bound, _side(actual, claimed.value) or source.bound}
    if sides == {"above", "below"} and source.kind != "count":
        return "bound"
    if _has_other_sign(claimed, source):
        return "sign"
    # "Growth slowed to 3%" and "it grew by 3%" can both be true.
    is_comparable = bool(claimed.role) == bool(source.role) and not (claimed.sign or source.sign)
    if is_comparable:
        return "direction" if claimed.trend * source.trend < 0 else ""
    # But "fell by 3%" is not "fell to 3%", if it is said of the same thing.
    is_alike = claimed.trend == source.trend != 0 and {claimed.role, source.role} == {"", "new"}
    is_same_subject = wording.terms(claimed.clause) <= wording.terms(source.place.text)
    return "meaning" if is_alike and is_same_subject else ""


def has_other_unit(claimed: Figure, source: Figure) -> bool:
    """Return whether two figures have the same digits, but different scales or units."""
    are_amounts = claimed.kind == source.kind == "amount" and claimed.digits == source.digits
    has_units = claimed.unit.kind and source.unit.kind and source.unit != UNSTATED
    return are_amounts and bool(has_units or 1 not in (claimed.scale, source.scale))


def _in_unit_of(claimed: Figure, source: Figure) -> Decimal | None:
    """Return a source's figure in the unit of the claimed one, or None if it cannot be."""
    if claimed.unit.kind and source.unit.kind:
        if not claimed.unit.agrees_with(source.unit):
            return None
        return source.value * source.unit.size / claimed.unit.size
    if claimed.unit == PERCENT and 0 < source.value < 1 and source.column:
        return source.value * 100
    is_relative = claimed.unit.kind in _RELATIVE or source.unit.kind in _RELATIVE
    return None if is_relative else source.value


def _side(actual: Decimal, stated: Decimal) -> str:
    return "above" if actual > stated else "below" if actual < stated else ""


def _has_other_sign(claimed: Figure, source: Figure) -> bool:
    if claimed.sign < 0:
        is_cost = claimed.is_bracketed and wording.EXPENSE.search(source.clause)
        return not (source.may_be_negative or is_cost)
    if source.sign < 0:
        is_cost = not claimed.sign and wording.EXPENSE.search(claimed.clause)
        return not (claimed.may_be_negative or (is_cost and source.unit != PERCENT))
    if claimed.sign > 0:
        return source.is_negative
    if source.sign > 0:
        return claimed.is_negative
    return claimed.outcome * source.outcome < 0
