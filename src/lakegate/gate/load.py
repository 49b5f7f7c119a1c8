"""Typing a delivery's records into one table.

A quick load assumes that every cell is plain and valid, and gives up at the first that is not. Only then
does a thorough load weigh spellings, repair cells and work out reasons.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

from lakegate.checks import BATCH
from lakegate.engine import QueryError, Session, ident, idents
from lakegate.gate.cells import Cell, Derived, with_columns
from lakegate.gate.evidence import Spellings, settle_spellings
from lakegate.gate.repair import REPAIRED, REPAIRS, Repair
from lakegate.gate.typed_rows import REASONS, TypedRows
from lakegate.readers import FAULT, Source, numbers
from lakegate.units import Schema, Tally


@dataclass(frozen=True, slots=True)
class Loaded:
    rows: TypedRows
    received: int
    spellings: Spellings = field(default_factory=Spellings)
    repairs: Tally = ()
    """The repairs made to the records that the load accepted."""
    repaired: int = 0


@dataclass(frozen=True)
class Load:
    source: Source
    cells: Sequence[Cell]
    derived: Sequence[Derived]
    constants: str
    """`_file` and `_as_of`, for a select list."""
    schema: Schema

    def run(self, session: Session) -> Loaded:
        rows = TypedRows(session, self.schema)
        try:
            return Loaded(rows, session.row(f"CREATE TABLE {BATCH} AS {self._quick()}")[0])
        except QueryError:
            pass
        texts = with_columns(
            self.source.rows, [f"{cell.cleaned(True)} AS {cell.text}" for cell in self.cells]
        )
        spellings = settle_spellings(session, self.cells, texts)
        received = Repair(self.cells, self.derived, self.constants, rows.reasons).run(
            session, texts, spellings
        )
        accepted = f"{REPAIRED} WHERE {REASONS} IS NULL"
        session.rows(f"CREATE TABLE {BATCH} AS SELECT _line, {rows.columns} FROM {accepted}")
        rows.add_quarantined(f"FROM {REPAIRED} WHERE {REASONS} IS NOT NULL")
        (repaired,) = session.row(f"SELECT count({REPAIRS}) FROM {accepted}")
        return Loaded(rows, received, spellings, rows.reasons.tally(session, REPAIRS, accepted), repaired)

    def _quick(self) -> str:
        odd = [f"{FAULT} IS NOT NULL"]
        values, named = [], []
        for cell in self.cells:
            text = cell.cleaned(False)
            values.append(f"{cell.plain(text)} AS {cell.value}")
            named.append(f"{cell.value} AS {ident(cell.binding.name)}")
            odd += [condition for condition, _ in cell.rules(f"({text})")]
            odd += filter(None, [cell.is_padded, cell.is_mistyped, self._has_doubtful_point(cell, text)])
            if cell.binding.is_required:
                odd.append(f"{cell.value} IS NULL")
        line = f"CASE WHEN {' OR '.join(odd)} THEN error('') ELSE _line END AS _line"
        rows = f"SELECT {', '.join([line, *named])} FROM ({with_columns(self.source.rows, values)})"
        if not self.derived:
            return rows
        rows = with_columns(rows, [self.constants])
        for derived in self.derived:
            value = f"coalesce({derived.typed}, error(''))" if derived.is_required else derived.typed
            rows = with_columns(rows, [f"{value} AS {ident(derived.name)}"])
        return f"SELECT _line, {idents(name for name, _ in self.schema)} FROM ({rows})"

    def _has_doubtful_point(self, cell: Cell, text: str) -> str | None:
        if not (cell.is_parsed and numbers.is_number(cell.sql_type)) or cell.sql_type == "BIGINT":
            return None
        if cell.options.decimal == ",":
            return f"({cell.is_spelled} AND contains({text}, '.'))"
        is_open = cell.options.decimal is None and self.source.detected.get("delimiter") == ";"
        return numbers.is_either(text) if is_open else None
