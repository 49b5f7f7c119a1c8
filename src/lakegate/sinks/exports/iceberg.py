"""Iceberg metadata that names a table's files, laid out as a table with no catalog: `vN` files and a hint."""

import re
from contextlib import closing

from pyiceberg.catalog.memory import InMemoryCatalog
from pyiceberg.table import Table

from lakegate.sinks.exports.iceberg_io import StoreIO
from lakegate.sinks.exports.portable import PortableTable
from lakegate.storage import Storage
from lakegate.units import digest

_NAME = ("lake", "table")
_OWN_IO = {"py-io-impl": f"{StoreIO.__module__}.{StoreIO.__name__}"}
_LAYOUT = "lakegate.layout"
"""A table property: the fingerprint of the columns and the place that the metadata was written for."""


def write_table(storage: Storage, table: PortableTable) -> str:
    """Bring the table's metadata up to date, and return the URL of its newest file."""
    home = f"exports/iceberg/{table.name}"
    keys = [key for key, _ in storage.store.list(f"{home}/metadata")]
    matches = (re.search(r"/v(\d+)\.metadata\.json$", key) for key in keys)
    version = max((int(match[1]) for match in matches if match), default=0)
    layout = digest(str(table.schema), storage.url(home))
    # PyIceberg commits only through a catalog; this one lasts for one commit.
    with closing(InMemoryCatalog("lakegate", warehouse=storage.url(home), **_OWN_IO)) as catalog:
        catalog.create_namespace(_NAME[0])
        existing = catalog.register_table(_NAME, storage.url(_key(home, version))) if version else None
        if existing and existing.properties.get(_LAYOUT) != layout:
            catalog.drop_table(_NAME)
            existing = None
        properties = {_LAYOUT: layout, "commit.manifest-merge.enabled": "true"}
        staged = existing or catalog.create_table(
            _NAME, table.schema, storage.url(home), properties=properties
        )
        if _point_at(staged, [storage.url(file.location) for file in table.files]) or not existing:
            version += 1
            storage.write_text(_key(home, version), _without_history(staged))
    storage.write_text(f"{home}/metadata/version-hint.text", str(version))
    for key, _ in list(storage.store.list(f"{home}/metadata")):
        if re.search(r"/\d+-[^/]+\.metadata\.json$", key):  # The passing catalog's own.
            storage.store.delete(key)
    return storage.url(_key(home, version))


def _key(home: str, version: int) -> str:
    return f"{home}/metadata/v{version}.metadata.json"


def _point_at(table: Table, paths: list[str]) -> bool:
    """Make these the table's files, and return whether anything had to change."""
    old = {task.file.file_path: task.file for task in table.scan().plan_files()}
    gone, added = old.keys() - set(paths), [path for path in paths if path not in old]
    if not (gone or added):
        return False
    with table.transaction() as transaction:
        if gone:
            with transaction.update_snapshot().overwrite() as overwrite:
                for path in gone:
                    overwrite.delete_data_file(old[path])
        if added:
            transaction.add_files(added, check_duplicate_files=False)
    return True


def _without_history(table: Table) -> str:
    """Return the metadata with one snapshot. Earlier ones would offer recalled rows and deleted files."""
    metadata = table.metadata
    current = [snapshot for snapshot in metadata.snapshots if snapshot == metadata.current_snapshot()]
    kept = {"snapshots": current, "snapshot_log": metadata.snapshot_log[-1:], "metadata_log": []}
    return metadata.model_copy(update=kept).model_dump_json()
