"""Opening a catalog, reading its state, and taking the turn to write."""

import logging
import re
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from typing import TypeVar

from sqlalchemy import Connection, select
from sqlalchemy.exc import SQLAlchemyError

from lakegate.catalog import copy_rows, migrations, packed_files, schema
from lakegate.catalog.database import Database
from lakegate.catalog.sqlite import SqliteDatabase, lacks_access
from lakegate.catalog.state import LakeState
from lakegate.errors import CatalogError, ConflictError, StorageError, UnknownOutcomeError, redact
from lakegate.project import Project
from lakegate.storage import Storage, open_storage, owner
from lakegate.storage.owner import Owner
from lakegate.units import MAIN, Changes, Packed, new_id

log = logging.getLogger("lakegate")

T = TypeVar("T")

LOOK_SECONDS = 30.0
"""How long to keep asking a catalog that went away during a commit."""
_RECEIPTS = 100
_NEEDS_ACCESS = (
    "To change a SQLite catalog, one must be able to write to its folder and files. To read it, one needs "
    "its -wal and -shm files too, which `lakegate status` leaves there when run by someone who may write. "
)
_UNTRANSLATABLE_CHARACTER = "22P05"
_NEEDS_UTF8 = "Move it to a UTF8 database with `lakegate copy --catalog URL`. "
_POOL_IS_FULL = "A pooler must allow two connections for the writer, and one for each other command. "


class Catalog:
    def __init__(self, database: Database, storage: Storage) -> None:
        """`storage` holds the details files, and says which catalog owns it."""
        self.database = database
        self.storage = replace(storage, find_packed=self._find_packed)

    @contextmanager
    def read(self, is_strict: bool = False, branch: str = MAIN) -> Iterator[LakeState]:
        """Yield one consistent state. It takes no lock, and a lake that does not exist yet reads as empty."""
        with self._as_catalog_error():
            if self.database.exists():
                with self.database.transaction(writing=False) as connection:
                    stored_format = migrations.stored_format(connection)
                    if stored_format == migrations.newest_format():
                        yield LakeState(connection, self.storage, is_strict, branch)
                        return
                if stored_format:
                    with self.write(claims_storage=False):
                        pass  # Taking the lease migrates.
                    with self.read(is_strict, branch) as state:
                        yield state
                    return
            empty = SqliteDatabase(None)
            with empty.transaction(writing=False) as connection:
                migrations.migrate(empty, connection, self.storage)
                yield LakeState(connection, self.storage, branch=branch)

    @contextmanager
    def write(self, claims_storage: bool = True) -> Iterator["Writer"]:
        """Hold the lease. Raises StorageError if the storage is claimed and belongs to another catalog."""
        with ExitStack() as held:
            with self._as_upgrade_error(), self._as_catalog_error(OSError):
                held.enter_context(self.database.lease(_say_waiting))
                with self.database.transaction(writing=True) as connection:
                    has_migrated = migrations.migrate(self.database, connection, self.storage)
                    connection.execute(schema.lake.update().values(revision=schema.lake.c.revision + 1))
                    revision = connection.execute(select(schema.lake.c.revision)).scalar_one()
                    identity = self.identity(connection)
                    if has_migrated and not copy_rows.is_empty(connection):
                        owner.reserve(self.storage, identity)
            if has_migrated:
                with suppress(SQLAlchemyError, sqlite3.Error):  # It only frees space.
                    self.database.vacuum()
            if claims_storage:
                owner.claim(self.storage, identity)
            yield Writer(self, revision, identity)

    def identity(self, connection: Connection) -> Owner:
        lake_id = connection.execute(select(schema.lake.c.id)).scalar_one()
        return Owner(lake_id, self.database.address(connection, self.storage))

    def _find_packed(self, location: str) -> Packed | None:
        with self.read() as state:
            return packed_files.places(state.connection, [location]).get(location)

    def drop_deleted_values(self) -> None:
        """Leave no cell's value in the database's free space, or in the one backup that holds any."""
        with self._as_catalog_error(OSError):
            self.database.drop_backup("format-1")
            self.database.vacuum()

    def close(self) -> None:
        self.database.close()

    @contextmanager
    def _as_catalog_error(self, *others: type[Exception]) -> Iterator[None]:
        failures: tuple[type[Exception], ...] = (SQLAlchemyError, sqlite3.Error, *others)
        try:
            yield
        except failures as error:
            cause = redact(" ".join(str(getattr(error, "orig", None) or error).split()))
            raise CatalogError(
                f"The catalog {self.database.name} cannot be used: {cause}. "
                f"{_advice(error)}Nothing is lost; mend that and run again."
            ) from error

    @contextmanager
    def _as_upgrade_error(self) -> Iterator[None]:
        """If the lease cannot be had or used while the lake is in an older format, say what is needed."""
        try:
            yield
        except (CatalogError, StorageError) as error:
            stored_format = 0
            with suppress(SQLAlchemyError, sqlite3.Error):
                if self.database.exists():
                    with self.database.transaction(writing=False) as connection:
                        stored_format = migrations.stored_format(connection)
            if stored_format in (0, migrations.newest_format()):
                raise
            raise CatalogError(
                f"This lake is in format {stored_format} and must be upgraded once, by someone who may write "
                f"to its catalog and storage: `lakegate status` does it. It has not been changed. {error}"
            ) from error


class Writer:
    """The lease holder's only way to change the catalog."""

    def __init__(self, catalog: Catalog, revision: int, identity: Owner) -> None:
        self.identity = identity
        self._catalog = catalog
        self._revision = revision

    def commit(self, changes: Changes) -> int | None:
        """Apply all of `changes` or none. Returns the commit's id if published tables changed."""
        # Readers start sooner without these.
        if changes.branch == MAIN:
            from lakegate.catalog.commit import apply
        else:
            from lakegate.catalog.branch_commit import apply

        return self.transact(lambda connection: apply(connection, self._catalog.storage, changes))

    def transact(self, work: Callable[[Connection], T]) -> T:
        """Run `work` in one transaction, unless another writer has taken the lease since."""
        database, receipt = self._catalog.database, None
        with self._catalog._as_catalog_error():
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
    def _slot(self) -> int:
        return self._revision % _RECEIPTS

    def _leave_receipt(self, connection: Connection) -> str:
        """The revision alone cannot tell this commit from the next writer's taking the lease."""
        receipt = new_id()
        connection.execute(schema.receipts.delete().filter_by(slot=self._slot))
        connection.execute(schema.receipts.insert().values(slot=self._slot, receipt=receipt))
        return receipt

    def _has_landed(self, receipt: str) -> bool:
        database, deadline = self._catalog.database, time.monotonic() + LOOK_SECONDS
        while True:
            with suppress(SQLAlchemyError), database.transaction(writing=True) as connection:
                # The lock waits for the transaction in doubt, so what is seen next is final.
                revision = connection.execute(select(schema.lake.c.revision).with_for_update()).scalar_one()
                is_found = bool(
                    connection.execute(select(schema.receipts).filter_by(receipt=receipt)).first()
                )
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
    storage = open_storage(project)
    try:
        return catalog_at(project.settings.catalog or "sqlite:///lake/catalog.db", storage)
    except ValueError as error:
        raise project.document.error(("catalog",), f"`catalog` {error}") from None


def catalog_at(url: str, storage: Storage) -> Catalog:
    """Raises ValueError, whose text never quotes the URL."""
    if url.startswith("sqlite:///"):
        return Catalog(SqliteDatabase(storage.base / url.removeprefix("sqlite:///")), storage)
    if scheme := re.match(r"postgres(ql)?(\+psycopg)?://", url):
        from lakegate.catalog.postgres import PostgresDatabase

        return Catalog(PostgresDatabase("postgresql://" + url[scheme.end() :]), storage)
    raise ValueError("must start with postgresql:// or sqlite:///")


def _advice(error: Exception) -> str:
    """Return what to do about a database's error, with a space after it; empty if its own text must do."""
    original = getattr(error, "orig", error)
    if lacks_access(error):
        return _NEEDS_ACCESS
    if "query_wait_timeout" in str(original):  # PgBouncer gives all its errors one SQLSTATE.
        return _POOL_IS_FULL
    return _NEEDS_UTF8 if getattr(original, "sqlstate", None) == _UNTRANSLATABLE_CHARACTER else ""


def _say_waiting() -> None:
    log.warning("Another writer is at work; waiting for it to finish.")
