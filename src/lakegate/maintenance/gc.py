"""`gc`: deleting the files that nothing needs any longer."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime

from lakegate.catalog import retention
from lakegate.errors import StorageError, counted
from lakegate.maintenance.orphans import find_orphans, mismatch
from lakegate.pipeline.context import Context
from lakegate.storage import Storage, owner
from lakegate.storage.files import GENERATED_NAME
from lakegate.units import Changes, Event, utc_now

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


def collect(context: Context, dry_run: bool, outdated: OutdatedFiles | None = None) -> Collected:
    if dry_run or not context.catalog.database.exists():  # Taking the lease would create a catalog.
        _, sizes, unknown = _find_garbage(context, outdated)
        return Collected(dry_run, tuple(sizes), sum(sizes.values()), unknown)
    with context.catalog.write(claims_storage=False) as writer:
        storage, sizes, unknown = _find_garbage(context, outdated)
        if not owner.awaits_claim(storage):  # The first claim is never made by a command that only deletes.
            owner.claim(storage, writer.identity)  # Only now is the storage known to go with this catalog.
        events = [Event("collected", counted(len(sizes), "file"))] if sizes else []
        # Even with nothing to record: it proves that the lease was still ours after the listing,
        # so no listed file belongs to a writer that can yet commit.
        writer.commit(Changes("gc", deleted=set(sizes), events=events))
        deleted = [location for location in sizes if delete_with_replicas(storage, location)]
    return Collected(False, tuple(deleted), sum(sizes[location] for location in deleted), unknown)


def _find_garbage(
    context: Context, outdated: OutdatedFiles | None
) -> tuple[Storage, dict[str, int], tuple[str, ...]]:
    """Return the storage, the size of each location to delete, and the orphans to leave alone."""
    now = utc_now()
    since = now - min(context.project.settings.retain, now - datetime.fromtimestamp(0, UTC))
    with context.catalog.read() as state:
        storage, referenced = state.storage, retention.referenced_files(state)
        expired, stored = retention.expired(state, referenced, since), storage.stored()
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
        return storage, {}, tuple(sorted({*strangers, *orphans.unknown}))
    sizes = {location: stored.get(location, 0) for location in sorted({*orphans.deletable, *expired})}
    return storage, sizes | (outdated(storage, since) if outdated else {}), orphans.unknown


def delete_with_replicas(storage: Storage, location: str) -> bool:
    """Replicas first: while the first location stands, the next `gc` comes back for what is left."""
    try:
        for replica in storage.replicas.get(location, ()):
            storage.delete(replica.url)
    except StorageError as error:
        log.warning("%s is kept until its replicas can be deleted. %s", location, error)
        return False
    storage.delete(location)
    return True
