"""A Delta log beside a table's files. It cannot stand elsewhere: many readers follow no absolute path.

Commits are written here because deltalake can change a schema only by removing every file, and the
protocol forbids adding a path back in the commit that removes it.
"""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

from deltalake import DeltaTable, Schema
from deltalake.exceptions import TableNotFoundError

from lakegate.errors import StorageError
from lakegate.sinks.exports.portable import PortableTable, folder
from lakegate.storage import Storage
from lakegate.storage.buckets import s3_options
from lakegate.units import new_id, utc_now

_CHECKPOINT_EVERY = 50
_NAIVE_TIMES = ["timestampNtz"]


def write_table(storage: Storage, table: PortableTable) -> str:
    """Commit whatever differs from the table's Delta log, and return the table's folder."""
    location = storage.url(folder(table.name))
    if "://" in location and unquote(location) != location:  # deltalake decodes it twice.
        raise StorageError("deltalake cannot read a bucket's folder that has a % and two digits in its name")
    try:
        existing = _open(location)
    except TableNotFoundError:
        existing = None
    now = int(utc_now().timestamp() * 1000)
    if actions := [*_schema_actions(table, existing, now), *_file_actions(table, existing, now)]:
        version = existing.version() + 1 if existing else 0
        about = {"commitInfo": {"timestamp": now, "operation": "WRITE", "engineInfo": "Lakegate"}}
        lines = "".join(f"{json.dumps(action)}\n" for action in (about, *actions))
        entry = f"{folder(table.name)}/_delta_log/{version:020}.json"
        if storage.read_text(entry) is not None:  # The protocol forbids replacing one.
            raise StorageError(f"{storage.url(entry)} exists, but deltalake does not read it")
        storage.write_text(entry, lines)
        if version and version % _CHECKPOINT_EVERY == 0:
            _open(location).create_checkpoint()
    return location


def _open(location: str) -> DeltaTable:
    options = s3_options(os.environ) if location.startswith("s3") else {}
    if options.get("endpoint", "").startswith("http://"):
        options["allow_http"] = "true"
    # As a URL, a folder's `#`, `?` and `%` keep their meaning.
    url = quote(location, safe=":/") if "://" in location else Path(location).as_uri()
    return DeltaTable(url, storage_options=options)


def _schema_actions(table: PortableTable, existing: DeltaTable | None, now: int) -> Iterator[dict[str, Any]]:
    schema = Schema.from_arrow(table.schema).to_json()
    if existing and json.loads(existing.schema().to_json()) == json.loads(schema):
        return
    if '"timestamp_ntz"' in schema:
        features = {"readerFeatures": _NAIVE_TIMES, "writerFeatures": _NAIVE_TIMES}
        yield {"protocol": {"minReaderVersion": 3, "minWriterVersion": 7, **features}}
    elif not existing:
        yield {"protocol": {"minReaderVersion": 1, "minWriterVersion": 2}}
    yield {
        "metaData": {
            "id": existing.metadata().id if existing else new_id(),
            "name": table.name,
            "format": {"provider": "parquet", "options": {}},
            "schemaString": schema,
            "partitionColumns": [],
            "configuration": {},
            "createdTime": now,
        }
    }


def _file_actions(table: PortableTable, existing: DeltaTable | None, now: int) -> Iterator[dict[str, Any]]:
    old = set(existing.get_add_actions().column("path").to_pylist()) if existing else set()
    new = {file.location.removeprefix(f"{folder(table.name)}/"): file for file in table.files}
    for path in sorted(old - new.keys()):
        yield {"remove": {"path": path, "deletionTimestamp": now, "dataChange": True}}
    for path, file in new.items():
        if path not in old:
            facts = {
                "size": file.size,
                "modificationTime": now,
                "stats": json.dumps({"numRecords": file.rows}),
            }
            yield {"add": {"path": path, "partitionValues": {}, "dataChange": True, **facts}}
