"""The files in an Iceberg table's metadata folder, and which of them no reader needs any longer."""

import re
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime

from pyiceberg.table import StaticTable

from lakegate.sinks.exports.iceberg_io import OWN_IO
from lakegate.storage import Storage


def home_of(table: str) -> str:
    return f"exports/iceberg/{table}"


def version_key(home: str, version: int) -> str:
    return f"{home}/metadata/v{version}.metadata.json"


def versions(keys: Iterable[str]) -> list[int]:
    """Return the numbers of the `vN` files, newest first."""
    matches = (re.search(r"/v(\d+)\.metadata\.json$", key) for key in keys)
    return sorted((int(match[1]) for match in matches if match), reverse=True)


def catalog_files(keys: Iterable[str]) -> list[str]:
    """Return the metadata files that a catalog wrote."""
    return [key for key in keys if re.search(r"/\d+-[^/]+\.metadata\.json$", key)]


def outdated_files(storage: Storage, sizes: Mapping[str, int], since: datetime) -> dict[str, int]:
    """Return the versions that were replaced before `since`, and the manifests that only they name."""
    by_home: dict[str, list[str]] = {}
    for key in sizes:
        if key.endswith((".metadata.json", ".avro")):
            by_home.setdefault(key.rpartition("/metadata/")[0], []).append(key)
    outdated: dict[str, int] = {}
    for home, keys in by_home.items():
        needed = {url.rpartition("/")[2] for url in _needed(storage, home, keys, since)}
        outdated |= {key: sizes[key] for key in sorted(keys) if key.rpartition("/")[2] not in needed}
    return outdated


def _needed(storage: Storage, home: str, keys: list[str], since: datetime) -> Iterator[str]:
    tables = [StaticTable.from_metadata(storage.url(key), OWN_IO) for key in catalog_files(keys)]
    for version in versions(keys):
        tables.append(StaticTable.from_metadata(storage.url(version_key(home, version)), OWN_IO))
        if tables[-1].metadata.last_updated_ms <= since.timestamp() * 1000:
            break
    for table in tables:
        yield table.metadata_location
        if table.location() != storage.url(home):  # It has moved, so its manifests cannot be read.
            yield from keys
        elif snapshot := table.current_snapshot():
            yield snapshot.manifest_list
            yield from (manifest.manifest_path for manifest in snapshot.manifests(table.io))
