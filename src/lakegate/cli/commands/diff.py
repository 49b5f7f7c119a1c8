"""`lakegate diff`."""

from typing import Annotated, Literal

import typer

from lakegate.cli.app import command, finish, on_a_branch, opened
from lakegate.cli.render import history, markdown


@command
@on_a_branch
def diff(
    old: Annotated[
        str | None, typer.Argument(metavar="[FROM]", help="A commit or time; the one before TO.")
    ] = None,
    new: Annotated[str | None, typer.Argument(metavar="[TO]", help="A commit or time; the latest.")] = None,
    table: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only this table; repeatable.")
    ] = None,
    format: Annotated[
        Literal["table", "markdown"], typer.Option("--format", help="Markdown is for a pull request.")
    ] = "table",
) -> None:
    """Show the rows added, removed and changed between two commits, or by a branch."""
    with opened() as lake:
        diffs = lake.diff(old, new, tables=table or ())
    finish(diffs, markdown.render_diffs if format == "markdown" else history.render_diffs)
