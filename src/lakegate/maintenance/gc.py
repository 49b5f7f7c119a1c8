"""`gc`: deleting the files that nothing needs any longer."""

import logging
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime

from lakegate.catalog import packed_files, retention
from lakegate.catalog.retention import ReferencedFiles
from lakegate.errors import StorageError, counted
from lakegate.maintenance.orphans import find_orphans, incomplete_folders, mismatch
from lakegate.pipeline.context import Context
from lakegate.storage import Storage, owner
from lakegate.storage.files import GENERATED_NAME, is_derived
from lakegate.storage.packs import is_pack
from lakegate.storage.scratch import delete_abandoned_scratch
from lakegate.units import Changes, DataFile, Event, utc_now

log = logging.getLogger("lakegate")

OutdatedFiles = Callable[[Storage, datetime], dict[str, int]]
"""Gives the sizes of the exports' own files that nothing has needed since a time."""


@dataclass(frozen=True)
class Collected:
    """What `gc` deleted, or would delete."""

    dry_run: bool
    files: tuple[str, ...]
    """Locations in the lake's storage. Their replicas go with them."""
    size: int
    """Of those files, in bytes."""
    unknown: tuple[str, ...]
    """Locations that the catalog does not name, left alone because they may be someone's only copy."""


@dataclass(frozen=True)
class _Garbage:
    storage: Storage
    unknown: tuple[str, ...]
    """The orphans to leave alone."""
    sizes: dict[str, int] = field(default_factory=dict)
    """Of each location to delete."""
    packed: list[DataFile] = field(default_factory=list)
    """The files to drop from their packs."""


def collect(context: Context, dry_run: bool, outdated: OutdatedFiles | None = None) -> Collected:
    if dry_run or not context.catalog.database.exists():  # Taking the lease would create a catalog.
        garbage = _find_garbage(context, outdated)
        return Collected(dry_run, tuple(garbage.sizes), sum(garbage.sizes.values()), garbage.unknown)
    with context.catalog.write(claims_storage=False) as writer:
        garbage = _find_garbage(context, outdated)
        storage, sizes = garbage.storage, garbage.sizes
        if not owner.awaits_claim(storage):  # The first claim is never made by a command that only deletes.
            owner.claim(storage, writer.identity)  # Only now is the storage known to go with this catalog.
        if dropped := [file.location for file in garbage.packed]:
            for file in garbage.packed:
                storage.forget(file)
            writer.transact(lambda connection: packed_files.drop(connection, dropped, utc_now()))
        events = [Event("collected", counted(len(sizes), "file"))] if sizes else []
        # Even with nothing to record: it proves that the lease was still ours after the listing,
        # so no listed file belongs to a writer that can yet commit.
        writer.commit(Changes("gc", deleted=set(sizes), events=events))
        deleted = delete_with_replicas(storage, sizes)
    with suppress(OSError):  # Here it only frees space.
        delete_abandoned_scratch()
    return Collected(False, tuple(deleted), sum(sizes[location] for location in deleted), garbage.unknown)


def _find_garbage(context: Context, outdated: OutdatedFiles | None) -> _Garbage:
    now = utc_now()
    since = now - min(context.project.settings.retain, now - datetime.fromtimestamp(0, UTC))
    with context.catalog.read() as state:
        storage, referenced = state.storage, retention.referenced_files(state)
        expired, stored = retention.expired(state, referenced, since), storage.stored()
        spare = retention.spare_copies(state, since)
        if problem := mismatch(storage, referenced, stored):
            raise StorageError(f"Nothing was deleted. {problem}")
        if stored:
            owner.require_owner(storage, context.catalog.identity(state.connection), may_be_clone=False)
    orphans = find_orphans(storage, referenced, stored)
    strangers = {*orphans.deletable, *filter(GENERATED_NAME.fullmatch, orphans.unknown)} - referenced.gone
    if strangers and owner.awaits_claim(storage):
        log.warning(
            "Nothing is deleted until a run has claimed %s: it holds files that may be another catalog's.",
            storage.url(""),
        )
        return _Garbage(storage, tuple(sorted({*strangers, *orphans.unknown})))
    packed = [file for location in expired if (file := referenced.files[location]).packed]
    copies = {location for location, is_deleted in spare.items() if location in stored or not is_deleted}
    deletable = {*orphans.deletable, *copies, *expired.difference(file.location for file in packed)}
    deletable -= _last_copies(storage, referenced, expired, deletable, stored)
    sizes = {location: stored.get(location, 0) for location in sorted(deletable)}
    return _Garbage(storage, orphans.unknown, sizes | (outdated(storage, since) if outdated else {}), packed)


def _last_copies(
    storage: Storage,
    referenced: ReferencedFiles,
    expired: Collection[str],
    deletable: Collection[str],
    stored: Mapping[str, int],
) -> set[str]:
    """Return those of the deletable files that a pack has replaced which is missing or damaged."""
    files = [referenced.files[location] for location in deletable if location in referenced.files]
    replaced = [file for file in files if file.packed and file.location not in expired]
    lost = {pack for pack in {file.stored for file in replaced} if storage.is_lost(pack)}
    last = {file.location for file in replaced if file.stored in lost and file.location in stored}
    # Which pack took over from an older one is not on record, and only raw files cannot be built again.
    old_packs = [file for file in files if is_pack(file.location) and not is_derived(file.location)]
    folders = {file.folder for file in old_packs}
    in_use = {file.stored for file in referenced.originals if file.packed and file.folder in folders}
    unsound = incomplete_folders(storage, in_use, stored)
    last |= {file.location for file in old_packs if file.folder in unsound}
    if last:
        log.warning(
            "Kept %s whose pack is missing or damaged. Run `lakegate verify --repair`.",
            counted(len(last), "file"),
        )
    return last


def delete_with_replicas(storage: Storage, locations: Iterable[str]) -> list[str]:
    """Return those that were deleted.

    Replicas go first, and for good: while the first location stands, the next `gc` comes back for them.
    """
    deleted = [location for location in locations if _delete_replicas(storage, location)]
    storage.sync_deletions(copy.url for location in deleted for copy in storage.replicas.get(location, ()))
    for location in deleted:
        storage.delete(location)
    storage.sync_deletions(deleted)
    return deleted


def _delete_replicas(storage: Storage, location: str) -> bool:
    try:
        for replica in storage.replicas.get(location, ()):
            storage.delete(replica.url)
    except StorageError as error:
        log.warning("%s is kept until its replicas can be deleted. %s", location, error)
        return False
    return True
