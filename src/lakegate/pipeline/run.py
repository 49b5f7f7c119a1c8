"""The run, start to end. `run`, `ingest`, every decision and their dry runs all follow it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from lakegate.pipeline.adoption import adopt
from lakegate.pipeline.attempt import Attempt, try_publishing
from lakegate.pipeline.blame import find_culprit, overwritten_holds
from lakegate.pipeline.branches import for_branch, with_branches
from lakegate.pipeline.context import Context
from lakegate.pipeline.decisions import finish_recalls
from lakegate.pipeline.decryption import decrypt
from lakegate.pipeline.diffs import preview
from lakegate.pipeline.edits import applied_edits, with_edits_logged
from lakegate.pipeline.erasure import erase_records
from lakegate.pipeline.erasure_effects import reverted_tables, with_traces, with_withdrawals_renewed
from lakegate.pipeline.erasure_request import ErasureRequest, record_erasure
from lakegate.pipeline.inboxes import Offers
from lakegate.pipeline.intake import receive
from lakegate.pipeline.judge import Judging
from lakegate.pipeline.plan import Plan
from lakegate.pipeline.publish import changes_for, shrunk_partitions
from lakegate.pipeline.references import broken_references_of_feeds
from lakegate.pipeline.renames import Rename, renamed
from lakegate.pipeline.repair import Repairs
from lakegate.pipeline.repeats import drop_repeated_sets, drop_repeats
from lakegate.pipeline.replay import refuse_failing_contracts
from lakegate.pipeline.returning import reopen_clashing
from lakegate.pipeline.row_gate import gate_rows
from lakegate.pipeline.sets import assemble_sets
from lakegate.units import MAIN, Changes, CheckResult, TableDiff


@dataclass(frozen=True)
class Request:
    action: str
    reason: str | None = None
    dry_run: bool = False
    offers: Offers = field(default_factory=Offers)
    decide: Callable[[Plan], Plan] = lambda plan: plan
    """An approval, a rejection, a recall or an amendment, as an edit to the plan."""
    confirm: Callable[[Attempt], None] = lambda final: None
    """Raises if what would be published must not be."""
    erasure: ErasureRequest | None = None


@dataclass(frozen=True)
class Outcome:
    final: Attempt
    changes: Changes
    diffs: Mapping[str, TableDiff]
    """For a dry run."""
    shrunk: Sequence[tuple[str, str]]
    """In feeds with senders: the tables and partitions that only lose units, and keep others."""
    edits: tuple[str, ...]
    renames: Sequence[Rename]
    reverted: tuple[str, ...]
    """For an erasure: the tables in which earlier rows stand again."""
    broken_references: tuple[CheckResult, ...]
    """The feeds' `references` that their published rows now fail."""
    commit: int | None = None
    lost: tuple[str, ...] = ()
    """The locations of derived files that are lost and could not be rebuilt."""


def run(context: Context, request: Request) -> Outcome:
    """Take in the request's files, apply its decision and any edits, and commit all that passes."""
    # A bad definition stops here, before any write. Then the lease is taken, unless this is a dry run.
    with (
        context.workspace(scratch=request.dry_run) as opened,
        renamed(context, opened) as (workspace, renames),
    ):
        repairs = Repairs(workspace)
        # Bytes are stored and recorded before anything parses them.
        received = receive(workspace, request.offers, Changes(request.action, request.reason))

        erasures, spared = (
            record_erasure(workspace, request.erasure, request.reason or "")
            if request.erasure
            else ([], set())
        )

        def prepare() -> Outcome:
            with workspace.plan(request.action, request.reason) as plan:
                plan = with_branches(plan, context.branch)
                plan = plan.reporting_on([*received.batches, *plan.by_id(request.offers.known)])
                plan = adopt(replace(plan, markers=tuple(received.markers)))
                if context.branch == MAIN:  # Only there are stored files replaced.
                    plan = erase_records(decrypt(plan), erasures, spared)
                plan = drop_repeats(plan)
                plan = drop_repeated_sets(assemble_sets(plan))
                plan = assemble_sets(finish_recalls(request.decide(plan)))  # A decision can complete a set.
                plan = gate_rows(plan)  # New batches, and stored ones whose contract has changed.
                plan = refuse_failing_contracts(plan)
                final = judge(plan)
                request.confirm(final)
                edits = applied_edits(final) if request.dry_run or request.action != "run" else ()
                final = with_edits_logged(final, edits)
                changes = for_branch(final.plan, with_traces(final, changes_for(final)), context.branch)
                # An erasure has no diffs, as their samples would show the erased records.
                diffs = preview(final, changes) if request.dry_run and not request.erasure else {}
                reverted = reverted_tables(final, changes) if request.erasure else ()
                broken = tuple(broken_references_of_feeds(final.plan, final.tables))
                return Outcome(
                    final, changes, diffs, shrunk_partitions(final), edits, renames, reverted, broken
                )

        try:
            outcome = repairs.around(prepare)  # A lost or damaged file is rebuilt, and the work starts again.
        except Exception:
            workspace.tasks.discard_unused("raw/")  # Decrypted bytes are not left lying until `gc`.
            raise
        commit = workspace.commit(outcome.changes)
        if outcome.changes.traces:
            # No commit names the decrypted bytes, or the rows of an attempt that failed.
            workspace.tasks.discard_unused()
        return replace(outcome, commit=commit, lost=tuple(repairs.finish()))


def judge(plan: Plan) -> Attempt:
    """Decide which pending batches are published, which are held and which wait. Returns what to publish."""
    judging = Judging.start(plan)
    # All that are due, even none; then holds that a pass may have cured; then holds together, and alone.
    while (candidates := judging.candidates) is not None:
        attempt = try_publishing(judging.plan, candidates)
        if attempt.failed_batches:  # A feed's own checks.
            judging = judging.hold(attempt.failed_batches, attempt)
        elif not attempt.failed_models:  # A hold stands if later rows merely overwrite its fault.
            overwritten = overwritten_holds(judging.plan, attempt)
            judging = judging.hold(overwritten, attempt) if overwritten else judging.admit(attempt)
        else:
            judging = judging.recheck(attempt.failed_models[0].result)
            blame = find_culprit(judging.plan, attempt)
            if blame.culprit:
                judging = judging.hold([attempt.verdicts[blame.culprit.id].adding(blame.results)], attempt)
            else:  # It fails without them too, or was approved.
                judging = judging.refuse_build(blame)
    final = judging.outcome()
    reopened = reopen_clashing(plan, final) or with_withdrawals_renewed(plan, final)
    return judge(reopened) if reopened else final
