"""Finding which new delivery makes a model's check fail."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from lakegate.models.partitions import sort_key
from lakegate.pipeline.stage import Failure, Stage
from lakegate.pipeline.workspace import Workspace
from lakegate.project import feed_table
from lakegate.units import CheckResult, Delivery, digest

# Each try restages the lake, so among very many suspects the search halves rather than walks.
_WALK_UP_TO = 32

Staging = Callable[[Sequence[Delivery]], Stage]


@dataclass(frozen=True)
class Blame:
    results: list[CheckResult]
    culprit: Delivery | None = None
    stalled: Sequence[Delivery] = ()
    """With no culprit: those that only change a failure which was approved, and must wait."""
    without: Stage | None = None
    """With neither: the check fails in this stage, which has no new delivery that it could see."""


def blame(workspace: Workspace, staging: Staging, trial: Stage, new: Sequence[Delivery]) -> Blame:
    """Explain the first failure in `trial`, which stages all of `new`."""
    target = trial.failures[0]
    feeding = workspace.definitions.seen_by_checks(target.result.table)
    # Lineage cannot name a delivery that does its harm by taking rows away, hence the second try.
    behind = {each.id for each in trial.behind(target.window)}
    new = sorted(new, key=lambda each: each.order)
    for suspects in ([d for d in new if d.id in behind], [d for d in new if feed_table(d.feed) in feeding]):
        ids = {each.id for each in suspects}
        others = [each for each in new if each.id not in ids]
        base = staging(others) if suspects else trial
        if all(each.key != target.key for each in base.failures):
            if _was_approved(workspace, base, trial, target):
                return Blame(_named(trial, [target]), stalled=suspects)
            return _first_to_fail(staging, base, others, suspects)
    # It fails with all of them and with none, but one alone may be the cure.
    for cure in suspects[::-1][:_WALK_UP_TO] if len(suspects) > 1 else ():
        cured = staging([*others, cure])
        if not any(each.result.table == target.result.table for each in cured.failures):
            return _first_to_fail(staging, cured, [*others, cure], [d for d in suspects if d is not cure])
    own = [each for each in base.failures if each.result.table == target.result.table]
    keys = {each.key for each in own}
    results = _named(base, own) + _named(trial, [each for each in trial.failures if each.key in keys])
    return Blame(
        list({result.signature: result for result in reversed(results)}.values())[::-1], without=base
    )


def context_of(workspace: Workspace, stage: Stage, results: Sequence[CheckResult]) -> str:
    """A fingerprint of all that these failures depend on, apart from the held delivery itself."""
    graph, seen = workspace.definitions.graph, []
    for table, partition in sorted({(r.table, r.partition or "") for r in results if r.table in graph.nodes}):
        column = stage.tables[table].shape.partition_by
        for name in sorted(workspace.definitions.seen_by_checks(table)):
            each = stage.tables[name]
            key = sort_key(each.partition_type)
            # Later partitions are in no window or baseline of this one.
            is_aligned = partition and all(
                stage.tables[between].shape.partition_by == column
                for between in {name, table} | (graph.downstream([name]) & graph.upstream([table]))
            )
            units = [u for u in each.units if not is_aligned or key(u.partition or "0") <= key(partition)]
            holes = [hole for hole in each.holes if not is_aligned or key(hole) <= key(partition)]
            seen.append((name, sorted(unit.id for unit in units), sorted(holes)))
    return digest(workspace.project.fingerprint, seen)


def _was_approved(workspace: Workspace, base: Stage, trial: Stage, target: Failure) -> bool:
    """Whether the failure is an approved one whose rows are all still there, and is no wider now."""
    result, behind = target.result, {each.id for each in trial.behind(target.window)}
    for unit in base.tables[result.table].partitions.get(result.partition, ()):
        audit = base.audits.get(unit.id) or workspace.recorded(unit.id)
        same = (
            old for old in audit.results if old.name == result.name and old.waived and old.baseline is None
        )
        if any(old.failing >= result.failing for old in same) and unit.id in base.windows:
            return all(each.id in behind for each in base.behind(base.windows[unit.id]))
    return False


def _first_to_fail(
    staging: Staging, base: Stage, others: Sequence[Delivery], suspects: Sequence[Delivery]
) -> Blame:
    known = {each.key for each in base.failures}

    def caused(count: int) -> list[CheckResult]:
        stage = staging([*others, *suspects[:count]])
        return _named(stage, [each for each in stage.failures if each.key not in known])

    counts = range(1, len(suspects) + 1)
    if len(suspects) > _WALK_UP_TO:
        counts = counts[bisect_left(counts, True, key=lambda count: bool(caused(count))) :]
    # With every suspect added the stage is the trial, so one of them does fail.
    return next(Blame(results, suspects[count - 1]) for count in counts if (results := caused(count)))


def _named(stage: Stage, failures: Sequence[Failure]) -> list[CheckResult]:
    def suspects(failure: Failure) -> tuple[str, ...]:
        return tuple(
            each.ref + (" (published)" if each.commit else "") for each in stage.behind(failure.window)
        )

    # Tracing lineage walks every delivery, and nobody reads past the first few failures.
    return [
        replace(each.result, suspects=suspects(each) if n < 20 else ()) for n, each in enumerate(failures)
    ]
