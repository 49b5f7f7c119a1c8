"""The one pass over a file that types its plain records, and sets aside the texts of the odd ones."""

from collections.abc import Sequence
from dataclasses import dataclass

from lakegate.checks import BATCH
from lakegate.engine import Session, ident, idents, literal
from lakegate.gate.cells import Cell, Derived, with_columns
from lakegate.readers import FAULT, NO_RECORD, Shortcuts, Source
from lakegate.units import Schema

SET_ASIDE = "_lg_set_aside"
"""In `BATCH`, until the load ends: NULL for a plain record. In any other row, the values mean nothing."""
PLAIN_ROWS = f"{BATCH} WHERE {SET_ASIDE} IS NULL"
ODD = "_lg_odd"
"""The odd records: `_line`, `FAULT`, and what `Cell.set_aside` reads."""


@dataclass(frozen=True, slots=True)
class Counts:
    plain: int
    odd: int = 0
    set_aside: int = 0
    """The rows of `BATCH` that are not plain. They include blank lines, if every line was given a row."""


@dataclass(frozen=True)
class PlainPass:
    source: Source
    cells: Sequence[Cell]
    derived: Sequence[Derived]
    constants: str
    """`_file` and its like, for a select list."""
    schema: Schema

    def run(self, session: Session) -> Counts:
        """Create `BATCH`, with a row in its place for every sound record, and `ODD` if any record is odd."""
        shortcuts, listed = self.source.shortcuts, None
        if shortcuts and (total := self._type_on_every_core(session, shortcuts)):
            listed = shortcuts.listed
        else:
            total = self._type_in_order(session)
        (set_aside,) = session.row(f"SELECT count({SET_ASIDE}) FROM {BATCH}")
        if not (set_aside or listed):
            return Counts(total)
        (odd,) = session.row(f"CREATE OR REPLACE TABLE {ODD} AS {self._odd_records(listed)}")
        return Counts(total - set_aside, odd, set_aside)

    def _type_in_order(self, session: Session) -> int:
        return int(session.row(f"CREATE OR REPLACE TABLE {BATCH} AS {self._typed(self.source.rows)}")[0])

    def _type_on_every_core(self, session: Session, shortcuts: Shortcuts) -> int | None:
        """Create `BATCH` and then number its rows. Return their count, or None if they lose their order."""
        typed = self._typed(f"SELECT NULL::BOOLEAN AS _line, * FROM ({shortcuts.rows})")
        if not session.keeps_order(typed):
            return None
        # An UPDATE would hold the whole column in memory. ALTER promises no order, so that is checked.
        total, is_in_order = session.row(f"""
            CREATE OR REPLACE TABLE {BATCH} AS {typed};
            CREATE OR REPLACE SEQUENCE _lg_lines START {shortcuts.first_line};
            ALTER TABLE {BATCH} ALTER _line TYPE BIGINT USING nextval('_lg_lines');
            SELECT count(*), bool_and(_line - place = {shortcuts.first_line - 1})
            FROM (SELECT _line, row_number() OVER () AS place FROM {BATCH})""")
        return total if is_in_order else None

    def _typed(self, rows: str) -> str:
        """Return a SELECT of `_line`, the columns and `SET_ASIDE`, from a source's rows."""
        parts = self._parts()
        records = with_columns(rows, [f"{cell.quick_value} AS {cell.value}" for cell in self.cells])
        is_odd = " OR ".join(
            [f"{FAULT} IS NOT NULL", *(test for cell in self.cells for test in cell.oddities)]
        )
        columns = [f"{cell.value} AS {ident(cell.binding.name)}" for cell in self.cells]
        kept = list(parts.values())
        if self.derived:
            carried = [*columns, *(f"{sql} AS {name}" for name, sql in parts.items()), self.constants]
            records = f"SELECT _line, {', '.join(carried)}, ({is_odd}) IS TRUE AS _lg_is_odd FROM ({records})"
            for derived in self.derived:
                value = f"CASE WHEN NOT _lg_is_odd THEN try({derived.typed}) END AS {ident(derived.name)}"
                records = with_columns(records, [value])
            is_odd = " OR ".join(["_lg_is_odd", *(derived.is_bad for derived in self.derived)])
            columns, kept = [idents(name for name, _ in self.schema)], list(parts)
        # As one text, since a column of lists is slow to fill even with NULLs.
        texts = ", ".join(f"({sql})::VARCHAR" for sql in kept)
        set_aside = f"CASE WHEN {is_odd} THEN to_json([{texts}]) END AS {SET_ASIDE}"
        return f"SELECT _line, {', '.join(columns)}, {set_aside} FROM ({records})"

    def _parts(self) -> dict[str, str]:
        """Return the SQL of each text that is set aside for an odd record, by the name that it then has."""
        return {FAULT: FAULT} | {name: sql for cell in self.cells for name, sql in cell.parts.items()}

    def _odd_records(self, listed: str | None) -> str:
        parts = self._parts()
        columns = [f"_lg_parts[{place}] AS {name}" for place, name in enumerate(parts, 1)]
        columns += [
            f"{ident(cell.binding.name)} AS {cell.set_aside().native}" for cell in self.cells if cell.native
        ]
        records = f"""
            SELECT _line, {", ".join(columns)}
            FROM (SELECT *, from_json({SET_ASIDE}, '["VARCHAR"]') AS _lg_parts
                  FROM {BATCH} WHERE {SET_ASIDE} IS NOT NULL)
            WHERE _lg_parts[1] IS DISTINCT FROM {literal(NO_RECORD)}"""
        if listed:
            records += f" UNION ALL SELECT _line, {', '.join(parts.values())} FROM ({listed})"
        return records
