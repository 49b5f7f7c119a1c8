"""Units that are plain files, and further copies of any unit."""

import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import nullcontext
from pathlib import PurePath

from lakegate.catalog import LakeState, lineage, records
from lakegate.errors import UsageError
from lakegate.lake.refs import Slice, Target, current_units, one_unit, resolve
from lakegate.lake.reports import data_units
from lakegate.lake.results import DataUnit, RunResult, TableChange
from lakegate.pipeline.context import Context
from lakegate.project import BUILT_IN_LAYERS, Project, feed_table
from lakegate.storage import Offer
from lakegate.units import Batch, Changes, Event, Location, Reason, Unit, new_id


def publish(
    context: Context,
    dataset: str,
    file: Offer,
    refs: Sequence[str],
    labels: Mapping[str, str],
    publisher: str | None,
) -> DataUnit:
    _require_free(context.project, dataset)
    with context.catalog.write() as writer:
        changes = Changes("publish", datasets={dataset: context.project.attribution(publisher, labels)})
        with context.catalog.read() as state:
            if dataset in state.shapes:
                raise UsageError(f"{dataset} is a table; give the files' dataset another name.")
            sources = [
                unit.id for ref in refs for unit in current_units(state, resolve(context.project, state, ref))
            ]
            unit = _add(state, changes, dataset, file.name, file, sources)
        writer.commit(changes)
    return _described(context, [unit.id])[0]


def is_file(state: LakeState, target: Target) -> bool:
    return not isinstance(target, Batch) and target.dataset in records.file_datasets(state)


def recall_file(
    context: Context, ref: str, reason: str, correction: Offer | None, dry_run: bool
) -> RunResult:
    """No model reads a file, so there is nothing to rebuild: what was made from it turns dirty."""
    with nullcontext() if dry_run else context.write() as writer:
        with context.catalog.read() as state:
            changes = _recall(
                state, resolve(context.project, state, ref), reason, correction if writer else None
            )
        commit = writer.commit(changes) if writer else None
    built, withdrawn = (
        tuple(unit.partition for unit in units) for units in (changes.entering, changes.leaving)
    )
    if dry_run and correction:  # It was not stored.
        built = withdrawn
    tables = tuple(
        TableChange(unit.dataset, built, withdrawn, None)
        for unit in (changes.leaving or changes.entering)[:1]
    )
    dirty = tuple(unit for unit in _described(context, changes.dirty) if unit.is_current)
    return RunResult(
        commit, dry_run, tables=tables, recalled=_described(context, changes.recalled), dirty=dirty
    )


def replicate(context: Context, ref: str, url: str, labels: Mapping[str, str]) -> tuple[DataUnit, ...]:
    with context.catalog.write() as writer:
        changes = Changes("replicate")
        with context.catalog.read() as state:
            storage, units = state.storage, current_units(state, resolve(context.project, state, ref))
        for file in dict.fromkeys(unit.file.stored for unit in units):
            changes.replicas.append((file.location, Location(storage.replicate(file, url), labels)))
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
    state: LakeState, changes: Changes, dataset: str, name: str, file: Offer, sources: Sequence[str]
) -> Unit:
    """Store a file as a unit. It supersedes the one of its name, and if that was dirty, rebuilds it."""
    suffix = PurePath(name).suffix
    try:
        with file.open() as stream:
            stored = state.storage.receive(
                stream, f"files/{dataset}", suffix if re.fullmatch(r"\.\w{1,10}", suffix) else ""
            )
    except OSError as error:
        raise UsageError(f"{name} cannot be opened: {error.strerror}.") from error
    is_dirty = len(_sound(state, sources)) < len(set(sources))
    unit = Unit(new_id(), dataset, name, "file", stored, is_dirty=is_dirty, sources=tuple(sources))
    superseded = state.units(dataset, [name])
    changes.units.append(unit)
    changes.entering.append(unit)
    changes.leaving += [earlier for earlier in superseded if earlier not in changes.leaving]
    changes.recalled |= {earlier.id for earlier in superseded if earlier.is_dirty}
    changes.events.append(Event("published", f"{dataset}/{name}", unit=unit.id))
    return unit


def _recall(state: LakeState, target: Target, reason: str, correction: Offer | None) -> Changes:
    past = records.records_of(state, target.dataset, target.partition) if isinstance(target, Slice) else []
    is_gone = past and not any(record.is_current for record in past)
    [record] = past[-1:] if is_gone else records.unit_records(state, [one_unit(state, target).id])
    unit, changes = record.unit, Changes("recall", reason)
    if not record.recall_time:
        changes.recalled = {unit.id}
        changes.dirty = {id for id, _ in lineage.downstream(state, [unit.id])}
        changes.leaving += [unit] if record.is_current else []
        changes.events.append(
            Event("recalled", f"{unit.dataset}/{unit.partition}", Reason.given(reason), unit.id)
        )
    if correction:
        changes.datasets[unit.dataset] = record.attribution
        sources = _sound(state, [source for _, source in lineage.sources(state, [unit.id])])
        _add(state, changes, unit.dataset, unit.partition or correction.name, correction, sources)
    return changes


def _sound(state: LakeState, ids: Collection[str]) -> list[str]:
    """Return those of the units that are neither recalled nor dirty."""
    found = records.unit_records(state, set(ids))
    return [record.unit.id for record in found if not (record.unit.is_dirty or record.recall_time)]


def _described(context: Context, ids: Collection[str]) -> tuple[DataUnit, ...]:
    with context.catalog.read() as state:
        return data_units(state, records.unit_records(state, ids))
