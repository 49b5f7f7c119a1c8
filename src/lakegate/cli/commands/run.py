"""`lakegate run`."""

from typing import Annotated

import typer

from lakegate.cli.app import DryRun, command, on_a_branch, opened
from lakegate.cli.render.runs import finish_run
from lakegate.errors import UsageError


@command
@on_a_branch
def run(
    dry_run: DryRun = False,
    watch: Annotated[bool, typer.Option("--watch", help="Keep running, until interrupted.")] = False,
    every: Annotated[
        float | None,
        typer.Option(metavar="SECONDS", help="With --watch: the pause between runs (2)."),
    ] = None,
) -> None:
    """Take in new files, apply edits, and publish what passes."""
    if (watch and dry_run) or (every is not None and not watch):
        raise UsageError("--watch cannot be a dry run." if watch else "--every needs --watch.")
    if every is not None and not 0 < every <= 86400:
        raise UsageError("--every takes a number of seconds above 0, up to a day.")
    if watch:
        from lakegate.cli.watch import watch_inboxes

        watch_inboxes(every or 2)
        return
    with opened() as lake:
        result = lake.run(dry_run=dry_run)
    finish_run(result)
