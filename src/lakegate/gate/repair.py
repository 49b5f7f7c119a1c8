"""Repairing the records that are not plain, and giving reasons for those that cannot be repaired."""

from collections.abc import Sequence
from dataclasses import dataclass

from lakegate.engine import Session, ident, idents, literal
from lakegate.gate.cells import Cell, Derived, a_type, with_columns
from lakegate.gate.deletions import Deletions
from lakegate.gate.evidence import Spellings
from lakegate.gate.typed_rows import REASONS, NumberedReasons
from lakegate.readers import FAULT
from lakegate.units import Reason
from lakegate.units.wording import GateCode

REPAIRED = "_lg_repaired"
"""The odd records, typed as far as possible, with `FAULT`, `REASONS` and `REPAIRS`."""
REPAIRS = "_lg_repairs"
"""The numbers of a record's repairs, or NULL if it needed none."""


def before_blanking(index: int) -> str:
    """Return the column of `REPAIRED` that has the typed value of a cell with `on_invalid: blank`."""
    return f"_lg_unblanked{index}"


@dataclass(frozen=True)
class Repair:
    cells: Sequence[Cell]
    derived: Sequence[Derived]
    constants: str
    """`_file` and its like, for a select list."""
    reasons: NumberedReasons
    deletions: Deletions | None

    def run(self, session: Session, texts: str, spellings: Spellings) -> None:
        """Create `REPAIRED` from `texts`, a SELECT with each cell's cleaned text."""
        faults = session.rows(f"SELECT DISTINCT {FAULT} FROM ({texts}) WHERE {FAULT} IS NOT NULL")
        records = self._judged(self._parsed(texts, spellings), spellings, [fault for (fault,) in faults])
        for derived in self.derived:
            records = self._with_derived(records, derived)
        if self.deletions:
            records = self.deletions.excused(records, self.reasons)
        names = [*(cell.binding.name for cell in self.cells), *(derived.name for derived in self.derived)]
        columns = f"_line, {idents(names)}, {FAULT}, {REASONS}, {REPAIRS}"
        blanking = (cell for cell in self.cells if cell.binding.column.on_invalid == "blank")
        columns += "".join(f", {before_blanking(cell.index)}" for cell in blanking)
        session.rows(f"CREATE OR REPLACE TABLE {REPAIRED} AS SELECT {columns} FROM ({records})")

    def _parsed(self, texts: str, spellings: Spellings) -> str:
        """Add each cell's value. Columns that are spelled alike share one parser, which is slow to plan."""
        cells_by_parser: dict[str, list[Cell]] = {}
        values = []
        for cell in self.cells:
            if spelling := spellings.by_cell.get(cell.index):
                parser = cell.parsed(spelling, "_lg_cell.text", "_lg_cell.is_spelled")
                cells_by_parser.setdefault(parser, []).append(cell)
            else:
                values.append(f"{cell.plain(cell.text)} AS {cell.value}")
        lists = []
        for number, (parser, cells) in enumerate(cells_by_parser.items()):
            inputs = ", ".join(f"{{text: {cell.text}, is_spelled: {cell.is_spelled}}}" for cell in cells)
            lists.append(f"list_transform([{inputs}], lambda _lg_cell: {parser}) AS _lg_list{number}")
            values += [f"_lg_list{number}[{place}] AS {cell.value}" for place, cell in enumerate(cells, 1)]
        return with_columns(with_columns(texts, lists), values)

    def _judged(self, parsed: str, spellings: Spellings, faults: Sequence[str]) -> str:
        """Apply the columns' rules, and give each value its column's name."""
        is_padded = " OR ".join(filter(None, (cell.is_padded for cell in self.cells))) or "false"
        repairs = [self._first([(is_padded, Reason(GateCode.TRIMMED))])]
        problems, columns, reasons = [], [], []
        for cell in self.cells:
            name, column = cell.binding.name, cell.binding.column
            is_blanked = column.on_invalid == "blank"
            code = GateCode.BLANKED if is_blanked else GateCode.BREAKS_TYPE
            causes = [*cell.unread_times(spellings.by_cell.get(cell.index)), *cell.rules(cell.text)]
            rules = [(test, Reason.of(code, name, cause=cause)) for test, cause in causes]
            problems.append(f"{self._first(rules)} AS {cell.problem}")
            value, reason = cell.value, cell.problem
            if is_blanked:
                value, reason = f"CASE WHEN {cell.problem} IS NULL THEN {value} END", "NULL::INTEGER"
                repairs.append(cell.problem)
                columns.append(f"{cell.value} AS {before_blanking(cell.index)}")
            if cell.binding.is_required:
                reason = f"coalesce({reason}, {self._first([(f'{value} IS NULL', _required(name))])})"
            if cell.is_mistyped:
                sent_as_text = Reason.of(GateCode.SENT_AS_TEXT, name, expected=a_type(column.type))
                repairs.append(self._first([(cell.is_mistyped, sent_as_text)]))
            columns.append(f"{value} AS {ident(name)}")
            reasons.append(reason)
        malformed = self._first([(f"{FAULT} = {literal(fault)}", _malformed(fault)) for fault in faults])
        verdict = f"CASE WHEN {FAULT} IS NULL THEN {_listed(reasons)} ELSE [{malformed}] END"
        columns += [f"{verdict} AS {REASONS}", f"{_listed(repairs)} AS {REPAIRS}", self.constants]
        return f"SELECT _line, {FAULT}, {', '.join(columns)} FROM ({with_columns(parsed, problems)})"

    def _with_derived(self, records: str, derived: Derived) -> str:
        """Add a derived column. A record that is already quarantined gains no reason."""
        cause = Reason(GateCode.CANNOT_BE_DERIVED, derived.name)
        rules = [("_lg_tried IS NULL", Reason.of(GateCode.BREAKS_TYPE, derived.name, cause=cause))]
        if derived.is_required:
            rules.append(("_lg_tried[1] IS NULL", _required(derived.name)))
        reasons = f"coalesce({REASONS}, {_listed([self._first(rules)])})"
        return (
            f"SELECT * EXCLUDE (_lg_tried) REPLACE ({reasons} AS {REASONS}), "
            f"_lg_tried[1] AS {ident(derived.name)} "
            f"FROM ({with_columns(records, [f'{derived.attempt} AS _lg_tried'])})"
        )

    def _first(self, rules: Sequence[tuple[str, Reason]]) -> str:
        """Return SQL for the number of the first reason whose condition is true, or NULL."""
        cases = " ".join(f"WHEN {condition} THEN {self.reasons.add(reason)}" for condition, reason in rules)
        return f"CASE {cases} END" if rules else "NULL::INTEGER"


def _required(name: str) -> Reason:
    return Reason.of(GateCode.BREAKS_SCHEMA, name, cause=Reason(GateCode.VALUE_REQUIRED, name))


def _malformed(fault: str) -> Reason:
    return Reason.of(GateCode.BREAKS_SCHEMA, cause=Reason.of(GateCode.MALFORMED_RECORD, record_fault=fault))


def _listed(numbers: Sequence[str]) -> str:
    """Return SQL for a list of the numbers that are not NULL, or NULL if they all are."""
    items = ", ".join([*numbers, "NULL::INTEGER"])
    present = f"list_filter([{items}], lambda _lg_number: _lg_number IS NOT NULL)"
    return f"CASE WHEN coalesce({items}) IS NOT NULL THEN {present} END"
