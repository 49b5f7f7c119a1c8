"""The embedded catalog: one SQLite file, and a second whose lock is the writer's lease."""

import os
import re
import sqlite3
import stat
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from sqlalchemy import Connection, Engine, NullPool, create_engine
from sqlalchemy.exc import OperationalError

from lakegate.storage import Storage
from lakegate.storage.syncs import make_folder, replacing, sync_folder

_BUSY_SECONDS = 60
_SETTLE_SECONDS = 1.0


class SqliteDatabase:
    is_remote = False
    longest_path: int | None = None

    def __init__(self, path: Path | None) -> None:
        """Without a path, each connection is a new empty database."""
        self._path = path
        self.name = str(path)
        self._engine: Engine = create_engine("sqlite://", creator=self._connect, poolclass=NullPool)

    def exists(self) -> bool:
        return self._path is not None and self._path.exists()

    @contextmanager
    def transaction(self, writing: bool) -> Iterator[Connection]:
        try:
            with self._engine.connect() as connection:
                (_begin_writing if writing else _begin_reading)(connection)
                yield connection
                connection.commit()
        finally:
            self._leave_log_files()

    @contextmanager
    def lease(self, on_wait: Callable[[], None]) -> Iterator[None]:
        from filelock import FileLock, Timeout

        make_folder(Path(self.name).parent)
        lock = FileLock(f"{self._path}.lock")
        try:
            lock.acquire(blocking=False)
        except Timeout:
            on_wait()
            lock.acquire()
        try:
            yield
        finally:
            lock.release()

    def address(self, connection: Connection, storage: Storage) -> str:
        """Relative to the storage where it can be, so that the two can move together."""
        path = os.path.realpath(self.name)
        with suppress(ValueError):  # On Windows they may be on different drives.
            return os.path.relpath(path, os.path.realpath(storage.url(""))) if storage.is_on_disk else path
        return path

    def holds(self, path: str) -> bool:
        ending = r"(-wal|-shm|-journal|\.lock|\.lease|\.format-\d+)?"
        return bool(re.fullmatch(re.escape(os.path.realpath(self.name)) + ending, os.path.realpath(path)))

    def back_up(self, label: str) -> None:
        with replacing(Path(f"{self._path}.{label}")) as draft, closing(self._connect()) as source:
            draft.touch(stat.S_IMODE(os.stat(self.name).st_mode))  # No easier to read than the catalog.
            with closing(sqlite3.connect(draft)) as backup:
                backup.execute("PRAGMA journal_mode = OFF")
                source.backup(backup)

    def drop_backup(self, label: str) -> None:
        Path(f"{self._path}.{label}").unlink(missing_ok=True)
        sync_folder(Path(self.name).parent)

    def vacuum(self) -> None:
        with closing(self._connect()) as connection:
            connection.executescript("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")
        self._leave_log_files()

    def close(self) -> None:
        self._engine.dispose()

    def _connect(self) -> sqlite3.Connection:
        return sqlite3.connect(self._path or ":memory:", timeout=_BUSY_SECONDS, isolation_level=None)

    def _leave_log_files(self) -> None:
        """Put back the `-wal` and `-shm` files, which a user who may not write needs and cannot create.

        The last connection to close deletes them, unless it is read-only.
        """
        if self._path:
            url = f"{self._path.absolute().as_uri()}?mode=ro"
            with suppress(sqlite3.Error), closing(sqlite3.connect(url, timeout=0, uri=True)) as reader:
                reader.execute("PRAGMA schema_version")


def lacks_access(error: Exception) -> bool:
    """Whether SQLite could not open or write one of its files."""
    code = getattr(getattr(error, "orig", error), "sqlite_errorcode", 0) & 0xFF
    return code in (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN)


def _begin_writing(connection: Connection) -> None:
    # With a write-ahead log, readers keep their snapshot and never wait for a writer.
    connection.exec_driver_sql("PRAGMA journal_mode = WAL")
    connection.exec_driver_sql("PRAGMA synchronous = FULL")
    connection.exec_driver_sql("BEGIN IMMEDIATE")


def _begin_reading(connection: Connection) -> None:
    """Take the snapshot. While another user sets up the log's files, SQLite refuses one who may not write."""
    deadline = time.monotonic() + _SETTLE_SECONDS
    connection.exec_driver_sql("BEGIN")
    while True:
        try:
            connection.exec_driver_sql("PRAGMA schema_version").all()
            return
        except OperationalError as error:
            if not lacks_access(error) or time.monotonic() > deadline:
                raise
        time.sleep(0.005)
