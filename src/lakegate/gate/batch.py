"""A delivery's typed rows, as records are turned away from them."""

from dataclasses import dataclass

from lakegate.checks import BATCH
from lakegate.engine import Session, idents
from lakegate.gate.typed_rows import REASONS, REPAIRS, ROWS
from lakegate.readers import FAULT
from lakegate.units import Schema

WAS_CHECKED = "_lg_was_checked"
"""True on a turned-away row that the batch checks saw."""


@dataclass
class TypedRows:
    """`BATCH` is always the rows that are still accepted."""

    session: Session
    schema: Schema
    has_reasons: bool
    """Whether `ROWS` exists. Until it is needed, `BATCH` is the only table."""
    has_dropped: bool = False

    def __post_init__(self) -> None:
        if self.has_reasons:
            self._expose()

    @property
    def columns(self) -> str:
        return idents(name for name, _ in self.schema)

    def count(self) -> int:
        return int(self.session.row(f"SELECT count(*) FROM {BATCH}")[0])

    def turn_away(self, lines: str, were_checked: bool = False) -> int:
        """`lines` is a SELECT of `_line` and a reason; a line may have several. Gives the number of rows."""
        self.session.rows(f"""
            CREATE OR REPLACE TABLE _lg_turned AS
            SELECT line, list(reason ORDER BY reason) AS reasons
            FROM ({lines}) found(line, reason) GROUP BY line""")
        if not self.has_reasons:
            self.session.rows(f"ALTER TABLE {BATCH} RENAME TO {ROWS}")
            for name, kind in ((FAULT, "VARCHAR"), (REASONS, "VARCHAR[]"), (REPAIRS, "VARCHAR[]")):
                self.session.rows(f"ALTER TABLE {ROWS} ADD COLUMN {name} {kind}")
            self.has_reasons = True
            self._expose()
        (count,) = self.session.row(f"""
            UPDATE {ROWS} SET {REASONS} = _lg_turned.reasons, {WAS_CHECKED} = {were_checked}
            FROM _lg_turned WHERE _lg_turned.line = {ROWS}._line""")
        self.has_dropped |= were_checked and count > 0
        return int(count)

    def tally(self, column: str, where: str = "true") -> dict[str, int]:
        """How many records carry each entry of `REASONS` or `REPAIRS`, commonest first."""
        if not self.has_reasons:
            return {}
        entries = f"SELECT unnest({column}) AS entry FROM {ROWS} WHERE {column} IS NOT NULL AND {where}"
        return dict(
            self.session.rows(f"SELECT entry, count(*) FROM ({entries}) GROUP BY 1 ORDER BY 2 DESC, 1")
        )

    def _expose(self) -> None:
        self.session.rows(f"""
            ALTER TABLE {ROWS} ADD COLUMN {WAS_CHECKED} BOOLEAN;
            CREATE VIEW {BATCH} AS SELECT _line, {self.columns} FROM {ROWS} WHERE {REASONS} IS NULL""")
