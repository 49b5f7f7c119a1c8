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
_REMEMBERED = 256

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
    rise: float
    """The logarithm of the factor."""
    old: float
    new: float
    entity: str


@dataclass(frozen=True, slots=True)
class Comparison:
    entities: int
    """Those with one row in the earlier delivery; of a large one, in a sample."""
    lost: int
    matched: int
    """Those with exactly one row in each delivery."""
    changed: dict[str, float]
    """For each column, the share of matched rows in which one value became another."""
    jumps: dict[str, Jump]
    """The greatest rise in each column of numbers."""


_remembered: dict[tuple[object, ...], Comparison] = {}
"""By content, so never out of date. In a backfill, each comparison is in the next few baselines."""


@dataclass
class Pairing:
    """Compares deliveries on some columns, and opens a session only if it has to."""

    key: tuple[str, ...]
    numbers: tuple[str, ...]
    texts: tuple[str, ...]
    open_session: Callable[[], Session]
    closing: ExitStack

    def compare(self, old: ProfiledBatch, new: ProfiledBatch) -> Comparison | None:
        if not all(each.files and set(self.key) <= dict(each.schema).keys() for each in (old, new)):
            return None
        contents = ((tuple(file.sha256 for file in each.files), each.rows) for each in (old, new))
        question = (self.key, self.numbers, self.texts, *contents)
        if (answer := _remembered.get(question)) is None:
            if len(_remembered) >= _REMEMBERED:
                _remembered.clear()
            answer = _remembered[question] = self._run(old, new)
        return answer

    @cached_property
    def _session(self) -> Session:
        return self.closing.enter_context(self.open_session())

    def _run(self, old: ProfiledBatch, new: ProfiledBatch) -> Comparison:
        columns = [*self.numbers, *self.texts]
        types = dict(old.schema) | dict(new.schema)
        schema = tuple((name, types.get(name, "VARCHAR")) for name in (*self.key, *columns))
        wanted = _SAMPLE_CELLS // len(schema)
        keep = (2**64 - 1) * wanted // max(old.rows, new.rows, wanted)

        def side(seen: ProfiledBatch) -> str:
            key = f"hash({idents(self.key)})"
            return f"""
                SELECT {key} AS k, count(*) OVER (PARTITION BY {key}) AS n,
                       left(concat_ws(', ', {idents(self.key)}), 80) AS who,
                       [{", ".join(as_number(ident(name)) for name in self.numbers)}]::DOUBLE[] AS numbers
                       {"".join(f", {ident(name)} AS v{n}" for n, name in enumerate(self.texts))}
                FROM ({self._session.stack([(file, seen.schema) for file in seen.files], schema)})
                WHERE {key} <= {keep}::UBIGINT"""

        differs = [f"a.numbers[{n + 1}] <> b.numbers[{n + 1}]" for n in range(len(self.numbers))]
        differs += [f"a.v{n} <> b.v{n}" for n in range(len(self.texts))]
        rows = self._session.rows(
            _COMPARE.format(count=len(columns) or 1, differs=", ".join(differs), old=side(old), new=side(new))
        )
        if not rows:
            return Comparison(0, 0, 0, dict.fromkeys(columns, 0.0), {})
        _, entities, kept, matched, _, _ = rows[0]
        found = dict(zip(columns, rows, strict=False))
        changed = {name: (row[4] or 0) / (matched or 1) for name, row in found.items()}
        jumps = {name: Jump(*row[5]) for name, row in found.items() if row[5]}
        return Comparison(entities, entities - kept, matched or 0, changed, jumps)
