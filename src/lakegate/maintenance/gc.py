"""`gc`: deleting the files that nothing needs any longer."""

import logging
from dataclasses import dataclass
from datetime import UTC, datetime

from lakegate.catalog import retention
from lakegate.errors import StorageError, counted
from lakegate.maintenance.orphans import mismatch, sort_strays
from lakegate.pipeline.context import Context
from lakegate.storage import Storage
from lakegate.units import Event, utc_now

log = logging.getLogger("lakegate")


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
class _Sweep:
    storage: Storage
    units: set[str]
    sizes: dict[str, int]
    """Of each location to delete."""
    unknown: tuple[str, ...]


def collect(context: Context, dry_run: bool) -> Collected:
    from lakegate.pipeline.workspace import new_changes

    if dry_run:
        sweep = _plan(context)
        return Collected(dry_run, tuple(sweep.sizes), sum(sweep.sizes.values()), sweep.unknown)
    if not context.catalog.database.exists():  # Taking the lease would put an empty one in its place.
        _plan(context)
        return Collected(False, (), 0, ())
    with context.catalog.write() as writer:
        sweep, changes = _plan(context), new_changes("gc")
        changes.collected = sweep.units
        if sweep.sizes:
            changes.events.append(Event("collected", counted(len(sweep.sizes), "file")))
        # Even with nothing to record: it proves that the lease was still ours after the listing,
        # so no listed file belongs to a writer that can yet commit.
        writer.commit(changes)
        deleted = [location for location in sweep.sizes if _delete(sweep.storage, location)]
    return Collected(False, tuple(deleted), sum(sweep.sizes[each] for each in deleted), sweep.unknown)


def _plan(context: Context) -> _Sweep:
    now = utc_now()
    since = now - min(context.project.settings.retain, now - datetime.fromtimestamp(0, UTC))
    with context.catalog.read() as snapshot:
        storage, held = context.storage(snapshot), retention.holdings(snapshot)
        expired = retention.expired(snapshot, held, since)
    stored = storage.stored()
    if problem := mismatch(storage, held, stored):
        raise StorageError(f"Nothing was deleted. {problem}")
    strays = sort_strays(storage, held, stored)
    doomed = sorted({*strays.litter, *(unit.file.location for unit in expired)})
    sizes = {location: stored.get(location, 0) for location in doomed}
    return _Sweep(storage, {unit.id for unit in expired}, sizes, strays.unknown)


def _delete(storage: Storage, location: str) -> bool:
    """Replicas first: while the first location stands, the next `gc` comes back for what is left."""
    try:
        for replica in storage.replicas.get(location, ()):
            storage.delete(replica.url)
    except StorageError as error:
        log.warning("%s is kept until its replicas can be deleted. %s", location, error)
        return False
    storage.delete(location)
    return True
