"""Settling each column's decimal mark, and day against month, as all of its values would.

Nearly all the evidence is in the odd records. A plain record can only show that a column has values at all,
or, where the odd ones leave it in doubt, that a point is its decimal mark.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from lakegate.engine import Session, ident
from lakegate.engine.types import is_numeric
from lakegate.gate.cells import Cell, Spelling, plain_value
from lakegate.readers import FAULT
from lakegate.readers.numbers import MarkEvidence
from lakegate.readers.times import TIME_TYPES, OrderEvidence
from lakegate.units import Quoted, Reason
from lakegate.units.wording import ValueCode

_NO_MARKS = MarkEvidence(0, 0, 0, 0, None)
_NO_ORDER = OrderEvidence(None, None, None, None)


@dataclass
class Spellings:
    by_cell: dict[int, Spelling] = field(default_factory=dict)
    """A column whose values are all plainly spelled has none."""
    detected: dict[str, Any] = field(default_factory=dict)
    doubts: list[Reason] = field(default_factory=list)
    """What the evidence left open, and the setting that would settle it."""
    hints: list[Reason] = field(default_factory=list)
    """Settings that may bring back quarantined records."""
    warnings: list[Reason] = field(default_factory=list)
    """What was read as it was when it was published, though the evidence does not bear that out."""

    def note(self, topic: str, cell: Cell, choice: str | list[str]) -> None:
        self.detected.setdefault(topic, {})[cell.binding.name] = choice

    def include(self, other: "Spellings") -> None:
        self.detected |= other.detected
        self.doubts += other.doubts
        self.warnings += other.warnings


@dataclass
class _ColumnEvidence:
    cell: Cell
    has_unusual: bool = False
    """Whether some value is not spelled as programs write it."""
    has_empty: bool = False
    marks: MarkEvidence = _NO_MARKS
    order: OrderEvidence = _NO_ORDER
    has_plain_records: bool = False
    """Whether some plain record has a value for it."""
    has_plain_points: bool = False


@dataclass(frozen=True)
class Evidence:
    cells: Sequence[Cell]
    columns: list[_ColumnEvidence]
    """One for each parsed column that has values and no `formats`."""

    @classmethod
    def gather(cls, session: Session, cells: Sequence[Cell], odd_texts: str, plain_rows: str) -> "Evidence":
        """Examine the odd records, and see which columns have values in the plain ones.

        `odd_texts` is a SELECT with each cell's cleaned text. `plain_rows` is typed, and follows a FROM.
        """
        open_cells = [cell for cell in cells if cell.is_parsed and not cell.binding.column.formats]
        if not open_cells:
            return cls(cells, [])
        columns = {column.cell.index: column for column in _examine(session, open_cells, odd_texts)}
        counts = ", ".join(f"count({ident(cell.binding.name)})" for cell in open_cells)
        for cell, count in zip(open_cells, session.row(f"SELECT {counts} FROM {plain_rows}"), strict=True):
            if count:
                columns.setdefault(cell.index, _ColumnEvidence(cell)).has_plain_records = True
        return cls(cells, [columns[index] for index in sorted(columns)])

    def doubted_points(self) -> list[int]:
        """Return the indexes of the cells whose plain points could sway a decision, or be changed by one."""
        is_doubted = any(
            column.marks.commas
            or column.marks.unsure_commas
            or (column.marks.unsure_points and column.cell.has_semicolons)
            for column in self.columns
        )
        return [
            column.cell.index
            for column in self.columns
            if is_doubted and column.has_plain_records and column.cell.has_fractions
            if not column.cell.options.decimal
        ]

    def add_marks(self, session: Session, indexes: Collection[int], plain_texts: str) -> None:
        """Count the points of these cells in `plain_texts` too."""
        columns = {column.cell.index: column for column in self.columns}
        for plain in _examine(session, [columns[index].cell for index in indexes], plain_texts):
            column = columns[plain.cell.index]
            column.has_plain_points = bool(plain.marks.points or plain.marks.unsure_points)
            column.marks = replace(
                column.marks,
                points=column.marks.points + plain.marks.points,
                unsure_points=column.marks.unsure_points + plain.marks.unsure_points,
                example=min(filter(None, [column.marks.example, plain.marks.example]), default=None),
            )

    def settle(self) -> Spellings:
        spellings = Spellings(
            {cell.index: Spelling() for cell in self.cells if cell.is_parsed and cell.binding.column.formats}
        )
        for column in self.columns:
            if column.has_empty:
                spellings.hints.append(Reason(ValueCode.SUGGEST_EMPTY_AS_NULL))
            if column.has_unusual and column.cell.sql_type in TIME_TYPES:
                _settle_order(spellings, column)
            elif column.has_unusual:
                spellings.by_cell[column.cell.index] = Spelling()
        _settle_marks(spellings, [column for column in self.columns if is_numeric(column.cell.sql_type)])
        return spellings

    def misread_points(self, spellings: Spellings) -> list[int]:
        """Return the indexes of the cells where plain records took a point for the decimal mark, wrongly."""
        return [
            column.cell.index
            for column in self.columns
            if column.has_plain_points and spellings.by_cell.get(column.cell.index, Spelling()).mark != "."
        ]


def _examine(session: Session, cells: Sequence[Cell], texts: str) -> Iterator[_ColumnEvidence]:
    """Yield the evidence of each cell that has a value in a well-formed record of `texts`."""
    for place, has_unusual, has_empty, *aggregates in session.rows(_evidence_sql(cells, texts)):
        column = _ColumnEvidence(cells[place], bool(has_unusual), bool(has_empty))
        if is_numeric(column.cell.sql_type):
            column.marks = MarkEvidence(*aggregates[:5])
        elif column.cell.sql_type in TIME_TYPES:
            column.order = OrderEvidence(*aggregates[-4:])
        yield column


def _evidence_sql(cells: Sequence[Cell], texts: str) -> str:
    """Return a SELECT of each cell's place among `cells`, and its aggregates."""
    # All columns are stacked into one, since the engine plans hundreds of aggregates very slowly.
    types = list(dict.fromkeys(cell.sql_type for cell in cells))
    stacked = {
        "place": map(str, range(len(cells))),
        "kind": (str(types.index(cell.sql_type)) for cell in cells),
        "text": (cell.text for cell in cells),
        "is_spelled": (cell.is_spelled for cell in cells),
    }
    columns = ", ".join(f"unnest([{', '.join(items)}]) AS {name}" for name, items in stacked.items())
    is_unusual = " ".join(
        f"WHEN {kind} THEN {plain_value('text', sql_type)} IS NULL" for kind, sql_type in enumerate(types)
    )
    number_kinds = [kind for kind, sql_type in enumerate(types) if is_numeric(sql_type)]
    time_kinds = [kind for kind, sql_type in enumerate(types) if sql_type in TIME_TYPES]
    aggregates = ["bool_or(is_unusual)", "bool_or(is_empty)"]
    aggregates += MarkEvidence.aggregates("figure") if number_kinds else []
    aggregates += OrderEvidence.aggregates("moment") if time_kinds else []
    return f"""
        SELECT place, {", ".join(aggregates)} FROM (
            SELECT place, CASE kind {is_unusual} END AS is_unusual, text = '' AS is_empty,
                   CASE WHEN is_spelled AND list_contains({number_kinds}, kind) THEN text END AS figure,
                   CASE WHEN list_contains({time_kinds}, kind) THEN text END AS moment
            FROM (SELECT {columns} FROM ({texts}) WHERE {FAULT} IS NULL) WHERE text IS NOT NULL
        ) GROUP BY place"""


def _settle_order(spellings: Spellings, column: _ColumnEvidence) -> None:
    cell, evidence = column.cell, column.order
    is_serial = bool(evidence.is_serial) and not (column.has_plain_records or cell.source.is_keyed)
    spellings.by_cell[cell.index] = Spelling(order=evidence.order, is_serial=is_serial)
    if choice := "serial" if is_serial else evidence.order:
        spellings.note("dates", cell, choice)
    if evidence.is_open:
        spellings.doubts.append(_order_doubt(cell.binding.name, evidence))


def _order_doubt(name: str, evidence: OrderEvidence) -> Reason:
    example = Quoted(evidence.day_first or evidence.either)
    mark = next(character for character in example if character in "-/.")
    clock = " %H:%M" + ":%S" * (example.count(":") > 1) if ":" in example else ""
    hint = Reason.of(
        ValueCode.SUGGEST_DATE_ORDER,
        day_first=f"%d{mark}%m{mark}%Y{clock}",
        month_first=f"%m{mark}%d{mark}%Y{clock}",
    )
    if not evidence.day_first:
        return Reason.of(ValueCode.DATE_ORDER_OPEN, name, example=example, hint=hint)
    month_first = Quoted(evidence.month_first)
    return Reason.of(ValueCode.DATE_ORDER_MIXED, name, day_first=example, month_first=month_first, hint=hint)


def _settle_marks(spellings: Spellings, columns: Sequence[_ColumnEvidence]) -> None:
    proven = {column.marks.proven for column in columns}
    for column in columns:
        cell, evidence = column.cell, column.marks
        name, example = cell.binding.name, Quoted(evidence.example)
        # Semicolons separate fields where the comma is taken by numbers.
        usual_mark = "," if "," in proven or ("." not in proven and cell.has_semicolons) else "."
        mark = cell.options.decimal or evidence.mark(cell.sql_type, usual_mark)
        if mark != ".":
            spellings.by_cell[cell.index] = Spelling(mark)
        if mark == ",":
            spellings.note("decimal marks", cell, mark)
        if mark == "." and cell.sql_type == "BIGINT" and evidence.unsure_points and not cell.options.decimal:
            spellings.hints.append(Reason.of(ValueCode.SUGGEST_DECIMAL_COMMA, name, example=example))
        if mark is None:
            spellings.doubts.append(Reason.of(ValueCode.DECIMAL_MARK_OPEN, name, example=example))
