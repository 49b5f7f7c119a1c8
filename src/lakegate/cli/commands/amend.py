"""`lakegate amend`."""

from pathlib import Path
from typing import Annotated

import typer

from lakegate.cli.app import DryRun, ReasonOption, Ref, command, opened
from lakegate.cli.output import complain
from lakegate.cli.render.runs import finish_run


@command
def amend(
    ref: Ref,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="What `rejects` wrote, corrected.")],
    reason: ReasonOption,
    approve: Annotated[
        bool,
        typer.Option("--approve", help="Waive the feed's checks that a published delivery would then fail."),
    ] = False,
    dry_run: DryRun = False,
) -> None:
    """Put mended records in the place of a delivery's quarantined ones."""
    with opened() as lake:
        result = lake.amend(ref, file, reason, approve=approve, dry_run=dry_run)
    if not result.amendment:
        complain(
            "warning",
            f"{file} changes no record. To accept a malformed one as its cells stand, empty its `_record`.",
        )
    finish_run(result, "Nothing was amended.")
