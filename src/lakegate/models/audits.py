"""Checking many small batches or units in one scan, which also reads any other tables only once."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from lakegate.checks.audit import BATCH_INDEX, audit_passing
from lakegate.checks.rules import can_run_per_batch
from lakegate.engine import Engine, Session
from lakegate.models.tasks import AuditTask
from lakegate.units import Audit

_MOST_ROWS = 1_000_000  # In one scan, so that it needs no more memory than a large batch does.


def run_audits(engine: Engine, tasks: Sequence[AuditTask]) -> Iterator[Audit]:
    """Yield the result of each of these tasks, which differ only in their batches."""
    groups = [group for group in _groups(tasks) if len(group) > 1]
    joint = [_JointAudit(tuple(tasks[index] for index in group)) for group in groups]
    passed = {
        group[position]: audit
        for group, audits in zip(groups, engine.map(joint), strict=True)
        for position, audit in audits.items()
    }
    others = engine.map([task for index, task in enumerate(tasks) if index not in passed])
    for index in range(len(tasks)):
        yield passed[index] if index in passed else next(others)
    yield from others  # There are none left, but it must end.


def _groups(tasks: Sequence[AuditTask]) -> list[list[int]]:
    """Return the indexes of the tasks that can share a scan."""
    if tasks[0].where != "true" or not all(map(can_run_per_batch, tasks[0].checks)):
        return []
    groups: list[list[int]] = []
    rows = 0
    for index, task in enumerate(tasks):
        own_rows = sum(unit.file.rows for unit in task.rows.units)
        if not groups or rows + own_rows > _MOST_ROWS or task.rows.shape != tasks[index - 1].rows.shape:
            groups.append([])
            rows = 0
        groups[-1].append(index)
        rows += own_rows
    return groups


@dataclass(frozen=True)
class _JointAudit:
    tasks: tuple[AuditTask, ...]

    def run(self, session: Session) -> dict[int, Audit]:
        """Return, by position, the audits of the batches that have rows and fail no check."""
        first = self.tasks[0]
        units = [(index, unit) for index, task in enumerate(self.tasks) for unit in task.rows.units]
        if not (units := [(index, unit) for index, unit in units if unit.file.rows]):
            return {}
        for table in first.tables:
            session.expose(table)
        session.storage.prefetch([unit.file for _, unit in units])
        rows = session.stack(
            [(unit.file, unit.schema) for _, unit in units],
            first.rows.shape.schema,
            f"{[index for index, _ in units]}[{{position}} + 1] AS {BATCH_INDEX}",
        )
        return audit_passing(session, first.checks, rows, is_feed=first.is_feed)
