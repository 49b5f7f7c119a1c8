"""`lakegate test`."""

from typing import Annotated

import typer

from lakegate.cli.app import call, command, finish
from lakegate.cli.render.model_tests import render_tested


@command
def test(
    only: Annotated[
        list[str] | None, typer.Argument(metavar="[NAME]...", help="Tests or models; by default, all.")
    ] = None,
) -> None:
    """Run the models' unit tests in tests/*.yaml. The lake is not changed."""
    from lakegate.modeltests import run_tests
    from lakegate.pipeline.context import open_context

    with open_context(call.root) as context:
        tested = run_tests(context, only or ())
    finish(tested, render_tested, 1 if tested.failed else 0)
