"""Copying every row of one catalog into another, which may be another kind of database."""

import hashlib
from collections.abc import Iterator, Sequence
from typing import Any

from sqlalchemy import Connection, Row, Table, exists, select

from lakegate.catalog import schema
from lakegate.errors import CatalogError

# A catalog's id and receipts are its own, and a folder's stamp holds only in one storage.
_OWN = (schema.lake, schema.receipts, schema.folders)
_TABLES = [table for table in schema.metadata.sorted_tables if table not in _OWN]
_CHUNK = 5_000


def is_empty(connection: Connection) -> bool:
    return not connection.scalar(select(exists().select_from(schema.datasets)))


def is_same(first: Connection, second: Connection) -> bool:
    return all(_summary(first, table) == _summary(second, table) for table in _TABLES)


def copy(source: Connection, target: Connection) -> None:
    """Into a catalog that holds no lake. The rows are read back before the caller commits."""
    for table in _TABLES:
        target.execute(table.delete())
        sent = 0
        for rows in _chunks(source, table):
            target.execute(table.insert(), [row._asdict() for row in rows])
            sent += _checksum(rows)
        if _summary(target, table) != sent:
            raise CatalogError(
                f"{table.name} does not read back as it was written, so the copy was not kept."
            )


def _chunks(connection: Connection, table: Table) -> Iterator[Sequence[Row[Any]]]:
    query = select(table).execution_options(yield_per=_CHUNK)
    return connection.execute(query).partitions()


def _summary(connection: Connection, table: Table) -> int:
    return sum(map(_checksum, _chunks(connection, table)))


def _checksum(rows: Sequence[Row[Any]]) -> int:
    """A sum, since two databases need not give their rows in the same order."""
    return sum(int.from_bytes(hashlib.sha256(ascii(tuple(row)).encode()).digest()) for row in rows)
