"""Which stored files the catalog names, and which of them it still needs."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import select

from lakegate.catalog import schema
from lakegate.catalog.codec import UNIT_COLUMNS, load, to_unit
from lakegate.catalog.snapshot import Snapshot
from lakegate.units import CheckResult, DataFile, Findings, Unit

KEEP = "keep/"
"""A note whose name starts with this holds a JSON list of locations that `gc` must keep."""


@dataclass(frozen=True)
class Holdings:
    """Every file that a catalog expects to find in storage."""

    units: tuple[Unit, ...]
    """Those that have not been collected, oldest first."""
    records: dict[DataFile, str]
    """The gate's files and the evidence of checks, each with what it belongs to."""
    pinned: frozenset[str]
    """The locations in `keep/` notes."""
    collected: frozenset[str]
    """The locations of collected units. A crash of `gc` may have left some in storage."""

    @property
    def originals(self) -> list[Unit]:
        """Deliveries' bytes and published files, which nothing can build again."""
        return [unit for unit in self.units if unit.kind in ("bytes", "file")]

    @property
    def locations(self) -> set[str]:
        return {file.location for file in (*(unit.file for unit in self.units), *self.records)} | self.pinned


def holdings(snapshot: Snapshot) -> Holdings:
    units = schema.units.c
    query = select(*UNIT_COLUMNS).where(~units.is_collected).order_by(units.published_time)
    notes = select(schema.notes.c.value).where(schema.notes.c.name.startswith(KEEP))
    return Holdings(
        tuple(map(to_unit, snapshot.connection.execute(query))),
        dict(_evidence(snapshot)) | dict(_gate_files(snapshot)),
        frozenset(each for text in snapshot.connection.scalars(notes) for each in json.loads(text)),
        frozenset(snapshot.connection.scalars(select(units.location).where(units.is_collected))),
    )


def expired(snapshot: Snapshot, held: Holdings, since: datetime) -> list[Unit]:
    """The units that have not been current after `since`, and that nothing else needs."""
    spans, commits = schema.spans.c, schema.commits.c
    recent = set(
        snapshot.connection.scalars(
            select(spans.unit_id)
            .outerjoin(schema.commits, commits.id == spans.end_commit)
            .where(spans.end_commit.is_(None) | (commits.time > since))
        )
    )
    needed = {unit.file.location for unit in held.units if unit.id in recent}
    needed |= {unit.file.location for unit in held.originals}
    needed |= {file.location for file in held.records} | held.pinned
    return [unit for unit in held.units if unit.file.location not in needed]


def _gate_files(snapshot: Snapshot) -> Iterator[tuple[DataFile, str]]:
    for delivery in snapshot.deliveries():
        if output := delivery.gated:
            # A recall can bring back any published delivery's rows, and an approval a pending one's.
            is_open = delivery.is_pending or delivery.state == "published"
            for file in output.files if is_open else filter(None, [output.quarantine]):
                yield file, delivery.ref


def _evidence(snapshot: Snapshot) -> Iterator[tuple[DataFile, str]]:
    checks, findings = schema.checks.c.result, schema.findings.c.findings
    stored = snapshot.connection.scalars
    results = [each for standing in snapshot.standings().values() for each in standing.refusals]
    # Most results have no evidence, so only those that mention it are parsed.
    results += [
        load(CheckResult, text) for text in stored(select(checks).where(checks.contains('"evidence"')))
    ]
    for text in stored(select(findings).where(findings.contains('"evidence"'))):
        results += load(Findings, text).audit.results
    return ((each.evidence, f"the rows that failed {each.name}") for each in results if each.evidence)
