"""Settling each column's decimal mark, and day against month, from all of its values."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from lakegate.engine import Session
from lakegate.gate.cells import Cell, Spelling, plain_value
from lakegate.readers import FAULT
from lakegate.readers.numbers import MarkEvidence, is_number
from lakegate.readers.times import TIME_TYPES, OrderEvidence
from lakegate.units import Quoted, Reason
from lakegate.units.wording import GateCode


@dataclass
class Spellings:
    by_cell: dict[int, Spelling] = field(default_factory=dict)
    """A column whose values are all plainly spelled has none."""
    detected: dict[str, Any] = field(default_factory=dict)
    doubts: list[Reason] = field(default_factory=list)
    """What the evidence left open, and the setting that would settle it."""
    hints: list[Reason] = field(default_factory=list)
    """Settings that may bring back quarantined records."""

    def note(self, topic: str, cell: Cell, choice: str) -> None:
        self.detected.setdefault(topic, {})[cell.binding.name] = choice


def settle_spellings(session: Session, cells: Sequence[Cell], texts: str) -> Spellings:
    """`texts` is a SELECT with each cell's cleaned text."""
    parsed = [cell for cell in cells if cell.is_parsed]
    spellings = Spellings({cell.index: Spelling() for cell in parsed if cell.binding.column.formats})
    open_cells = {cell.index: cell for cell in parsed if cell.index not in spellings.by_cell}
    marks = []
    for index, is_unusual, has_empty, *found in (
        session.rows(_evidence(open_cells, texts)) if open_cells else ()
    ):
        cell = open_cells[index]
        if is_unusual:
            spellings.by_cell[index] = Spelling()
        if has_empty:
            spellings.hints.append(Reason(GateCode.SUGGEST_EMPTY_AS_NULL))
        if is_number(cell.sql_type):
            marks.append((cell, MarkEvidence(*found[:5])))
        elif is_unusual and cell.sql_type in TIME_TYPES:
            _settle_order(spellings, cell, OrderEvidence(*found[-4:]))
    _settle_marks(spellings, marks)
    return spellings


def _evidence(cells: dict[int, Cell], texts: str) -> str:
    """All columns are stacked into one, since the engine plans hundreds of aggregates very slowly."""
    types = list(dict.fromkeys(cell.sql_type for cell in cells.values()))
    stacked = {
        "place": map(str, cells),
        "kind": (str(types.index(cell.sql_type)) for cell in cells.values()),
        "text": (cell.text for cell in cells.values()),
        "is_spelled": (cell.is_spelled for cell in cells.values()),
    }
    columns = ", ".join(f"unnest([{', '.join(each)}]) AS {name}" for name, each in stacked.items())
    is_unusual = " ".join(
        f"WHEN {n} THEN {plain_value('text', each)} IS NULL" for n, each in enumerate(types)
    )
    numbers = [n for n, each in enumerate(types) if is_number(each)]
    times = [n for n, each in enumerate(types) if each in TIME_TYPES]
    aggregates = ["bool_or(is_unusual)", "bool_or(is_empty)"]
    aggregates += MarkEvidence.aggregates("figure") if numbers else []
    aggregates += OrderEvidence.aggregates("moment") if times else []
    return f"""
        SELECT place, {", ".join(aggregates)} FROM (
            SELECT place, CASE kind {is_unusual} END AS is_unusual, text = '' AS is_empty,
                   CASE WHEN is_spelled AND list_contains({numbers}, kind) THEN text END AS figure,
                   CASE WHEN list_contains({times}, kind) THEN text END AS moment
            FROM (SELECT {columns} FROM ({texts}) WHERE {FAULT} IS NULL) WHERE text IS NOT NULL
        ) GROUP BY place ORDER BY place"""


def _settle_order(spellings: Spellings, cell: Cell, evidence: OrderEvidence) -> None:
    is_serial = bool(evidence.is_serial) and not cell.source.is_keyed
    spellings.by_cell[cell.index] = Spelling(order=evidence.order, is_serial=is_serial)
    if choice := "serial" if is_serial else evidence.order:
        spellings.note("dates", cell, choice)
    if evidence.is_open:
        spellings.doubts.append(_order_doubt(cell.binding.name, evidence))


def _order_doubt(column: str, evidence: OrderEvidence) -> Reason:
    example = Quoted(evidence.day_first or evidence.either)
    mark = next(character for character in example if character in "-/.")
    clock = " %H:%M" + ":%S" * (example.count(":") > 1) if ":" in example else ""
    hint = Reason.of(
        GateCode.SUGGEST_DATE_ORDER,
        day_first=f"%d{mark}%m{mark}%Y{clock}",
        month_first=f"%m{mark}%d{mark}%Y{clock}",
    )
    if not evidence.day_first:
        return Reason.of(GateCode.DATE_ORDER_OPEN, column, example=example, hint=hint)
    month_first = Quoted(evidence.month_first)
    return Reason.of(GateCode.DATE_ORDER_MIXED, column, day_first=example, month_first=month_first, hint=hint)


def _settle_marks(spellings: Spellings, columns: Sequence[tuple[Cell, MarkEvidence]]) -> None:
    proven = {evidence.proven for _, evidence in columns}
    for cell, evidence in columns:
        name, example = cell.binding.name, Quoted(evidence.example)
        # Semicolons separate fields where the comma is taken by numbers.
        is_comma_land = "," in proven or ("." not in proven and cell.source.detected.get("delimiter") == ";")
        mark = cell.options.decimal or evidence.mark(cell.sql_type, "," if is_comma_land else ".")
        if mark != ".":
            spellings.by_cell[cell.index] = Spelling(mark)
        if mark == ",":
            spellings.note("decimal marks", cell, mark)
        if mark == "." and cell.sql_type == "BIGINT" and evidence.unsure_points and not cell.options.decimal:
            spellings.hints.append(Reason.of(GateCode.SUGGEST_DECIMAL_COMMA, name, example=example))
        if mark is None:
            spellings.doubts.append(Reason.of(GateCode.DECIMAL_MARK_OPEN, name, example=example))
