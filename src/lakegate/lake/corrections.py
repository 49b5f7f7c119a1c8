"""Comparing a mended record with the rejected one, to find the cells that a person has changed."""

import re
from dataclasses import dataclass, field

from lakegate.errors import UsageError
from lakegate.lake.rejects_file import Reject
from lakegate.lake.resaved import as_typed, is_resaved
from lakegate.pipeline.mending import Cells, Place

_THREE_PLACES = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")


@dataclass
class Corrections:
    decimal_mark: str | None
    """Of the delivery's numbers: empty if it may be either, and None if its format has types."""
    changes: list[tuple[Place, Cells]] = field(default_factory=list)
    columns: dict[str, None] = field(default_factory=dict)
    """The headers under which a cell is changed, in order."""
    restored: dict[str, None] = field(default_factory=dict)
    """Those under which a spreadsheet's respelling is undone."""

    def add(self, sent: Reject, mended: Reject) -> None:
        """Note how a record is changed, if it is. Raises UsageError if it seems to be another record."""
        changed = {}
        for name, text in mended.cells.items():
            old = sent.cells.get(name)
            new = as_typed(old, text)
            if old and new and new != old and is_resaved(old, new, name in sent.blamed):
                self.restored[name] = None
            elif new != old:
                changed[name] = self._spelled(new) if new and name in mended.numbers else new
        _require_same_record(sent, mended, changed)
        is_vouched_for = sent.malformed and not mended.malformed and any(sent.cells.values())
        if changed or is_vouched_for:
            self.columns |= dict.fromkeys(changed)
            self.changes.append((sent.place, {sent.keys[name]: text for name, text in changed.items()}))

    def _spelled(self, number: str) -> str:
        """Return a sheet's number in the delivery's spelling, with no mark that could be for thousands."""
        if self.decimal_mark is None:
            return number
        is_open = self.decimal_mark != "." and _THREE_PLACES.fullmatch(number)
        return (number + "0" if is_open else number).replace(".", self.decimal_mark or ".")


def _require_same_record(sent: Reject, mended: Reject, changed: Cells) -> None:
    where = f"The row for `_line` {sent.place.line}"
    if (
        sent.malformed
        and not changed
        and as_typed(sent.malformed, mended.malformed) not in (None, sent.malformed)
    ):
        raise UsageError(f"{where} changes only `_record`, which is not read. Correct its other cells.")
    sound = [name for name in mended.cells if sent.cells.get(name) and name not in sent.blamed]
    if mended.reasons and not sent.malformed and len(sound) > 1 and all(name in changed for name in sound):
        raise UsageError(
            f"{where} shares no value with that record, so it may be from another delivery. "
            "If it is meant, empty its `_reasons`."
        )
