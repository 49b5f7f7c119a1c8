"""What was published or recorded before a column was masked, and so may hold its real values."""

import re
from collections.abc import Mapping
from dataclasses import replace

from lakegate.catalog import LakeState, retention
from lakegate.checks.masks import Masks
from lakegate.engine import Engine, Session, ident
from lakegate.gate.masked_fields import resembles
from lakegate.pipeline.plan import Plan
from lakegate.project import Feed, Project, feed_table
from lakegate.units import CheckResult, DataFile, Reason, Schema, TableDiff
from lakegate.units.wording import CheckCode

_VALUES_TRIED = 100
"""One commit has all of a feed's rows under one contract, so a few values speak for all."""


def gains_masks(plan: Plan, feed: str) -> bool:
    """Whether a feed has a mask that its table was not published with."""
    masks = Masks.of(plan.project.feeds[feed])
    stored = plan.state.table_state(feed_table(feed)).layout if masks else None
    return bool(stored and not masks.are_marked_in(stored.rows_key))


def without_details(result: CheckResult) -> CheckResult:
    """Return a recorded result with only its name, its outcome and its count of failures."""
    return replace(
        result,
        reason=Reason(CheckCode.JUDGED_BEFORE_MASK),
        measured=None,
        limit=None,
        baseline=None,
        low=None,
        high=None,
        sample=(),
        evidence=None,
    )


def forget_closed_details(plan: Plan) -> Plan:
    """Return the plan without the details of those verdicts that the replay for a new mask does not renew."""
    for feed in plan.project.feeds:
        if feed_table(feed) not in plan.frozen and gains_masks(plan, feed):
            closed = plan.find(feed, ["rejected", "replaced", "recalled"])
            audits = plan.state.audits([batch.id for batch in closed])
            results = {id: tuple(map(without_details, audit.results)) for id, audit in audits.items()}
            plan = replace(plan.with_batches(closed), results={**plan.results, **results})
    return plan


def unmasked_at(project: Project, state: LakeState, session: Session, table: str, commit: int) -> str | None:
    """Return a column that is masked now, and whose real values a table may have had at a commit.

    A model may have read any feed at that time, whatever it reads now.
    """
    own = project.feed_of(table)
    for name, feed in project.feeds.items():
        if feed.masked and own in (name, None) and (column := _unmasked(state, session, name, feed, commit)):
            return f"{feed_table(name)}.{column}"
    return None


def without_unmasked_samples(
    project: Project, state: LakeState, engine: Engine, diffs: Mapping[str, TableDiff], *commits: int
) -> dict[str, TableDiff]:
    """Return the diffs, with no sample in those whose table may have had real values at these commits."""
    if not any(feed.masked for feed in project.feeds.values()):
        return dict(diffs)
    with engine.session() as session:
        return {
            name: replace(diff, sample=())
            if any(unmasked_at(project, state, session, name, commit) for commit in commits)
            else diff
            for name, diff in diffs.items()
        }


def _unmasked(state: LakeState, session: Session, name: str, feed: Feed, commit: int) -> str | None:
    """Return a masked column whose real values the feed's table may have had at a commit."""
    if not (shape := state.shapes_at(commit).get(feed_table(name))):
        return None
    table, masks, then = state.table(feed_table(name), shape, commit), Masks.of(feed), dict(shape.schema)
    layout, now = state.table_state(table.name).layout, state.shapes.get(table.name)
    if not {unit.id for unit in state.units(table.name)}.isdisjoint(unit.id for unit in table.units):
        # A replay leaves no unit as it was, so the contract was the one that is published now.
        return None if layout and masks.are_marked_in(layout.rows_key) else feed.masked[0]
    dropped = then.keys() - dict(now.schema if now else ()).keys() - {*feed.columns, *feed.derive}
    for column in feed.masked:
        names = (column, *feed.columns[column].aliases)
        if any(column not in then or resembles(other, names) for other in dropped):  # It may be a rename.
            return column
    gone = retention.gone_files(state, [unit.file.location for unit in table.units])
    kept = [(unit.file, unit.schema) for unit in table.units if unit.file.location not in gone]
    for column in filter(masks.on, then):
        values = _some_values(session, kept, column)
        is_hashed = masks.on(column) == "hash" and all(re.fullmatch("[0-9a-f]{64}", text) for text in values)
        if (values and not is_hashed) or (gone and not values):
            return column
    return None


def _some_values(session: Session, files: list[tuple[DataFile, Schema]], column: str) -> list[str]:
    """Return a few of a column's values as text, from the last of the files that has any."""
    for file, schema in reversed(files):
        if file.rows and column in dict(schema):
            select = f"SELECT {ident(column)}::VARCHAR AS text FROM {session.read(file)}"
            if rows := session.rows(f"FROM ({select}) WHERE text IS NOT NULL LIMIT {_VALUES_TRIED}"):
                return [text for (text,) in rows]
    return []
