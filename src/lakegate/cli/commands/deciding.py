"""Commands that record a person's decision."""

from pathlib import Path
from typing import Annotated

import typer

from lakegate.cli.app import DryRun, Reason, Ref, command, opened
from lakegate.cli.render.runs import finish_run


@command
def approve(ref: Ref, reason: Reason, dry_run: DryRun = False) -> None:
    """Waive the failures that hold a delivery or a model's unit."""
    with opened() as lake:
        result = lake.approve(ref, reason=reason, dry_run=dry_run)
    finish_run(result, "Approved; no table changes.")


@command
def reject(ref: Ref, reason: Reason, dry_run: DryRun = False) -> None:
    """Turn a held delivery down, or accept a hole."""
    with opened() as lake:
        result = lake.reject(ref, reason=reason, dry_run=dry_run)
    finish_run(result, "Accepted; no table changes.")


@command
def recall(
    ref: Ref,
    reason: Reason,
    replace_with: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The correction, published in the same commit.")
    ] = None,
    no_rebuild: Annotated[
        bool, typer.Option("--no-rebuild", help="Leave the models as they are, marked dirty.")
    ] = False,
    dry_run: DryRun = False,
) -> None:
    """Withdraw a delivery or unit, and rebuild what rests on it."""
    with opened() as lake:
        result = lake.recall(
            ref, reason=reason, replace_with=replace_with, dry_run=dry_run, rebuild=not no_rebuild
        )
    finish_run(result, "It was already recalled.")
