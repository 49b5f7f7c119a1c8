"""`lakegate reject`."""

from lakegate.cli.app import DryRun, ReasonOption, Ref, command, opened
from lakegate.cli.render.runs import finish_run


@command
def reject(ref: Ref, reason: ReasonOption, dry_run: DryRun = False) -> None:
    """Turn a held delivery down, or accept a hole."""
    with opened() as lake:
        result = lake.reject(ref, reason=reason, dry_run=dry_run)
    finish_run(result, "Accepted; no table changes.")
