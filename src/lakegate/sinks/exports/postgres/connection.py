"""One transaction in the team's database. ADBC sends Arrow rows as a binary COPY."""

import os
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

import pyarrow
from adbc_driver_postgresql import dbapi

from lakegate.engine import Session, ident
from lakegate.errors import StorageError, redact
from lakegate.sinks.exports.postgres.columns import Column, Place, definitions_sql, sent_select

_LOCK_NOT_AVAILABLE = "55P03"
_LOCK_SECONDS = 10
_BATCH_ROWS = 65_536
# A server that has vanished must give an error rather than a hang.
_DEFAULTS = {
    "keepalives_idle": "30",
    "keepalives_interval": "10",
    "keepalives_count": "3",
    "fallback_application_name": "lakegate",
}
_SETTINGS = {
    "client_encoding": "utf8",
    "standard_conforming_strings": "on",
    "extra_float_digits": "3",
    "lock_timeout": "60s",
    "idle_in_transaction_session_timeout": "10min",
    # A stream that pauses is no slow query, and a first load may take long.
    "statement_timeout": "0",
}


class DatabaseError(StorageError):
    def __init__(self, message: str, sqlstate: str | None) -> None:
        super().__init__(message)
        self.sqlstate = sqlstate


class Transaction:
    def __init__(self, cursor: Any, url: str) -> None:
        self._cursor = cursor
        self._url = url
        self._temporary_tables = 0

    def run(self, sql: str, *parameters: object) -> None:
        with _translating_errors(self._url):
            self._cursor.execute(sql, parameters or None)

    def rows(self, sql: str, *parameters: object) -> list[tuple[Any, ...]]:
        self.run(sql, *parameters)
        with _translating_errors(self._url):
            return list(self._cursor.fetchall())

    def copy(self, place: Place, columns: Sequence[Column], session: Session, select: str) -> None:
        """Add a query's rows to a table."""
        query = session.connection.sql(sent_select(columns, select))
        with _translating_errors(self._url), query.to_arrow_reader(_BATCH_ROWS) as rows:
            # ADBC holds on to a stream that it fails to send, so it gets one that leaves ours free to close.
            stream = pyarrow.RecordBatchReader.from_batches(rows.schema, rows)
            self._cursor.adbc_ingest(place.name, stream, mode="append", db_schema_name=place.schema)

    def stage(self, columns: Sequence[Column], session: Session, select: str) -> Place:
        """Put a query's rows in a table that ends with the transaction, and return its name."""
        self._temporary_tables += 1
        place = Place("pg_temp", f"lakegate_{self._temporary_tables}")
        self.run(f"CREATE TEMP TABLE {ident(place.name)} ({definitions_sql(columns)}) ON COMMIT DROP")
        self.copy(place, columns, session, select)
        return place

    def lock_out_readers(self, places: Sequence[Place]) -> None:
        """Readers queue behind a lock that is waited for, so it is asked for often and briefly."""
        deadline = time.monotonic() + _LOCK_SECONDS
        self.run("SET LOCAL lock_timeout = '200ms'")
        self.run("SAVEPOINT locking")
        while True:
            try:
                return self.run(f"LOCK TABLE {', '.join(place.sql for place in places)}")
            except DatabaseError as error:
                if error.sqlstate != _LOCK_NOT_AVAILABLE:
                    raise
                self.run("ROLLBACK TO locking")
            if time.monotonic() > deadline:
                raise StorageError(
                    f"The columns of {', '.join(map(str, places))} must change, but a reader's transaction "
                    f"has stayed open for {_LOCK_SECONDS} seconds. pg_stat_activity shows whose it is."
                )
            time.sleep(0.3)


@contextmanager
def transaction(url: str, isolation: str = "READ COMMITTED") -> Iterator[Transaction]:
    """Commit if the block ends well. Nothing outlasts the transaction, so a pooler may stand between."""
    with _translating_errors(url):
        # ADBC's own transactions cannot go back to a savepoint.
        connection = dbapi.connect(_with_defaults(url), autocommit=True)
    with closing(connection), connection.cursor() as cursor:
        opened = Transaction(cursor, url)
        opened.run(f"BEGIN ISOLATION LEVEL {isolation}")
        settings = (f"set_config('{name}', '{value}', true)" for name, value in _SETTINGS.items())
        opened.rows(f"SELECT {', '.join(settings)}")
        yield opened
        opened.run("COMMIT")


def address(url: str) -> str:
    """Return the URL without its user, password and options."""
    parts = urlsplit(url)
    return f"postgresql://{parts.netloc.rpartition('@')[2]}{parts.path}"


def _with_defaults(url: str) -> str:
    base, _, query = url.partition("?")
    defaults = {"connect_timeout": os.environ.get("PGCONNECT_TIMEOUT", "15"), **_DEFAULTS}
    added = (f"{name}={value}" for name, value in defaults.items() if name not in parse_qs(query))
    return f"{base}?{'&'.join(filter(None, [query, *added]))}"


@contextmanager
def _translating_errors(url: str) -> Iterator[None]:
    """The server's details and context can quote a row, so only its message and the column are kept."""
    try:
        yield
    except dbapi.Error as error:
        details = {name: value.decode(errors="replace") for name, value in error.details or ()}
        text = details.get(b"PG_DIAG_MESSAGE_PRIMARY") or re.sub(r"^\w+: (\[libpq\] )?", "", str(error))
        if column := re.search(
            r"^COPY .*?, line \d+, (column [^:\n]*)", details.get(b"PG_DIAG_CONTEXT", ""), re.M
        ):
            text += f" in {column[1]}"
        with suppress(ValueError):
            if password := unquote(urlsplit(url).password or ""):
                text = text.replace(f'"{password}"', '"***"')
        cause = redact(" ".join(text.split()))[:500]
        raise DatabaseError(f"{address(url)}: {cause}", error.sqlstate) from None
