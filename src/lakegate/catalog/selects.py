"""The queries for units and batches that the catalog's readers build on, and which of them a branch sees."""

from collections.abc import Collection
from functools import cache
from typing import Any

from sqlalchemy import ColumnElement, Select, and_, exists, or_, select

from lakegate.catalog import codec, schema
from lakegate.catalog.codec import UNIT_COLUMNS
from lakegate.units import MAIN

Condition = ColumnElement[bool]

_UNITS_WITH_FILES = select(*UNIT_COLUMNS).select_from(
    schema.units.join(schema.unit_files, schema.unit_files.c.unit_id == schema.units.c.id).join(
        schema.files, schema.files.c.location == schema.unit_files.c.location
    )
)


def select_units(*others: Any) -> Select[Any]:
    """Return a query for units with their files: rows that `to_unit` reads, then any other columns."""
    return _UNITS_WITH_FILES.add_columns(*others)


def is_on_branches(names: Collection[str]) -> Condition:
    """Return the condition for the units that these branches have in their own tables, or have published."""
    units, spans, verdicts = schema.units.c, schema.spans.alias("own_spans").c, schema.verdicts.alias("own").c
    is_accepted = and_(verdicts.batch_id == units.batch_id, verdicts.gate_key == units.gate_key)
    return or_(
        exists().where(spans.unit_id == units.id, spans.branch.in_(names)),
        exists().where(is_accepted, verdicts.state == "published", verdicts.branch.in_(names)),
    )


@cache
def is_verdict_on(branch: str) -> Condition:
    """Return the condition for the rows of `verdicts` that hold on a branch."""
    verdicts, own = schema.verdicts.c, schema.verdicts.alias("own").c
    if branch == MAIN:
        return verdicts.branch == MAIN
    has_own = exists().where(own.batch_id == verdicts.batch_id, own.branch == branch)
    return or_(verdicts.branch == branch, and_(verdicts.branch == MAIN, ~has_own))


@cache
def select_batches(branch: str) -> Select[Any]:
    """Return a query for rows that `LakeState.load_batches` reads."""
    batches, verdicts, results = schema.batches, schema.verdicts, schema.gate_results
    sent, unit_files, files = schema.delivery_files, schema.unit_files, schema.files
    joined = (
        batches.join(verdicts, verdicts.c.batch_id == batches.c.id)
        .join(sent, and_(sent.c.delivery_id == batches.c.delivery_id, sent.c.name == batches.c.file_name))
        .join(unit_files, unit_files.c.unit_id == batches.c.id)
        .join(files, files.c.location == unit_files.c.location)
        .outerjoin(
            results, and_(results.c.batch_id == batches.c.id, results.c.gate_key == verdicts.c.gate_key)
        )
    )
    judged = [column for column in verdicts.c if column.name not in ("feed", "sender")]
    gated = [results.c[name] for name in ("result", *codec.COUNTS)]
    received = [column for column in batches.c if column.name != "sha256"]
    query = select(*received, *judged, *gated, sent.c.path, *codec.FILE_COLUMNS).select_from(joined)
    return query.where(is_verdict_on(branch))
