"""Avro container files, which are copied to Parquet a few blocks at a time."""

import json
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from lakegate.engine import Session
from lakegate.readers.compression import blaming_file
from lakegate.readers.files import scratch_file
from lakegate.readers.parquet import read_parquet_file
from lakegate.readers.source import Request, Source
from lakegate.readers.unreadable import Unreadable
from lakegate.units import Quoted
from lakegate.units.wording import FileCode

_GROUP_SIZE = 4 << 20
"""About how many of the file's bytes, decompressed, are in memory as records."""
_PRIMITIVES = {
    "boolean": "bool",
    "int": "int64",
    "long": "int64",
    "float": "float32",
    "double": "float64",
    "string": "string",
    "enum": "string",
    "bytes": "binary",
    "fixed": "binary",
}
_TIME_UNITS = {"millis": "us", "micros": "us", "nanos": "ns"}
_MOST_DIGITS = 38

Record = dict[str, Any]


class _Column(NamedTuple):
    name: str
    arrow_type: Any
    as_text: Callable[[Any], str] | None = None

    def values(self, records: list[Record]) -> list[Any]:
        values = [record[self.name] for record in records]
        return (
            [None if value is None else self.as_text(value) for value in values] if self.as_text else values
        )


def read_avro(session: Session, path: Path, request: Request) -> Source:
    import fastavro
    import pyarrow as pa
    import pyarrow.parquet as pq

    with path.open("rb") as stream, scratch_file(session) as (copy, target), blaming_file("avro"):
        blocks, named = fastavro.block_reader(stream), dict[str, Any]()
        record = fastavro.parse_schema(json.loads(blocks.metadata["avro.schema"]), named)
        if not (isinstance(record, dict) and record.get("fields")):
            raise Unreadable.of(FileCode.AVRO_WITHOUT_FIELDS)
        request.check_width(len(record["fields"]))
        columns = [_column(field["name"], field["type"], named) for field in record["fields"]]
        schema = pa.schema([(column.name, column.arrow_type) for column in columns])
        with pq.ParquetWriter(target, schema) as writer:
            for records in _groups(blocks, path.stat().st_size, request):
                arrays = [pa.array(column.values(records), column.arrow_type) for column in columns]
                writer.write_batch(pa.record_batch(arrays, schema))
    return read_parquet_file(session, copy, request, "avro")


def _groups(blocks: Any, sent: int, request: Request) -> Iterator[list[Record]]:
    records: list[Record] = []
    inflated = yielded = 0
    for block in blocks:
        size = block.bytes_.getbuffer().nbytes
        inflated += size + 64 * max(block.num_records - size, 0)  # A record of nulls takes no bytes.
        request.check_growth(sent, inflated)
        if size > request.limits.record_size * max(block.num_records, 1):
            raise Unreadable.of(FileCode.RECORD_TOO_LONG, limit=request.limits.record_size)
        try:
            records += block
        except OverflowError as error:  # A date or a time beyond the year 9999.
            raise Unreadable.of(FileCode.VALUE_UNREADABLE, error=Quoted(error)) from error
        if inflated - yielded > _GROUP_SIZE:
            yield records
            records, yielded = [], inflated
    yield records


def _column(name: str, avro_type: Any, named: Mapping[str, Any]) -> _Column:
    import pyarrow as pa

    branches = [one for one in (avro_type if isinstance(avro_type, list) else [avro_type]) if one != "null"]
    if len(branches) != 1:
        return _Column(name, pa.string(), _as_text)
    [only] = branches
    definition = named.get(only, {"type": only}) if isinstance(only, str) else only
    logical = definition.get("logicalType", "")
    if logical == "date":
        return _Column(name, pa.date32())
    if logical == "decimal" and definition["precision"] <= _MOST_DIGITS:
        return _Column(name, pa.decimal128(definition["precision"], definition.get("scale", 0)))
    if "timestamp-" in logical and (unit := _TIME_UNITS.get(logical.rpartition("-")[2])):
        return _Column(name, pa.timestamp(unit, None if logical.startswith("local") else "UTC"))
    if logical in ("decimal", "uuid", "time-millis", "time-micros"):
        return _Column(name, pa.string(), _as_text)
    if definition["type"] in _PRIMITIVES:
        return _Column(name, pa.type_for_alias(_PRIMITIVES[definition["type"]]))
    return _Column(name, pa.json_(), _as_json)


def _as_text(value: object) -> str:
    if isinstance(value, dict | list | bool):
        return _as_json(value)
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)


def _as_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=_as_text)
