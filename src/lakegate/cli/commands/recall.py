"""`lakegate recall`."""

from pathlib import Path
from typing import Annotated

import typer

from lakegate.cli.app import DryRun, ReasonOption, Ref, command, opened
from lakegate.cli.render.runs import finish_run


@command
def recall(
    ref: Ref,
    reason: ReasonOption,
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
