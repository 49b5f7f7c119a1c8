"""The drill's twelve faults, on a CSV file's text. Targets are drawn at random, not picked to be easy."""

import io
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from random import Random
from typing import get_args

import pandas as pd

from benchmarks.detection.feeds import as_csv
from lakegate.project.learn import Fault

FAULTS: tuple[str, ...] = get_args(Fault)


class _NoTargetError(Exception):
    pass


def _read(content: bytes) -> pd.DataFrame:
    return pd.read_csv(io.BytesIO(content), dtype=str, keep_default_na=False, on_bad_lines="skip")


@dataclass
class Corrupter:
    """A sound delivery. Each method named after a fault returns its rows with that fault."""

    content: bytes
    previous: bytes
    stamps: tuple[str, ...]
    random: Random
    target: str = ""
    """What the latest fault was aimed at."""

    def corrupt(self, fault: str) -> bytes | None:
        """Return the delivery with a fault, or None if it has nothing that this fault could change."""
        self.target = ""
        inject: Callable[[], pd.DataFrame] = getattr(self, fault)
        try:
            rows = inject()
        except _NoTargetError:
            return None
        return None if rows.equals(self.rows) else as_csv(rows)

    def late_arrival(self) -> pd.DataFrame:
        return self.rows.drop(self._random_rows(0.2, 0.5))

    def duplicated(self) -> pd.DataFrame:
        return pd.concat([self.rows, self.rows.loc[self._random_rows(0.1, 0.5)]])

    def schema_changed(self) -> pd.DataFrame:
        column = self._pick(self._varying)
        return self.rows.rename(columns={column: f"{column}_value"})

    def unit_changed(self) -> pd.DataFrame:
        column = self._pick(self._numbers)
        return self.rows.assign(**{column: self.rows[column].map(_thousandfold)})

    def missing_partition(self) -> pd.DataFrame:
        texts = [name for name in self._varying if name not in self._numbers]
        column = self._pick(sorted(texts, key=lambda name: self.rows[name].nunique())[:1])
        value = self.random.choice([cell for cell in self.rows[column] if cell])
        self.target += f" = {value}"
        return self.rows[self.rows[column] != value]

    def type_drift(self) -> pd.DataFrame:
        column = self._pick(self._numbers)
        return self.rows.assign(**{column: self.rows[column].map(lambda cell: cell and f"{cell} units")})

    def null_spike(self) -> pd.DataFrame:
        column = self._pick([name for name in self._varying if (self.rows[name] != "").mean() > 0.5])
        rows = self.rows.copy()
        rows.loc[self._random_rows(0.3, 0.6), column] = ""
        return rows

    def constant(self) -> pd.DataFrame:
        column = self._pick(self._varying)
        return self.rows.assign(**{column: self.random.choice([cell for cell in self.rows[column] if cell])})

    def swapped_columns(self) -> pd.DataFrame:
        pairs = combinations(self._varying, 2)
        alike = [
            f"{left}\t{right}" for left, right in pairs if (left in self._numbers) == (right in self._numbers)
        ]
        one, other = self._pick(alike).split("\t")
        return self.rows.assign(**{one: self.rows[other], other: self.rows[one]})

    def stale(self) -> pd.DataFrame:
        rows = _read(self.previous)
        positions = [index * len(self.rows) // len(rows) for index in range(len(rows))]
        return rows.assign(**{name: self.rows[name].iloc[positions].to_numpy() for name in self.stamps})

    def truncated(self) -> pd.DataFrame:
        return self.rows.head(round(len(self.rows) * self.random.uniform(0.3, 0.8)))

    def outlier(self) -> pd.DataFrame:
        column, rows = self._pick(self._numbers), self.rows.copy()
        row = self.random.choice([index for index, cell in rows[column].items() if cell and float(cell)])
        self.target += f" = {rows.loc[row, column]}"
        rows.loc[row, column] = _thousandfold(rows.loc[row, column])
        return rows

    @cached_property
    def rows(self) -> pd.DataFrame:
        return _read(self.content)

    @cached_property
    def _varying(self) -> list[str]:
        names = [name for name in self.rows if name not in self.stamps]
        return [name for name in names if len(set(self.rows[name]) - {""}) > 1]

    @cached_property
    def _numbers(self) -> list[str]:
        filled = {name: self.rows[name][self.rows[name] != ""] for name in self._varying}
        return [name for name, cells in filled.items() if pd.to_numeric(cells, errors="coerce").notna().all()]

    def _pick(self, names: list[str]) -> str:
        if not names:
            raise _NoTargetError
        self.target = self.random.choice(names)
        return self.target

    def _random_rows(self, least: float, most: float) -> list[int]:
        share = self.random.uniform(least, most)
        self.target += f" {share:.0%}"
        return self.random.sample(list(self.rows.index), round(len(self.rows) * share))


def _thousandfold(cell: str) -> str:
    return cell and f"{float(cell) * 1000:.15g}"
