"""Invariants of how rows move from one delivery to the next: they change, never change, or never fall."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise

from lakegate.checks.learned.history import MINIMUM, ColumnHistory, ProfiledBatch
from lakegate.checks.learned.invariants import Count, Invariant
from lakegate.checks.learned.pairs import IS_MATCHED, Comparison, Pairing
from lakegate.checks.learned.samples import as_number
from lakegate.checks.learned.stored_rows import StoredRows
from lakegate.engine import ident
from lakegate.units import Reason
from lakegate.units.wording import CheckCode

DEPTH = 20
"""How many pairs of deliveries are read before a rule is believed. The first exception ends the reading."""
_TELLING_COLUMNS = 5


class _Movements:
    def __init__(self, pairing: Pairing, current: ProfiledBatch, history: Sequence[ProfiledBatch]) -> None:
        self._pairing, self._current, self._previous = pairing, current, history[-1]
        self._before = {id(new): old for old, new in pairwise([*history, current])}

    def invariant(
        self,
        metric: str,
        column: str | None,
        shown: Sequence[str],
        rule: str,
        cause: Reason,
        hint: CheckCode,
        read: Callable[[Comparison], Count],
    ) -> Invariant:
        """`shown` has the columns whose earlier values the rule reads."""

        def count(batch: ProfiledBatch) -> Count | None:
            old = self._before.get(id(batch))
            comparison = old and self._pairing.compare(old, batch)
            return counted if comparison and (counted := read(comparison)).total else None

        source = partial(self._pairing.joined, self._previous, self._current, shown)
        return Invariant(
            metric, column, rule, cause, count, hint, is_scale_free=False, source=source, depth=DEPTH
        )


def movements(
    pairing: Pairing, current: ProfiledBatch, history: Sequence[ProfiledBatch]
) -> Iterator[Invariant]:
    invariant, differences = _Movements(pairing, current, history).invariant, []
    for name in (*pairing.numbers, *pairing.texts):
        now, before = ident(name), ident(pairing.before(name))
        of_column = partial(invariant, column=name, shown=[name])
        if name in pairing.numbers:
            now, before = as_number(now), as_number(before)
            differences.append(f"({now} <> {before}) IS TRUE")
            falls = of_column(
                "falls",
                rule=f"{now} >= {before}",
                cause=Reason(CheckCode.HAS_FALLEN, name),
                hint=CheckCode.MAYBE_RESET,
                read=partial(_fallen, name),
            )
            yield replace(falls, is_strict=True, tolerated=0.02)
        yield of_column(
            "changes",
            rule=f"{now} = {before}",
            cause=Reason(CheckCode.HAS_CHANGED, name),
            hint=CheckCode.MAYBE_OUT_OF_LINE,
            read=partial(_changed, name),
        )
        yield of_column(
            "changes",
            rule=f"{now} <> {before}",
            cause=Reason.of(CheckCode.IS_AS_BEFORE, columns=(name,), count=1),
            hint=CheckCode.MAYBE_STALE,
            read=partial(_unchanged, name),
        )
    gone = invariant(
        "keys",
        None,
        (),
        f"{IS_MATCHED} IS NOT NULL",
        Reason.of(CheckCode.IS_GONE, key=pairing.key),
        CheckCode.MAYBE_ROWS_LEFT_OUT,
        lambda comparison: Count(comparison.lost, comparison.entities),
    )
    yield replace(gone, source=partial(pairing.joined, current, history[-1], ()))
    if len(differences) > 1:
        rule = f"CASE WHEN {IS_MATCHED} THEN {' OR '.join(differences)} END"
        yield invariant(
            "repeat",
            None,
            pairing.numbers,
            rule,
            Reason(CheckCode.ALL_AS_BEFORE),
            CheckCode.MAYBE_STALE,
            lambda comparison: comparison.still,
        )


def _fallen(column: str, comparison: Comparison) -> Count:
    """Only a column that moves can be a running total."""
    changed, total = comparison.changed[column]
    return Count(comparison.fallen.get(column, 0), total if changed > 0.1 * total else 0)


def _changed(column: str, comparison: Comparison) -> Count:
    return comparison.changed[column]


def _unchanged(column: str, comparison: Comparison) -> Count:
    changed, total = comparison.changed[column]
    return Count(total - changed, total)


def fresh_events(columns: Sequence[ColumnHistory], stored: StoredRows) -> Iterator[Invariant]:
    """Where rows have no entity, an old one is known by its most varied values, dates and serials aside."""
    varied = [column for column in columns if _describes_rows(column)]
    varied.sort(key=lambda column: -min(stats["distinct"] for stats in column.past[-MINIMUM:]))
    if len(varied) < 2:
        return
    names = tuple(sorted(column.name for column in varied[:_TELLING_COLUMNS]))
    current, history = varied[0].current, varied[0].history
    pairing = Pairing(names, (), (), current.schema, stored)
    yield _Movements(pairing, current, history).invariant(
        "repeat",
        None,
        (),
        f"{IS_MATCHED} IS NULL",
        Reason.of(CheckCode.IS_AS_BEFORE, columns=names, count=len(names)),
        CheckCode.MAYBE_STALE,
        lambda comparison: Count(comparison.entities - comparison.lost, comparison.rows),
    )


def _describes_rows(column: ColumnHistory) -> bool:
    if column.now["kind"] not in ("number", "text") or column.is_label:
        return False
    recent = column.past[-MINIMUM:]
    starts = [stats["min"] for stats in recent if "min" in stats]
    ends = [stats["max"] for stats in recent if "max" in stats]
    return sum(start >= end for start, end in zip(starts[1:], ends, strict=False)) < 2
