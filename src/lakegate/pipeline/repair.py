"""Rebuilding lost and damaged files from their sources, under the units that they held."""

import logging
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from operator import attrgetter
from typing import TypeVar

from lakegate.catalog import details, retention
from lakegate.errors import CatalogError, DamagedError, DefinitionError, counted
from lakegate.models.fold_task import FoldTask
from lakegate.models.windows import Windows
from lakegate.pipeline.folds import fold_recipe
from lakegate.pipeline.lost_files import changed_folders, find_lost_files, lost_with
from lakegate.pipeline.model_tables import build
from lakegate.pipeline.plan import Plan
from lakegate.pipeline.row_gate import gate, with_stale_key
from lakegate.pipeline.standing_holds import to_judge_again
from lakegate.pipeline.workspace import Workspace
from lakegate.storage.files import is_derived
from lakegate.storage.packs import is_pack
from lakegate.units import Batch, Changes, DataFile, Event, Table, Unit, files_in

log = logging.getLogger("lakegate")

T = TypeVar("T")
_RECORDS = (f"{details.FOLDER}/", "data/evidence/")
"""The folders whose files only explain a verdict. The lake can go on without them."""


class Repairs:
    """The lost files that one call knows of. Damage is never a verdict: it is mended, or stops the call."""

    def __init__(self, workspace: Workspace, lost: Collection[str] = ()) -> None:
        self._workspace = workspace
        with workspace.catalog.read() as state:
            self.lost = {*lost_with(state, lost), *(find_lost_files(state) if workspace.writer else ())}
            """The locations that are missing or damaged, and still needed."""

    def around(self, work: Callable[[], T]) -> T:
        """Do the work, rebuilding each damaged file that it meets. Raises DamagedError if one cannot be."""
        while True:
            try:
                self._repair()
                return work()
            except DamagedError as error:
                if not self._workspace.writer or not error.location or self._is_known(error.location):
                    raise
                self.lost |= self._damaged_with(error.location)

    def finish(self) -> list[str]:
        """After the call's commit, tidy up and record which folders are whole. Returns what is still lost."""
        with suppress(DamagedError):
            self._repair()  # The commit may have replaced what could not be rebuilt.
        if self._workspace.writer:
            self._workspace.tasks.discard_unused()
        lost = sorted(filter(is_derived, self.lost))
        with suppress(CatalogError):  # Without the stamps, the next run only has more to look at.
            with self._workspace.catalog.read() as state:
                stamps = changed_folders(state) if self._workspace.writer else {}
            for location in lost:
                stamps.pop(location.rpartition("/")[0], None)
            if stamps:
                self._workspace.commit(Changes("repair", folder_stamps=stamps))
        return lost

    def _is_known(self, location: str) -> bool:
        """Whether a file, or all that is lost with a pack, is known to be lost."""
        if not is_pack(location):
            return location in self.lost
        with self._workspace.catalog.read() as state:
            return lost_with(state, [location]) <= self.lost

    def _damaged_with(self, location: str) -> set[str]:
        """Where one file is damaged others may be, and each one found later would restart the work."""
        with self._workspace.catalog.read() as state:
            folders = (
                [location.rpartition("/")[0]] if is_derived(location) and state.storage.is_on_disk else []
            )
            beside = filter(state.storage.is_lost, retention.files_in_folders(state, folders))
            return lost_with(state, [location, *(file.location for file in beside)])

    def _repair(self) -> None:
        if not any(map(is_derived, self.lost)):
            return
        with self._transaction() as (plan, changes):
            referenced = retention.referenced_files(plan.state)
            batch_ids = {id for location in self.lost for id in referenced.of_batches.get(location, ())}
            units = plan.state.current_units(
                [unit.id for unit in referenced.units if unit.file.location in self.lost]
            )
            # With every original gone too, it is the storage that is absent, and it may come back.
            is_absent = all(plan.engine.storage.is_lost(file, deep=False) for file in referenced.originals)
            stale = {}
            if not is_absent:
                changes.lost = {location for location in self.lost if location.startswith(_RECORDS)}
                pending = (batch for batch in plan.by_id(batch_ids) if batch.is_pending)
                stale = {batch.id: with_stale_key(plan, batch) for batch in pending}
                changes.settled = "" if stale else None  # The run gates them again before any verdict.
            regated: dict[str, Batch] = {}
            for batch in plan.by_id(batch_ids):
                with self._unless_sources_are_lost():
                    regated |= self._regate(plan, changes, stale.get(batch.id, batch))
            changes.batches = list((stale | regated).values())
        for table in self._workspace.definitions.schemas:  # Each after its inputs.
            if lost_units := [unit for unit in units if unit.dataset == table and not unit.batch]:
                with self._transaction() as (plan, changes), self._unless_sources_are_lost():
                    _rebuild(plan, changes, lost_units)
        if not is_absent:
            self._write_off([unit.id for unit in units], batch_ids)

    def _regate(self, plan: Plan, changes: Changes, batch: Batch) -> dict[str, Batch]:
        """Give a batch's lost units new files. Returns it by its id, with new findings, if that was done."""
        layout, old = plan.definitions.layouts.get(batch.feed), batch.gate_result
        is_needed = batch.state == "published" or (old.quarantine and old.quarantine.location in self.lost)
        if not (
            is_needed
            and layout
            and batch.gate_key.startswith(plan.definitions.rows_key(batch.feed, batch.sender))
        ):
            return {}
        [gated] = gate(plan, [batch], [old.added])
        files = {unit.partition: unit.file for unit in gated.units}
        old_sizes = {unit.partition: unit.file.rows for unit in batch.units}
        new_sizes = {partition: file.rows for partition, file in files.items()}
        if new_sizes != old_sizes or gated.gate_result.schema != old.schema:
            return {}
        lost_units = (unit for unit in batch.units if unit.file.location in self.lost)
        changes.repointed |= {unit.id: files[unit.partition] for unit in lost_units}
        return {batch.id: replace(gated, gate_result=replace(gated.gate_result, units=batch.units))}

    def _write_off(self, unit_ids: Collection[str], batch_ids: Collection[str]) -> None:
        """Record as lost for good each file that no published table or batch needs any longer."""
        with self._transaction() as (plan, changes):
            needed = [plan.state.current_units(unit_ids)] + [
                batch.gate_result if batch.state == "published" else batch.gate_result.quarantine
                for batch in plan.by_id(batch_ids)
            ]
            changes.lost = set(filter(is_derived, self.lost)) - {file.location for file in files_in(needed)}
            if changes.lost:
                changes.events.append(Event("repaired", counted(len(changes.lost), "lost or damaged file")))
                changes.batches = to_judge_again(plan)  # That writes their samples and failing rows anew.
        if changes.lost:
            first, others = min(changes.lost), len(changes.lost) - 1
            lost = f"{first} and {counted(others, 'other file')} were" if others else f"{first} was"
            log.warning(
                "%s missing or damaged. What the tables need has been rebuilt from its sources.", lost
            )
        self.lost -= changes.lost

    @contextmanager
    def _transaction(self) -> Iterator[tuple[Plan, Changes]]:
        changes = Changes("repair")
        with self._workspace.plan("repair", is_strict=False) as plan:
            plan.state.details.skip(self.lost)
            yield plan, changes
        if changes.batches or changes.repointed or changes.dirty or changes.lost:
            self._workspace.commit(changes)

    @contextmanager
    def _unless_sources_are_lost(self) -> Iterator[None]:
        try:
            yield
        except DamagedError as error:
            if not (error.location and self._is_known(error.location)):
                raise


def _rebuild(plan: Plan, changes: Changes, units: Sequence[Unit]) -> None:
    """Give one table's units new files. A model's unit that differs becomes dirty, for the run to audit."""
    model = plan.project.models.get(units[0].dataset)
    # Python can read anything, so only equal bytes prove equal values. SQL may give its rows in any order.
    measure = attrgetter("sha256" if model and model.language == "python" else "rows")
    for unit, file in (_rebuilt_model_files if model else _refolded_files)(plan, units):
        if measure(file) == measure(unit.file):
            changes.repointed[unit.id] = file
        elif model:
            changes.dirty.add(unit.id)
            changes.settled = ""


def _rebuilt_model_files(plan: Plan, units: Sequence[Unit]) -> Iterator[tuple[Unit, DataFile]]:
    """Build the units again, if the model and its published inputs still give their recipes."""
    node = plan.definitions.graph.nodes[units[0].dataset]
    inputs = [plan.published(name) for name in node.inputs]
    try:
        schema = plan.definitions.binder.schema(node, {table.name: table.shape.schema for table in inputs})
    except DefinitionError:  # It has been edited for inputs that are not published yet.
        return
    partitions, by_recipe = (
        {unit.partition for unit in units},
        {(unit.recipe, unit.partition): unit for unit in units},
    )
    recipes = {unit.recipe for unit in units}
    windows = [
        window
        for window in Windows(node, inputs).plan(schema, partitions, partitions)[0]
        if window.recipe in recipes
    ]
    for window, built in zip(windows, build(plan, node, windows, schema), strict=True):
        for output in built.outputs:
            if unit := by_recipe.get((window.recipe, output.partition)):
                yield unit, output.file


def _refolded_files(plan: Plan, units: Sequence[Unit]) -> Iterator[tuple[Unit, DataFile]]:
    """Fold each layer again, from the batches that were published by its commit."""
    name = units[0].dataset
    layout, published = plan.state.table_state(name).layout, plan.published(name)
    batches = plan.published_batches(plan.project.feed_of(name) or "")
    for unit in units:
        if layout and unit.recipe == fold_recipe(layout):
            layers = [other.layer or 0 for other in published.only([unit.partition]).units]
            beneath = max((layer for layer in layers if layer < (unit.layer or 0)), default=0)
            earlier, covered = (
                tuple(batch for batch in batches if (batch.commit or 0) <= top)
                for top in (beneath, unit.layer or 0)
            )
            task = FoldTask(layout, Table(name, replace(published.shape, schema=unit.schema)), covered)
            with plan.engine.session() as session:
                yield unit, task.rebuild(session, unit, earlier)
