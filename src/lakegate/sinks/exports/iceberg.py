"""Iceberg metadata that names a table's files: in a catalog, and in the layout of a table with none."""

from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from pyiceberg.catalog import Catalog, load_catalog
from pyiceberg.catalog.memory import InMemoryCatalog
from pyiceberg.exceptions import NoSuchTableError
from pyiceberg.io.pyarrow import parquet_file_to_data_file, schema_to_pyarrow
from pyiceberg.manifest import DataFile
from pyiceberg.table import StaticTable, Table, TableProperties, Transaction

from lakegate.errors import StorageError
from lakegate.sinks.exports.iceberg_history import catalog_files, home_of, version_key, versions
from lakegate.sinks.exports.iceberg_io import OWN_IO
from lakegate.sinks.exports.portable import PortableTable
from lakegate.storage import Storage


@contextmanager
def open_catalog(properties: Mapping[str, str] | None, root: Path) -> Iterator[Catalog]:
    """PyIceberg commits only through a catalog. Without one of the user's, this one lasts for one export."""
    if properties is None:
        catalog: Catalog = InMemoryCatalog("lakegate", **OWN_IO)
    else:
        given = {**OWN_IO, **properties}
        if given.get("uri", "").startswith("sqlite:///"):
            given["uri"] = f"sqlite:///{root / given['uri'].removeprefix('sqlite:///')}"
        catalog = load_catalog(given.pop("name", None), **given)
    with closing(catalog):
        yield catalog


def write_table(storage: Storage, catalog: Catalog, table: PortableTable) -> str:
    """Bring the table's metadata up to date, and return the URL of its newest file."""
    home = home_of(table.name)
    version = max(versions(key for key, _ in storage.store.list(f"{home}/metadata")), default=0)
    newest = StaticTable.from_metadata(storage.url(version_key(home, version)), OWN_IO) if version else None
    listed = _listed(catalog, table, storage.url(home), newest)
    with listed.transaction() as transaction:
        _match_columns(transaction, listed, table)
        _match_files(transaction, listed, [storage.url(file.location) for file in table.files])
    # Earlier snapshots would offer recalled rows and deleted files.
    if earlier := [old.snapshot_id for old in listed.snapshots() if old != listed.current_snapshot()]:
        listed.maintenance.expire_snapshots().by_ids(earlier).commit()
    if newest is None or _state_of(newest) != _state_of(listed):
        version += 1
        metadata = listed.metadata.model_copy(update={"metadata_log": []})
        storage.write_text(version_key(home, version), metadata.model_dump_json())
    storage.write_text(f"{home}/metadata/version-hint.text", str(version))
    for key in catalog_files([key for key, _ in storage.store.list(f"{home}/metadata")]):
        if isinstance(catalog, InMemoryCatalog) or storage.url(key) != listed.metadata_location:
            storage.store.delete(key)
    return storage.url(version_key(home, version))


def _listed(catalog: Catalog, table: PortableTable, location: str, newest: Table | None) -> Table:
    """Return the catalog's table, which is first registered or created if it has none."""
    layer, _, name = table.name.partition(".")
    with suppress(NoSuchTableError):
        listed = catalog.load_table((layer, name))
        if listed.location() != location:
            raise StorageError(
                f"the catalog's {table.name} lies in {listed.location()}, not in this lake. "
                "Drop it from the catalog, without purging, or leave it out of `tables`"
            )
        return listed
    catalog.create_namespace_if_not_exists(layer)
    if newest and newest.location() == location:  # A project that has moved starts afresh.
        return catalog.register_table((layer, name), newest.metadata_location)
    properties = {TableProperties.MANIFEST_MERGE_ENABLED: "true"}
    return catalog.create_table((layer, name), table.schema, location, properties=properties)


def _state_of(table: Table) -> object:
    return table.metadata.table_uuid, table.schema().fields, table.metadata.current_snapshot_id


def _match_columns(transaction: Transaction, listed: Table, table: PortableTable) -> None:
    """A column of another type is a new column. The table keeps its UUID, which readers hold on to."""
    wanted = Catalog._convert_schema_if_needed(table.schema)
    old, new = (schema_to_pyarrow(schema, include_field_ids=False) for schema in (listed.schema(), wanted))
    if old != new:
        with transaction.update_schema(allow_incompatible_changes=True) as update:
            for column in (column for column in old if column not in new):
                update.delete_column((column.name,))
            for field, column in zip(wanted.fields, new, strict=True):
                if column not in old:
                    update.add_column((field.name,), field.field_type)
        with transaction.update_schema() as update:
            for name in reversed(new.names):
                update.move_first((name,))
    # The lake's files have no field ids, so readers find their columns by name.
    mapping = transaction.table_metadata.schema().name_mapping
    if transaction.table_metadata.name_mapping() != mapping:
        transaction.set_properties({TableProperties.DEFAULT_NAME_MAPPING: mapping.model_dump_json()})


def _match_files(transaction: Transaction, listed: Table, paths: list[str]) -> None:
    old = {task.file.file_path: task.file for task in listed.scan().plan_files()}
    if gone := old.keys() - set(paths):
        with transaction.update_snapshot().overwrite() as overwrite:
            for path in gone:
                overwrite.delete_data_file(old[path])
    added = [path for path in paths if path not in old]
    if added or gone:  # Even an empty append drops the deleted files' entries, which have their least values.
        with transaction.update_snapshot().merge_append() as append:
            for path in added:
                append.append_data_file(_data_file(transaction, listed, path))


def _data_file(transaction: Transaction, listed: Table, path: str) -> DataFile:
    metadata = transaction.table_metadata
    try:
        return parquet_file_to_data_file(listed.io, metadata, path)
    except (OverflowError, ValueError):  # Bounds pass through Python, whose years run from 1 to 9999.
        unbounded = {**metadata.properties, TableProperties.DEFAULT_WRITE_METRICS_MODE: "counts"}
        return parquet_file_to_data_file(
            listed.io, metadata.model_copy(update={"properties": unbounded}), path
        )
