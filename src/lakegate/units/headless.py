"""A batch whose header may be its first record, so that the names of its undeclared columns are cells."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

from lakegate.units.deliveries import Batch, Findings
from lakegate.units.reasons import Quoted

_PROVISIONAL = "provisional"
"""A gate key that no contract has, so a pending batch is gated again before it is judged."""


def is_headless(findings: Findings) -> bool:
    """Whether the row gate, in this call, doubted a header."""
    return any(isinstance(header, Quoted) for header in findings.undeclared)


def without_header(batch: Batch, findings: Findings) -> Batch:
    """Return an unpublished batch as the catalog may hold it: with no undeclared column's name."""
    result = batch.gate_result
    names = dict(result.added)
    schema = tuple(column for column in result.schema if column[0] not in names)
    units = tuple(replace(unit, schema=schema) for unit in result.units)
    return replace(
        batch,
        gate_key=_PROVISIONAL,
        gate_result=replace(result, schema=schema, added=(), units=units),
        new_findings=replace(
            findings,
            detected=_without_columns(findings.detected, names),
            undeclared=(),
            signs=None,
            repairs=tuple(entry for entry in findings.repairs if entry[0].column not in names),
        ),
    )


def _without_columns(detected: dict[str, Any], names: Collection[str]) -> dict[str, Any]:
    return {
        topic: _without_columns({key: choice[key] for key in choice if key not in names}, names)
        if isinstance(choice, dict)
        else choice
        for topic, choice in detected.items()
    }
