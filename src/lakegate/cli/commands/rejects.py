"""`lakegate rejects`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lakegate.cli.app import Ref, call, command, finish, on_a_branch, opened
from lakegate.cli.output import say
from lakegate.errors import counted

if TYPE_CHECKING:
    from lakegate import Rejects


@command
@on_a_branch
def rejects(
    ref: Ref, to: Annotated[Path, typer.Option(metavar="FILE", help="A .csv or .xlsx file.")]
) -> None:
    """Write a delivery's quarantined records to a file, to be mended."""
    with opened() as lake:
        finish(lake.rejects(ref, to), _render)


def _render(written: "Rejects") -> None:
    say(f"Wrote {counted(written.records, 'quarantined record')} of {written.ref} to {written.path}.")
    if written.records:
        say(
            "Correct their cells, then: ",
            (call.spell("amend", written.ref, written.path, "--reason", "..."), "bold"),
        )
