"""`lakegate ingest`."""

import sys
from typing import Annotated

import typer

from lakegate.cli.app import DryRun, command, opened
from lakegate.cli.render.runs import finish_run


@command
def ingest(
    feed: Annotated[str, typer.Argument(metavar="FEED")],
    file: Annotated[str, typer.Argument(metavar="FILE", help="A file, or - for standard input.")],
    name: Annotated[str | None, typer.Option(help="The delivery's name, if not the file's.")] = None,
    dry_run: DryRun = False,
    sender: Annotated[str | None, typer.Option(help="Whose file it is, if the feed has senders.")] = None,
) -> None:
    """Deliver one file to a feed."""
    with opened() as lake:
        source = sys.stdin.buffer if file == "-" else file
        result = lake.ingest(feed, source, name=name, dry_run=dry_run, sender=sender)
    finish_run(result)
