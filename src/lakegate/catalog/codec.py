"""Values as catalog rows, and back. Whatever may hold a cell's value goes to a details file."""

import json
import zlib
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any, TypeVar

from lakegate.catalog import schema
from lakegate.catalog.details import NO_DETAILS, DetailsReader, DetailsWriter
from lakegate.units import (
    Audit,
    Batch,
    CheckResult,
    DataFile,
    Decision,
    Digests,
    Findings,
    GateResult,
    Packed,
    Reason,
    Schema,
    Unit,
    digest,
    files_in,
)

if TYPE_CHECKING:
    from pydantic import TypeAdapter

T = TypeVar("T")
Row = dict[str, Any]

COUNTS = ("received", "accepted", "quarantined", "repaired")
FILE_COLUMNS = tuple(schema.files.c[name] for name in ("location", "sha256", "size", "rows"))
_OWN_COLUMNS = ("id", "dataset", "partition", "kind", "schema", "recipe", "layer", "is_dirty", "batch_id")
UNIT_COLUMNS = (*(schema.units.c[name] for name in _OWN_COLUMNS), *FILE_COLUMNS)


@cache
def _adapter(kind: type[Any]) -> "TypeAdapter[Any]":
    from pydantic import TypeAdapter

    return TypeAdapter(kind)


def dump(value: object, kind: type[Any] | None = None) -> str:
    return _adapter(kind or type(value)).dump_json(value, exclude_defaults=True).decode()  # type: ignore[arg-type]


def load(kind: type[T], text: str | bytes) -> T:
    value: T = _adapter(kind).validate_json(text)  # type: ignore[arg-type]
    return value


def chunks(values: Collection[T], size: int = 5_000) -> Iterator[Sequence[T]]:
    """Split values into lists that are short enough for a statement's parameters."""
    listed = list(values)
    return (listed[start : start + size] for start in range(0, len(listed), size))


def clean(text: str | None) -> str | None:
    """Spell out NUL, which PostgreSQL refuses, and whatever is not valid Unicode."""
    return text and text.replace("\0", "\\0").encode(errors="backslashreplace").decode()


def partition_hash(partition: str | None) -> int:
    return zlib.crc32((partition or "").encode())


@lru_cache(maxsize=256)
def _schema(text: str) -> Schema:
    return tuple((name, kind) for name, kind in json.loads(text))


def unit_location(row: Sequence[Any]) -> str:
    location: str = row[len(_OWN_COLUMNS)]
    return location


def to_unit(row: Sequence[Any], packed: Packed | None = None) -> Unit:
    """Read a row that starts with `UNIT_COLUMNS`."""
    id, dataset, partition, kind, columns, recipe, layer, is_dirty, batch = row[: len(_OWN_COLUMNS)]
    location, sha256, size, rows = row[len(_OWN_COLUMNS) : len(UNIT_COLUMNS)]
    file = DataFile(location, sha256, size, rows, packed)
    return Unit(id, dataset, partition, kind, file, _schema(columns), recipe, layer, is_dirty, batch)


def unit_row(unit: Unit, **others: object) -> Row:
    """Return a row of `units`. Columns that neither the unit nor `others` fill are NULL."""
    return dict.fromkeys(schema.units.c.keys()) | {
        "id": unit.id,
        "dataset": unit.dataset,
        "partition": unit.partition,
        "partition_hash": partition_hash(unit.partition),
        "kind": unit.kind,
        "schema": json.dumps(unit.schema),
        "recipe": unit.recipe,
        "is_dirty": unit.is_dirty,
        "batch_id": unit.batch,
        **others,
    }


def unit_file_row(unit_id: str, file: DataFile) -> Row:
    return {"unit_id": unit_id, "position": 0, "location": file.location}


def file_fields(file: DataFile) -> Row:
    return {column.name: getattr(file, column.name) for column in FILE_COLUMNS}


def file_row(file: DataFile) -> Row:
    return file_fields(file) | {"folder": file.folder}


def reason_columns(reason: Reason | None, details: DetailsWriter) -> Row:
    if reason is None or not reason.quotes_values:
        return {"reason": reason and json.dumps(reason.to_json()), **NO_DETAILS}
    pointer = details.add(json.dumps(reason.to_json()))
    return {"reason": json.dumps(reason.without_values().to_json()), **pointer}


def to_reason(row: Any, details: DetailsReader) -> Reason | None:
    """Read a row that has the columns of `reason_columns`."""
    text = row.reason and (details.get(row.details_file, row.details_line) or row.reason)
    return Reason.from_json(json.loads(text)) if text else None


def batch_row(batch: Batch) -> Row:
    names = ("id", "feed", "sender", "name", "file_name", "arrived", "corrects")
    return {name: getattr(batch, name) for name in names} | {
        "delivery_id": batch.delivery,
        "sha256": batch.raw.sha256,
        "sidecar": batch.sidecar and dump(batch.sidecar),
        "sent": batch.sent and dump(batch.sent),
    }


def verdict_row(batch: Batch, branch: str, details: DetailsWriter) -> Row:
    names = ("feed", "sender", "as_of", "position", "state", "closed", "gate_key", "judged_inputs")
    return {
        **{name: getattr(batch, name) for name in names},
        **reason_columns(batch.reason, details),
        "batch_id": batch.id,
        "branch": branch,
        "commit_id": batch.commit,
        "waived": json.dumps(batch.waived),
        "set_key": batch.set_key or None,
        "lead_id": batch.lead,
    }


def gate_result_row(batch: Batch, findings: Findings, details: DetailsWriter) -> Row:
    uncounted = replace(batch.gate_result, units=(), received=0, accepted=0, quarantined=0, repaired=0)
    return {
        **{name: getattr(batch.gate_result, name) for name in COUNTS},
        **details.add(dump(Findings(audit=findings.audit, profile=findings.profile))),
        "batch_id": batch.id,
        "gate_key": batch.gate_key,
        "result": dump(uncounted),
        "findings": dump(replace(findings, audit=Audit(), profile=None)),
        "evidence": json.dumps([file.location for file in files_in(findings.audit)]),
    }


def to_batch(row: Any, units: Sequence[Unit], details: DetailsReader) -> Batch:
    """Read a row that joins a batch to its verdict, its raw file and its gate result."""
    gate_result = GateResult()
    if row.result is not None:
        counts = {name: getattr(row, name) for name in COUNTS}
        gate_result = replace(load(GateResult, row.result), units=tuple(units), **counts)
    return Batch(
        id=row.id,
        feed=row.feed,
        name=row.name,
        file_name=row.file_name,
        raw=DataFile(row.location, row.sha256, row.size),
        arrived=row.arrived,
        position=row.position,
        as_of=row.as_of,
        delivery=row.delivery_id,
        sender=row.sender,
        path=row.path,
        corrects=row.corrects,
        sidecar=row.sidecar and load(DataFile, row.sidecar),
        sent=row.sent and load(Digests, row.sent),
        set_key=row.set_key or "",
        lead=row.lead_id,
        state=row.state,
        reason=to_reason(row, details),
        commit=row.commit_id,
        closed=row.closed,
        waived=tuple(json.loads(row.waived)),
        judged_inputs=row.judged_inputs,
        gate_key=row.gate_key,
        gate_result=gate_result,
    )


def check_rows(audit: Audit, details: DetailsWriter, **shared: object) -> list[Row]:
    """Return the rows of `checks` for one subject. All point at the whole audit if any of it has values."""
    has_values = audit.measures or any(result.quotes_values for result in audit.results)
    pointer = details.add(dump(audit)) if has_values and audit.results else NO_DETAILS
    return [
        {
            "position": position,
            "status": result.status,
            "result": dump(_without_values(result)),
            "evidence": result.evidence and result.evidence.location,
            **pointer,
            **shared,
        }
        for position, result in enumerate(audit.results)
    ]


def _without_values(result: CheckResult) -> CheckResult:
    if not result.quotes_values:
        return result
    signature = result.signature if result.holds else ""  # For a waiver, should the details be lost.
    return replace(result, sample=(), reason=result.reason.without_values(), stored_signature=signature)


def to_audit(rows: Sequence[Any], details: DetailsReader) -> Audit:
    """Read one subject's rows of `checks`, in order."""
    if rows and (whole := details.get(rows[0].details_file, rows[0].details_line)):
        return load(Audit, whole)
    return Audit(tuple(load(CheckResult, row.result) for row in rows))


def decision_row(decision: Decision, branch: str) -> Row:
    row = {
        "branch": branch,
        "kind": decision.kind,
        "dataset": decision.table,
        "partition": decision.partition,
        "value": decision.value,
        "batch_id": decision.batch,
    }
    return {"id": digest(row), **row}
