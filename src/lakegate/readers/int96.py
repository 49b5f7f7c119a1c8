"""The nanoseconds of Parquet's INT96 times, which the engine cuts to microseconds."""

from pathlib import Path
from typing import NamedTuple

from lakegate.engine import Session
from lakegate.engine.scan import path_literal
from lakegate.readers.compression import blaming_file
from lakegate.readers.files import scratch_file


class Nanoseconds(NamedTuple):
    path: Path
    """A Parquet file with a row for each record, and `_lg_ns0` and so on, from 0 to 999."""
    columns: list[int]
    """The indexes of the columns that have any."""


def cut_nanoseconds(session: Session, path: Path) -> Nanoseconds | None:
    """Return what the engine cuts from the file's top-level times, or None if it cuts nothing."""
    leaves = session.rows(f"SELECT name FROM parquet_schema({path_literal(path)}) WHERE type = 'INT96'")
    if not leaves:
        return None
    import pyarrow as pa
    import pyarrow.compute as pc
    import pyarrow.parquet as pq

    cut = set()
    with scratch_file(session) as (side, target), blaming_file("parquet"):
        coarse, fine = (pq.ParquetFile(path, coerce_int96_timestamp_unit=unit) for unit in ("us", "ns"))
        places = {
            field.name: index
            for index, field in enumerate(fine.schema_arrow)
            if (field.name,) in leaves and pa.types.is_timestamp(field.type)
        }
        schema = pa.schema([(f"_lg_ns{index}", pa.int64()) for index in places.values()])
        batches = (file.iter_batches(columns=list(places)) for file in (coarse, fine))
        with pq.ParquetWriter(target, schema) as writer:
            for micros, nanos in zip(*batches, strict=True) if places else ():
                # Beyond the year 2262 both terms overflow, and by the same amount.
                rests = [
                    pc.subtract(nanos[name].cast("int64"), pc.multiply(micros[name].cast("int64"), 1000))
                    for name in places
                ]
                cut |= {
                    index for index, rest in zip(places.values(), rests, strict=True) if pc.max(rest).as_py()
                }
                writer.write_batch(pa.record_batch(rests, schema))
    return Nanoseconds(side, sorted(cut)) if cut else None
