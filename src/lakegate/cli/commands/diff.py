"""`lakegate diff`."""

from typing import Annotated

import typer

from lakegate.cli.app import command, finish, opened
from lakegate.cli.render import history


@command
def diff(
    old: Annotated[
        str | None, typer.Argument(metavar="[FROM]", help="A commit or time; the one before TO.")
    ] = None,
    new: Annotated[str | None, typer.Argument(metavar="[TO]", help="A commit or time; the latest.")] = None,
    table: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only this table; repeatable.")
    ] = None,
) -> None:
    """Show the rows added, removed and changed between two commits."""
    with opened() as lake:
        diffs = lake.diff(old, new, tables=table or ())
    finish(diffs, history.render_diffs)
