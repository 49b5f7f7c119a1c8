"""Moving a feed's, a sender's or a model's history to another name. Every unit keeps its id and its file."""

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from sqlalchemy import ColumnElement, Table, func, select

from lakegate.catalog import codec, schema
from lakegate.catalog.codec import chunks, dump
from lakegate.catalog.details import DetailsWriter
from lakegate.catalog.state import LakeState
from lakegate.units import MAIN, Reason, TableState

_UNITS, _SPANS, _CHECKS = schema.units.c, schema.spans.c, schema.checks.c


class Renamer:
    """`state` is in a writing transaction, and gives the lake as it was before the rename."""

    def __init__(self, state: LakeState, details: DetailsWriter) -> None:
        self._state = state
        self._details = details
        self._run = state.connection.execute

    def set_aside(self, repeats: Mapping[str, Reason]) -> None:
        for id, reason in repeats.items():
            replaced = {"state": "replaced", "set_key": None, **codec.reason_columns(reason, self._details)}
            self._run(schema.verdicts.update().filter_by(batch_id=id).values(replaced))

    def rename_feed(self, old: str, new: str) -> None:
        seen = schema.seen
        taken = select(seen.alias().c.path).filter_by(feed=new)
        self._run(seen.delete().where(seen.c.feed == old, seen.c.path.in_(taken)))
        self._run(schema.inbox_faults.delete().filter_by(feed=old))
        for table in (seen, schema.batches, schema.verdicts, schema.erasures):
            self._run(table.update().filter_by(feed=old).values(feed=new))
        for layer in ("raw", "refined"):
            self.rename_table(f"{layer}.{old}", f"{layer}.{new}")

    def rename_sender(self, table: str, sender: str, names: Mapping[str, str], regates: bool) -> None:
        """`names` has the new name of each of its batches, by id. If `regates`, their rows are made anew."""
        for id, name in names.items():
            self._run(schema.batches.update().filter_by(id=id).values(sender=sender, name=name))
        for ids in chunks(names):
            self._run(
                schema.verdicts.update().where(schema.verdicts.c.batch_id.in_(ids)).values(sender=sender)
            )
            for rows in (schema.verdicts, schema.gate_results, schema.units) if regates else ():
                self._run(
                    rows.update()
                    .where(rows.c.batch_id.in_(ids))
                    .values(gate_key="renamed/" + rows.c.gate_key)
                )
        stored = self._state.table_state(table)
        layout = replace(stored.layout, rows_key="") if stored.layout and regates else stored.layout
        self._store_state(table, replace(stored, layout=layout))
        self._fold_anew(table)

    def rename_table(self, old: str, new: str) -> None:
        """If the new name has been in use meanwhile, its rows stay until the next run sorts them out."""
        state = self._state
        self._relabel_checks(old, new)
        stored = state.table_states.get(old)
        if new in state.shapes:
            self._make_way(old, new)
            stored = replace(state.table_state(new), built_as="")
        self._run(schema.table_states.delete().filter_by(branch=MAIN, dataset=old))
        if stored:
            self._store_state(new, stored)
        own_spans = select(_SPANS.unit_id).where(_SPANS.branch != MAIN, _SPANS.dataset == old)
        is_mains = _UNITS.published_time.is_not(None) | _UNITS.id.not_in(own_spans)
        self._move(schema.units, old, new, is_mains)
        self._move(schema.source_tables, old, new)
        new_commits = select(schema.shapes.alias().c.commit_id).filter_by(branch=MAIN, dataset=new)
        self._run(
            schema.shapes.delete()
            .filter_by(branch=MAIN, dataset=old)
            .where(schema.shapes.c.commit_id.in_(new_commits))
        )
        for table in (schema.spans, schema.shapes, schema.decisions):
            self._move(table, old, new, table.c.branch == MAIN)
        if self._run(select(schema.datasets).filter_by(name=old)).first():
            self._run(schema.datasets.delete().filter_by(name=new))
            self._run(schema.datasets.update().filter_by(name=old).values(name=new))

    def _make_way(self, old: str, new: str) -> None:
        """End what is left of the old table, and have a merge table folded anew from both names' batches."""
        state, shapes = self._state, schema.shapes
        self._run(
            schema.spans.update()
            .where(_SPANS.dataset == old, state.is_current())
            .values(end_commit=state.commit)
        )
        since = min(commit for name, commit, _ in state.shape_history if name == new)
        self._run(shapes.delete().filter_by(branch=MAIN, dataset=old).where(shapes.c.commit_id >= since))
        self._fold_anew(new)

    def _fold_anew(self, table: str) -> None:
        if table in self._state.shapes and self._state.shapes[table].key:
            self._run(schema.units.update().filter_by(dataset=table, batch_id=None).values(recipe=""))

    def _move(self, table: Table, old: str, new: str, *conditions: ColumnElement[bool]) -> None:
        self._run(table.update().where(table.c.dataset == old, *conditions).values(dataset=new))

    def _store_state(self, table: str, stored: TableState) -> None:
        """Its holes name deliveries, so the next run must visit all of it."""
        key = {"branch": MAIN, "dataset": table}
        self._run(schema.table_states.delete().filter_by(**key))
        self._run(
            schema.table_states.insert().values(**key, state=dump(replace(stored, built_as="", refusals=())))
        )

    def _relabel_checks(self, old: str, new: str) -> None:
        """A result names its table, and so does the signature that a waiver knows it by."""
        is_ours = _CHECKS.result.contains(f'"table":{json.dumps(old, ensure_ascii=False)}', autoescape=True)
        query = select(_CHECKS.subject, func.min(_CHECKS.time)).where(_CHECKS.branch == MAIN, is_ours)
        times: dict[str, Any] = dict(self._run(query.group_by(_CHECKS.subject)).all())
        for subject, audit in self._state.audits(times).items():
            results = [
                replace(result, table=new) if result.table == old else result for result in audit.results
            ]
            for before, after in zip(audit.results, results, strict=True):
                if before.waived and before.table == old:
                    waivers = schema.decisions.update().filter_by(dataset=old, value=before.signature)
                    self._run(waivers.values(value=after.signature))
            self._run(schema.checks.delete().filter_by(branch=MAIN, subject=subject))
            if subject != old:  # A refusal is found again by the run that follows.
                shared = {"subject": subject, "branch": MAIN, "time": times[subject]}
                rows = codec.check_rows(replace(audit, results=tuple(results)), self._details, **shared)
                self._run(schema.checks.insert(), rows)
