"""Typing one file's records.

One pass types the plain records and sets aside the odd ones: those that are malformed, or have a cell that
is invalid or is not spelled as programs write it. Only the odd ones are then repaired or quarantined.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

from lakegate.checks import BATCH
from lakegate.engine import Session, ident, idents
from lakegate.gate.cells import Cell, Derived, with_columns
from lakegate.gate.deletions import Deletions
from lakegate.gate.evidence import Evidence, Spellings
from lakegate.gate.repair import REPAIRED, REPAIRS, Repair
from lakegate.gate.rival_formats import settle_formats
from lakegate.gate.typed_rows import REASONS, TypedRows
from lakegate.readers import FAULT, Source, numbers
from lakegate.units import Schema, Tally

_SET_ASIDE = "_lg_set_aside"
"""In `BATCH`, until the load ends: NULL for a plain record, or a list of an odd one's fault and cells."""
_PLAIN_ROWS = f"{BATCH} WHERE {_SET_ASIDE} IS NULL"
_ODD_ROWS = f"{BATCH} WHERE {_SET_ASIDE} IS NOT NULL"
_REPAIRED_ROWS = f"{REPAIRED} WHERE {REASONS} IS NULL"
_CELLS_SORTED_AT_ONCE = 500_000


@dataclass(frozen=True, slots=True)
class Loaded:
    received: int
    has_odd_records: bool = False
    """Whether the load created `REPAIRED`."""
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
    """`_file` and its like, for a select list."""
    schema: Schema
    deletions: Deletions | None

    def run(self, rows: TypedRows) -> Loaded:
        """Create `BATCH` with the records that are plain or can be repaired, and quarantine the others."""
        cells, found = settle_formats(rows.session, self.cells, self.source.recorded)
        loaded = replace(self, cells=cells)._type_records(rows)
        loaded.spellings.include(found)
        return loaded

    def _type_records(self, rows: TypedRows) -> Loaded:
        session, quarantined_before = rows.session, rows.quarantined
        received = self._type_plain_records(session)
        if not session.row(f"SELECT count({_SET_ASIDE}) FROM {BATCH}")[0]:
            session.rows(f"ALTER TABLE {BATCH} DROP COLUMN {_SET_ASIDE}")
            return Loaded(received)

        odd_cells = [cell.set_aside() for cell in self.cells]
        odd_texts = self._odd_texts(odd_cells)
        evidence = Evidence.gather(session, odd_cells, odd_texts, _PLAIN_ROWS)
        if doubted := evidence.doubted_points():
            evidence.add_marks(session, doubted, self._plain_texts(doubted))
        spellings = evidence.settle()
        if misread := evidence.misread_points(spellings):
            self._type_plain_records(session, misread)

        repair = Repair(odd_cells, self.derived, self.constants, rows.reasons, self.deletions)
        odd = repair.run(session, odd_texts, spellings)
        rows.add_quarantined(f"FROM {REPAIRED} WHERE {REASONS} IS NOT NULL")
        if rows.quarantined - quarantined_before == odd:
            session.rows(f"DELETE FROM {_ODD_ROWS}; ALTER TABLE {BATCH} DROP COLUMN {_SET_ASIDE}")
            return Loaded(received, True, spellings)
        _merge_repaired(rows)
        (repaired,) = session.row(f"SELECT count({REPAIRS}) FROM {_REPAIRED_ROWS}")
        repairs = rows.reasons.tally(session, REPAIRS, _REPAIRED_ROWS)
        return Loaded(received, True, spellings, repairs, repaired)

    def _type_plain_records(self, session: Session, no_point: Collection[int] = ()) -> int:
        """Create `BATCH` with every record, and return their number. An odd record's values mean nothing.

        `no_point` has the indexes of the cells in which a point is known not to be a plain decimal mark.
        """
        parts = self._parts()
        named = [f"{cell.value} AS {ident(cell.binding.name)}" for cell in self.cells]
        is_odd, records = self._is_odd(no_point), self._with_plain_values()
        columns, kept = named, list(parts.values())
        if self.derived:
            carried = [*named, *(f"{sql} AS {name}" for name, sql in parts.items()), self.constants]
            records = f"SELECT _line, {', '.join(carried)}, ({is_odd}) IS TRUE AS _lg_is_odd FROM ({records})"
            for derived in self.derived:
                value = f"CASE WHEN NOT _lg_is_odd THEN try({derived.typed}) END AS {ident(derived.name)}"
                records = with_columns(records, [value])
            is_odd = " OR ".join(["_lg_is_odd", *(derived.is_bad for derived in self.derived)])
            columns, kept = [idents(name for name, _ in self.schema)], list(parts)
        set_aside = f"CASE WHEN {is_odd} THEN [{', '.join(kept)}] END AS {_SET_ASIDE}"
        select = f"SELECT _line, {', '.join(columns)}, {set_aside} FROM ({records})"
        return int(session.row(f"CREATE OR REPLACE TABLE {BATCH} AS {select}")[0])

    def _with_plain_values(self) -> str:
        values = [f"{cell.plain(cell.cleaned(False))} AS {cell.value}" for cell in self.cells]
        return with_columns(self.source.rows, values)

    def _is_odd(self, no_point: Collection[int] = ()) -> str:
        """Return an SQL condition over `_with_plain_values`. For a plain record it is false or NULL."""
        conditions = [f"{FAULT} IS NOT NULL"]
        for cell in self.cells:
            text = cell.cleaned(False)
            conditions += [condition for condition, _ in cell.rules(f"({text})")]
            doubtful_point = self._has_doubtful_point(cell, text, cell.index in no_point)
            conditions += filter(None, [cell.is_padded, cell.is_mistyped, doubtful_point])
            if cell.binding.is_required:
                conditions.append(f"{cell.value} IS NULL")
        return " OR ".join(conditions)

    def _has_doubtful_point(self, cell: Cell, text: str, is_known: bool) -> str | None:
        if not cell.has_fractions:
            return None
        if is_known or cell.options.decimal == ",":
            return f"({cell.is_spelled} AND contains({text}, '.'))"
        is_open = cell.options.decimal is None and cell.has_semicolons
        return numbers.is_either(text) if is_open else None

    def _parts(self) -> dict[str, str]:
        """Return the SQL of each text that is set aside for an odd record, by the name that it then has."""
        return {FAULT: FAULT} | {name: sql for cell in self.cells for name, sql in cell.parts.items()}

    def _odd_texts(self, odd_cells: Sequence[Cell]) -> str:
        """Return a SELECT of the odd records, with each cell's cleaned text."""
        columns = [f"{_SET_ASIDE}[{place}] AS {name}" for place, name in enumerate(self._parts(), 1)]
        columns += [f"{ident(cell.binding.name)} AS {cell.native}" for cell in odd_cells if cell.native]
        records = f"SELECT _line, {', '.join(columns)} FROM {_ODD_ROWS}"
        return with_columns(records, [f"{cell.cleaned(True)} AS {cell.text}" for cell in odd_cells])

    def _plain_texts(self, indexes: Collection[int]) -> str:
        """Return a SELECT like `_odd_texts` of the plain records that have a point in one of these cells."""
        cells = [self.cells[index] for index in indexes]
        has_point = " OR ".join(f"contains({cell.cleaned(False)}, '.')" for cell in cells)
        columns = [f"{sql} AS {name}" for cell in cells for name, sql in cell.parts.items()]
        columns += [f"{cell.cleaned(False)} AS {cell.text}" for cell in cells]
        return (
            f"SELECT {FAULT}, {', '.join(columns)} FROM ({self._with_plain_values()}) "
            f"WHERE ({has_point}) AND ({self._is_odd()}) IS NOT TRUE"
        )


class Stack:
    """Gathers what the loads of several files create, so that the tables end up as if one load had."""

    def __init__(self, rows: TypedRows) -> None:
        self._rows = rows
        self._tables: list[str] = []

    def add(self, loaded: Loaded) -> None:
        """Take the rows of the load that has just ended."""
        self._append(BATCH, f"_line, {self._rows.columns}")
        if loaded.has_odd_records:
            self._append(REPAIRED, "*")

    def close(self) -> None:
        for table in self._tables:
            self._rows.session.rows(f"DROP TABLE {table}; ALTER TABLE {table}_stack RENAME TO {table}")

    def _append(self, table: str, columns: str) -> None:
        if table in self._tables:
            self._rows.session.rows(f"INSERT INTO {table}_stack SELECT {columns} FROM {table}")
        else:
            self._rows.session.rows(f"CREATE OR REPLACE TABLE {table}_stack AS SELECT {columns} FROM {table}")
            self._tables.append(table)


def _merge_repaired(rows: TypedRows) -> None:
    """Replace `BATCH` with its plain rows and the repaired ones, in the order of their lines."""
    session, columns = rows.session, f"_line, {rows.columns}"
    accepted = f"SELECT {columns} FROM {_PLAIN_ROWS} UNION ALL SELECT {columns} FROM {_REPAIRED_ROWS}"
    session.rows(f"CREATE OR REPLACE TABLE _lg_merged AS SELECT {columns} FROM {BATCH} LIMIT 0")
    # One sort of a large file would not fit a small `memory_limit`, so it goes by ranges of lines.
    step = max(1, _CELLS_SORTED_AT_ONCE // len(rows.schema))
    for (start,) in session.rows(f"SELECT DISTINCT _line - _line % {step} FROM {BATCH} ORDER BY 1"):
        session.rows(f"""
            INSERT INTO _lg_merged FROM ({accepted})
            WHERE _line >= {start} AND _line < {start + step} ORDER BY _line""")
    session.rows(f"DROP TABLE {BATCH}; ALTER TABLE _lg_merged RENAME TO {BATCH}")
