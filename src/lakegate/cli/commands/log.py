"""`lakegate log`."""

from typing import Annotated

import typer

from lakegate.cli.app import command, finish, on_a_branch, opened
from lakegate.cli.render import history


@command
@on_a_branch
def log(
    limit: Annotated[int, typer.Option("--limit", "-n", min=0, help="How many entries; 0 for all.")] = 50,
) -> None:
    """Show who did what, when and why."""
    with opened() as lake:
        entries = lake.log(limit=limit or None)
    finish(entries, history.render_log)
