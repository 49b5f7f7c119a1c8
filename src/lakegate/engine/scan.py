"""The SQL that reads a table's units as its rows."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path

from lakegate.engine.text import ident, idents, literal, same_key, typed_nulls
from lakegate.storage.packs import holds_rows
from lakegate.units import DataFile, Schema, Table, Unit

DELETED = "_lg_deleted"
"""In a `changes` unit: true on a row that only says its key is gone."""

ROW_NUMBER = "file_row_number"
"""DuckDB's, by which a pack's rows are told apart. Files with a column of that name are not packed."""

Fetch = Callable[[DataFile], Path]
Files = Sequence[tuple[DataFile, Schema]]
"""Each with the columns that it has."""
_Range = tuple[int, int, int]
"""A file's first row in its pack, the row after its last, and its position."""


def path_literal(path: Path) -> str:
    """A path as DuckDB's readers take it, which would otherwise treat it as a glob."""
    return literal(re.sub(r"([*?\[])", r"[\1]", str(path)))


def read_parquet(paths: Iterable[Path]) -> str:
    return f"read_parquet([{', '.join(map(path_literal, paths))}], hive_partitioning = false)"


def stack(fetch: Fetch, files: Files, schema: Schema, *extra: str) -> str:
    """The files' rows as `schema`. In `extra` columns, `{position}` is a row's file's index in `files`.

    The catalog knows each file's columns, so DuckDB need not open them all to union them by name.
    """
    selects = []
    position = 0
    for stored, run in groupby(files, key=lambda pair: pair[1]):
        files_alike = [file for file, _ in run]
        types = {name.lower(): kind for name, kind in stored}
        columns = [_conform(name, kind, types.get(name.lower())) for name, kind in schema]
        # A user's column hides DuckDB's.
        for source, index in sources(files_alike, fetch, bool(extra), "file_index" in types):
            extras = [column.replace("{position}", f"({index} + {position})") for column in extra]
            selects.append(f"SELECT {', '.join(columns + extras)} FROM {source}")
        position += len(files_alike)
    return " UNION ALL ".join(selects) or typed_nulls(schema)


def sources(
    files: Sequence[DataFile], fetch: Fetch, is_numbered: bool, hides_index: bool
) -> Iterator[tuple[str, str]]:
    """Yield what to select from for files with the same columns: each pack, and then all other files.

    If `is_numbered`, with each comes the SQL for the index in `files` of a row's file.
    """
    packs: dict[str, DataFile] = {}
    by_pack: dict[str, dict[int, _Range]] = {}
    whole: dict[int, Path] = {}
    for index, file in enumerate(files):
        packed = file.packed
        if packed and packed.length and holds_rows(packed.pack.location):
            packs[packed.pack.location] = packed.pack
            ranges = by_pack.setdefault(packed.pack.location, {})
            if packed.start not in ranges:  # A filter cannot give a row twice.
                ranges[packed.start] = (packed.start, packed.start + packed.length, index)
                continue
        whole[index] = fetch(file)
    for pack, ranges in zip(packs.values(), by_pack.values(), strict=True):
        yield _ranges_of(pack, fetch(pack), sorted(ranges.values()), is_numbered)
    if is_numbered and hides_index and whole:
        numbered = (f"SELECT *, {n} AS _lg_file FROM {read_parquet([path])}" for n, path in whole.items())
        yield f"({' UNION ALL '.join(numbered)})", "_lg_file"
    elif whole:
        index_sql = f"{list(whole)}[file_index::BIGINT + 1]::BIGINT" if by_pack else "file_index::BIGINT"
        yield read_parquet(whole.values()), index_sql


def _ranges_of(pack: DataFile, path: Path, ranges: Sequence[_Range], is_numbered: bool) -> tuple[str, str]:
    """Return what to select from for some of a pack's rows, and the SQL for a row's position."""
    spans: list[list[int]] = []
    for start, end, _ in ranges:
        if spans and spans[-1][1] == start:
            spans[-1][1] = end
        else:
            spans.append([start, end])
    source = read_parquet([path])
    if spans != [[0, pack.rows]]:  # The outer bounds let DuckDB skip row groups.
        source += f" WHERE {ROW_NUMBER} >= {spans[0][0]} AND {ROW_NUMBER} < {spans[-1][1]}"
    if len(spans) > 1:
        source += f" AND {_by_row([(start, f'{ROW_NUMBER} < {end}') for start, end in spans])}"
    positions = [(start, str(position)) for start, _, position in ranges] if is_numbered else [(0, "NULL")]
    return source, f"({_by_row(positions)})::BIGINT"


def _by_row(values: Sequence[tuple[int, str]]) -> str:
    """Return SQL for the last of the values whose first row is not after a row's own, by binary search."""
    if len(values) == 1:
        return values[0][1]
    before, after = values[: len(values) // 2], values[len(values) // 2 :]
    return f"CASE WHEN {ROW_NUMBER} < {after[0][0]} THEN {_by_row(before)} ELSE {_by_row(after)} END"


def scan(table: Table, stacked: Callable[..., str]) -> str:
    """Return a SELECT of the table's rows. `stacked` is `stack`, with a way to fetch files."""
    shape = table.shape
    base = sorted((unit for unit in table.units if unit.kind != "changes"), key=lambda unit: unit.schema)
    rows = stacked(_files(base), shape.schema)
    changes = sorted((unit for unit in table.units if unit.kind == "changes" and unit.file.rows), key=age)
    if not changes:
        return rows
    key = dict.fromkeys([*shape.key, *filter(None, [shape.partition_by])])
    layers = stacked(_files(changes), shape.schema, DELETED, "{position} AS _lg_layer")
    return f"""
        SELECT * FROM ({rows}) old ANTI JOIN ({layers}) new ON {same_key(key, "old", "new")}
        UNION ALL
        SELECT {idents(name for name, _ in shape.schema)} FROM ({layers})
        QUALIFY _lg_layer = max(_lg_layer) OVER (PARTITION BY {idents(key)}) AND NOT {DELETED}"""


def age(unit: Unit) -> float:
    """Sorts units oldest first, and staged ones last."""
    return float("inf") if unit.layer is None else unit.layer


def _files(units: Iterable[Unit]) -> Files:
    return [(unit.file, unit.schema) for unit in units if unit.file.rows]


def _conform(name: str, wanted: str, stored: str | None) -> str:
    if stored == wanted and "INTERVAL" not in wanted:
        return f"{ident(name)} AS {ident(name)}"
    return f"{ident(name) if stored else 'NULL'}::{wanted} AS {ident(name)}"
