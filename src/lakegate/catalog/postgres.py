"""The shared catalog: tables in a PostgreSQL schema, and an advisory lock as the writer's lease.

Nothing here outlasts a transaction, so it assumes nothing of a session that a pooler could break.
"""

import os
import threading
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from typing import Any

from sqlalchemy import Connection, NullPool, create_engine, func, select
from sqlalchemy.exc import SQLAlchemyError

from lakegate.errors import CatalogError, missing_extra
from lakegate.storage import Storage

SILENCE_SECONDS = 60.0
"""The server ends a writer's transaction, and so frees its locks, after this long without a word."""

_LOCK_CLASS = 0x4C616B65
_POLL_SECONDS = 0.5
_ENCODINGS = ("UTF8", "SQL_ASCII")  # The second stores any bytes as they come.
_PLACE = """
    SELECT current_setting('server_encoding'), current_schema(),
        (SELECT nspname FROM pg_namespace JOIN pg_class ON relnamespace = pg_namespace.oid
         WHERE pg_class.oid = to_regclass('lakegate'))"""
# A server that has vanished must give an error rather than a hang.
_DEFAULTS = {
    "keepalives_idle": 30,
    "keepalives_interval": 10,
    "keepalives_count": 3,
    "tcp_user_timeout": 60_000,
}


class PostgresDatabase:
    is_remote = True
    # An index entry holds 2,704 bytes, and a path shares it with a feed's name.
    longest_path: int | None = 2_500

    def __init__(self, url: str) -> None:
        """Raises ValueError if the URL is malformed."""
        given = _parse(url)
        place = ":".join(filter(None, [given.get("host"), given.get("port")]))
        self.name = f"postgresql://{place}/{given.get('dbname', '')}"
        options = {"connect_timeout": os.environ.get("PGCONNECT_TIMEOUT", 15), **_DEFAULTS, **given}
        options |= {"fallback_application_name": "lakegate", "client_encoding": "utf8"}
        self._engine = create_engine(
            "postgresql+psycopg://",
            connect_args={**options, "prepare_threshold": None},
            poolclass=NullPool,
            use_native_hstore=False,
        )

    def exists(self) -> bool:
        return True

    @contextmanager
    def transaction(self, writing: bool) -> Iterator[Connection]:
        with self._engine.connect() as connection:
            if writing:
                _begin_writing(connection)
            else:
                # A run keeps its state open, and silent, for as long as its tasks take.
                connection.exec_driver_sql(
                    "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY; "
                    "SET LOCAL idle_in_transaction_session_timeout = 0"
                )
            yield connection
            if writing:
                connection.commit()

    @contextmanager
    def lease(self, on_wait: Callable[[], None]) -> Iterator[None]:
        """Held by an open transaction with a heartbeat, so a frozen holder frees it as a dead one does."""
        for attempt in count():
            # A waiter lets go of its connection, since behind a pooler the holder may need it to commit.
            connection = self._engine.connect()
            try:
                if self._take_lease(connection):
                    with _heartbeat(connection):
                        yield
                    return
            finally:
                with suppress(SQLAlchemyError):  # A lost connection has freed the lease already.
                    connection.close()
            if not attempt:
                on_wait()
            time.sleep(_POLL_SECONDS)

    def address(self, connection: Connection, storage: Storage) -> str:
        """Object ids survive a failover or an upgrade, but not a dump and restore."""
        ids = "SELECT oid, 'lakegate'::regclass::oid FROM pg_database WHERE datname = current_database()"
        return "postgresql:{}/{}".format(*connection.exec_driver_sql(ids).one())

    def holds(self, path: str) -> bool:
        return False

    def back_up(self, label: str) -> None:
        """A server's backups are its administrator's."""

    def drop_backup(self, label: str) -> None:
        """It makes none."""

    def vacuum(self) -> None:
        """A dropped table's files are deleted at once, and autovacuum does the rest."""

    def close(self) -> None:
        self._engine.dispose()

    def _take_lease(self, connection: Connection) -> bool:
        """Return whether the lease was free. Raises CatalogError rather than start a lake without Unicode."""
        _begin_writing(connection)
        encoding, first_schema, lake_schema = connection.exec_driver_sql(_PLACE).one()
        if lake_schema is None and encoding not in _ENCODINGS:
            raise CatalogError(
                f"The catalog {self.name} is encoded in {encoding}, which cannot hold every file's name. "
                "Nothing was written. Set `catalog:` to a database made with "
                "`CREATE DATABASE name ENCODING 'UTF8' TEMPLATE template0`."
            )
        # Roles can reach one lake by different search paths. Earlier releases lock only the first schema.
        keys = {zlib.crc32(schema.encode()) >> 1 for schema in (first_schema, lake_schema) if schema}
        locks = (select(func.pg_try_advisory_xact_lock(_LOCK_CLASS, key)) for key in sorted(keys))
        return all(map(connection.scalar, locks))


def _parse(url: str) -> dict[str, Any]:
    try:
        import psycopg
    except ImportError:
        raise missing_extra("postgres", "A PostgreSQL catalog") from None
    # The parser's own message quotes the URL, and a stray @ or / would pass a password off as a host.
    with suppress(psycopg.Error, ValueError):
        given = psycopg.conninfo.conninfo_to_dict(url)
        if not any("@" in str(given.get(part, "")) for part in ("host", "port", "dbname")):
            return given
    raise ValueError(
        "must look like postgresql://user:password@host:port/database, "
        "with any @, / or % in the password percent-encoded"
    )


def _begin_writing(connection: Connection) -> None:
    """Whatever the server's defaults: each statement sees the latest state, and a commit is durable."""
    connection.exec_driver_sql(
        "SET TRANSACTION ISOLATION LEVEL READ COMMITTED; "
        f"SET LOCAL idle_in_transaction_session_timeout = {int(SILENCE_SECONDS * 1000)}; "
        "SELECT set_config('synchronous_commit', 'on', true) "
        "WHERE current_setting('synchronous_commit') = 'off'"
    )


@contextmanager
def _heartbeat(connection: Connection) -> Iterator[None]:
    done = threading.Event()

    def beat() -> None:
        # If the lease is lost, the writer's fence decides whether it may still commit.
        with suppress(SQLAlchemyError):
            while not done.wait(SILENCE_SECONDS / 6):
                connection.exec_driver_sql("SELECT 1")

    heart = threading.Thread(target=beat, name="lakegate-lease", daemon=True)
    heart.start()
    try:
        yield
    finally:
        done.set()
        heart.join()
