"""`lakegate lineage`."""

from typing import Annotated, Literal

import typer

from lakegate.cli.app import Ref, call, command, finish, on_a_branch, opened
from lakegate.cli.render import history


@command
@on_a_branch
def lineage(
    ref: Ref,
    direction: Annotated[
        Literal["up", "down", "both"], typer.Option(help="Sources, dependents or both.")
    ] = "both",
    format: Annotated[Literal["tree", "json", "mermaid"], typer.Option(help="How to print it.")] = "tree",
) -> None:
    """Trace a unit back to its files, and on to what uses it."""
    call.as_json |= format == "json"
    with opened() as lake:
        traced = lake.lineage(ref, direction=direction)
    finish(traced, history.render_mermaid if format == "mermaid" else history.render_tree)
