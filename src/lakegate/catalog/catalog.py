"""Opening a catalog, reading a snapshot of it, and taking the turn to write."""

import logging
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Protocol

from sqlalchemy import Connection, select
from sqlalchemy.exc import SQLAlchemyError

from lakegate.catalog import migrations, schema
from lakegate.catalog.snapshot import Snapshot
from lakegate.catalog.sqlite import SqliteDatabase
from lakegate.catalog.writing import apply
from lakegate.errors import CatalogError, ConflictError, redact
from lakegate.project import Project
from lakegate.units import Changes

log = logging.getLogger("lakegate")


class Database(Protocol):
    name: str
    """What to call it in a message; free of credentials."""

    def exists(self) -> bool:
        """False if connecting would create it."""

    def transaction(self, writing: bool) -> AbstractContextManager[Connection]:
        """All reads in it see one state. It commits when the block ends without an error."""

    def lease(self, on_wait: Callable[[], None]) -> AbstractContextManager[None]:
        """Block until no other writer is at work. A holder that dies frees it."""

    def close(self) -> None: ...


class Catalog:
    def __init__(self, database: Database) -> None:
        self.database = database

    @contextmanager
    def read(self) -> Iterator[Snapshot]:
        """One consistent state. It takes no lock, and a lake that does not exist yet reads as empty."""
        with self._explained():
            if self.database.exists():
                with self.database.transaction(writing=False) as connection:
                    found = migrations.stored_format(connection)
                    if found == migrations.newest_format():
                        yield Snapshot(connection)
                        return
                if found:
                    with self.write():
                        pass  # Taking the lease migrates.
                    with self.read() as snapshot:
                        yield snapshot
                    return
            with SqliteDatabase(None).transaction(writing=False) as connection:
                migrations.migrate(connection)
                yield Snapshot(connection)

    @contextmanager
    def write(self) -> Iterator["Writer"]:
        """Hold the lease."""
        with ExitStack() as held:
            with self._explained(OSError):
                held.enter_context(self.database.lease(_say_waiting))
                with self.database.transaction(writing=True) as connection:
                    migrations.migrate(connection)
                    connection.execute(schema.lake.update().values(revision=schema.lake.c.revision + 1))
                    revision = connection.execute(select(schema.lake.c.revision)).scalar_one()
            yield Writer(self, revision)

    def close(self) -> None:
        self.database.close()

    @contextmanager
    def _explained(self, *others: type[Exception]) -> Iterator[None]:
        failures: tuple[type[Exception], ...] = (SQLAlchemyError, sqlite3.Error, *others)
        try:
            yield
        except failures as error:
            cause = redact(" ".join(str(getattr(error, "orig", None) or error).split()))
            raise CatalogError(
                f"The catalog {self.database.name} cannot be used: {cause}. "
                "Nothing is lost; mend that and run again."
            ) from error


class Writer:
    """The lease holder's only way to change the catalog."""

    def __init__(self, catalog: Catalog, revision: int) -> None:
        self._catalog = catalog
        self._revision = revision

    def commit(self, changes: Changes) -> int | None:
        """Apply all of `changes` or none. Returns the commit's id if published tables changed."""
        with self._catalog._explained(), self._catalog.database.transaction(writing=True) as connection:
            ours = schema.lake.update().where(schema.lake.c.revision == self._revision)
            if connection.execute(ours.values(revision=self._revision + 1)).rowcount != 1:
                raise ConflictError(
                    "Another writer took over the lease, so nothing was committed. Run again."
                )
            commit = apply(connection, changes)
        self._revision += 1
        return commit


def open_catalog(project: Project) -> Catalog:
    url = project.settings.catalog or "sqlite:///lake/catalog.db"
    if url.startswith("sqlite:///"):
        return Catalog(SqliteDatabase(project.root / url.removeprefix("sqlite:///")))
    raise project.document.error(("catalog",), "`catalog` must start with sqlite:///")


def _say_waiting() -> None:
    log.warning("Another writer is at work; waiting for it to finish.")
