"""The embedded catalog: one SQLite file, and a second whose lock is the writer's lease."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from sqlalchemy import Connection, Engine, NullPool, create_engine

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
        """SQLite's own lock is portable, and the system frees it when its holder dies."""
        assert self._path is not None
        self._path.parent.mkdir(parents=True, exist_ok=True)
        lock = sqlite3.connect(f"{self._path}.lease", timeout=0.2, isolation_level=None)
        with closing(lock):
            if not _try_lock(lock):
                on_wait()
                while not _try_lock(lock):
                    pass
            yield

    def close(self) -> None:
        self._engine.dispose()

    def _connect(self) -> sqlite3.Connection:
        return sqlite3.connect(self._path or ":memory:", timeout=_BUSY_SECONDS, isolation_level=None)


def _try_lock(lock: sqlite3.Connection) -> bool:
    try:
        lock.execute("BEGIN IMMEDIATE")
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY:
            raise
        return False
    return True
