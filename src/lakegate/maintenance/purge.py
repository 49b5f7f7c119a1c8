"""Deleting, whatever `retain` says, every file that has held erased records."""

from collections.abc import Callable, Collection, Mapping
from datetime import datetime
from functools import partial

from sqlalchemy import Connection

from lakegate.catalog import Catalog, LakeState, Writer, erased_details, erasures, retention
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
        files, units = ({trace.name for trace in traces if trace.kind == kind} for kind in ("file", "unit"))
        if len(files) == len(traces):  # Nothing was ever made of them.
            return _delete(catalog, writer, units, files, None)
        is_exported = refresh(context, writer) if refresh else True
        writer.transact(partial(_forget_details, catalog, traces))
        with catalog.read() as state:
            referenced = retention.referenced_files(state)
            of_units = {unit.file.location for unit in referenced.units}
            files |= retention.expired(state, referenced, utc_now()) - of_units
        catalog.database.drop_backup("format-1")  # The only one that holds cells' values.
        catalog.database.vacuum()
        return _delete(catalog, writer, units, files, outdated, is_exported)


def _forget_details(catalog: Catalog, traces: Mapping[Trace, datetime], connection: Connection) -> None:
    state = LakeState(connection, catalog.storage, is_strict=True)
    erased_details.forget(state, traces)
    erased_details.drop_unused_lines(state)


def _delete(
    catalog: Catalog,
    writer: Writer,
    units: Collection[str],
    files: Collection[str],
    outdated: OutdatedFiles | None,
    is_last_step: bool = True,
) -> int:
    leave_behind(catalog, writer, units, files)
    with catalog.read() as state:
        storage, referenced = state.storage, retention.referenced_files(state)
        stored = storage.stored()
        doomed = {*find_orphans(storage, referenced, stored).deletable, *(referenced.gone & stored.keys())}
        doomed |= referenced.gone & storage.replicas.keys()
    doomed |= set(outdated(storage, utc_now()) if outdated else ())
    writer.commit(Changes("erase", deleted=doomed))
    deleted = [location for location in sorted(doomed) if delete_with_replicas(storage, location)]
    if is_last_step and len(deleted) == len(doomed):
        writer.transact(erasures.forget_traces)
    return len(deleted)
