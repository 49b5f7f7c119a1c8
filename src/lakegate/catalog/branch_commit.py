"""Storing, as a branch, changes that were planned on `main`. They replace all that the branch had built."""

from collections.abc import Iterator
from dataclasses import replace

from sqlalchemy import Connection, select

from lakegate.catalog import branches, codec, schema
from lakegate.catalog.codec import Row, chunks, dump
from lakegate.catalog.commit import Transaction
from lakegate.catalog.details import DetailsWriter
from lakegate.catalog.state import LakeState
from lakegate.storage import Storage
from lakegate.units import Changes, Event, Unit


def apply(connection: Connection, storage: Storage, changes: Changes) -> int | None:
    """Write the changes. A branch has no commits, so this returns None."""
    main = LakeState(connection, storage)
    tables = {unit.dataset for unit in (*changes.entering, *changes.leaving) if unit.kind != "bytes"}
    stored = set(connection.scalars(select(schema.datasets.c.name)))
    own = replace(
        changes,
        datasets={name: attribution for name, attribution in changes.datasets.items() if name not in stored},
        table_states={name: main.table_state(name) for name in (*tables, *changes.shapes)}
        | changes.table_states,
        revised=[],
        events=[*changes.events, Event("branched", changes.branch)],
        pins={branches.pin_name(changes.branch): {file.location for file in changes.files}},
    )
    _BranchTransaction(connection, DetailsWriter(storage), own).replace_branch(main)
    return None


class _BranchTransaction(Transaction):
    def replace_branch(self, main: LakeState) -> None:
        changes, events = self._changes, schema.events
        self._require_planned_head()
        if self._branch in branches.names(self._connection):
            branches.clear(self._connection, self._branch)
        # Sinks remember the last id, so it must not be given again.
        earlier_events = events.delete().where(
            events.c.branch == self._branch, events.c.id <= self._last_id(events)
        )
        base = {"base_commit": main.commit, "head_commit": main.commit}
        self._replace(schema.branches, [{"name": self._branch, "settled": changes.settled, **base}])
        self._record_datasets()
        self._record_own_batches(main)
        self._record_own_tables(main)
        self._record_checks()
        self._record_log()
        self._connection.execute(earlier_events.where(events.c.action != "approved"))
        results = [
            {"branch": self._branch, "task": task, **self._details.add(result)}
            for task, result in changes.task_results.items()
        ]
        self._insert(schema.task_results, results)
        self._record_sinks()
        self._record_files([*changes.files, *self._details.close()])

    def _record_own_batches(self, main: LakeState) -> None:
        """A gate result that `main` or another branch has under the same key is shared."""
        batches, results = self._changes.batches, schema.gate_results.c
        self._insert(
            schema.verdicts, [codec.verdict_row(batch, self._branch, self._details) for batch in batches]
        )
        keys = main.rows_with(
            select(results.batch_id, results.gate_key), results.batch_id, [batch.id for batch in batches]
        )
        stored = set(map(tuple, keys))
        for batch in batches:
            if batch.new_findings and (batch.id, batch.gate_key) not in stored:
                self._insert(
                    schema.gate_results, [codec.gate_result_row(batch, batch.new_findings, self._details)]
                )
                self._add_units(main, list(batch.units), gate_key=batch.gate_key)

    def _record_own_tables(self, main: LakeState) -> None:
        changes, own = self._changes, {"branch": self._branch}
        entering = [unit for unit in changes.entering if unit.kind != "bytes"]
        self._add_units(main, entering, layer=main.commit + 1)
        built = {unit.id: unit for unit in changes.units if unit.kind != "bytes"}
        for table in (schema.sources, schema.source_tables):  # Another branch may have recorded them.
            for ids in chunks(built):
                self._connection.execute(table.delete().where(table.c.unit_id.in_(ids)))
        self._record_lineage(list(built.values()), main.commit)
        starts = [{"unit_id": unit.id, "dataset": unit.dataset} for unit in entering]
        self._insert(
            schema.spans, [{**row, **own, "first_commit": 0} for row in (*self._staying(main), *starts)]
        )
        shapes = {name: changes.shapes.get(name, main.shapes.get(name)) for name in changes.table_states}
        self._insert(
            schema.shapes,
            [
                {"dataset": name, "commit_id": main.commit, "shape": shape and dump(shape), **own}
                for name, shape in shapes.items()
                if shape != main.shapes.get(name)
            ],
        )

    def _staying(self, main: LakeState) -> Iterator[Row]:
        spans, leaving = schema.spans.c, {unit.id for unit in self._changes.leaving}
        current = select(spans.unit_id, spans.dataset).where(main.is_current())
        rows = main.rows_with(current, spans.dataset, self._changes.table_states)
        return (row._asdict() for row in rows if row.unit_id not in leaving)

    def _add_units(self, main: LakeState, units: list[Unit], **columns: object) -> None:
        """Record those that are not yet. They stay unpublished, and so out of `main`'s sight."""
        ids = schema.units.c.id
        stored = {id for (id,) in main.rows_with(select(ids), ids, [unit.id for unit in units])}
        new = [unit for unit in units if unit.id not in stored]
        self._insert(schema.units, [codec.unit_row(unit, **columns) for unit in new])
        self._insert(schema.unit_files, [codec.unit_file_row(unit.id, unit.file) for unit in new])
        for chunk in chunks(stored & self._changes.reused):
            self._connection.execute(schema.units.update().where(ids.in_(chunk)).values(is_dirty=False))
