"""`lakegate reject`."""

from lakegate.cli.app import DryRun, ReasonOption, Ref, command, opened
from lakegate.cli.render.runs import finish_run
from lakegate.errors import counted


@command
def reject(ref: Ref, reason: ReasonOption, dry_run: DryRun = False) -> None:
    """Turn a held delivery down, accept a hole, or drop an alert that cannot be sent."""
    with opened() as lake:
        result = lake.reject(ref, reason=reason, dry_run=dry_run)
    dropped = f"Dropped {counted(result.dropped_messages, 'unsent message')}."
    finish_run(
        result, dropped if result.dropped_messages else "Accepted; no table changes.", is_rejection=True
    )
