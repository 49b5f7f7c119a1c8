"""`lakegate verify`."""

from typing import TYPE_CHECKING, Annotated

import typer

from lakegate.cli.app import call, command, finish, opened
from lakegate.cli.output import MOST_LISTED, say, say_unlisted
from lakegate.errors import counted

if TYPE_CHECKING:
    from lakegate.maintenance.verify import Verification


@command
def verify(
    rebuild: Annotated[
        bool, typer.Option("--rebuild", help="Also compare every table with a build from scratch.")
    ] = False,
    repair: Annotated[
        bool, typer.Option("--repair", help="Rebuild missing or damaged files from their sources first.")
    ] = False,
) -> None:
    """Check every stored file against the catalog."""
    with opened() as lake:
        result = lake.verify(rebuild=rebuild, repair=repair)
    finish(result, _render, 0 if result.ok else 1)


def _render(result: "Verification") -> None:
    for label, style, remarks in (("problem", "bold red", result.problems), ("note", "yellow", result.notes)):
        for remark in remarks[:MOST_LISTED]:
            say((f"{label}: ", style), (remark.subject, "bold"), f": {remark.message}")
        say_unlisted(len(remarks))
    verdict = ("all is sound", "green") if result.ok else (counted(len(result.problems), "problem"), "red")
    say(f"Checked {counted(result.files, 'file')} at commit {result.commit}: ", verdict, ".")
    if result.tables:
        say(f"A build from scratch gives the same rows for {counted(len(result.tables), 'table')}.")
    if result.collectable:
        say(f"`{call.spell('gc')}` would delete {counted(result.collectable, 'file')} that nothing names.")
