"""Deleting, whatever `retain` says, every file that has held erased records."""

import tempfile
from collections.abc import Callable, Collection, Mapping
from datetime import datetime
from functools import partial

from sqlalchemy import Connection

from lakegate.catalog import Catalog, LakeState, Writer, erased_details, erasures, packed_files, retention
from lakegate.maintenance.gc import OutdatedFiles, delete_with_replicas
from lakegate.maintenance.orphans import find_orphans, is_spare
from lakegate.maintenance.shared_files import leave_behind
from lakegate.pipeline.context import Context
from lakegate.storage.files import GENERATED_NAME
from lakegate.storage.scratch import delete_abandoned_scratch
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
        _delete_unrecorded_copies(catalog, writer, files)
        is_exported = True
        if is_fresh:  # Deliveries that have only just come, of which nothing was ever made.
            leave_behind(catalog, writer, (), files)
            doomed = files
        else:
            is_exported = refresh(context, writer) if refresh else True
            writer.transact(partial(_forget_details, catalog, traces))
            catalog.drop_deleted_values()
            with catalog.read() as state:
                files |= _unneeded(state)
            leave_behind(catalog, writer, units, files)
            with catalog.read() as state:
                doomed = _garbage(state) | set(outdated(state.storage, utc_now()) if outdated else ())
        writer.commit(Changes("erase", deleted=doomed))
        with catalog.read() as state:
            storage, in_every_folder = state.storage, retention.one_location_per_folder(state)
        deleted = delete_with_replicas(storage, sorted(doomed))
        storage.sync_deletions(in_every_folder)  # Those of a purge that was killed, too.
        with storage.writing(tempfile.gettempdir()):
            delete_abandoned_scratch()
        if is_exported and len(deleted) == len(doomed):
            writer.transact(erasures.forget_traces)
    return len(deleted)


def _delete_unrecorded_copies(catalog: Catalog, writer: Writer, locations: Collection[str]) -> None:
    """Delete what interrupted runs stored of these files, while they are still there to compare with."""
    with catalog.read() as state:
        storage, folders = state.storage, {location.rpartition("/")[0] for location in locations}
        recorded = retention.ever_in_folders(state, folders)
        files = packed_files.placed(
            state.connection, [file for file in recorded if file.location in locations]
        )
    sizes, known = storage.stored(sorted(folders)), {file.location for file in recorded}
    if copies := {
        location
        for location in filter(GENERATED_NAME.fullmatch, sizes.keys() - known)
        if is_spare(storage, location, sizes[location], files)
    }:
        writer.commit(Changes("erase", deleted=copies))  # It proves that they are not a later writer's.
        delete_with_replicas(storage, copies)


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
