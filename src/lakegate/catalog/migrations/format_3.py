"""The step from format 2 to format 3, which only adds tables.

An older release would misread a compacted lake and take in erased records again, so it must refuse this one.
"""

from sqlalchemy import Connection

from lakegate.catalog import schema
from lakegate.catalog.migrations.grants import copy_grants
from lakegate.storage import Storage

NEW_TABLES = (schema.task_results, schema.packed_files, schema.erasures, schema.erased_values, schema.traces)


def upgrade(connection: Connection, storage: Storage) -> None:
    for table in NEW_TABLES:
        table.create(connection)
    if connection.dialect.name == "postgresql":
        copy_grants(connection, NEW_TABLES)
