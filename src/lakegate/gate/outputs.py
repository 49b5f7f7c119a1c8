"""Writing a gated delivery's files."""

import shutil
from pathlib import Path

from lakegate.checks import BATCH
from lakegate.engine import Session, ident, literal
from lakegate.engine.scan import read_parquet
from lakegate.engine.session import PARQUET_OPTIONS
from lakegate.gate.batch import WAS_CHECKED, TypedRows
from lakegate.gate.typed_rows import REASONS, ROWS
from lakegate.readers import FAULT, Source
from lakegate.storage.files import write_error
from lakegate.units import DataFile, Unit, new_id

_OPEN_FILES = 90
"""The engine splits a partition over several files once it has about 100 open."""


def write_parts(
    batch: TypedRows, partition_by: str | None, dataset: str
) -> tuple[tuple[Unit, ...], tuple[str, ...]]:
    """The accepted rows by partition, and the partitions that any readable record names."""
    session, everything = batch.session, f"SELECT {batch.columns} FROM {BATCH}"
    if partition_by is None:
        return (
            Unit(
                new_id(),
                dataset,
                None,
                "rows",
                session.write(everything, dataset, batch.schema),
                batch.schema,
            ),
        ), ()
    value = f"{ident(partition_by)}::VARCHAR"
    accepted, rows = "count(*)", BATCH
    if batch.has_reasons:
        accepted, rows = f"count(*) FILTER ({REASONS} IS NULL)", f"{ROWS} WHERE {FAULT} IS NULL"
    found = session.rows(f"SELECT {value}, {accepted} FROM {rows} GROUP BY {ident(partition_by)} ORDER BY 1")
    counts = {partition: count for partition, count in found if count}
    if len(counts) > 1:
        files = _write_each(batch, partition_by, list(counts.values()), dataset)
    else:
        files = [session.write(everything, dataset, batch.schema) for _ in counts]
    parts = tuple(
        Unit(new_id(), dataset, partition, "rows", file, batch.schema)
        for partition, file in zip(counts, files, strict=True)
    )
    return parts, tuple(partition for partition, _ in found if partition is not None)


def _write_each(batch: TypedRows, partition_by: str, counts: list[int], dataset: str) -> list[DataFile]:
    """One file for each partition, in the order of their names, from one scan."""
    session, folder, column = batch.session, batch.session.scratch_path(), ident(partition_by)
    numbers = f"""
        SELECT {column} AS _lg_value, row_number() OVER (ORDER BY {column}::VARCHAR) AS _lg_part
        FROM {BATCH} GROUP BY {column}"""
    order = "ORDER BY _lg_part, _line" if len(counts) > _OPEN_FILES else ""
    rows = f"""
        SELECT {batch.columns}, _lg_part FROM {BATCH} JOIN ({numbers})
        ON {column} IS NOT DISTINCT FROM _lg_value {order}"""
    session.rows(f"""
        COPY ({session.for_parquet(rows, batch.schema)})
        TO {literal(str(folder))} ({PARQUET_OPTIONS}, PARTITION_BY (_lg_part))""")
    return [
        _store(session, sorted((folder / f"_lg_part={number}").iterdir()), count, dataset)
        for number, count in enumerate(counts, 1)
    ]


def _store(session: Session, pieces: list[Path], rows: int, dataset: str) -> DataFile:
    if len(pieces) > 1:
        return session.write(f"FROM {read_parquet(pieces)}", dataset)
    location, path = session.storage.reserve(f"data/{dataset}")
    try:
        shutil.move(pieces[0], path)
    except OSError as error:
        raise write_error(str(path), error.strerror or str(error)) from error
    return session.storage.keep(location, rows)


def write_quarantine(batch: TypedRows, source: Source, dataset: str) -> DataFile:
    turned = f"SELECT _line, {REASONS} AS _reasons FROM {ROWS} WHERE {REASONS} IS NOT NULL"
    # The engine cannot estimate a file's rows, and might otherwise hold every record in memory to join them.
    batch.session.rows(f"""
        CREATE TABLE _lg_records AS FROM ({source.records})
        WHERE (_line IN (SELECT _line FROM ({turned}))) IS TRUE""")
    return batch.session.write(f"FROM ({turned}) LEFT JOIN _lg_records USING (_line) ORDER BY _line", dataset)


def write_dropped(batch: TypedRows, dataset: str) -> DataFile | None:
    if not batch.has_dropped:
        return None
    return batch.session.write(
        f"SELECT {batch.columns} FROM {ROWS} WHERE {WAS_CHECKED} ORDER BY _line", dataset
    )
