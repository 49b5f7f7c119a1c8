"""Settling each column's decimal mark, and day against month, as all of its values would.

Whatever speaks against the spelling that the plain pass took is in the odd records. So the rest of the file
is read only where that spelling is in doubt, and only until enough values bear it out.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from lakegate.engine import Session, ident
from lakegate.engine.types import is_numeric
from lakegate.gate.cells import Cell, Spelling, plain_value, with_texts
from lakegate.gate.plain_pass import PLAIN_ROWS
from lakegate.readers import FAULT
from lakegate.readers.numbers import MarkEvidence
from lakegate.readers.times import TIME_TYPES, OrderEvidence
from lakegate.units import Quoted, Reason
from lakegate.units.deliveries import DATE_ORDERS, DECIMAL_MARKS, SERIAL
from lakegate.units.wording import ValueCode

_NO_MARKS = MarkEvidence(0, 0, 0, 0, None)
_NO_ORDER = OrderEvidence(None, None, None, None)
_SPARE_PROOFS = 2000
"""Taking more proofs than are needed lets one reading settle most columns."""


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

    @property
    def proof(self) -> str:
        """SQL over the source's rows for whether a value proves the spelling that the plain pass took."""
        cell, text = self.cell, self.cell.cleaned(False)
        if cell.plain_date:
            return OrderEvidence.proves(text, cell.plain_date.order)
        return f"({cell.is_spelled} AND {MarkEvidence.proves(text, cell.plain_mark or '.')})"

    @property
    def proofs_needed(self) -> int:
        return 1 if self.cell.plain_date else self.marks.needed(self.cell.plain_mark or ".")

    @property
    def is_contradicted(self) -> bool:
        """Whether some date allows only the order that the plain pass did not take."""
        date = self.cell.plain_date
        return bool(date and (self.order.month_first if date.order == "day first" else self.order.day_first))

    def add_proofs(self, count: int, example: str) -> None:
        """Take in values that meet `proof`. The odd records' may be among them."""
        if date := self.cell.plain_date:
            self.has_unusual = True
            is_day_first = date.order == "day first"
            self.order = (
                replace(self.order, day_first=example)
                if is_day_first
                else replace(self.order, month_first=example)
            )
        elif self.cell.plain_mark == ",":
            self.marks = replace(self.marks, commas=count)
        else:
            self.marks = replace(self.marks, points=count)


@dataclass(frozen=True)
class Evidence:
    cells: Sequence[Cell]
    columns: list[_ColumnEvidence]
    """One for each parsed column that has values and no `formats`."""
    examined: Sequence[_ColumnEvidence] = ()
    """Those whose every value was examined, since too few bore out the plain pass."""

    @classmethod
    def gather(cls, session: Session, cells: Sequence[Cell], odd_texts: str | None) -> "Evidence":
        """Call it after the plain pass. `odd_texts` is a SELECT of the odd records' texts, if any are odd."""
        open_cells = [cell for cell in cells if cell.is_parsed and not cell.binding.column.formats]
        has_guess = any(cell.plain_date or cell.plain_mark == "," for cell in open_cells)
        if not (open_cells and (odd_texts or has_guess)):
            return cls(cells, [])
        odd_cells = [cell.set_aside() for cell in open_cells]
        found = {one.cell.index: one for one in _examine(session, odd_cells, odd_texts)} if odd_texts else {}
        counts = ", ".join(f"count({ident(cell.binding.name)})" for cell in open_cells)
        columns = [
            replace(found.get(cell.index, _ColumnEvidence(cell)), cell=cell, has_plain_records=count > 0)
            for cell, count in zip(open_cells, session.row(f"SELECT {counts} FROM {PLAIN_ROWS}"), strict=True)
            if count or cell.index in found
        ]
        unproven = _find_proofs(session, _doubted(columns))
        _examine_whole(session, unproven)
        return cls(cells, columns, unproven)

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

    def misread(self, spellings: Spellings) -> list[int]:
        """Return the indexes of the cells that the plain pass may have read otherwise than was settled."""

        def is_misread(column: _ColumnEvidence) -> bool:
            cell, settled = column.cell, spellings.by_cell.get(column.cell.index, Spelling())
            if cell.plain_date:
                return settled.order != cell.plain_date.order
            return settled.mark != cell.plain_mark and column.marks.has(cell.plain_mark or ".")

        return [column.cell.index for column in self.examined if is_misread(column)]


def _doubted(columns: Sequence[_ColumnEvidence]) -> list[_ColumnEvidence]:
    """Return the columns whose plain values could sway a decision, or be changed by one."""
    may_have_commas = any(
        column.cell.plain_mark == ","
        or column.marks.has(",")
        or (column.marks.unsure_points and column.cell.doubts_points)
        for column in columns
    )
    return [
        column
        for column in columns
        if column.has_plain_records
        if column.cell.plain_date
        or (may_have_commas and column.cell.has_fractions and not column.cell.options.decimal)
    ]


def _find_proofs(session: Session, columns: Sequence[_ColumnEvidence]) -> list[_ColumnEvidence]:
    """Read the file until each column has the proofs that it needs. Return those that never do."""
    # One value in the other order leaves a column open, and the message quotes the least of each kind.
    contradicted = [column for column in columns if column.is_contradicted]
    waiting = [column for column in columns if not column.is_contradicted]
    while waiting:
        source = waiting[0].cell.source
        proofs = ", ".join(f"CASE WHEN {one.proof} THEN {one.cell.cleaned(False)} END" for one in waiting)
        limit = _SPARE_PROOFS + sum(column.proofs_needed for column in waiting)
        found = session.rows(f"""
            SELECT place, count(text), min(text) FROM (
                SELECT unnest(range({len(waiting)})) AS place, unnest(proofs) AS text FROM (
                    FROM (SELECT [{proofs}] AS proofs FROM ({(source.shortcuts or source).rows})
                          WHERE {FAULT} IS NULL)
                    WHERE list_count(proofs) > 0 LIMIT {limit}))
            GROUP BY place""")
        proven = {place: figures for place, *figures in found if figures[0] >= waiting[place].proofs_needed}
        if not proven:  # The limit leaves room for some column's proofs, so the file has ended.
            break
        for place, figures in proven.items():
            waiting[place].add_proofs(*figures)
        waiting = [column for place, column in enumerate(waiting) if place not in proven]
    return contradicted + waiting


def _examine_whole(session: Session, columns: Sequence[_ColumnEvidence]) -> None:
    """Give these columns the evidence of all their values."""
    if not columns:
        return
    by_index, cells = {column.cell.index: column for column in columns}, [column.cell for column in columns]
    is_telling = " OR ".join(
        "true" if cell.plain_date else f"contains({cell.sent}, '.') OR contains({cell.sent}, ',')"
        for cell in cells
    )
    texts = with_texts(f"FROM ({cells[0].source.rows}) WHERE {is_telling}", cells)
    for whole in _examine(session, cells, texts):
        column = by_index[whole.cell.index]
        column.marks, column.order = whole.marks, whole.order
        column.has_unusual |= whole.has_unusual


def _examine(session: Session, cells: Sequence[Cell], texts: str) -> Iterator[_ColumnEvidence]:
    """Yield the evidence of each cell that has a value in a well-formed record of `texts`."""
    for place, has_unusual, has_plain, has_empty, *aggregates in session.rows(_evidence_sql(cells, texts)):
        column = _ColumnEvidence(cells[place], bool(has_unusual), bool(has_empty))
        if is_numeric(column.cell.sql_type):
            column.marks = MarkEvidence(*aggregates[:5])
        elif column.cell.sql_type in TIME_TYPES:
            day_first, month_first, either, is_serial = aggregates[-4:]
            column.order = OrderEvidence(day_first, month_first, either, is_serial and not has_plain)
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
    aggregates = ["bool_or(is_unusual)", "bool_or(NOT is_unusual)", "bool_or(is_empty)"]
    aggregates += MarkEvidence.aggregates("figure") if number_kinds else []
    aggregates += OrderEvidence.aggregates("moment") if time_kinds else []
    return f"""
        SELECT place, {", ".join(aggregates)} FROM (
            SELECT place, is_unusual, text = '' AS is_empty,
                   CASE WHEN is_spelled AND list_contains({number_kinds}, kind) THEN text END AS figure,
                   CASE WHEN is_unusual AND list_contains({time_kinds}, kind) THEN text END AS moment
            FROM (SELECT *, CASE kind {is_unusual} END AS is_unusual
                  FROM (SELECT {columns} FROM ({texts}) WHERE {FAULT} IS NULL) WHERE text IS NOT NULL)
        ) GROUP BY place"""


def _settle_order(spellings: Spellings, column: _ColumnEvidence) -> None:
    cell, evidence = column.cell, column.order
    is_serial = bool(evidence.is_serial) and not (column.has_plain_records or cell.source.is_keyed)
    spellings.by_cell[cell.index] = Spelling(order=evidence.order, is_serial=is_serial)
    if choice := SERIAL if is_serial else evidence.order:
        spellings.note(DATE_ORDERS, cell, choice)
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
        if mark == "." and evidence.has_only_unsure_points and cell.doubts_points and "." not in proven:
            mark = None
        if mark != ".":
            spellings.by_cell[cell.index] = Spelling(mark)
        if mark == ",":
            spellings.note(DECIMAL_MARKS, cell, mark)
        if mark == "." and cell.sql_type == "BIGINT" and evidence.unsure_points and not cell.options.decimal:
            spellings.hints.append(Reason.of(ValueCode.SUGGEST_DECIMAL_COMMA, name, example=example))
        if mark is None:
            spellings.doubts.append(Reason.of(ValueCode.DECIMAL_MARK_OPEN, name, example=example))
