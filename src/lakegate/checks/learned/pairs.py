"""Setting a batch's rows beside those of an earlier batch that have the same key."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import compress
from operator import eq, gt, lt, or_
from typing import NamedTuple, TypeVar

from lakegate.checks.learned.history import ProfiledBatch
from lakegate.checks.learned.invariants import Count
from lakegate.checks.learned.samples import as_number
from lakegate.checks.learned.stored_rows import StoredRows
from lakegate.engine import QueryError, ident, idents
from lakegate.errors import StorageError
from lakegate.units import Schema

T = TypeVar("T")

_SAMPLE_ROWS = 8192
_SAMPLE_CELLS = 100_000
_CACHED_COMPARISONS, _CACHED_SAMPLES = 256, 4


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


class _Sample(NamedTuple):
    highest_hash: int
    rows: dict[int, tuple[float, ...]]
    """By the hash of its key, each row that is alone with it: that hash, the numbers, the texts' hashes.

    NaN stands for NULL, since no comparison with it is true.
    """
    keys: set[int]


# Keyed by the files and their checksums, so never out of date. A backfill needs each several times.
_comparisons: dict[object, Comparison] = {}
_samples: dict[object, _Sample] = {}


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
        cache_key = (self._cache_key(old), self._cache_key(new))
        try:
            comparison = _comparisons.get(cache_key) or self._compare(self._sample(old), self._sample(new))
        except (StorageError, QueryError):
            return None
        return _remember(_comparisons, cache_key, comparison, _CACHED_COMPARISONS)

    def joined(self, old: ProfiledBatch, new: ProfiledBatch, columns: Sequence[str]) -> str:
        """Return a FROM item with the new batch's rows, and the old value of each column as `before`."""
        earlier = "".join(
            f", if(count(*) = 1, any_value({ident(name)}), NULL) AS {ident(self.before(name))}"
            for name in columns
        )
        later = f"SELECT *, {self._hash} AS _lg_key FROM {self.stored.of(new)}"
        return f"""(
            SELECT * EXCLUDE (_lg_key) FROM ({later})
            LEFT JOIN (SELECT {self._hash} AS _lg_key, true AS {ident(self.before(""))} {earlier}
                       FROM {self.stored.of(old, self.schema)} GROUP BY _lg_key)
            USING (_lg_key))"""

    def before(self, column: str) -> str:
        """Return the name of a column's earlier value; for none, of the flag that there is an earlier row."""
        name = f"{column} before" if column else "_lg_is_matched"
        return name if all(name.lower() != other.lower() for other, _ in self.schema) else f"_lg_{name}"

    def rows_of(self, entity: int, batch: ProfiledBatch) -> str:
        return f"FROM {self.stored.of(batch)} WHERE {self._hash} = {entity}::UBIGINT"

    @property
    def _hash(self) -> str:
        return f"hash({idents(self.key)})"

    def _cache_key(self, batch: ProfiledBatch) -> object:
        return self.key, self.numbers, self.texts, self.schema, batch.files

    def _sample(self, batch: ProfiledBatch) -> _Sample:
        if sample := _samples.get(self._cache_key(batch)):
            return sample
        values = [f"coalesce({as_number(ident(name))}, 'nan')" for name in self.numbers]
        values += [f"if({ident(name)} ISNULL, 'nan'::DOUBLE, hash({ident(name)}))" for name in self.texts]
        size = min(_SAMPLE_ROWS, _SAMPLE_CELLS // (len(values) + 1))
        highest_hash = (2**64 - 1) * size // max(batch.rows, size)
        rows = self.stored.session.rows(f"""
            SELECT {", ".join([self._hash, *values])} FROM {self.stored.of(batch, self.schema)}
            WHERE {self._hash} <= {highest_hash}::UBIGINT LIMIT {2 * size}""")
        keys = Counter(row[0] for row in rows)
        sample = _Sample(highest_hash, {row[0]: row for row in rows if keys[row[0]] == 1}, set(keys))
        return _remember(_samples, self._cache_key(batch), sample, _CACHED_SAMPLES)

    def _compare(self, old: _Sample, new: _Sample) -> Comparison:
        entities = [key for key in old.rows if key <= new.highest_hash]
        lost = len(set(entities) - new.keys)
        rows = sum(key <= old.highest_hash for key in new.keys)
        matched = sorted(old.rows.keys() & new.rows.keys())
        changed = dict.fromkeys((*self.numbers, *self.texts), Count(0, 0))
        fallen, jumps, has_stood, has_moved = {}, {}, [False] * len(matched), [False] * len(matched)
        olds, news = (list(zip(*map(side.rows.__getitem__, matched), strict=True))[1:] for side in (old, new))
        for name, before, after in zip(list(changed), olds, news, strict=False):
            fell, stood = list(map(gt, before, after)), list(map(eq, before, after))
            moved = list(map(or_, fell, map(lt, before, after)))
            changed[name] = Count(sum(moved), sum(moved) + sum(stood))
            if name in self.numbers:
                fallen[name] = sum(fell)
                has_stood, has_moved = list(map(or_, has_stood, stood)), list(map(or_, has_moved, moved))
                if jump := _greatest_rise(compress(zip(before, after, matched, strict=True), moved)):
                    jumps[name] = jump
        still = Count(sum(map(gt, has_stood, has_moved)), sum(map(or_, has_stood, has_moved)))
        return Comparison(len(entities), lost, rows, len(matched), changed, fallen, still, jumps)


def _greatest_rise(changes: Iterable[tuple[float, float, int]]) -> Jump | None:
    greatest, jump = 0.0, None
    for old, new, entity in changes:
        if old and greatest < (factor := abs(new / old)) < math.inf:
            greatest, jump = factor, Jump(math.log(factor), old, new, entity)
    return jump


def _remember(cache: dict[object, T], key: object, value: T, most: int) -> T:
    cache[key] = value
    if len(cache) > most:
        cache.pop(list(cache)[0], None)  # noqa: RUF015 - another thread may be changing it
    return value
