"""The embedded catalog: one SQLite file, and a second whose lock is the writer's lease."""

import os
import re
import sqlite3
import stat
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from sqlalchemy import Connection, Engine, NullPool, create_engine

from lakegate.storage import Storage
from lakegate.storage.stores import replacing

_BUSY_SECONDS = 60


class SqliteDatabase:
    is_remote = False

    def __init__(self, path: Path | None) -> None:
        """Without a path, each connection is a new empty database."""
        self._path = path
        self.name = str(path)
        self._engine: Engine = create_engine("sqlite://", creator=self._connect, poolclass=NullPool)

    def exists(self) -> bool:
        return self._path is not None and self._path.exists()

    @contextmanager
    def transaction(self, writing: bool) -> Iterator[Connection]:
        with self._engine.connect() as connection:
            if writing:
                # With a write-ahead log, readers keep their snapshot and never wait for a writer.
                connection.exec_driver_sql("PRAGMA journal_mode = WAL")
                connection.exec_driver_sql("PRAGMA synchronous = FULL")
            connection.exec_driver_sql("BEGIN IMMEDIATE" if writing else "BEGIN")
            yield connection
            connection.commit()

    @contextmanager
    def lease(self, on_wait: Callable[[], None]) -> Iterator[None]:
        from filelock import FileLock, Timeout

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

    def vacuum(self) -> None:
        with closing(self._connect()) as connection:
            connection.executescript("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        self._engine.dispose()

    def _connect(self) -> sqlite3.Connection:
        return sqlite3.connect(self._path or ":memory:", timeout=_BUSY_SECONDS, isolation_level=None)
