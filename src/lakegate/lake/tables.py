"""Describing a table, and how tables differ between commits."""

from collections.abc import Collection, Mapping
from contextlib import closing
from typing import Literal

from lakegate.catalog import Snapshot, recent, records
from lakegate.checks import learned
from lakegate.engine import Engine, compare
from lakegate.errors import DefinitionError, UsageError, did_you_mean
from lakegate.lake.history import require_kept
from lakegate.lake.refs import Slice, current_units
from lakegate.lake.reports import check_reports, data_units, hole_reports
from lakegate.lake.results import TableReport
from lakegate.models.graph import build_graph
from lakegate.pipeline.baselines import as_seen
from lakegate.pipeline.context import Context
from lakegate.project import Project, feed_table
from lakegate.units import CheckResult, Shape, Table, TableDiff, TableState


def table_inputs(project: Project, snapshot: Snapshot) -> dict[str, tuple[str, ...]]:
    """The feeds' tables, the models in the order they are built, then datasets of files."""
    inputs: dict[str, tuple[str, ...]] = dict.fromkeys(map(feed_table, project.feeds), ())
    inputs |= {name: node.inputs for name, node in build_graph(project).nodes.items()}
    return inputs | dict.fromkeys(sorted(records.file_datasets(snapshot) - inputs.keys()), ())


def table_report(
    context: Context, snapshot: Snapshot, target: Slice, limit: int | None = None, offset: int = 0
) -> TableReport:
    project, name = context.project, target.dataset
    feed_name = feed_of(project, name)
    node = None if feed_name else build_graph(project).nodes.get(name)
    own = project.feeds[feed_name] if feed_name else node.model.options if node else None
    kind: Literal["feed", "model", "files"] = "feed" if feed_name else "model" if node else "files"
    standing = snapshot.standings().get(name, TableState())
    holes = tuple(
        each for each in hole_reports({name: standing}) if target.partition in (None, each.partition)
    )
    refusals = [each for each in standing.refusals if target.partition in (None, each.partition)]
    count = recent.count_units(snapshot, name, target.partition)
    ids = [unit.id for unit in recent.units(snapshot, name, target.partition, limit, offset)]
    if target.partition is not None and not (count or holes or refusals):
        current_units(snapshot, target)  # Raises, naming the nearest partitions.
    history = records.shape_history(snapshot, name)
    schema = (
        history[-1][1].schema
        if history
        else context.definitions(snapshot).schemas.get(name, ())
        if own
        else ()
    )
    contact = records.datasets(snapshot).get(name, (None, None))[1]
    audits = snapshot.audits(ids if node else [])
    found = {record.unit.id: record for record in records.unit_records(snapshot, ids)}
    return TableReport(
        name=name,
        kind=kind,
        description=own.description if own else None,
        publisher=contact.publisher if contact else None,
        labels=contact.labels if contact else {},
        inputs=node.inputs if node else (),
        partition_by=own.partition_by if own else None,
        schema=schema,
        schema_history=tuple((commit, shape.schema) for commit, shape in history),
        units=data_units(snapshot, context.storage(snapshot), [found[id] for id in ids]),
        unit_count=count,
        holes=holes,
        checks=check_reports(result for audit in audits.values() for result in audit.results),
        refused=check_reports(refusals),
        learned=check_reports(_learned(project, snapshot, feed_name) if feed_name else ()),
    )


def feed_of(project: Project, table: str) -> str | None:
    return next((name for name in project.feeds if feed_table(name) == table), None)


def diff_commits(
    context: Context, snapshot: Snapshot, old: int, new: int, only: Collection[str]
) -> tuple[TableDiff, ...]:
    sides = [
        {name: snapshot.table(name, shape, commit) for name, shape in snapshot.shapes(commit).items()}
        for commit in (old, new)
    ]
    known = {*sides[0], *sides[1], *snapshot.shapes()}
    for name in set(only) - known:
        raise UsageError(f"There is no published table {name}.{did_you_mean(name, known)}")
    before, after = (
        {name: table for name, table in side.items() if not only or name in only} for side in sides
    )
    require_kept(snapshot, [*before.values(), *after.values()], min(old, new))
    with closing(context.engine(snapshot)) as engine:
        return tuple(diff_tables(context.project, engine, before, after).values())


def diff_tables(
    project: Project, engine: Engine, before: Mapping[str, Table], after: Mapping[str, Table]
) -> dict[str, TableDiff]:
    """For each table whose rows or columns differ."""
    diffs = {}
    for name in dict.fromkeys([*after, *before]):
        old, new = (side.get(name) or Table(name, Shape(())) for side in (before, after))
        if (old.units or new.units) and (old.version, old.shape) != (new.version, new.shape):
            with engine.session() as session:
                diffs[name] = compare.diff(session, old, new, _key(project, name))
    return {
        name: each
        for name, each in diffs.items()
        if each.sample or each.columns_added or each.columns_removed
    }


def _key(project: Project, table: str) -> tuple[str, ...]:
    if name := feed_of(project, table):
        feed = project.feeds[name]
        return (*feed.key, "_valid_from") if feed.mode == "scd2" else feed.key
    try:
        model = project.models.get(table)
    except DefinitionError:  # Past commits can be compared while today's models are being edited.
        return ()
    if not model:
        return ()
    unique = next(((*check.per, *check.unique) for check in model.named_checks if check.unique), ())
    return unique and tuple(dict.fromkeys([*filter(None, [model.options.partition_by]), *unique]))


def _learned(project: Project, snapshot: Snapshot, name: str) -> list[CheckResult]:
    feed = project.feeds[name]
    if feed.learn.level == "off":
        return []
    latest = recent.published(snapshot, name, learned.HISTORY)
    findings = snapshot.findings([each.id for each in latest])
    seen = [as_seen(feed, each, findings[each.id]) for each in latest if findings[each.id].profile]
    return learned.describe(feed, seen)
