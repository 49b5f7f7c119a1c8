"""`copy`: the whole lake, history included, into another catalog and storage."""

import itertools
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace

from lakegate.catalog import Catalog, LakeState, copy_rows, retention
from lakegate.catalog.catalog import catalog_at
from lakegate.errors import UsageError, counted
from lakegate.pipeline.context import Context
from lakegate.storage import Storage, owner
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
    with context.catalog.read() as state:
        if copy_rows.is_empty(state.connection):
            raise UsageError("This lake is empty, so just set `catalog:` and `storage:` in lakegate.yaml.")
    with ExitStack() as stack:
        target = stack.enter_context(closing(_target(context, catalog_url))) if catalog_url else None
        # The lease is so that nothing is committed or collected meanwhile.
        source = stack.enter_context(context.catalog.write(claims_storage=False))
        state = stack.enter_context(context.catalog.read())
        needs_rows = target is not None and _needs_rows(state, target)
        files = _files_to_copy(state) if storage_url else []
        if storage_url:
            _copy_files(context, state.storage, files, storage_url)
        if target:
            with target.write(claims_storage=False) as writer:
                if not storage_url:
                    owner.name_successor(state.storage, source.identity, writer.identity.lake)
                if needs_rows and _needs_rows(state, target):  # Again, now that nobody else can fill it.
                    writer.transact(lambda connection: copy_rows.copy(state.connection, connection))
        return Copied(state.commit, len(files), sum(file.size for file in files))


def _files_to_copy(state: LakeState) -> list[DataFile]:
    """Return the files that the lake needs, and those that its branches have built."""
    referenced = retention.referenced_files(state)
    pinned = referenced.files.keys() & set(retention.branch_pins(state))
    of_branches = (referenced.files[location].stored for location in sorted(pinned))
    return list((referenced.needed | {file.location: file for file in of_branches}).values())


def _target(context: Context, url: str) -> Catalog:
    try:
        target = catalog_at(url, context.catalog.storage)
    except ValueError as error:
        raise UsageError(f"--catalog {error}.") from None
    if target.database.name == context.catalog.database.name:
        raise UsageError(f"{target.database.name} is this lake's own catalog. Name an empty database.")
    return target


def _needs_rows(state: LakeState, target: Catalog) -> bool:
    """False if an earlier copy got as far as the catalog."""
    with target.read() as copied:
        if copy_rows.is_empty(copied.connection):
            return True
        if copy_rows.is_same(state.connection, copied.connection):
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
        elif target.is_on_disk:  # The copy that was cut short may not have synced it.
            target.keep(file.location, sha256=file.sha256)
        if context.progress:
            context.progress("copying files", next(done), len(files))

    for_each(transfer, files)
