"""The files of one table of a load, as one Parquet file of the values that its source gave."""

import gzip
import pickle
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from dlt.common.json import custom_pua_decode_nested, json

from lakegate.dlt.cells import MIXED, MOST_DIGITS, column_of, mixed
from lakegate.dlt.normalizer import AS_SENT
from lakegate.readers.parquet import DELETION_MARK


@dataclass(frozen=True)
class _Piece:
    rows: int
    columns: dict[str, Any]
    """Arrow arrays, by name."""


@dataclass(frozen=True)
class LoadedTable:
    name: str
    files: Sequence[Path]
    columns: Mapping[str, Mapping[str, Any]]
    """dlt's hints for each column, even one that has no type yet."""
    disposition: str

    def write(self, path: Path) -> None:
        """Write the delivery."""
        with TemporaryFile(dir=path.parent) as waiting:
            self._write(path, waiting)

    def _write(self, path: Path, waiting: IO[bytes]) -> None:
        """The pieces wait on disk until all are read, since a column's last value may decide its type."""
        types: dict[str, set[Any]] = {}
        marks: dict[str, str] = {}
        rows = pieces = 0
        for piece in self._pieces():
            pickle.dump(piece, waiting)
            rows, pieces = rows + piece.rows, pieces + 1
            marks.update((DELETION_MARK, name) for name in self._marks_in(piece))
            for name, values in piece.columns.items():
                types.setdefault(name, set()).update([values.type] if values.null_count < piece.rows else [])
        # dlt's schema says which columns the source has, though this load may have no value for some.
        known = [name for name, hints in self.columns.items() if "data_type" in hints and self._is_own(name)]
        names = list(dict.fromkeys([*known, *(name for name in types if types[name])])) or list(types)
        if not names:  # Parquet needs a column.
            path.write_bytes(b"{}\n" * rows)
            return
        schema = pa.schema([(name, _shared_type(types.get(name, set()))) for name in names], marks)
        waiting.seek(0)
        with pq.ParquetWriter(path, schema) as writer:
            for piece in (pickle.load(waiting) for _ in range(pieces)):
                writer.write_table(pa.table([_in_type(piece, field) for field in schema], schema=schema))

    def _marks_in(self, piece: _Piece) -> Iterator[str]:
        """Yield the columns by which dlt would delete some of these rows."""
        for name, values in piece.columns.items():
            if self.disposition == "merge" and self.columns.get(name, {}).get("hard_delete"):
                is_flag = pa.types.is_boolean(values.type)
                if pc.any(values if is_flag else pc.is_valid(values)).as_py():
                    yield name

    def _pieces(self) -> Iterator[_Piece]:
        for path in self.files:
            if path.suffix != ".parquet":
                with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as lines:
                    yield from (self._of_rows(json.loadb(line)) for line in lines)
                continue
            with pq.ParquetFile(path) as file:
                yield from map(
                    self._of_frame, file.iter_batches() if file.metadata.num_rows else [file.read()]
                )

    def _of_frame(self, batch: Any) -> _Piece:
        columns = dict(zip(batch.column_names, map(_readable, batch.columns), strict=True))
        for variant, name in self._variants.items():  # In a load that an earlier release normalized.
            if variant in columns and columns[variant].null_count < batch.num_rows:
                columns[name] = pc.coalesce(*(mixed(columns[part].to_pylist()) for part in (name, variant)))
        return _Piece(batch.num_rows, {name: columns[name] for name in filter(self._is_own, columns)})

    def _of_rows(self, rows: list[dict[str, Any]]) -> _Piece:
        records = [self._as_sent(row) for row in rows]
        names = filter(self._is_own, dict.fromkeys(name for record in records for name in record))
        return _Piece(
            len(rows), {name: column_of([record.get(name) for record in records]) for name in names}
        )

    def _as_sent(self, row: dict[str, Any]) -> dict[str, Any]:
        """Return a row as its source gave it, without the values that dlt was told to discard."""
        kept = {self._variants.get(name, name): value for name, value in row.items()}
        if AS_SENT not in row:
            return dict(custom_pua_decode_nested(kept))
        sent = json.typed_loads(row[AS_SENT])
        return {name: value for name, value in sent.items() if name in kept or value is None}

    @cached_property
    def _variants(self) -> dict[str, str]:
        """The columns to which dlt moves values of another type, each with the column that they are from."""
        variants = (name for name, hints in self.columns.items() if hints.get("variant"))
        return {name: re.sub(r"((▶|__)v_[a-z]+)+$", "", name) for name in variants}

    def _is_own(self, name: str) -> bool:
        return not name.startswith("_dlt_") and name not in self._variants


def _readable(values: Any) -> Any:
    """Return a frame's column in a type that the engine reads exactly, and that Parquet keeps as it is."""
    if pa.types.is_dictionary(values.type):
        values = values.cast(values.type.value_type)
    if pa.types.is_decimal(values.type) and values.type.precision > MOST_DIGITS:
        return column_of(values.to_pylist())
    return values.cast(pa.string()) if pa.types.is_large_string(values.type) else values


def _shared_type(types: set[Any]) -> Any:
    return MIXED if len(types) > 1 else next(iter(types), pa.string())


def _in_type(piece: _Piece, field: Any) -> Any:
    values = piece.columns.get(field.name)
    if values is None or values.null_count == piece.rows:
        return pa.nulls(piece.rows, field.type)
    return values if values.type == field.type else mixed(values.to_pylist())
