"""`lakegate approve`."""

from lakegate.cli.app import DryRun, ReasonOption, Ref, command, on_a_branch, opened
from lakegate.cli.render.runs import finish_run


@command
@on_a_branch
def approve(ref: Ref, reason: ReasonOption, dry_run: DryRun = False) -> None:
    """Waive the failures that hold a delivery or a model's unit."""
    with opened() as lake:
        result = lake.approve(ref, reason=reason, dry_run=dry_run)
    finish_run(result, "Approved; no table changes.")
