"""Values as catalog rows, and back."""

import json
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any, TypeVar

from lakegate.catalog import schema
from lakegate.units import DataFile, Delivery, GateResult, Schema, Unit

if TYPE_CHECKING:
    from pydantic import TypeAdapter

T = TypeVar("T")

UNIT_COLUMNS = tuple(schema.units.c)[:12]


@cache
def _adapter(kind: type[Any]) -> "TypeAdapter[Any]":
    from pydantic import TypeAdapter

    return TypeAdapter(kind)


def dump(value: object) -> str:
    return _adapter(type(value)).dump_json(value, exclude_defaults=True).decode()  # type: ignore[arg-type]


def load(kind: type[T], text: str) -> T:
    value: T = _adapter(kind).validate_json(text)  # type: ignore[arg-type]
    return value


def batches(values: Sequence[T], size: int = 5_000) -> Iterator[Sequence[T]]:
    """Databases limit the number of parameters in a statement."""
    return (values[start : start + size] for start in range(0, len(values), size))


def clean(text: str | None) -> str | None:
    """Text that quotes a delivery may hold NUL, which PostgreSQL refuses."""
    return text and text.replace("\0", "\\0").encode(errors="backslashreplace").decode()


@lru_cache(maxsize=256)
def _schema(text: str) -> Schema:
    return tuple((name, kind) for name, kind in json.loads(text))


def to_unit(row: Sequence[Any]) -> Unit:
    """From a row that starts with `UNIT_COLUMNS`."""
    id, dataset, partition, kind, location, sha256, size, rows, columns, recipe, commit, is_dirty = row[:12]
    file = DataFile(location, sha256, size, rows)
    return Unit(id, dataset, partition, kind, file, _schema(columns), recipe, commit, is_dirty)


def from_unit(unit: Unit) -> dict[str, Any]:
    return {
        "id": unit.id,
        "dataset": unit.dataset,
        "partition": unit.partition,
        "kind": unit.kind,
        "location": unit.file.location,
        "sha256": unit.file.sha256,
        "size": unit.file.size,
        "rows": unit.file.rows,
        "schema": json.dumps(unit.schema),
        "recipe": unit.recipe,
        "is_dirty": unit.is_dirty,
    }


def to_delivery(row: Sequence[Any]) -> Delivery:
    id, feed, name, location, sha256, size, arrived, place, as_of, state, reason, commit = row[:12]
    corrects, closed, waived, gate_key, gated, judged_on = row[12:]
    return Delivery(
        id,
        feed,
        name,
        DataFile(location, sha256, size),
        arrived,
        place,
        as_of,
        state,
        reason,
        commit,
        corrects,
        closed,
        () if waived == "[]" else tuple(json.loads(waived)),
        gate_key,
        gated and load(GateResult, gated),
        judged_on,
    )


def from_delivery(delivery: Delivery) -> dict[str, Any]:
    return {
        "id": delivery.id,
        "feed": delivery.feed,
        "name": delivery.name,
        "location": delivery.stored.location,
        "sha256": delivery.stored.sha256,
        "size": delivery.stored.size,
        "arrived": delivery.arrived,
        "place": delivery.place,
        "as_of": delivery.as_of,
        "state": delivery.state,
        "reason": clean(delivery.reason),
        "commit_id": delivery.commit,
        "corrects": delivery.corrects,
        "closed": delivery.closed,
        "waived": json.dumps(delivery.waived),
        "gate_key": delivery.gate_key,
        "gated": delivery.gated and dump(delivery.gated),
        "judged_on": delivery.judged_on,
    }
