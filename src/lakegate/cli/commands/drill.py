"""`lakegate drill`."""

import re
from fractions import Fraction
from typing import Annotated

import typer

from lakegate.cli.app import NEEDS_DECISION, command, finish, on_a_branch, opened
from lakegate.cli.output import complain
from lakegate.cli.render.drill import render_drill
from lakegate.errors import UsageError, counted


@command
@on_a_branch
def drill(
    feed: Annotated[str, typer.Argument(metavar="FEED")],
    min_caught: Annotated[
        str | None, typer.Option(metavar="SHARE", help="Exit 3 if fewer faults are caught, such as 90%.")
    ] = None,
    sender: Annotated[str | None, typer.Option(help="Copy this sender's latest delivery.")] = None,
    fault: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Try this fault in place of the list. Repeatable."),
    ] = None,
    share: Annotated[
        str | None, typer.Option("--share", metavar="SHARE", help="Harm this share of the rows, such as 10%.")
    ] = None,
) -> None:
    """Corrupt a copy of the latest delivery, and see what the checks catch."""
    least = _share("--min-caught", min_caught) if min_caught is not None else 0
    harmed = None if share is None else float(_share("--share", share))
    with opened() as lake:
        result = lake.drill(feed, sender=sender, faults=fault or (), share=harmed)
    # A drill in which no fault applied has shown nothing.
    is_short = Fraction(result.score.caught, result.applied or 1) < least
    if is_short:
        caught = f"{result.score.caught} of {counted(result.applied, 'fault')} caught"
        complain("warning", f"{caught}, which is below --min-caught {min_caught}")
    finish(result, render_drill, NEEDS_DECISION if is_short else 0)


def _share(option: str, text: str) -> Fraction:
    match = re.fullmatch(r"(\d+(?:\.\d+)?|\.\d+) ?(%?)", text)
    if not match or (share := Fraction(match[1]) / (100 if match[2] else 1)) > 1:
        raise UsageError(f"{option} takes a share from 0% to 100%, such as 90%, not `{text}`.")
    return share
