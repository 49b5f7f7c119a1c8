"""A run that has nothing to do."""

from lakegate.catalog import arrivals, records
from lakegate.lake.results import RunResult
from lakegate.pipeline.context import Context
from lakegate.pipeline.inboxes import Offers
from lakegate.pipeline.lost_files import find_lost_files
from lakegate.storage import owner
from lakegate.units import Changes


def idle_result(context: Context, offers: Offers, dry_run: bool) -> RunResult | None:
    """Return a run's result if there is no new file, edit or lost file; else None."""
    if offers.by_feed or offers.markers:
        return None
    # Read after the inboxes: another writer may have taken the files and then died.
    with context.catalog.read() as state:
        if not state.is_settled(context.project.fingerprint) or find_lost_files(state):
            return None
        if owner.awaits_claim(state.storage):  # As after an upgrade. `gc` waits for it.
            return None
        held, recorded_faults = records.count_held(state), arrivals.inbox_faults(state)
    if set(offers.faults) != recorded_faults.keys() and not dry_run:
        with context.catalog.write() as writer:
            writer.commit(Changes("run", inbox_faults=offers.faults))
    return RunResult(
        dry_run=dry_run, skipped=offers.skipped, still_held=held, needs_decision=bool(offers.faults)
    )
