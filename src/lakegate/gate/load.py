"""Typing one file's records.

One pass types the plain records and sets aside the odd ones: those that are malformed, or have a cell that
is invalid or is in no common spelling. Only the odd ones are then repaired or quarantined.
"""

from dataclasses import dataclass, field, replace

from lakegate.checks import BATCH
from lakegate.engine import ident
from lakegate.engine.types import type_ids
from lakegate.gate.cells import Spelling, with_texts
from lakegate.gate.deletions import Deletions
from lakegate.gate.evidence import Evidence, Spellings
from lakegate.gate.guesses import with_guesses
from lakegate.gate.plain_pass import ODD, PLAIN_ROWS, SET_ASIDE, Counts, PlainPass
from lakegate.gate.repair import REPAIRED, REPAIRS, Repair
from lakegate.gate.rival_formats import settle_formats
from lakegate.gate.typed_rows import REASONS, TypedRows
from lakegate.units import Tally

_REPAIRED_ROWS = f"{REPAIRED} WHERE {REASONS} IS NULL"
_CELLS_SORTED_AT_ONCE = 500_000
_MOST_CELLS_UPDATED = 50_000
"""The engine keeps updated cells in memory, whatever its limit."""


@dataclass(frozen=True, slots=True)
class Loaded:
    received: int
    has_odd_records: bool = False
    """Whether the load created `REPAIRED`."""
    spellings: Spellings = field(default_factory=Spellings)
    repairs: Tally = ()
    """The repairs made to the records that the load accepted."""
    repaired: int = 0


def load(rows: TypedRows, plain_pass: PlainPass, deletions: Deletions | None) -> Loaded:
    """Create `BATCH` with the records that are plain or can be repaired, and quarantine the others."""
    session = rows.session
    cells, found = settle_formats(session, plain_pass.cells, plain_pass.source.recorded)
    guessed = with_guesses(cells)
    counts = replace(plain_pass, cells=guessed).run(session)

    odd_cells = [cell.set_aside() for cell in cells]
    odd_texts = with_texts(f"FROM {ODD}", odd_cells)
    evidence = Evidence.gather(session, guessed, odd_texts if counts.odd else None)
    spellings = evidence.settle()
    spellings.include(found)
    if misread := evidence.misread(spellings):
        guessed = [cell.without_guess() if cell.index in misread else cell for cell in guessed]
        counts = replace(plain_pass, cells=guessed).run(session)
        # More records are odd now, and their other numbers may be grouped, which takes a parser.
        spellings.by_cell = {
            cell.index: Spelling() for cell in cells if cell.has_fractions
        } | spellings.by_cell
    rows.received += counts.plain + counts.odd
    if not counts.odd:
        _place_repaired(rows, counts, 0)
        return Loaded(counts.plain, spellings=spellings)

    quarantined_before = rows.quarantined
    Repair(odd_cells, plain_pass.derived, plain_pass.constants, rows.reasons, deletions).run(
        session, odd_texts, spellings
    )
    session.rows(f"DROP TABLE {ODD}")
    rows.add_quarantined(f"FROM {REPAIRED} WHERE {REASONS} IS NOT NULL")
    accepted = counts.odd - (rows.quarantined - quarantined_before)
    _place_repaired(rows, counts, accepted)
    loaded = Loaded(counts.plain + counts.odd, True, spellings)
    if not accepted:
        return loaded
    (repaired,) = session.row(f"SELECT count({REPAIRS}) FROM {_REPAIRED_ROWS}")
    return replace(loaded, repairs=rows.reasons.tally(session, REPAIRS, _REPAIRED_ROWS), repaired=repaired)


def _place_repaired(rows: TypedRows, counts: Counts, accepted: int) -> None:
    """Leave in `BATCH` its plain rows and the `accepted` repaired ones, in the order of their lines."""
    session = rows.session
    # The engine updates a list by deleting its row and adding it at the end.
    has_nested = any(len(type_ids(sql_type)) > 1 for _, sql_type in rows.schema)
    if accepted * len(rows.schema) > _MOST_CELLS_UPDATED or (accepted and has_nested):
        _merge_repaired(rows)
        return
    if accepted:
        values = ", ".join(f"{ident(name)} = {REPAIRED}.{ident(name)}" for name, _ in rows.schema)
        session.rows(f"""
            UPDATE {BATCH} SET {values}, {SET_ASIDE} = NULL FROM {REPAIRED}
            WHERE {REPAIRED}._line = {BATCH}._line AND {REASONS} IS NULL""")
    if counts.set_aside > accepted:
        session.rows(f"DELETE FROM {BATCH} WHERE {SET_ASIDE} IS NOT NULL")
    session.rows(f"ALTER TABLE {BATCH} DROP COLUMN {SET_ASIDE}")


def _merge_repaired(rows: TypedRows) -> None:
    session, columns = rows.session, f"_line, {rows.columns}"
    accepted = f"SELECT {columns} FROM {PLAIN_ROWS} UNION ALL SELECT {columns} FROM {_REPAIRED_ROWS}"
    session.rows(f"CREATE OR REPLACE TABLE _lg_merged AS SELECT {columns} FROM {BATCH} LIMIT 0")
    # One sort of a large file would not fit a small `memory_limit`, so it goes by ranges of lines.
    step = max(1, _CELLS_SORTED_AT_ONCE // len(rows.schema))
    for (start,) in session.rows(f"SELECT DISTINCT _line - _line % {step} FROM {BATCH} ORDER BY 1"):
        session.rows(f"""
            INSERT INTO _lg_merged FROM ({accepted})
            WHERE _line >= {start} AND _line < {start + step} ORDER BY _line""")
    session.rows(f"DROP TABLE {BATCH}; ALTER TABLE _lg_merged RENAME TO {BATCH}")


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
