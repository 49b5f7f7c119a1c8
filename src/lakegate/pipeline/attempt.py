"""An attempt: every table as it would be with some batches published, and what the checks then say."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from lakegate.models.audits import run_audits
from lakegate.models.tasks import AuditTask
from lakegate.pipeline.baselines import checked_rows
from lakegate.pipeline.batch_gate import Verdict, judge_batches, must_wait
from lakegate.pipeline.data_tests import run_tests
from lakegate.pipeline.definitions import SET_MEMBERS_CHECK
from lakegate.pipeline.feed_tables import stage_feed
from lakegate.pipeline.model_checks import check_model, recheck_references
from lakegate.pipeline.model_tables import Failure, frozen_model, stage_model
from lakegate.pipeline.plan import Plan, grouped, in_order
from lakegate.pipeline.references import references_at_risk
from lakegate.pipeline.resends import admit
from lakegate.pipeline.staged_table import StagedTable
from lakegate.project import feed_table
from lakegate.units import Audit, Batch, CheckResult, Reason
from lakegate.units.wording import RunCode


@dataclass(frozen=True)
class Attempt:
    plan: Plan
    """With the admitted batches published."""
    tables: Mapping[str, StagedTable]
    audits: Mapping[str, Audit]
    """Of the model units that were checked, by id."""
    failed_models: Sequence[Failure]
    """Earlier layers first."""
    is_broken: bool
    """A model could not be built, so those after it were not tried."""
    verdicts: Mapping[str, Verdict] = field(default_factory=dict)
    """On every candidate, by id, from its feed's own checks."""
    admitted: Sequence[Batch] = ()
    """The candidates whose rows are in the tables."""

    @property
    def failed_batches(self) -> list[Verdict]:
        """Verdicts on the admitted batches that fail a check against other tables."""
        return [self.verdicts[batch.id] for batch in self.admitted if self.verdicts[batch.id].holding]


def try_publishing(plan: Plan, candidates: Sequence[Batch], enforce: bool = True) -> Attempt:
    """Run the batch gate, stage the tables with the candidates that pass, and check them.

    Equal arguments give equal results, at no further cost. Without `enforce`, every candidate is staged.
    """
    verdicts, in_play = judge_batches(plan, candidates), list(candidates)

    def passes(batch: Batch) -> bool:
        return not enforce or not (verdicts[batch.id].holding or must_wait(plan, batch))

    # A member that passes is a baseline for later batches. If its set fails, they are judged again.
    while broken := _first_broken_sets(in_play, passes):
        in_play = [batch for batch in in_play if batch.set_key not in broken]
        verdicts |= judge_batches(plan, in_play)
    passing = {batch.id for batch in in_play if passes(batch)}
    admitted = [verdict.batch for id, verdict in verdicts.items() if id in passing]
    attempt = stage(admit(plan, admitted))
    if not attempt.is_broken:
        for id, results in _check_in_turn(attempt, admitted).items():
            verdicts[id] = verdicts[id].adding(results)
        for id, failure in _check_published_members(attempt, admitted).items():
            verdicts[id] = verdicts[id].adding([failure])
    return replace(attempt, verdicts=verdicts, admitted=admitted)


def _first_broken_sets(batches: Sequence[Batch], passes: Callable[[Batch], bool]) -> set[str]:
    """Return the key of each sender's first set in which some members pass and others do not."""
    first: dict[str, str] = {}
    for key, members in grouped(in_order(batches), lambda batch: batch.set_key).items():
        if key and len(set(map(passes, members))) > 1:
            first.setdefault(members[0].sender, key)
    return set(first.values())


def _check_in_turn(attempt: Attempt, batches: Sequence[Batch]) -> dict[str, tuple[CheckResult, ...]]:
    """Check batches against other tables. A set is not blamed for what later sets have overwritten."""
    plan = attempt.plan
    results = check_across_tables(plan, batches, attempt.tables)
    for batch in batches:
        if batch.set_key and any(result.is_bad for result in results.get(batch.id, ())):
            later = [
                replace(other, state="replaced")
                for member in plan.members(batch)
                if member.state == "published"
                and member.feed != batch.feed
                and plan.project.feeds[member.feed].mode != "append"
                for other in plan.published_batches(member.feed)
                if other.order > member.order and not other.is_with(member)
            ]
            if later and not (in_its_turn := stage(plan.with_batches(later))).is_broken:
                again = check_across_tables(in_its_turn.plan, [batch], in_its_turn.tables)[batch.id]
                results[batch.id] = tuple(
                    then if now.is_bad else now for now, then in zip(results[batch.id], again, strict=True)
                )
    return results


def _check_published_members(attempt: Attempt, admitted: Sequence[Batch]) -> dict[str, CheckResult]:
    """Return, by the id of a set's new member, the failure that it brings on those already published."""
    plan, ids, failures = attempt.plan, {batch.id for batch in admitted}, {}
    for batch in {batch.set_key: batch for batch in admitted if batch.set_key}.values():
        members = [
            member for member in plan.members(batch) if member.state == "published" and member.id not in ids
        ]
        results = _check_in_turn(attempt, members)
        reasons = [
            Reason.of(RunCode.SET_MEMBER_WOULD_FAIL, ref=member.ref, check=result.name, cause=result.reason)
            for member in members
            for result in Verdict(member).adding(results.get(member.id, ())).holding
        ]
        if reasons:
            failures[batch.id] = CheckResult(SET_MEMBERS_CHECK, "failed", reason=Reason.joined(*reasons))
    return failures


def stage(plan: Plan) -> Attempt:
    """Compute every table from the batches that the plan has as published, and run the models' checks."""
    graph = plan.definitions.graph
    tables = {
        feed_table(feed): stage_feed(plan, feed, feed_table(feed) in plan.frozen)
        for feed in plan.project.feeds
    }
    models, skipped = {}, set(plan.frozen)
    for name, node in graph.nodes.items():
        if name in skipped:
            tables[name] = frozen_model(plan, name)
        else:
            models[name] = stage_model(plan, node, tables)
            tables[name] = models[name].table
            skipped |= graph.downstream([name]) if models[name].errors else set()
    audits: dict[str, Audit] = {}
    failures: list[Failure] = []
    is_broken = any(model.errors for model in models.values())
    for name, model in models.items():
        checked = {} if model.errors else check_model(plan, graph.nodes[name], model, tables)
        windows = model.windows
        if not is_broken and (references := references_at_risk(plan, name, tables)):
            whole = stage_model(plan, graph.nodes[name], tables, visit_all=True)
            published = [
                unit for unit in whole.units if unit.file.rows and not (unit.is_staged or unit.id in checked)
            ]
            checked |= recheck_references(plan, name, model.table.shape, published, references, tables)
            windows = whole.windows | windows
        failures += model.errors
        failures += [
            Failure(result, windows[id]) for id, audit in checked.items() for result in audit.holding
        ]
        audits |= checked
        if not is_broken:
            tested, failed_tests = run_tests(plan, graph.nodes[name], tables, checked)
            audits |= tested
            failures += failed_tests
    return Attempt(plan, tables, audits, failures, is_broken)


def check_across_tables(
    plan: Plan, batches: Sequence[Batch], tables: Mapping[str, StagedTable]
) -> dict[str, tuple[CheckResult, ...]]:
    """Return, by batch id, the results of the feeds' checks that read other tables."""
    results: dict[str, tuple[CheckResult, ...]] = {}
    leads = (batch for batch in batches if batch.is_lead)
    for feed, its_leads in grouped(leads, lambda batch: batch.feed).items():
        if checks := plan.definitions.cross_table_checks(feed_table(feed)):
            names = plan.definitions.tables_read_by(checks)
            read = tuple(_as_seen_by(plan, feed, tables[name]).whole for name in names)
            versions = [table.version for table in read]
            tasks = {
                ("audit", lead.id, lead.gate_key, lead.gate_result.added, *versions): AuditTask(
                    checked_rows(plan.parts_of(lead)), checks, True, read
                )
                for lead in its_leads
            }
            audits = plan.tasks.run_with(run_audits, "checking against other tables", tasks)
            results |= {lead.id: audit.results for lead, audit in zip(its_leads, audits, strict=True)}
    return results


def _as_seen_by(plan: Plan, feed: str, table: StagedTable) -> StagedTable:
    """Rows that will wait for the other senders are checked against those that wait with them."""
    source = plan.project.feed_of(table.name)
    is_waiting = any(hole.senders for hole in table.holes.values())
    if source and is_waiting and plan.project.feeds[feed].wait_for == "all":
        return stage_feed(plan, source, table.name in plan.frozen, with_awaited=True)
    return table
