"""Units that are plain files, and further copies of any unit."""

import re
from collections.abc import Mapping, Sequence
from pathlib import PurePath

from lakegate.catalog import Snapshot, lineage, records
from lakegate.errors import UsageError
from lakegate.lake.refs import Slice, Target, current_units, one_unit, resolve
from lakegate.lake.reports import data_units
from lakegate.lake.results import DataUnit, RunResult, TableChange
from lakegate.pipeline.context import Context
from lakegate.pipeline.workspace import credit, new_changes
from lakegate.project import BUILT_IN_LAYERS, Project, feed_table
from lakegate.storage import Incoming, Storage
from lakegate.units import Attribution, Changes, Delivery, Event, Location, Unit, new_id


def publish(
    context: Context,
    dataset: str,
    file: Incoming,
    refs: Sequence[str],
    labels: Mapping[str, str],
    publisher: str | None,
) -> DataUnit:
    _require_free(context.project, dataset)
    with context.catalog.write() as writer:
        changes = new_changes("publish")
        with context.catalog.read() as snapshot:
            if dataset in snapshot.shapes():
                raise UsageError(f"{dataset} is a table; give the files' dataset another name.")
            sources = [
                u.id for ref in refs for u in current_units(snapshot, resolve(context.project, snapshot, ref))
            ]
            contact = credit(context.project, publisher, dict(labels))
            unit = _add(snapshot, context.storage(snapshot), changes, dataset, file, sources, contact)
        writer.commit(changes)
    return _described(context, [unit.id])[0]


def is_file(snapshot: Snapshot, target: Target) -> bool:
    return not isinstance(target, Delivery) and target.dataset in records.file_datasets(snapshot)


def recall_file(
    context: Context, ref: str, reason: str, correction: Incoming | None, dry_run: bool
) -> RunResult:
    """No model reads a file, so there is nothing to rebuild: what was made from it turns dirty."""
    if dry_run:
        with context.catalog.read() as snapshot:
            changes = _recall(context, snapshot, ref, reason, None)
        return _recall_result(context, changes, None, dry_run)
    with context.catalog.write() as writer:
        with context.catalog.read() as snapshot:
            changes = _recall(context, snapshot, ref, reason, correction)
        return _recall_result(context, changes, writer.commit(changes), dry_run)


def replicate(context: Context, ref: str, url: str, labels: Mapping[str, str]) -> tuple[DataUnit, ...]:
    with context.catalog.write() as writer:
        changes = new_changes("replicate")
        with context.catalog.read() as snapshot:
            storage = context.storage(snapshot)
            units = current_units(snapshot, resolve(context.project, snapshot, ref))
        for unit in units:
            changes.replicas.append((unit.file.location, Location(storage.replicate(unit.file, url), labels)))
        changes.events.append(Event("replicated", ref, unit=units[0].id if len(units) == 1 else None))
        writer.commit(changes)
    return _described(context, [unit.id for unit in units])


def _require_free(project: Project, dataset: str) -> None:
    if not re.fullmatch(r"\w[\w.-]{0,99}", dataset):
        raise UsageError(f"`{dataset}` cannot name a dataset; use letters, digits and . _ -")
    taken = {*project.feeds, *map(feed_table, project.feeds), *project.models}
    if dataset in taken or dataset.partition(".")[0] in BUILT_IN_LAYERS:
        raise UsageError(f"{dataset} belongs to a feed or a model; give the files' dataset another name.")


def _add(
    snapshot: Snapshot,
    storage: Storage,
    changes: Changes,
    dataset: str,
    file: Incoming,
    sources: Sequence[str],
    contact: Attribution,
) -> Unit:
    """A new file supersedes the one of its name; if that one was dirty, this is its rebuild."""
    suffix = PurePath(file.name).suffix
    try:
        with file.open() as stream:
            stored = storage.receive(
                stream, f"files/{dataset}", suffix if re.fullmatch(r"\.\w{1,10}", suffix) else ""
            )
    except OSError as error:
        raise UsageError(f"{file.name} cannot be opened: {error.strerror}.") from error
    is_dirty = any(each.unit.is_dirty or each.recall_time for each in records.unit_records(snapshot, sources))
    unit = Unit(new_id(), dataset, file.name, "file", stored, is_dirty=is_dirty, sources=tuple(sources))
    earlier = [each for each in snapshot.current_units(dataset) if each.partition == file.name]
    changes.datasets[dataset] = contact
    changes.units.append((unit, contact))
    changes.entering.append(unit)
    changes.leaving += [each for each in earlier if each not in changes.leaving]
    changes.recalled |= {each.id for each in earlier if each.is_dirty}
    changes.events.append(Event("published", f"{dataset}/{file.name}", unit=unit.id))
    return unit


def _recall(
    context: Context, snapshot: Snapshot, ref: str, reason: str, correction: Incoming | None
) -> Changes:
    target = resolve(context.project, snapshot, ref)
    past = records.records_of(snapshot, target.dataset, target.partition) if isinstance(target, Slice) else []
    is_gone = past and not any(each.is_current for each in past)
    [record] = past[-1:] if is_gone else records.unit_records(snapshot, [one_unit(snapshot, target).id])
    unit, changes = record.unit, new_changes("recall", reason)
    if not record.recall_time:
        changes.recalled = {unit.id}
        changes.dirty = {id for id, _ in lineage.downstream(snapshot, [unit.id])}
        changes.leaving += [unit] if record.is_current else []
        changes.events.append(Event("recalled", f"{unit.dataset}/{unit.partition}", reason, unit.id))
    if correction:
        behind = records.unit_records(
            snapshot, [source for _, source in lineage.sources(snapshot, [unit.id])]
        )
        sound = [each.unit.id for each in behind if not (each.unit.is_dirty or each.recall_time)]
        named = Incoming(unit.partition or correction.name, correction.open)
        _add(snapshot, context.storage(snapshot), changes, unit.dataset, named, sound, record.credit)
    return changes


def _recall_result(context: Context, changes: Changes, commit: int | None, dry_run: bool) -> RunResult:
    built, withdrawn = (
        tuple(unit.partition for unit in units) for units in (changes.entering, changes.leaving)
    )
    tables = tuple(
        TableChange(unit.dataset, built, withdrawn, None)
        for unit in (changes.leaving or changes.entering)[:1]
    )
    dirty = tuple(unit for unit in _described(context, list(changes.dirty)) if unit.is_current)
    return RunResult(
        commit, dry_run, tables=tables, recalled=_described(context, list(changes.recalled)), dirty=dirty
    )


def _described(context: Context, ids: Sequence[str]) -> tuple[DataUnit, ...]:
    with context.catalog.read() as snapshot:
        return data_units(snapshot, context.storage(snapshot), records.unit_records(snapshot, ids))
