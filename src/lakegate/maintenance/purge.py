"""Deleting, whatever `retain` says, every file that has held erased records."""

from collections.abc import Callable, Mapping
from datetime import datetime
from functools import partial

from sqlalchemy import Connection

from lakegate.catalog import Catalog, LakeState, Writer, erased_details, erasures, packed_files, retention
from lakegate.maintenance.gc import OutdatedFiles, delete_with_replicas
from lakegate.maintenance.orphans import find_orphans
from lakegate.maintenance.shared_files import leave_behind
from lakegate.pipeline.context import Context
from lakegate.units import Changes, utc_now
from lakegate.units.erasures import Trace

RefreshExports = Callable[[Context, Writer], bool]
"""Brings each export's files up to date, and says whether it could."""


def purge(
    context: Context, refresh: RefreshExports | None = None, outdated: OutdatedFiles | None = None
) -> int:
    """Do what erasures have left to do, and return how many files were deleted. A kill only repeats it."""
    catalog = context.catalog
    with catalog.write() as writer:
        with catalog.read() as state:
            traces = erasures.traces(state)
            files, units = (
                {trace.name for trace in traces if trace.kind == kind} for kind in ("file", "unit")
            )
            is_fresh = len(files) == len(traces) and not packed_files.places(state.connection, files)
        is_exported = True
        if is_fresh:  # Deliveries that have only just come, of which nothing was ever made.
            leave_behind(catalog, writer, (), files)
            doomed = files
        else:
            is_exported = refresh(context, writer) if refresh else True
            writer.transact(partial(_forget_details, catalog, traces))
            catalog.database.drop_backup("format-1")  # The only one that holds cells' values.
            catalog.database.vacuum()
            with catalog.read() as state:
                files |= _unneeded(state)
            leave_behind(catalog, writer, units, files)
            with catalog.read() as state:
                doomed = _garbage(state) | set(outdated(state.storage, utc_now()) if outdated else ())
        writer.commit(Changes("erase", deleted=doomed))
        with catalog.read() as state:
            storage = state.storage
        deleted = [location for location in sorted(doomed) if delete_with_replicas(storage, location)]
        if is_exported and len(deleted) == len(doomed):
            writer.transact(erasures.forget_traces)
    return len(deleted)


def _forget_details(catalog: Catalog, traces: Mapping[Trace, datetime], connection: Connection) -> None:
    state = LakeState(connection, catalog.storage, is_strict=True)
    erased_details.forget(state, traces)
    erased_details.drop_unused_lines(state)


def _unneeded(state: LakeState) -> set[str]:
    """Return the files that nothing refers to, which may hold anything. Old commits keep theirs."""
    return retention.expired(state, retention.referenced_files(state), utc_now()) - retention.table_files(
        state
    )


def _garbage(state: LakeState) -> set[str]:
    """Return the files that are unneeded, on record as deleted, or left by a run that failed."""
    storage, referenced = state.storage, retention.referenced_files(state)
    stored = storage.stored()
    left = referenced.gone & {*stored, *storage.replicas}
    return {*_unneeded(state), *left, *find_orphans(storage, referenced, stored).deletable}
