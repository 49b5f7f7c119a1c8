"""`lakegate branches`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from lakegate.cli.app import call, command, finish, opened
from lakegate.cli.output import say, say_table, when
from lakegate.errors import counted
from lakegate.lake.display import abridged

if TYPE_CHECKING:
    from lakegate import BranchReport


@command
def branches(
    drop: Annotated[str | None, typer.Option(metavar="NAME", help="Forget this branch.")] = None,
) -> None:
    """List the branches, or drop one."""
    with opened() as lake:
        if drop:
            lake.drop_branch(drop)
        left = lake.branches()
    dropped = f"Dropped {drop}. `{call.spell('gc')}` deletes its files."
    finish(left, (lambda _: say(dropped)) if drop else _render)


def _render(reports: Sequence["BranchReport"]) -> None:
    if not reports:
        say("There is only main. To make a branch: ", (call.spell("run", "--branch", "NAME"), "cyan"))
        return
    rows = [
        (report.name, when(report.last_run), report.actor, _standing(report), abridged(report.tables))
        for report in reports
    ]
    say_table(["branch", "last run", "who", "base", "its own tables"], rows, widest=120)


def _standing(report: "BranchReport") -> str:
    if report.needs_run:
        return "needs a run"
    return f"{counted(report.commits_behind, 'commit')} behind" if report.commits_behind else "main's head"
