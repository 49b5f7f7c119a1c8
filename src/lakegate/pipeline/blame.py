"""Finding which new batch makes a model's check fail."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache

from lakegate.models.windows import Window, Windows
from lakegate.pipeline.attempt import Attempt, stage
from lakegate.pipeline.batch_gate import Verdict
from lakegate.pipeline.model_tables import Failure
from lakegate.pipeline.plan import Plan, in_order
from lakegate.pipeline.resends import admit
from lakegate.project import DataTest, feed_table
from lakegate.units import Batch, CheckResult, Unit

# Each try stages the lake again, so among very many suspects the search halves rather than walks.
_WALK_UP_TO = 32
_MOST_TRACED = 20  # Naming the suspects costs a walk through the inputs, and nobody reads past the first few.

Stager = Callable[[Sequence[Batch]], Attempt]


@dataclass(frozen=True)
class Blame:
    results: list[CheckResult]
    culprit: Batch | None = None
    stalled: Sequence[Batch] = ()
    """With no culprit: the batches that only change a failure which was approved, and must wait."""
    without: Attempt | None = None
    """With neither: the check fails in this attempt, which has no new batch that it could see."""


def find_culprit(plan: Plan, attempt: Attempt) -> Blame:
    """Explain the attempt's first failure by staging parts of what it admitted on top of the plan."""

    def staged_with(batches: Sequence[Batch]) -> Attempt:
        admitted = with_their_sets(batches)
        is_attempt = len(admitted) == len(attempt.admitted) and plan.rechecks == attempt.plan.rechecks
        return attempt if is_attempt else stage(admit(plan, admitted))

    def with_their_sets(batches: Sequence[Batch]) -> list[Batch]:
        groups = {batch.set_or_id for batch in batches}
        return [batch for batch in attempt.admitted if batch.set_or_id in groups]

    target, new = attempt.failed_models[0], in_order(attempt.admitted)
    sources = {batch.id for batch in _sources(attempt, [target.window])}
    visible = plan.definitions.seen_by_checks(target.result.table)
    # Lineage cannot name a batch that does its harm by taking rows away, hence the second group.
    by_lineage = [batch for batch in new if batch.id in sources]
    for suspects in (by_lineage, [batch for batch in new if feed_table(batch.feed) in visible]):
        suspect_ids = {batch.id for batch in with_their_sets(suspects)}
        others = [batch for batch in new if batch.id not in suspect_ids]
        base = staged_with(others) if suspects else attempt
        if all(failure.key != target.key for failure in base.failed_models):
            if _was_approved(base, target.result, sources):
                return Blame(_with_suspects(attempt, [target]), stalled=suspects)
            return _first_to_fail(staged_with, base, others, suspects)
    # It fails with all of them and with none, but one alone may be the cure.
    for cure in suspects[::-1][:_WALK_UP_TO] if len(suspects) > 1 else ():
        cured = staged_with([*others, cure])
        if not any(failure.result.table == target.result.table for failure in cured.failed_models):
            return _first_to_fail(
                staged_with, cured, [*others, cure], [batch for batch in suspects if batch is not cure]
            )
    standing = [failure for failure in base.failed_models if failure.result.table == target.result.table]
    keys = {failure.key for failure in standing}
    repeated = [failure for failure in attempt.failed_models if failure.key in keys]
    distinct: dict[str, CheckResult] = {}
    for result in _with_suspects(base, standing) + _with_suspects(attempt, repeated):
        distinct.setdefault(result.signature, result)
    return Blame(list(distinct.values()), without=base)


def overwritten_holds(plan: Plan, attempt: Attempt) -> list[Verdict]:
    """Return verdicts on held batches that pass now only because later ones overwrite the rows at fault."""
    approved = {decision.batch for decision in plan.decisions}
    overwritten = []
    for batch in attempt.admitted:
        if batch.state != "held" or batch.id in approved or plan.project.feeds[batch.feed].mode == "append":
            continue
        if held_by := {
            (result.table, result.name)
            for result in plan.holding(batch)
            if plan.definitions.is_model(result.table)
        }:
            later = [
                other
                for other in attempt.plan.published_batches(batch.feed)
                if other.order > batch.order and not other.is_with(batch)
            ]
            in_its_turn = stage(
                attempt.plan.with_batches(replace(other, state="replaced") for other in later)
            )
            results = (failure.result for failure in in_its_turn.failed_models)
            if again := [result for result in results if (result.table, result.name) in held_by]:
                overwritten.append(attempt.verdicts[batch.id].adding(again))
    return overwritten


def _was_approved(base: Attempt, failure: CheckResult, sources: set[str]) -> bool:
    """Whether the failure is an approved one whose rows are all still there, and is no wider now."""
    if isinstance(base.plan.definitions.check_for(failure), DataTest):
        return False  # Its rows may be groups, so their number does not say.
    for unit in base.tables[failure.table].only([failure.partition]).units:
        audit = base.audits.get(unit.id) or base.plan.state.audit(unit.id)
        waived = (
            old for old in audit.results if old.name == failure.name and old.waived and old.baseline is None
        )
        if any(old.failing >= failure.failing for old in waived):
            return all(
                batch.id in sources for batch in _sources(base, _windows_of(base, failure.table, [unit]))
            )
    return False


def _first_to_fail(
    staged_with: Stager, base: Attempt, others: Sequence[Batch], suspects: Sequence[Batch]
) -> Blame:
    known = {failure.key for failure in base.failed_models}

    @cache
    def caused_by(count: int) -> list[CheckResult]:
        attempt = staged_with([*others, *suspects[:count]])
        return _with_suspects(
            attempt, [failure for failure in attempt.failed_models if failure.key not in known]
        )

    counts = range(1, len(suspects) + 1)
    if len(suspects) > _WALK_UP_TO:
        counts = counts[bisect_left(counts, True, key=lambda count: bool(caused_by(count))) :]
    # With every suspect added, this is the attempt that failed, so one of them does fail.
    return next(Blame(results, suspects[count - 1]) for count in counts if (results := caused_by(count)))


def _with_suspects(attempt: Attempt, failures: Sequence[Failure]) -> list[CheckResult]:
    """Return the failures' results, naming every batch that the first few of them were built from."""
    results = [failure.result for failure in failures]
    for index, failure in enumerate(failures[:_MOST_TRACED]):
        suspects = (
            batch.ref + (" (published)" if batch.commit else "")
            for batch in _sources(attempt, [failure.window])
        )
        results[index] = replace(failure.result, suspects=tuple(suspects))
    return results


def _sources(attempt: Attempt, windows: Iterable[Window]) -> list[Batch]:
    """Return the batches that the windows' rows come from, in order."""
    plan, read = attempt.plan, dict[str, dict[str, Unit]]()

    def note_inputs(windows: Iterable[Window]) -> None:
        for table in {id(table): table for window in windows for table in window.inputs}.values():
            read.setdefault(table.name, {}).update((unit.id, unit) for unit in table.units)

    note_inputs(windows)
    for name in reversed(list(plan.definitions.graph.nodes)):
        if read.get(name) and name not in plan.frozen:
            note_inputs(_windows_of(attempt, name, read[name].values()))
    batches: list[Batch] = []
    for name, units in read.items():
        if feed := plan.project.feed_of(name):
            is_folded, ids = attempt.tables[name].shape.key, {unit.batch or "" for unit in units.values()}
            batches += plan.published_batches(feed) if is_folded else plan.by_id(ids)
    return in_order(batches)


def _windows_of(attempt: Attempt, model: str, units: Iterable[Unit]) -> list[Window]:
    node, partitions = attempt.plan.definitions.graph.nodes[model], {unit.partition for unit in units}
    return Windows(node, [attempt.tables[name] for name in node.inputs]).plan(None, partitions, partitions)[0]
