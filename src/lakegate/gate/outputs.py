"""Writing a gated batch's files."""

import shutil
from pathlib import Path

from lakegate.checks import BATCH
from lakegate.engine import Session, ident, literal
from lakegate.engine.scan import read_parquet
from lakegate.engine.session import PARQUET_OPTIONS
from lakegate.gate.files import Files
from lakegate.gate.masked_fields import with_hidden_cells
from lakegate.gate.typed_rows import QUARANTINED, REASONS, ROWS, WAS_CHECKED, TypedRows
from lakegate.readers import FAULT
from lakegate.storage.files import write_error
from lakegate.units import DataFile, Unit, new_id
from lakegate.units.hidden import HIDDEN

_RECORDS = "_lg_records"
_FEW_RECORDS = 10_000
"""Up to this many are quicker picked out of a large file than found by the engine."""
_OPEN_FILES = 90
"""The engine splits a partition over several files once it has about 100 open."""


def write_units(
    rows: TypedRows, partition_by: str | None, dataset: str
) -> tuple[tuple[Unit, ...], tuple[str, ...]]:
    """Write the accepted rows by partition. Return their units, and every partition that a record names."""
    session, schema = rows.session, rows.stored_schema
    everything = rows.masked(f"SELECT {rows.columns} FROM {rows.of(BATCH)}")
    if partition_by is None:
        file = session.write(everything, dataset, schema)
        return (Unit(new_id(), dataset, None, "rows", file, schema),), ()
    value = f"{ident(partition_by)}::VARCHAR"
    accepted, records = "count(*)", rows.of(BATCH)
    if rows.quarantined:
        accepted, records = f"count(*) FILTER ({REASONS} IS NULL)", f"{rows.of(ROWS)} WHERE {FAULT} IS NULL"
        if rows.masks and dict(schema)[partition_by] == "VARCHAR":  # The catalog keeps partitions' names.
            records += f" AND {_may_have_slipped(rows)} IS NOT TRUE"
    partitions = session.rows(
        f"SELECT {value}, {accepted} FROM {records} GROUP BY {ident(partition_by)} ORDER BY 1"
    )
    counts = {partition: count for partition, count in partitions if count}
    if len(counts) > 1:
        files = _write_partitions(rows, partition_by, list(counts.values()), dataset)
    else:
        files = [session.write(everything, dataset, schema) for _ in counts]
    units = tuple(
        Unit(new_id(), dataset, partition, "rows", file, schema)
        for partition, file in zip(counts, files, strict=True)
    )
    return units, tuple(partition for partition, _ in partitions if partition is not None)


def _write_partitions(rows: TypedRows, partition_by: str, counts: list[int], dataset: str) -> list[DataFile]:
    """Write one file for each partition, in the order of their names, from one scan."""
    session, folder, column = rows.session, rows.session.scratch_path(), ident(partition_by)
    numbers = f"""
        SELECT {column} AS _lg_value, row_number() OVER (ORDER BY {column}::VARCHAR) AS _lg_part
        FROM {rows.of(BATCH)} GROUP BY {column}"""
    order = "ORDER BY _lg_part, _line" if len(counts) > _OPEN_FILES else ""
    numbered = f"""
        SELECT {rows.columns}, _lg_part FROM {rows.of(BATCH)} JOIN ({numbers})
        ON {column} IS NOT DISTINCT FROM _lg_value {order}"""
    session.rows(f"""
        COPY ({session.for_parquet(rows.masked(numbered), rows.stored_schema)})
        TO {literal(str(folder))} ({PARQUET_OPTIONS}, PARTITION_BY (_lg_part))""")
    return [
        _store(session, sorted((folder / f"_lg_part={number}").iterdir()), count, dataset)
        for number, count in enumerate(counts, 1)
    ]


def _store(session: Session, pieces: list[Path], row_count: int, dataset: str) -> DataFile:
    if len(pieces) > 1:
        return session.write(f"FROM {read_parquet(pieces)}", dataset)
    location, path = session.storage.reserve(f"data/{dataset}")
    try:
        shutil.move(pieces[0], path)
    except OSError as error:
        raise write_error(str(path), error.strerror or str(error)) from error
    return session.storage.keep(location, row_count)


def fetch_quarantined(rows: TypedRows, files: Files) -> None:
    """Read the batch's quarantined records again, as sent but for masks, for `quarantined_records`."""
    if not rows.quarantined:
        return
    session = rows.session
    session.rows(f"CREATE TABLE {_RECORDS} (_line BIGINT, _record VARCHAR)")
    for file in files.found_in(session, QUARANTINED):
        lines = f"SELECT _line FROM {QUARANTINED} WHERE {Files([file]).condition}"
        source = with_hidden_cells(file.source, file.mapping.masked) if rows.masks else file.source
        records = source.records
        if source.shortcuts and rows.quarantined <= _FEW_RECORDS:
            wanted = sorted(line for (line,) in session.rows(lines))
            records = source.shortcuts.records_at(session, wanted)
        # The engine cannot estimate a file's rows, and might otherwise hold them all in memory to join them.
        session.rows(f"INSERT INTO {_RECORDS} FROM ({records}) WHERE (_line IN ({lines})) IS TRUE")
    if rows.masks:
        lines = f"SELECT _line FROM {QUARANTINED} WHERE {_may_have_slipped(rows)}"
        session.rows(f"UPDATE {_RECORDS} SET _record = '{HIDDEN}' WHERE _line IN ({lines})")


def _may_have_slipped(rows: TypedRows) -> str:
    """Return SQL for whether a record's masked cell is at fault, so that its value may be in another cell."""
    return rows.reasons.any_of(REASONS, lambda reason: bool(rows.masks.on(reason.column)))


def quarantined_records(rows: TypedRows, condition: str = "true") -> str:
    """Return a SELECT of quarantined records as they were sent, each with its line and reasons in words."""
    reasons = f"SELECT _line, {rows.reasons.worded(REASONS)} AS _reasons FROM {rows.of(QUARANTINED)}"
    return f"FROM ({reasons} WHERE {condition}) LEFT JOIN {rows.of(_RECORDS)} USING (_line) ORDER BY _line"


def write_quarantine(rows: TypedRows, files: Files, dataset: str) -> DataFile | None:
    if not rows.quarantined:
        return None
    return rows.session.write(files.with_true_lines(quarantined_records(rows)), dataset)


def write_dropped(rows: TypedRows, dataset: str) -> DataFile | None:
    """Write the typed rows that were quarantined after the batch checks saw them."""
    if not rows.dropped:
        return None
    dropped = f"SELECT {rows.columns} FROM {rows.of(QUARANTINED)} WHERE {WAS_CHECKED} ORDER BY _line"
    return rows.session.write(rows.masked(dropped), dataset)
