"""Taking the samples and quoted values of erased records out of the details files."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import datetime
from io import BytesIO
from typing import Any

from sqlalchemy import Connection, case, select

from lakegate.catalog import codec, erasures, schema
from lakegate.catalog.codec import chunks, dump, load
from lakegate.catalog.details import FOLDER, NO_DETAILS
from lakegate.catalog.state import LakeState
from lakegate.units import PENDING, CheckResult, DataFile
from lakegate.units.erasures import Trace

_POINTING = (schema.checks, schema.verdicts, schema.events, schema.gate_results, schema.task_results)


def forget(state: LakeState, traces: Mapping[Trace, datetime]) -> None:
    """Unlink the details that may quote an erased record. The catalog has each message without its values."""
    run, time, quoting = state.connection.execute, max(traces.values()), _Quoting(state)
    checks, verdicts = schema.checks.c, schema.verdicts.c
    run(schema.events.update().where(schema.events.c.time < time).values(NO_DETAILS))
    run(schema.verdicts.update().where(verdicts.state.not_in(PENDING)).values(NO_DETAILS))
    for row in run(select(schema.verdicts).where(verdicts.details_file.is_not(None))).all():
        if quoting.is_true_of(row):
            run(schema.verdicts.update().filter_by(batch_id=row.batch_id).values(NO_DETAILS))
    pending = {batch.id for batch in state.pending()}
    subjects = set()
    for row in run(
        select(schema.checks).where(checks.details_file.is_not(None) | checks.evidence.is_not(None))
    ):
        is_older = row.time < time
        is_own = Trace("batch", row.subject) in traces and (is_older or row.subject not in pending)
        may_show = (
            is_older
            and row.status in ("failed", "errored")
            and Trace("table", load(CheckResult, row.result).table) in traces
        )
        if is_own or may_show or Trace("unit", row.subject) in traces or quoting.is_true_of(row):
            subjects.add(row.subject)
    for chunk in chunks(subjects):
        for row in run(
            select(schema.checks).where(checks.subject.in_(chunk), checks.evidence.is_not(None))
        ).all():
            result = dump(replace(load(CheckResult, row.result), evidence=None))
            place = {"subject": row.subject, "branch": row.branch, "position": row.position}
            run(schema.checks.update().filter_by(**place).values(result=result, evidence=None))
        run(schema.checks.update().where(checks.subject.in_(chunk)).values(NO_DETAILS))


class _Quoting:
    """Tells whether a row's details have an erased value."""

    def __init__(self, state: LakeState) -> None:
        self._state = state
        self._values = [erasure.values for erasure in erasures.stored(state)]
        self._texts: dict[str, bool] = {}
        self._records: dict[tuple[str, int], bool] = {}

    def is_true_of(self, row: Any) -> bool:
        place = (row.details_file, row.details_line)
        if place not in self._records:
            texts = _texts(json.loads(self._state.details.get(*place) or "null"))
            self._records[place] = any(map(self._has_value, texts))
        return self._records[place]

    def _has_value(self, text: str) -> bool:
        if text not in self._texts:
            self._texts[text] = any(values.are_in(text) for values in self._values)
        return self._texts[text]


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in [*value, *value.values()] if isinstance(value, dict) else value:
            yield from _texts(item)


def drop_unused_lines(state: LakeState) -> None:
    """Replace each details file that has lines which no row points at by a copy with those blank."""
    used: dict[str, set[int]] = {}
    for table in _POINTING:
        query = select(table.c.details_file, table.c.details_line).where(table.c.details_file.is_not(None))
        for location, line in state.connection.execute(query.distinct()):
            used.setdefault(location, set()).add(line)
    moves = []
    for location, numbers in used.items():
        lines = state.details.lines(location)
        if any(line and number not in numbers for number, line in enumerate(lines)):
            kept = b"\n".join(line if number in numbers else b"" for number, line in enumerate(lines))
            moves.append((location, state.storage.receive(BytesIO(kept), FOLDER, ".jsonl")))
    _point_at(state.connection, dict(moves))


def _point_at(connection: Connection, copies: Mapping[str, DataFile]) -> None:
    if copies:
        connection.execute(schema.files.insert(), list(map(codec.file_row, copies.values())))
    for table in _POINTING:
        for chunk in chunks(copies, 400):
            copy = case({old: copies[old].location for old in chunk}, value=table.c.details_file)
            connection.execute(
                table.update().where(table.c.details_file.in_(chunk)).values(details_file=copy)
            )
