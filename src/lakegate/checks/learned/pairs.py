"""Joining two deliveries' rows by entity, in the engine."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from lakegate.checks.learned.history import ProfiledBatch
from lakegate.checks.learned.profiles import as_number
from lakegate.engine import Session, ident, idents

_SAMPLE_CELLS = 200_000
_CACHE_SIZE = 256

_COMPARE = """
    SELECT c, count(*), sum(is_kept::INT), sum(is_pair::INT), sum((is_pair AND differs)::INT),
           max(CASE WHEN is_pair AND isfinite(rise) THEN (rise, x, y, who) END)
    FROM (SELECT *, ln(nullif(abs(y), 0)) - ln(nullif(abs(x), 0)) AS rise
          FROM (SELECT b.k IS NOT NULL AS is_kept, b.n = 1 AS is_pair, b.who,
                       unnest(range({count})) AS c, unnest([{differs}]) AS differs,
                       unnest(a.numbers) AS x, unnest(b.numbers) AS y
                FROM ({old}) a LEFT JOIN ({new}) b ON a.k = b.k
                WHERE a.n = 1))
    GROUP BY c ORDER BY c"""


class Jump(NamedTuple):
    """One entity's number, before and after it grew."""

    rise: float
    """The logarithm of the factor."""
    old: float
    new: float
    entity: str


@dataclass(frozen=True, slots=True)
class Comparison:
    """How a batch differs from an earlier one, entity by entity."""

    entities: int
    """How many have one row in the earlier batch, or in its sample if it is large."""
    lost: int
    matched: int
    """How many have exactly one row in each batch."""
    changed: dict[str, float]
    """For each column, the share of matched rows in which one value became another."""
    jumps: dict[str, Jump]
    """The greatest rise in each column of numbers."""


_cache: dict[tuple[object, ...], Comparison] = {}
"""Keyed by the files' checksums, so never out of date. A backfill needs each comparison several times."""


@dataclass
class Pairing:
    """Compares deliveries on some columns, and opens a session only if it has to."""

    key: tuple[str, ...]
    numbers: tuple[str, ...]
    texts: tuple[str, ...]
    open_session: Callable[[], Session]
    closing: ExitStack

    def compare(self, old: ProfiledBatch, new: ProfiledBatch) -> Comparison | None:
        """Compare two batches. Returns None if either has no stored rows, or lacks a column of the key."""
        old, new = (batch.with_rows() if batch.with_rows else batch for batch in (old, new))
        if not all(batch.files and set(self.key) <= dict(batch.schema).keys() for batch in (old, new)):
            return None
        contents = ((tuple(file.sha256 for file in batch.files), batch.rows) for batch in (old, new))
        cache_key = (self.key, self.numbers, self.texts, *contents)
        if (comparison := _cache.get(cache_key)) is None:
            if len(_cache) >= _CACHE_SIZE:
                _cache.clear()
            comparison = _cache[cache_key] = self._run(old, new)
        return comparison

    @cached_property
    def _session(self) -> Session:
        return self.closing.enter_context(self.open_session())

    def _run(self, old: ProfiledBatch, new: ProfiledBatch) -> Comparison:
        columns = [*self.numbers, *self.texts]
        types = dict(old.schema) | dict(new.schema)
        schema = tuple((name, types.get(name, "VARCHAR")) for name in (*self.key, *columns))
        sample_rows = _SAMPLE_CELLS // len(schema)
        highest_hash = (2**64 - 1) * sample_rows // max(old.rows, new.rows, sample_rows)

        def side(batch: ProfiledBatch) -> str:
            key = f"hash({idents(self.key)})"
            return f"""
                SELECT {key} AS k, count(*) OVER (PARTITION BY {key}) AS n,
                       left(concat_ws(', ', {idents(self.key)}), 80) AS who,
                       [{", ".join(as_number(ident(name)) for name in self.numbers)}]::DOUBLE[] AS numbers
                       {"".join(f", {ident(name)} AS v{index}" for index, name in enumerate(self.texts))}
                FROM ({self._session.stack([(file, batch.schema) for file in batch.files], schema)})
                WHERE {key} <= {highest_hash}::UBIGINT"""

        differs = [f"a.numbers[{index + 1}] <> b.numbers[{index + 1}]" for index in range(len(self.numbers))]
        differs += [f"a.v{index} <> b.v{index}" for index in range(len(self.texts))]
        rows = self._session.rows(
            _COMPARE.format(count=len(columns) or 1, differs=", ".join(differs), old=side(old), new=side(new))
        )
        if not rows:
            return Comparison(0, 0, 0, dict.fromkeys(columns, 0.0), {})
        _, entities, kept, matched, _, _ = rows[0]
        by_column = dict(zip(columns, rows, strict=False))
        changed = {name: (changes or 0) / (matched or 1) for name, (*_, changes, _) in by_column.items()}
        jumps = {name: Jump(*jump) for name, (*_, jump) in by_column.items() if jump}
        return Comparison(entities, entities - kept, matched or 0, changed, jumps)
