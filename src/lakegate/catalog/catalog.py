"""Opening a catalog, reading a snapshot of it, and taking the turn to write."""

import logging
import re
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Protocol, TypeVar

from sqlalchemy import Connection, select
from sqlalchemy.exc import SQLAlchemyError

from lakegate.catalog import migrations, schema
from lakegate.catalog.commit import apply
from lakegate.catalog.copy import RECEIPT
from lakegate.catalog.snapshot import Snapshot
from lakegate.catalog.sqlite import SqliteDatabase
from lakegate.errors import CatalogError, ConflictError, UnknownOutcomeError, redact
from lakegate.project import Project
from lakegate.units import Changes, new_id

log = logging.getLogger("lakegate")

T = TypeVar("T")

LOOK_SECONDS = 30.0
"""How long to keep asking a catalog that went away during a commit."""
_RECEIPTS = 100


class Database(Protocol):
    name: str
    """What to call it in a message; free of credentials."""

    is_remote: bool
    """Whether a commit can land although the answer to it is lost."""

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
        return self.transact(lambda connection: apply(connection, changes))

    def transact(self, work: Callable[[Connection], T]) -> T:
        """Run `work` in one transaction, unless another writer has taken the lease since."""
        database, receipt = self._catalog.database, None
        with self._catalog._explained():
            try:
                with database.transaction(writing=True) as connection:
                    self._fence(connection)
                    result = work(connection)
                    receipt = self._leave_receipt(connection) if database.is_remote else None
            except SQLAlchemyError:
                # With a receipt, it was the COMMIT itself that failed, or only the answer to it.
                if receipt is None or not self._has_landed(receipt):
                    raise
        self._revision += 1
        return result

    def _fence(self, connection: Connection) -> None:
        """Locks the row until the commit, so no takeover can come between the two."""
        ours = schema.lake.update().where(schema.lake.c.revision == self._revision)
        if connection.execute(ours.values(revision=self._revision + 1)).rowcount != 1:
            raise ConflictError("Another writer took over the lease, so nothing was committed. Run again.")

    @property
    def _slot(self) -> str:
        return f"{RECEIPT}{self._revision % _RECEIPTS}"

    def _leave_receipt(self, connection: Connection) -> str:
        """The revision alone cannot tell this commit from the next writer's taking the lease."""
        notes, receipt = schema.notes, new_id()
        connection.execute(notes.delete().where(notes.c.name == self._slot))
        connection.execute(notes.insert().values(name=self._slot, value=receipt))
        return receipt

    def _has_landed(self, receipt: str) -> bool:
        database, deadline = self._catalog.database, time.monotonic() + LOOK_SECONDS
        while True:
            with suppress(SQLAlchemyError), database.transaction(writing=True) as connection:
                # The lock waits for the transaction in doubt, so what is seen next is final.
                revision = connection.execute(select(schema.lake.c.revision).with_for_update()).scalar_one()
                is_found = Snapshot(connection).note(self._slot) == receipt
                if is_found or revision <= self._revision + _RECEIPTS:
                    return is_found
                break  # Later writers may have reused the slot.
            if time.monotonic() > deadline:
                break
            time.sleep(0.5)
        raise UnknownOutcomeError(
            f"The catalog {database.name} went away during a commit, which landed whole or not at all. "
            "When it is back, `lakegate log` shows which, and `lakegate run` finishes the job."
        )


def open_catalog(project: Project) -> Catalog:
    try:
        return catalog_at(project.settings.catalog or "sqlite:///lake/catalog.db", project.root)
    except ValueError as error:
        raise project.document.error(("catalog",), f"`catalog` {error}") from None


def catalog_at(url: str, base: Path) -> Catalog:
    """Raises ValueError, whose text never quotes the URL."""
    if url.startswith("sqlite:///"):
        return Catalog(SqliteDatabase(base / url.removeprefix("sqlite:///")))
    if found := re.match(r"postgres(ql)?(\+psycopg)?://", url):
        from lakegate.catalog.postgres import PostgresDatabase

        return Catalog(PostgresDatabase("postgresql://" + url[found.end() :]))
    raise ValueError("must start with postgresql:// or sqlite:///")


def _say_waiting() -> None:
    log.warning("Another writer is at work; waiting for it to finish.")
