"""ORC files, which are copied to Parquet a stripe at a time."""

from pathlib import Path

from lakegate.engine import Session
from lakegate.readers.compression import blaming_file
from lakegate.readers.files import scratch_file
from lakegate.readers.parquet import read_parquet_file
from lakegate.readers.source import Request, Source
from lakegate.readers.unreadable import Unreadable
from lakegate.units import Quoted
from lakegate.units.wording import FileCode


def read_orc(session: Session, path: Path, request: Request) -> Source:
    import pyarrow as pa
    import pyarrow.orc
    import pyarrow.parquet as pq

    with scratch_file(session) as (copy, target), blaming_file("orc"):
        file, inflated = pyarrow.orc.ORCFile(path), 0
        request.check_width(len(file.schema))
        request.check_growth(
            path.stat().st_size, file.nrows * len(file.schema)
        )  # A cell takes a byte or more.
        try:
            with pq.ParquetWriter(target, file.schema, store_schema=False) as writer:
                for stripe in map(file.read_stripe, range(file.nstripes)):
                    inflated += stripe.nbytes
                    request.check_growth(path.stat().st_size, inflated)
                    writer.write_batch(stripe)
        except (pa.ArrowNotImplementedError, pa.ArrowInvalid) as error:
            raise Unreadable.of(FileCode.VALUE_UNREADABLE, error=Quoted(str(error)[:200])) from error
    return read_parquet_file(session, copy, request, "orc")
