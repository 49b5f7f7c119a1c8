"""The SQL that reads a table's units as its rows."""

import re
from collections.abc import Callable, Iterable, Sequence
from itertools import groupby
from pathlib import Path

from lakegate.engine.text import ident, idents, literal, same_key, typed_nulls
from lakegate.units import DataFile, Schema, Table, Unit

DELETED = "_lg_deleted"
"""In a `changes` unit: true on a row that only says its key is gone."""

Fetch = Callable[[DataFile], Path]


def path_literal(path: Path) -> str:
    """A path as DuckDB's readers take it, which would otherwise treat it as a glob."""
    return literal(re.sub(r"([*?\[])", r"[\1]", str(path)))


def read_parquet(paths: Iterable[Path]) -> str:
    return f"read_parquet([{', '.join(map(path_literal, paths))}], hive_partitioning = false)"


def stack(files: Sequence[tuple[DataFile, Schema]], schema: Schema, fetch: Fetch, *extra: str) -> str:
    """The files' rows as `schema`. In `extra` columns, `{position}` is a row's file's index in `files`.

    The catalog knows each file's columns, so DuckDB need not open them all to union them by name.
    """
    selects = []
    position = 0
    for stored, run in groupby(files, key=lambda pair: pair[1]):
        paths = [fetch(file) for file, _ in run]
        types = {name.lower(): kind for name, kind in stored}
        columns = [_conform(name, kind, types.get(name.lower())) for name, kind in schema]
        source = read_parquet(paths)
        index = "file_index::BIGINT"
        if extra and "file_index" in types:  # A user's column hides DuckDB's.
            numbered = (
                f"SELECT *, {n} AS _lg_file FROM {read_parquet([path])}" for n, path in enumerate(paths)
            )
            source, index = f"({' UNION ALL '.join(numbered)})", "_lg_file"
        columns += [column.replace("{position}", f"({index} + {position})") for column in extra]
        selects.append(f"SELECT {', '.join(columns)} FROM {source}")
        position += len(paths)
    return " UNION ALL ".join(selects) or typed_nulls(schema)


def scan(table: Table, fetch: Fetch) -> str:
    shape = table.shape
    base = sorted((unit for unit in table.units if unit.kind != "changes"), key=lambda unit: unit.schema)
    rows = stack(_files(base), shape.schema, fetch)
    changes = sorted((unit for unit in table.units if unit.kind == "changes" and unit.file.rows), key=age)
    if not changes:
        return rows
    key = dict.fromkeys([*shape.key, *filter(None, [shape.partition_by])])
    layers = stack(_files(changes), shape.schema, fetch, DELETED, "{position} AS _lg_layer")
    return f"""
        SELECT * FROM ({rows}) old ANTI JOIN ({layers}) new ON {same_key(key, "old", "new")}
        UNION ALL
        SELECT {idents(name for name, _ in shape.schema)} FROM ({layers})
        QUALIFY _lg_layer = max(_lg_layer) OVER (PARTITION BY {idents(key)}) AND NOT {DELETED}"""


def age(unit: Unit) -> float:
    """Sorts units oldest first, and staged ones last."""
    return float("inf") if unit.layer is None else unit.layer


def _files(units: Iterable[Unit]) -> list[tuple[DataFile, Schema]]:
    return [(unit.file, unit.schema) for unit in units if unit.file.rows]


def _conform(name: str, wanted: str, stored: str | None) -> str:
    if stored == wanted and "INTERVAL" not in wanted:
        return f"{ident(name)} AS {ident(name)}"
    return f"{ident(name) if stored else 'NULL'}::{wanted} AS {ident(name)}"
