"""Copying every row of one catalog into another, which may be another kind of database."""

import hashlib
from collections.abc import Iterator, Sequence
from typing import Any

from sqlalchemy import Connection, Row, Table, exists, select

from lakegate.catalog import schema
from lakegate.errors import CatalogError

RECEIPT = "receipt "
"""Notes whose names start with this belong to a database's writers, not to the lake in it."""

_TABLES = [table for table in schema.metadata.sorted_tables if table is not schema.lake]
_BATCH = 5_000


def is_empty(connection: Connection) -> bool:
    return not connection.scalar(select(exists().select_from(schema.datasets)))


def is_same(first: Connection, second: Connection) -> bool:
    return all(_summary(first, table) == _summary(second, table) for table in _TABLES)


def copy_rows(source: Connection, target: Connection) -> None:
    """Into a catalog that holds no lake. The rows are read back before the caller commits."""
    for table in _TABLES:
        target.execute(table.delete().where(*_own(table)))
        sent = 0
        for rows in _batches(source, table):
            target.execute(table.insert(), [row._asdict() for row in rows])
            sent += _checksum(rows)
        if _summary(target, table) != sent:
            raise CatalogError(
                f"{table.name} does not read back as it was written, so the copy was not kept."
            )


def _own(table: Table) -> list[Any]:
    return [~table.c.name.startswith(RECEIPT)] if table is schema.notes else []


def _batches(connection: Connection, table: Table) -> Iterator[Sequence[Row[Any]]]:
    query = select(table).where(*_own(table)).execution_options(yield_per=_BATCH)
    return connection.execute(query).partitions()


def _summary(connection: Connection, table: Table) -> int:
    return sum(map(_checksum, _batches(connection, table)))


def _checksum(rows: Sequence[Row[Any]]) -> int:
    """A sum, since two databases need not give their rows in the same order."""
    return sum(int.from_bytes(hashlib.sha256(ascii(tuple(row)).encode()).digest()) for row in rows)
