"""Taking out of the row gate's own messages whatever they quote that could be a masked value."""

from dataclasses import replace

from lakegate.checks.masks import Masks
from lakegate.units import CheckResult, Quoted, Reason
from lakegate.units.hidden import HIDDEN
from lakegate.units.reasons import Figure
from lakegate.units.wording import FileCode, GateCode


def without_masked_quotes(result: CheckResult, masks: Masks) -> CheckResult:
    """Return the result with `HIDDEN` for each quote, unless it is known to be from an unmasked column."""
    return replace(result, reason=_hidden(result.reason, masks, None)) if masks else result


def _hidden(reason: Reason, masks: Masks, outer_column: str | None) -> Reason:
    column = reason.column or outer_column
    if reason.code is GateCode.TOTAL_DIFFERS:  # It knows which columns its figures are of.
        return reason
    if reason.code is FileCode.JSON_LIST_AMBIGUOUS:  # The object may have a key for each person.
        return Reason.of(reason.code, lists=(HIDDEN,))

    def hide(figure: Figure) -> Figure:
        if isinstance(figure, Reason):
            return _hidden(figure, masks, column)
        if isinstance(figure, tuple):
            return tuple(map(hide, figure))
        return HIDDEN if isinstance(figure, Quoted) and (not column or masks.on(column)) else figure

    return replace(reason, figures={name: hide(figure) for name, figure in reason.figures.items()})
