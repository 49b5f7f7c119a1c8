"""Setting a batch's rows beside those of an earlier batch that have the same key."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

from lakegate.checks.audit import BATCH_INDEX
from lakegate.checks.learned.history import ProfiledBatch
from lakegate.checks.learned.invariants import Count
from lakegate.checks.learned.samples import as_number
from lakegate.checks.learned.stored_rows import StoredRows
from lakegate.engine import QueryError, ident, idents
from lakegate.errors import StorageError
from lakegate.units import Schema

IS_MATCHED = "_lg_is_matched"
"""In `Pairing.joined`: true if there is an earlier row, or else NULL."""
_SAMPLE_ROWS = 8192
_SAMPLE_CELLS = 100_000
_MOST_HASH = 2**64 - 1
_MOST_PAIRS = 32
_CACHED_COMPARISONS = 2048


class Jump(NamedTuple):
    """One entity's number, before and after it grew."""

    rise: float
    """The logarithm of the factor."""
    old: float
    new: float
    entity: int
    """The hash of its key."""


@dataclass(frozen=True, slots=True)
class Comparison:
    """How a batch differs from an earlier one, entity by entity."""

    entities: int
    """How many have one row in the earlier batch, or in its sample if it is large."""
    lost: int
    rows: int
    """How many have any row in the later batch, or in its sample."""
    matched: int
    """How many have exactly one row in each batch."""
    changed: dict[str, Count]
    """For each column, of the matched rows that have a value in both."""
    fallen: dict[str, int]
    still: Count
    """Of the matched rows that have a number in both, those in which none has changed."""
    jumps: dict[str, Jump]
    """The greatest rise in each column of numbers."""

    def changed_share(self, column: str) -> float:
        return self.changed[column].broken / (self.matched or 1)


# Keyed by the files and their checksums, so never out of date. A backfill needs each several times.
_comparisons: dict[object, Comparison] = {}


@dataclass(frozen=True)
class Pairing:
    key: tuple[str, ...]
    numbers: tuple[str, ...]
    texts: tuple[str, ...]
    schema: Schema
    """The current batch's, under which all are read."""
    stored: StoredRows

    def compare(self, old: ProfiledBatch, new: ProfiledBatch) -> Comparison | None:
        """Compare two batches. Returns None if either's rows are gone, or lack a column of the key."""
        old, new = old.loaded(), new.loaded()
        if not all(batch.files and set(self.key) <= dict(batch.schema).keys() for batch in (old, new)):
            return None
        if known := _comparisons.get(self._cache_key(old, new)):
            return known
        # Planning is most of a query's cost, so it also compares the pairs that will be asked for next.
        upcoming = self._upcoming(new)
        for following in (upcoming, []) if upcoming else ([],):
            with suppress(StorageError, QueryError):
                return self._compare_in_turn([old, new, *following])
        return None

    def joined(self, old: ProfiledBatch, new: ProfiledBatch, columns: Sequence[str]) -> str:
        """Return a FROM item with the new batch's rows, and the old value of each column as `before`."""
        earlier = "".join(
            f", if(count(*) = 1, any_value({ident(name)}), NULL) AS {ident(self.before(name))}"
            for name in columns
        )
        later = f"SELECT *, {self._hash} AS _lg_key FROM {self.stored.of(new)}"
        return f"""(
            SELECT * EXCLUDE (_lg_key) FROM ({later})
            LEFT JOIN (SELECT {self._hash} AS _lg_key, true AS {IS_MATCHED} {earlier}
                       FROM {self.stored.of(old, self.schema)} GROUP BY _lg_key)
            USING (_lg_key))"""

    def before(self, column: str) -> str:
        """Return the name of a column's earlier value."""
        name = f"{column} before"
        return name if all(name.lower() != other.lower() for other, _ in self.schema) else f"_lg_{name}"

    def rows_of(self, entity: int, batch: ProfiledBatch) -> str:
        return f"FROM {self.stored.of(batch)} WHERE {self._hash} = {entity}::UBIGINT"

    @property
    def _hash(self) -> str:
        return f"hash({idents(self.key)})"

    def _cache_key(self, old: ProfiledBatch, new: ProfiledBatch) -> object:
        return self.key, self.numbers, self.texts, self.schema, old.files, new.files

    def _upcoming(self, batch: ProfiledBatch) -> list[ProfiledBatch]:
        """Return the batches after this one, for as long as each has yet to be compared with the last."""
        upcoming = []
        for old, new in pairwise([batch, *self.stored.after(batch)]):
            if not new.files or new.schema != self.schema or self._cache_key(old, new) in _comparisons:
                break
            upcoming.append(new)
        return upcoming[:_MOST_PAIRS]

    def _compare_in_turn(self, batches: Sequence[ProfiledBatch]) -> Comparison:
        """Compare each batch with the next, and cache the comparisons. Return the first."""
        figures = {pair: values for pair, *values in self.stored.session.rows(self._comparing(batches))}
        comparisons = [self._read(iter(figures.get(pair, ()))) for pair in range(len(batches) - 1)]
        for (old, new), comparison in zip(pairwise(batches), comparisons, strict=True):
            _comparisons[self._cache_key(old, new)] = comparison
        for key in list(_comparisons)[:-_CACHED_COMPARISONS]:
            _comparisons.pop(key, None)  # Another thread may have dropped it.
        return comparisons[0]

    def _comparing(self, batches: Sequence[ProfiledBatch]) -> str:
        """Return a SELECT of each earlier batch's place and the figures that `_read` takes.

        Of a large batch it reads the entities with the lowest hashes, which are the same in every batch.
        """
        values = [f"nullif({as_number(ident(name))}, 'nan')" for name in self.numbers]
        values += [f"if({ident(name)} ISNULL, NULL, hash({ident(name)}))" for name in self.texts]
        size = min(_SAMPLE_ROWS, _SAMPLE_CELLS // (len(values) + 1))
        highest = [_MOST_HASH * size // max(batch.rows, size) for batch in batches]
        alone = (
            f", if(count(*) = 1, first({value}), NULL) AS v{index}" for index, value in enumerate(values)
        )
        differs = [f"old.v{index} <> new.v{index}" for index in range(len(values))]
        has_moved = f"greatest({', '.join(differs[: len(self.numbers)] or ['NULL'])})"
        counted = ["old.is_alone", "old.is_alone AND new.key ISNULL", "new.key NOTNULL"]
        counted += ["old.is_alone AND new.is_alone", f"NOT {has_moved}", f"{has_moved} NOTNULL"]
        counted += [test for differ in differs for test in (differ, f"({differ}) NOTNULL")]
        counted += [f"old.v{index} > new.v{index}" for index in range(len(self.numbers))]
        figures = [f"sum(({test})::INT)" for test in counted]
        figures += [_greatest_rise(f"old.v{index}", f"new.v{index}") for index in range(len(self.numbers))]
        return f"""
            WITH entities AS MATERIALIZED (
                SELECT {BATCH_INDEX} AS place, {self._hash} AS key, count(*) = 1 AS is_alone {"".join(alone)}
                FROM {self.stored.of_all(batches, self.schema)}
                WHERE {self._hash} <= ({highest}::UBIGINT[])[{BATCH_INDEX} + 1] GROUP BY 1, 2)
            SELECT coalesce(old.place, new.place - 1) AS pair, {", ".join(figures)}
            FROM entities old FULL JOIN entities new ON new.place = old.place + 1 AND new.key = old.key
            WHERE pair >= 0
              AND coalesce(old.key, new.key) <= ({list(map(min, pairwise(highest)))}::UBIGINT[])[pair + 1]
            GROUP BY pair"""

    def _read(self, figures: Iterator[Any]) -> Comparison:
        def count() -> int:
            return int(next(figures, 0) or 0)

        entities, lost, rows, matched, still = count(), count(), count(), count(), Count(count(), count())
        changed = {name: Count(count(), count()) for name in (*self.numbers, *self.texts)}
        fallen = {name: count() for name in self.numbers}
        rises = {name: rise for name in self.numbers if (rise := next(figures, None))}
        jumps = {
            name: Jump(math.log(factor), old, new, key ^ _MOST_HASH)
            for name, (factor, key, old, new) in rises.items()
        }
        return Comparison(entities, lost, rows, matched, changed, fallen, still, jumps)


def _greatest_rise(old: str, new: str) -> str:
    """Return SQL for the greatest factor by which a number changed, its entity and both values.

    The entity's hash is inverted, so that of equal factors the one with the lowest wins.
    """
    factor = f"abs({new} / {old})"
    is_measurable = f"{old} <> {new} AND {factor} > 0 AND isfinite({factor})"
    return f"max(CASE WHEN {is_measurable} THEN row({factor}, ~old.key, {old}, {new}) END)"
