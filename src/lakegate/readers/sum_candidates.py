"""The rows of a table that could be totals, each with the sums of the records up to the next."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

from lakegate.engine import Session


class ColumnSums(NamedTuple):
    """Each column's sum over some rows, and how many of its figures there are not zero."""

    sums: tuple[float, ...]
    counts: tuple[int, ...]
    labelled: int = 0
    """How many of the rows have a label of totals."""

    @classmethod
    def of(cls, runs: Iterable["ColumnSums"], like: "ColumnSums") -> "ColumnSums":
        """Return those of several runs of rows together. Each has the columns of `like`."""
        return reduce(cls.plus, runs, like.plus(like, -1))

    def plus(self, other: "ColumnSums", sign: int = 1) -> "ColumnSums":
        return ColumnSums(
            tuple(one + sign * more for one, more in zip(self.sums, other.sums, strict=True)),
            tuple(one + sign * more for one, more in zip(self.counts, other.counts, strict=True)),
            self.labelled + sign * other.labelled,
        )


@dataclass(frozen=True, slots=True)
class Candidate:
    """A row that has a gap or a label of totals, or that is the first or last to have figures."""

    line: int
    figures: dict[int, str]
    """By column, in plain digits."""
    first_gap: int | None
    is_labelled: bool
    has_own_id: bool
    """Whether it begins with a number or a date that neither row beside it has."""
    exceeds_neighbours: bool
    is_outermost: bool
    own: ColumnSums
    below: ColumnSums
    """Of the rows between it and the next candidate."""


class RowSql(NamedTuple):
    """SQL over a table's rows."""

    figures: Mapping[int, str]
    first_gap: str
    is_labelled: str
    leading_id: str


def find_candidates(session: Session, rows: str, sql: RowSql) -> Iterator[Candidate]:
    """Yield the candidates in order. The first row is always one, so that every row is below one."""
    names = [f"figure{place}" for place in sql.figures]
    numbers = [f"try_cast({name} AS DOUBLE)" for name in names]
    figures = ", ".join(
        f"{figure} AS {name}" for figure, name in zip(sql.figures.values(), names, strict=True)
    )
    session.rows(f"""
        CREATE OR REPLACE TABLE _lg_figures AS
        SELECT _line, {sql.first_gap} AS first_gap, {sql.is_labelled} AS is_labelled, {sql.leading_id} AS id,
               {figures}, abs(coalesce({", ".join(reversed(numbers))})) AS size
        FROM ({rows})""")
    outermost = session.row(
        "SELECT min(_line) FILTER (size >= 0), max(_line) FILTER (size >= 0), min(_line) FROM _lg_figures"
    )
    lines = [line for line in outermost if line]
    is_candidate = f"(first_gap IS NOT NULL OR is_labelled OR list_contains({lines}::BIGINT[], _line))"
    found = session.rows(f"""
        WITH candidates AS (FROM _lg_figures WHERE {is_candidate}),
        runs AS (
            SELECT candidates._line,
                   [{", ".join(f"coalesce(fsum({number}), 0)" for number in numbers)}] AS sums,
                   [{", ".join(f"count(nullif({number}, 0))" for number in numbers)}] AS counts,
                   arg_min((id, size), records._line) AS first, arg_max((id, size), records._line) AS last
            FROM (FROM _lg_figures WHERE NOT {is_candidate}) records
            ASOF JOIN (SELECT _line FROM candidates) candidates ON records._line > candidates._line
            GROUP BY 1),
        placed AS (
            SELECT *, lag(coalesce(last, (id, size))) OVER lines AS above,
                   coalesce(first, lead((id, size)) OVER lines) AS below
            FROM candidates LEFT JOIN runs USING (_line) WINDOW lines AS (ORDER BY _line))
        SELECT _line, [{", ".join(names)}], first_gap, is_labelled,
               id IS NOT NULL AND NOT list_contains([above[1], below[1]], id),
               size > least(above[2], below[2]), sums, counts
        FROM placed ORDER BY _line""")
    session.rows("DROP TABLE _lg_figures")
    zeros = (0,) * len(names)
    for line, texts, gap, is_labelled, has_own_id, is_larger, sums, counts in found:
        values = tuple(map(_number, texts))
        yield Candidate(
            line,
            dict(zip(sql.figures, (text or "" for text in texts), strict=True)),
            gap,
            is_labelled,
            bool(has_own_id),
            bool(is_larger),
            line in outermost[:2],
            ColumnSums(values, tuple(int(value != 0) for value in values), is_labelled),
            ColumnSums(tuple(sums or zeros), tuple(counts or zeros)),
        )


def _number(text: str | None) -> float:
    try:
        return float(text or 0)
    except ValueError:
        return 0
