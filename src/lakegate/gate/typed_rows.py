"""A batch's typed rows in a session: the accepted ones in `BATCH`, the others in `QUARANTINED`."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

from lakegate.checks import BATCH
from lakegate.checks.masks import NO_MASKS, Masks
from lakegate.engine import Session, idents, literal
from lakegate.readers import FAULT
from lakegate.units import Reason, Schema, Tally

QUARANTINED = "_lg_quarantined"
"""`_line` and the columns, typed as far as possible, then `FAULT`, `REASONS` and `WAS_CHECKED`.

It exists only once a record is quarantined.
"""
ROWS = "_lg_rows"
"""A view of `BATCH` and `QUARANTINED`, in no order. It exists only once a record is quarantined."""
REASONS = "_lg_reasons"
"""The numbers of a record's reasons, or NULL if it is accepted."""
WAS_CHECKED = "_lg_was_checked"
"""True on a quarantined row that the batch checks saw."""


class NumberedReasons:
    """Gives each reason a number, which is what SQL carries in its place."""

    def __init__(self) -> None:
        self._numbers: dict[Reason, int] = {}

    def add(self, reason: Reason) -> int:
        """Return the reason's number. They start at 1, as the places in an SQL list do."""
        return self._numbers.setdefault(reason, len(self._numbers) + 1)

    def any_of(self, numbers: str, is_wanted: Callable[[Reason], bool]) -> str:
        """Return an SQL condition: whether the list `numbers` has a wanted reason."""
        wanted = [number for reason, number in self._numbers.items() if is_wanted(reason)]
        return f"list_has_any({numbers}, {wanted}::INTEGER[])"

    def worded(self, numbers: str) -> str:
        """Return SQL that turns the list `numbers` into a list of sentences."""
        sentences = ", ".join(literal(str(reason)) for reason in self._numbers)
        return f"list_select([{sentences}], {numbers})"

    def tally(self, session: Session, numbers: str, rows: str) -> Tally:
        """Count each reason in the list column `numbers` of `rows`. The commonest comes first."""
        counts = session.rows(f"SELECT n, count(*) FROM (SELECT unnest({numbers}) n FROM {rows}) GROUP BY n")
        reasons = list(self._numbers)
        return commonest_first((reasons[number - 1], count) for number, count in counts)


def drop_quarantined(session: Session) -> None:
    """Clear what an earlier load left, so that the session can take another."""
    session.rows(f"DROP VIEW IF EXISTS {ROWS}; DROP TABLE IF EXISTS {QUARANTINED}")


def commonest_first(tally: Iterable[tuple[Reason, int]]) -> Tally:
    return tuple(sorted(tally, key=lambda entry: (-entry[1], str(entry[0]))))


@dataclass
class TypedRows:
    """`BATCH` is always the rows that are still accepted, in the order of the file.

    The tables have the real values of masked columns. Whatever is written or shown goes through `masked`.
    """

    session: Session
    schema: Schema
    masks: Masks = NO_MASKS
    reasons: NumberedReasons = field(default_factory=NumberedReasons)
    received: int = 0
    """How many records have been loaded, from all the batch's files."""
    quarantined: int = 0
    dropped: int = 0
    """How many of the quarantined rows the batch checks saw."""
    condition: str = ""
    """Set if these are only some of the batch's rows, which are then read through `of`."""

    @property
    def columns(self) -> str:
        return idents(name for name, _ in self.schema)

    @property
    def stored_schema(self) -> Schema:
        return self.masks.stored(self.schema)

    def masked(self, select: str) -> str:
        """Return a SELECT of these rows with their masks applied."""
        return self.masks.applied(self.session, select)

    def where(self, condition: str) -> "TypedRows":
        """Return the rows whose `_line` meets an SQL condition, for reading only."""
        some = replace(self, condition=condition)
        if self.quarantined:
            counts = f"SELECT count(*), count(*) FILTER ({WAS_CHECKED}) FROM {some.of(QUARANTINED)}"
            some.quarantined, some.dropped = self.session.row(counts)
        return some

    def of(self, table: str) -> str:
        """Return a FROM item with these rows of a table that has `_line`."""
        return f"(FROM {table} WHERE {self.condition})" if self.condition else table

    def quarantine(self, selections: Iterable[tuple[Reason, str]], were_checked: bool) -> None:
        """Move rows from `BATCH` to `QUARANTINED`.

        Each selection is a reason and a SELECT that has the `_line` of its rows. A row may be in several.
        """
        lines = " UNION ALL ".join(
            f"SELECT _line, {self.reasons.add(reason)} AS number FROM ({select})"
            for reason, select in selections
        )
        if not lines:
            return
        (count,) = self.session.row(f"""
            CREATE OR REPLACE TABLE _lg_failing AS
            SELECT _line, list(number ORDER BY number) AS {REASONS} FROM ({lines}) GROUP BY _line""")
        if count:
            failing = f"SELECT *, NULL::VARCHAR AS {FAULT} FROM {BATCH} JOIN _lg_failing USING (_line)"
            self.add_quarantined(failing, were_checked)
            self.session.rows(f"DELETE FROM {BATCH} WHERE _line IN (SELECT _line FROM _lg_failing)")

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
        return self.reasons.tally(self.session, REASONS, self.of(QUARANTINED)) if self.quarantined else ()
