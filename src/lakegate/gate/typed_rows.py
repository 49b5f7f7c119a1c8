"""A batch's typed rows in a session: the accepted ones in `BATCH`, the others in `QUARANTINED`."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from lakegate.checks import BATCH
from lakegate.engine import Session, idents, literal
from lakegate.readers import FAULT
from lakegate.units import Reason, Schema, Tally

QUARANTINED = "_lg_quarantined"
"""`_line` and the columns, typed as far as possible, then `FAULT`, `REASONS` and `WAS_CHECKED`."""
ROWS = "_lg_rows"
"""A view of both tables, in no order. Like `QUARANTINED`, it exists only once a record is quarantined."""
REASONS = "_lg_reasons"
"""The numbers of a record's reasons, or NULL if it is accepted."""
WAS_CHECKED = "_lg_was_checked"
"""True on a quarantined row that the batch checks saw."""


class NumberedReasons:
    """Gives each reason a number, which is what SQL carries in its place."""

    def __init__(self) -> None:
        self._reasons: list[Reason] = []

    def add(self, reason: Reason) -> int:
        """Return a new number for the reason. They start at 1, as the places in an SQL list do."""
        self._reasons.append(reason)
        return len(self._reasons)

    def any_of(self, numbers: str, is_wanted: Callable[[Reason], bool]) -> str:
        """Return an SQL condition: whether the list `numbers` has a wanted reason."""
        wanted = [number for number, reason in enumerate(self._reasons, 1) if is_wanted(reason)]
        return f"list_has_any({numbers}, {wanted}::INTEGER[])"

    def worded(self, numbers: str) -> str:
        """Return SQL that turns the list `numbers` into a list of sentences."""
        sentences = ", ".join(literal(str(reason)) for reason in self._reasons)
        return f"list_select([{sentences}], {numbers})"

    def tally(self, session: Session, numbers: str, rows: str) -> Tally:
        """Count each reason in the list column `numbers` of `rows`. The commonest comes first."""
        counts = session.rows(f"SELECT n, count(*) FROM (SELECT unnest({numbers}) n FROM {rows}) GROUP BY n")
        tally = ((self._reasons[number - 1], count) for number, count in counts)
        return tuple(sorted(tally, key=lambda entry: (-entry[1], str(entry[0]))))


@dataclass
class TypedRows:
    """`BATCH` is always the rows that are still accepted, in the order of the file."""

    session: Session
    schema: Schema
    reasons: NumberedReasons = field(default_factory=NumberedReasons)
    quarantined: int = 0
    dropped: int = 0
    """How many of the quarantined rows the batch checks saw."""

    @property
    def columns(self) -> str:
        return idents(name for name, _ in self.schema)

    def quarantine(self, selections: Iterable[tuple[Reason, str]], were_checked: bool) -> int:
        """Move rows from `BATCH` to `QUARANTINED`, and return how many.

        Each selection is a reason and a SELECT that has the `_line` of its rows. A row may be in several.
        """
        lines = " UNION ALL ".join(
            f"SELECT _line, {self.reasons.add(reason)} AS number FROM ({select})"
            for reason, select in selections
        )
        if not lines:
            return 0
        (count,) = self.session.row(f"""
            CREATE OR REPLACE TABLE _lg_failing AS
            SELECT _line, list(number ORDER BY number) AS {REASONS} FROM ({lines}) GROUP BY _line""")
        if count:
            failing = f"SELECT *, NULL::VARCHAR AS {FAULT} FROM {BATCH} JOIN _lg_failing USING (_line)"
            self.add_quarantined(failing, were_checked)
            self.session.rows(f"DELETE FROM {BATCH} WHERE _line IN (SELECT _line FROM _lg_failing)")
        return int(count)

    def add_quarantined(self, select: str, were_checked: bool = False) -> None:
        """Add the rows of `select`, which has `_line`, the columns, `FAULT` and `REASONS`."""
        columns = f"_line, {self.columns}, {FAULT}, {REASONS}, {were_checked} AS {WAS_CHECKED}"
        rows = f"SELECT {columns} FROM ({select})"
        if self.quarantined:
            (count,) = self.session.row(f"INSERT INTO {QUARANTINED} {rows}")
        else:
            (count,) = self.session.row(f"CREATE OR REPLACE TABLE {QUARANTINED} AS {rows}")
            self.session.rows(
                f"CREATE OR REPLACE VIEW {ROWS} AS FROM {BATCH} UNION ALL BY NAME FROM {QUARANTINED}"
            )
        self.quarantined += count
        self.dropped += count if were_checked else 0

    def quarantine_reasons(self) -> Tally:
        return self.reasons.tally(self.session, REASONS, QUARANTINED) if self.quarantined else ()
