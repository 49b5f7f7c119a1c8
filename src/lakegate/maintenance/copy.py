"""`copy`: the whole lake, history included, into another catalog and storage."""

import itertools
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace

from lakegate.catalog import Catalog, Snapshot, retention
from lakegate.catalog import copy as copying
from lakegate.catalog.catalog import catalog_at
from lakegate.errors import UsageError, counted
from lakegate.pipeline.context import Context
from lakegate.storage import Storage
from lakegate.storage.files import for_each
from lakegate.storage.stores import open_store
from lakegate.units import DataFile


@dataclass(frozen=True)
class Copied:
    """What `copy` put in place and read back."""

    commit: int
    files: int
    size: int
    """Of those files, in bytes."""


def copy(context: Context, catalog_url: str | None, storage_url: str | None) -> Copied:
    """Files go first and the catalog last, so a copy that is cut short is no lake yet, and can be resumed."""
    if not (catalog_url or storage_url):
        raise UsageError("Say where to: --catalog URL, --storage URL, or both.")
    with context.catalog.read() as snapshot:
        if copying.is_empty(snapshot.connection):
            raise UsageError("This lake is empty, so just set `catalog:` and `storage:` in lakegate.yaml.")
    with ExitStack() as stack:
        target = stack.enter_context(closing(_target(context, catalog_url))) if catalog_url else None
        stack.enter_context(context.catalog.write())  # So that nothing is committed or collected meanwhile.
        snapshot = stack.enter_context(context.catalog.read())
        needs_rows = target is not None and _needs_rows(snapshot, target)
        held = retention.holdings(snapshot)
        files = list(
            {each.location: each for each in (*(u.file for u in held.units), *held.records)}.values()
        )
        if storage_url:
            _copy_files(context, context.storage(snapshot), files, storage_url)
        if target and needs_rows:
            with target.write() as writer:
                if _needs_rows(snapshot, target):  # Again, now that nobody else can fill it.
                    writer.transact(lambda connection: copying.copy_rows(snapshot.connection, connection))
        copied = files if storage_url else []
        return Copied(snapshot.head_commit(), len(copied), sum(file.size for file in copied))


def _target(context: Context, url: str) -> Catalog:
    try:
        target = catalog_at(url, context.project.root)
    except ValueError as error:
        raise UsageError(f"--catalog {error}.") from None
    if target.database.name == context.catalog.database.name:
        raise UsageError(f"{target.database.name} is this lake's own catalog. Name an empty database.")
    return target


def _needs_rows(snapshot: Snapshot, target: Catalog) -> bool:
    """False if an earlier copy got as far as the catalog."""
    with target.read() as found:
        if copying.is_empty(found.connection):
            return True
        if copying.is_same(snapshot.connection, found.connection):
            return False
    raise UsageError(
        f"{target.database.name} holds another lake, or an older copy of this one. Name an empty database."
    )


def _copy_files(context: Context, storage: Storage, files: Sequence[DataFile], url: str) -> None:
    target = replace(storage, store=open_store(url, storage.base), replicas={})
    if target.url("") == storage.url(""):
        raise UsageError(f"{target.url('')} is this lake's own storage. Name another folder or bucket.")
    present = target.stored()
    if foreign := present.keys() - {file.location for file in files} - storage.stored().keys():
        raise UsageError(
            f"{target.url('')} holds {counted(len(foreign), 'file')} that this lake does not, such as "
            f"{min(foreign)}. Name an empty folder."
        )
    done = itertools.count(1)

    def transfer(file: DataFile) -> None:
        if file.location not in present or target.inspect(file.location, file):
            storage.replicate(file, url)
        if context.progress:
            context.progress("copying files", next(done), len(files))

    for_each(transfer, files)
