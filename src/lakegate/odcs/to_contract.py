"""A project's tables as one contract. What the standard has no word for goes in a custom property."""

import uuid
from collections.abc import Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any

from lakegate.errors import UsageError
from lakegate.lake.results import Exported
from lakegate.odcs.column_types import Options
from lakegate.odcs.constants import is_number
from lakegate.odcs.contract import OURS
from lakegate.odcs.patterns import anchored, whole_value
from lakegate.odcs.yaml_text import to_yaml
from lakegate.pipeline.context import Context
from lakegate.project import Check, Column, Feed, Project, feed_table
from lakegate.project.fields import contract_type
from lakegate.sinks.exports.choice import chosen_tables
from lakegate.storage.syncs import replacing
from lakegate.units import Table

_HEADING = "# Written by `lakegate export odcs`.\n"
_LOGICAL = {"VARCHAR": "string", "BOOLEAN": "boolean", "DATE": "date", "TIME": "time", "JSON": ""}
"""The standard has no type for any JSON value."""
_LOGICAL_BY_START = {
    "timestamp": ("TIMESTAMP",),
    "number": ("DOUBLE", "FLOAT", "DECIMAL"),
    "object": ("STRUCT", "MAP"),
}
_SHARES = ("tolerance", "within", "max_rise", "max_fall", "max_quarantine")
_FEED_OPTIONS = (
    *("derive", "mode", "key", "version_by", "track", "snapshot", "as_of", "partition_by", "sequence"),
    *("new_columns", "max_quarantine", "on_repair", "allow_empty", "resend", "read", "delete_when"),
)


def export_contract(context: Context, names: Sequence[str], to: Path | None) -> Exported:
    """Write the contract of these tables, or of all, to a file or into the lake's storage."""
    if to and to.exists() and not (to.is_file() and to.read_bytes().startswith(_HEADING.strip().encode())):
        raise UsageError(f"{to} is not an earlier export, so it is not replaced. Name another file.")
    with context.catalog.read() as state:
        tables, storage = chosen_tables(context, state, names), state.storage
    declared = {*map(feed_table, context.project.feeds), *context.project.models}
    tables = [table for table in tables if table.name in declared]
    text = _HEADING + to_yaml(_contract(context.project, tables))
    if to:
        with replacing(to) as draft:
            draft.write_bytes(text.encode())
    location = str(to.absolute()) if to else storage.write_text("exports/contract.odcs.yaml", text)
    return Exported("odcs", location, {table.name: location for table in tables})


def _contract(project: Project, tables: Sequence[Table]) -> Options:
    name = project.root.resolve().name
    table_names = [table.name for table in tables]
    promises = [
        {"property": "frequency", **_period(feed.expect_every.total_seconds()), "element": feed_name}
        for feed_name, feed in project.feeds.items()
        if feed.expect_every and feed_table(feed_name) in table_names
    ]
    return _present(
        apiVersion="v3.1.0",
        kind="DataContract",
        id=str(uuid.uuid5(uuid.NAMESPACE_URL, f"lakegate:{name}:{','.join(table_names)}")),
        name=name,
        version="1.0.0",
        status="active",
        schema=[_entity(project, table) for table in tables],
        slaProperties=promises,
    )


def _period(seconds: float) -> Options:
    unit, size = ("d", 86400) if seconds % 86400 == 0 else ("h", 3600) if seconds % 3600 == 0 else ("s", 1)
    return {"value": Decimal(f"{seconds / size:.12g}"), "unit": unit}


def _entity(project: Project, table: Table) -> Options:
    if name := project.feed_of(table.name):
        return _feed(name, project.feeds[name], table)
    model = project.models[table.name]
    return _present(
        name=table.name.replace(".", "_"),
        physicalName=table.name,
        physicalType="table",
        description=model.options.description,
        properties=[_property(*column, model.options.partition_by) for column in table.shape.schema],
        quality=[_rule(check) for check in model.named_checks],
    )


def _feed(name: str, feed: Feed, table: Table) -> Options:
    """Describe a feed. Its contract is with its sender, so it lists no derived column."""
    sent = (column for column, _ in table.shape.schema if column not in feed.derive)
    columns = feed.columns or {column: Column(type="text") for column in sent}
    return _present(
        name=name,
        physicalName=table.name,
        physicalType="table",
        description=feed.description,
        properties=[_column(feed, column_name, column) for column_name, column in columns.items()],
        quality=[_rule(check) for check in feed.named_checks],
        customProperties=_ours(_with_percents(feed.non_default_settings(*_FEED_OPTIONS))),
    )


def _column(feed: Feed, name: str, column: Column) -> Options:
    described = _property(name, column.sql_type, feed.partition_by)
    ours = column.non_default_settings(
        "aliases", "formats", "map", "on_invalid", "trim", "min", "max", "pattern", "values", "at", "mask"
    )
    options, logical = described.pop("logicalTypeOptions", {}), described.get("logicalType")
    # An option also stays among ours if importing the standard's word would not give back its spelling.
    for ours_name, theirs in (("min", "minimum"), ("max", "maximum")):
        if ours_name in ours and (column.is_time or isinstance(_typed(ours[ours_name], logical), Decimal)):
            options[theirs] = _typed(ours[ours_name], logical)
            if _spelled(options[theirs]) == ours[ours_name]:
                del ours[ours_name]
    if column.pattern and logical == "string" and (pattern := anchored(column.pattern)):
        options["pattern"] = pattern
        if whole_value(pattern) == column.pattern:
            del ours["pattern"]
    if logical == "timestamp" and feed.read.timezone:
        options["defaultTimezone"] = feed.read.timezone
    values = [_typed(text, logical) for text in column.values or ()]
    if values and list(map(_spelled, values)) == ours["values"]:
        del ours["values"]
    valid = {"metric": "invalidValues", "arguments": {"validValues": values}, "mustBe": 0}
    return described | _present(
        description=column.description,
        required=feed.is_required(name),
        primaryKey=name in feed.key,
        primaryKeyPosition=name in feed.key and feed.key.index(name) + 1,
        logicalTypeOptions=options,
        quality=values and [valid],
        customProperties=_ours(ours | ({"required": False} if column.required is False else {})),
    )


def _property(name: str, kind: str, partition_by: str | None) -> Options:
    return _present(
        name=name,
        logicalType=_logical_type(kind),
        physicalType=contract_type(kind),
        logicalTypeOptions=kind == "TIMESTAMP WITH TIME ZONE" and {"timezone": True},
        partitioned=name == partition_by,
    )


def _logical_type(kind: str) -> str:
    if kind.endswith("]"):
        return "array"
    if kind.endswith(("INT", "INTEGER")):
        return "integer"
    by_start = (name for name, starts in _LOGICAL_BY_START.items() if kind.startswith(starts))
    return _LOGICAL.get(kind, next(by_start, "string"))


def _rule(check: Check) -> Options:
    return _present(
        name=check.name,
        description=check.description,
        type="custom",
        engine=OURS,
        implementation=_with_percents(check.non_default_settings()),
        severity="warning" if check.on_fail == "warn" else "error",
    )


def _with_percents(options: Options) -> Options:
    return {key: f"{value * 100:.10g}%" if key in _SHARES else value for key, value in options.items()}


def _ours(options: Options) -> list[Options]:
    return [{"property": OURS, "value": options}] if options else []


def _typed(text: str, logical_type: str | None) -> Decimal | bool | str:
    """Return one of a column's constants as the YAML value of its type."""
    if logical_type == "boolean":
        return text.strip().lower() in ("true", "t", "yes", "y", "on", "1")
    return Decimal(text) if logical_type in ("integer", "number") and is_number(text) else text


def _spelled(value: Decimal | bool | str) -> str:
    """Return the text that an import gets for a value."""
    return (
        f"{value:f}"
        if isinstance(value, Decimal)
        else str(value).lower()
        if isinstance(value, bool)
        else value
    )


def _present(**values: Any) -> Options:
    return {key: value for key, value in values.items() if value}
