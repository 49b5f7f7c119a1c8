"""Faults in a CSV file's text. Targets are drawn at random, not picked to be easy."""

import io
import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from random import Random

import pandas as pd

from benchmarks.detection.feeds import Replay, as_csv

OF_ROWS = (
    *("zone_shifted", "day_month_swapped", "misaligned", "precision_lost", "case_changed"),
    *("separator_changed", "stale", "sign_flipped", "placeholder", "leading_zeros_lost", "null_spike"),
    *("unit_changed", "duplicated", "late_arrival", "swapped_columns", "truncated", "constant"),
)
"""Each harms a share of the rows, and leaves every value valid for its type."""
OF_FILES = ("schema_changed", "missing_partition", "type_drift", "cut_short", "outlier")

_DATE = re.compile(r"(\d{4})-(\d\d)-(\d\d)(?:[T ](\d\d):\d\d.*)?")


class _NoTargetError(Exception):
    pass


def _read(content: bytes) -> pd.DataFrame:
    return pd.read_csv(io.BytesIO(content), dtype=str, keep_default_na=False, on_bad_lines="skip")


@dataclass
class Corrupter:
    """A sound delivery. Each method named after a fault returns its rows with that fault."""

    replay: Replay
    name: str
    previous: str
    random: Random
    share: float = 1
    target: str = ""
    """What the latest fault was aimed at."""

    def corrupt(self, fault: str, share: float) -> bytes | None:
        """Return the delivery with a fault, or None if it has nothing that this fault could change."""
        self.share, self.target = share, ""
        inject: Callable[[], pd.DataFrame] = getattr(self, fault)
        try:
            rows = inject()
        except _NoTargetError:
            return None
        return None if rows.equals(self.rows) else as_csv(rows)

    def zone_shifted(self) -> pd.DataFrame:
        hours = self.random.choice([-8, -5, -2, 1, 2, 5, 9])

        def shifted(cell: str) -> str:
            if not _DATE.fullmatch(cell)[4]:
                return cell
            return f"{pd.Timestamp(cell[:13]) + pd.Timedelta(hours=hours):%Y-%m-%dT%H}{cell[13:]}"

        return self._rewriting(self._times, shifted, f"{hours:+}")

    def day_month_swapped(self) -> pd.DataFrame:
        def swapped(cell: str) -> str:
            return f"{cell[:5]}{cell[8:10]}-{cell[5:7]}{cell[10:]}" if int(cell[8:10]) <= 12 else cell

        return self._rewriting(self._times, swapped)

    def misaligned(self) -> pd.DataFrame:
        column, rows, chosen = self._pick(self._varying), self.rows.copy(), self._chosen(least=2)
        rows.loc[chosen, column] = rows.loc[chosen[1:] + chosen[:1], column].to_numpy()
        return rows

    def precision_lost(self) -> pd.DataFrame:
        def rounded(cell: str) -> str:
            if not float(cell).is_integer():
                return str(round(float(cell), 1 if abs(float(cell)) < 1 else None))
            return cell

        return self._rewriting(self._numbers, rounded)

    def case_changed(self) -> pd.DataFrame:
        change = self.random.choice([str.upper, str.lower, str.title])
        return self._rewriting(self._texts, change, change.__name__)

    def separator_changed(self) -> pd.DataFrame:
        new = self.random.choice(["_", "-", " ", ""])
        return self._rewriting(self._texts, lambda cell: re.sub(r"[-_ /]", new, cell), repr(new))

    def stale(self) -> pd.DataFrame:
        """The same entity's earlier values or, among events, those from the same position."""
        old, rows, key = _read(self.replay.deliveries[self.previous]), self.rows.copy(), self.replay.entity
        key = [name for name in key if name in old and name in rows]
        names = [name for name in rows if name in old and name not in (*self.replay.stamps, *key)]
        if key:
            old = rows[key].merge(old.drop_duplicates(key), how="left", on=key).dropna()
        chosen = [index for index in self._chosen() if index in old.index]
        rows.loc[chosen, names] = old.loc[chosen, names]
        return rows

    def sign_flipped(self) -> pd.DataFrame:
        def flipped(cell: str) -> str:
            return cell[1:] if cell.startswith("-") else f"-{cell}" if float(cell) else cell

        return self._rewriting(self._numbers, flipped)

    def placeholder(self) -> pd.DataFrame:
        column = self._pick([*self._numbers, *self._texts, *self._times])
        if column in self._times:
            return self._rewriting([column], lambda cell: f"1970-01-01{cell[10:]}")
        choices = ["-999", "9999", "-1", "0"] if column in self._numbers else ["unknown", "TBD", "?", "xxx"]
        value = self.random.choice(choices)
        return self._rewriting([column], lambda _: value, value)

    def leading_zeros_lost(self) -> pd.DataFrame:
        return self._rewriting(self._texts, lambda cell: re.sub(r"(?<!\d)0+(?=\d)", "", cell))

    def null_spike(self) -> pd.DataFrame:
        return self._rewriting(self._varying, lambda _: "")

    def unit_changed(self) -> pd.DataFrame:
        column, factor = self._pick(self._numbers), self.random.choice([1000, 100, 0.001, 2.20462, 0.3048])
        is_whole = not self.rows[column].str.contains(".", regex=False).any()

        def scaled(cell: str) -> str:
            return str(round(float(cell) * factor)) if is_whole else f"{float(cell) * factor:.12g}"

        return self._rewriting([column], scaled, f"x{factor}")

    def duplicated(self) -> pd.DataFrame:
        return pd.concat([self.rows, self.rows.loc[self._chosen()]])

    def late_arrival(self) -> pd.DataFrame:
        if self.share == 1:
            raise _NoTargetError
        return self.rows.drop(self._chosen())

    def swapped_columns(self) -> pd.DataFrame:
        types = {name: (self.replay.type_of(name), name in self._numbers) for name in self._varying}
        alike = [f"{left}\t{right}" for left, right in combinations(types, 2) if types[left] == types[right]]
        pair, rows, chosen = self._pick(alike).split("\t"), self.rows.copy(), self._chosen()
        rows.loc[chosen, pair] = rows.loc[chosen, pair[::-1]].to_numpy()
        return rows

    def truncated(self) -> pd.DataFrame:
        return self._rewriting(self._texts, lambda cell: cell[: max(math.ceil(len(cell) / 2), 3)].strip())

    def constant(self) -> pd.DataFrame:
        column = self._pick(self._varying)
        value = self.random.choice([cell for cell in self.rows[column] if cell])
        return self._rewriting([column], lambda _: value)

    def schema_changed(self) -> pd.DataFrame:
        column = self._pick(self._varying)
        return self.rows.rename(columns={column: f"{column}_value"})

    def missing_partition(self) -> pd.DataFrame:
        texts = [name for name in self._varying if name in self._texts]
        column = self._pick(sorted(texts, key=lambda name: self.rows[name].nunique())[:1])
        value = self.random.choice([cell for cell in self.rows[column] if cell])
        self.target += f" = {value}"
        return self.rows[self.rows[column] != value]

    def type_drift(self) -> pd.DataFrame:
        return self._rewriting(self._numbers, lambda cell: f"{cell} units")

    def cut_short(self) -> pd.DataFrame:
        return self.rows.head(round(len(self.rows) * self.random.uniform(0.3, 0.8)))

    def outlier(self) -> pd.DataFrame:
        column, rows = self._pick(self._numbers), self.rows.copy()
        row = self.random.choice([index for index, cell in rows[column].items() if cell and float(cell)])
        self.target += f" = {rows.loc[row, column]}"
        rows.loc[row, column] = f"{float(rows.loc[row, column]) * 1000:.15g}"
        return rows

    @cached_property
    def rows(self) -> pd.DataFrame:
        return _read(self.replay.deliveries[self.name])

    @cached_property
    def _filled(self) -> dict[str, pd.Series]:
        cells = {name: self.rows[name][self.rows[name] != ""] for name in self.rows}
        return {name: filled for name, filled in cells.items() if len(filled) > len(self.rows) / 2}

    @cached_property
    def _varying(self) -> list[str]:
        names = [name for name in self._filled if name not in self.replay.stamps]
        return [name for name in names if self._filled[name].nunique() > 1]

    @cached_property
    def _numbers(self) -> list[str]:
        names = [name for name in self._varying if self.replay.type_of(name) != "text"]
        return [name for name in names if pd.to_numeric(self._filled[name], errors="coerce").notna().all()]

    @cached_property
    def _times(self) -> list[str]:
        return [name for name, cells in self._filled.items() if cells.str.fullmatch(_DATE).all()]

    @cached_property
    def _texts(self) -> list[str]:
        return [name for name in self._varying if name not in (*self._numbers, *self._times)]

    def _pick(self, names: list[str]) -> str:
        if not names:
            raise _NoTargetError
        self.target = self.random.choice(names)
        return self.target

    def _chosen(self, least: int = 1) -> list[int]:
        count = max(round(len(self.rows) * self.share), min(least, len(self.rows)))
        return sorted(self.random.sample(list(self.rows.index), count))

    def _rewriting(self, columns: list[str], change: Callable[[str], str], detail: str = "") -> pd.DataFrame:
        """Change the chosen rows' cells, in one of the columns where a quarter of all cells would differ."""
        for column in self.random.sample(columns, len(columns)):
            cells = self._filled[column]
            changed = cells.map({cell: change(cell) for cell in cells.unique()})
            if (changed != cells).mean() >= 0.25:
                rows, chosen = self.rows.copy(), changed.index.intersection(self._chosen())
                rows.loc[chosen, column], self.target = changed[chosen], f"{column} {detail}".strip()
                return rows
        raise _NoTargetError
