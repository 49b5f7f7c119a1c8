"""Which rows and columns a fault is aimed at: those pinned, or else those that matter most."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from lakegate.checks.masks import Masks
from lakegate.drill.specimen import PLACE, Column, Specimen
from lakegate.engine import QueryError, Session, syntax
from lakegate.engine.types import is_timestamp
from lakegate.errors import did_you_mean
from lakegate.models.duckdb_sql import explain
from lakegate.project import Feed, Project
from lakegate.project.learn import PinnedFault

_IDENTIFIER = re.compile(r"(?i)(^|[\W_])(id|key|code|no|number|zip|fips|year|month|day|hour)$")
_FAILS_ON_MASKED = (
    "`where` fails on some row, and the error may quote a masked value; for a cast, use try_cast"
)

_NEEDS: dict[str, tuple[str, Callable[[Column], object]]] = {
    **dict.fromkeys(
        ("unit_changed", "outlier", "precision_lost", "sign_flipped"),
        ("numbers", lambda column: column.number),
    ),
    **dict.fromkeys(
        ("case_changed", "separator_changed", "leading_zeros_lost"),
        ("text", lambda column: column.type == "VARCHAR"),
    ),
    "placeholder": ("numbers, text or times", lambda column: column.is_plain),
    "zone_shifted": ("timestamps", lambda column: is_timestamp(column.type)),
    "day_month_swapped": ("dates or timestamps", lambda column: column.is_time),
}
"""By fault, what kind of column it can be pinned to."""


class NotApplicable(Exception):
    """The delivery cannot carry a fault. The text says why."""


@dataclass(frozen=True)
class Target:
    session: Session
    feed: Feed
    specimen: Specimen
    pin: PinnedFault
    in_models: frozenset[str]
    """The columns that the feed's models mention."""
    previous: Callable[[], Specimen | None]

    @property
    def sent(self) -> list[Column]:
        """The columns that have cells to corrupt, the most telling first."""
        filled = (column for column in self.specimen.columns.values() if column.cell and column.filled)
        return sorted(
            filled,
            key=lambda column: (
                self.identifies(column),
                column.name not in self.feed.columns,
                not self.is_measure(column),
                column.name not in self.in_models,
                -column.distinct,
            ),
        )

    def identifies(self, column: Column) -> bool:
        """Whether it says which record this is, rather than something about it."""
        feed = self.feed
        is_structural = column.name in (*feed.key, feed.partition_by, feed.version_by)
        return is_structural or column.is_time or bool(_IDENTIFIER.search(column.name))

    def is_measure(self, column: Column) -> bool:
        is_meant_as_text = column.type == "VARCHAR" and column.name in self.feed.columns
        return bool(column.number) and not is_meant_as_text

    def column(self, wanted: str, suits: Callable[[Column], object]) -> Column:
        """The pinned column, or the best that suits. `wanted` says in words what would."""
        if self.pin.column is None:
            if chosen := next(filter(suits, self.sent), None):
                return chosen
            raise NotApplicable(f"the delivery has no {wanted}")
        pinned = self.specimen.columns[self.pin.column]
        if pinned not in self.sent:
            raise NotApplicable(f"the delivery has no cells of {pinned.name} to change")
        return pinned

    def measure(self) -> Column:
        return self.column(
            "column of quantities", lambda column: self.is_measure(column) and not self.identifies(column)
        )

    def rows(self, unless_pinned: str = "true") -> str:
        """A predicate that is never NULL."""
        pinned = [f"({syntax.bare(self.pin.where)})"] if self.pin.where else []
        if self.pin.share:
            billionths = round(self.pin.share * 10**9)
            pinned.append(f"({PLACE} - 1) * {billionths} % {10**9} < {max(billionths, 1)}")
        picked = " AND ".join(pinned) or unless_pinned
        return f"({PLACE} IS NOT NULL AND ({picked}) IS TRUE)"

    def count(self, rows: str, source: str | None = None) -> int:
        return int(self.session.row(f"SELECT count(*) FROM {source or self.specimen.rows} WHERE {rows}")[0])

    def changing(self, rows: str, source: str | None = None) -> str:
        """How many of the rows these are, in words. A fault that changes none does not apply."""
        if count := self.count(rows, source):
            return f"{count:,} of {self.specimen.checked:,} rows"
        is_unmatched = self.pin.where and not self.count(self.rows())
        raise NotApplicable(
            "`where` picks no row of the delivery" if is_unmatched else "it would change no row"
        )


def check_pins(session: Session, project: Project, specimen: Specimen) -> None:
    """Raises DefinitionError for the first of the feed's pins that is wrong."""
    name = specimen.batch.feed
    for index, pin in enumerate(project.feeds[name].drill):
        problems = {
            "column": _column_problem(project.feeds[name], specimen, pin),
            "where": pin.where
            and _where_problem(session, specimen, pin.where, Masks.of(project.feeds[name])),
        }
        for key, problem in problems.items():
            if problem:
                raise project.document.error(("feeds", name, "drill", index, key), problem)


def _column_problem(feed: Feed, specimen: Specimen, pin: PinnedFault) -> str | None:
    if pin.column is None:
        return None
    column = specimen.columns.get(pin.column)
    if column is None:
        return f"the feed has no column `{pin.column}`.{did_you_mean(pin.column, specimen.columns)}"
    if column.name in feed.derive and pin.fault != "missing_partition":
        return f"`{column.name}` is derived, so no delivery holds it; pin a column that it is computed from"
    if column.filled and (need := _NEEDS.get(pin.fault)) and not need[1](column):
        return f"`{pin.fault}` needs a column of {need[0]}, and `{column.name}` is not one"
    if pin.fault == "truncated" and column.filled and not (column.number or column.type == "VARCHAR"):
        return f"`truncated` needs a column of text or numbers, and `{column.name}` is neither"
    return None


def _where_problem(session: Session, specimen: Specimen, where: str, masks: Masks) -> str | None:
    try:
        syntax.expression(where)
        syntax.require_pure(f"SELECT {where}")
        [(_, kind)] = session.schema(f"SELECT ({syntax.bare(where)}) FROM {specimen.rows}")
        if kind != "BOOLEAN":
            return f"`where` must be true or false for each row, and this is {kind}"
    except syntax.BadSql as bad:
        return str(bad)
    except QueryError as failed:
        return explain(failed)
    try:
        session.rows(f"SELECT count(*) FROM {specimen.rows} WHERE {syntax.bare(where)}")
    except QueryError as failed:
        return _FAILS_ON_MASKED if masks.read_by(f"SELECT {where}") else explain(failed)
    return None
