"""What `lakegate test` found."""

from typing import TYPE_CHECKING

from lakegate.cli.output import say, say_table
from lakegate.errors import counted

if TYPE_CHECKING:
    from lakegate.engine.compare import Difference
    from lakegate.modeltests import Tested

_MOST_ROWS = 20


def render_tested(tested: "Tested") -> None:
    for outcome in tested.tests:
        verdict = ("passed", "green") if outcome.passed else ("failed", "bold red")
        say(verdict, f"  {outcome.name}  ", (f"{outcome.model}, {outcome.file}", "dim"))
        if outcome.error:
            say(f"    {outcome.error}")
        if outcome.difference:
            _render_difference(outcome.difference)
    say(
        f"{tested.passed:,} passed, {tested.failed:,} failed."
        if tested.tests
        else "No tests in tests/*.yaml."
    )


def _render_difference(difference: "Difference") -> None:
    """Print the differing rows, sorted so that one that is nearly right stands beside the one expected."""
    rows = [("expected", *row) for row in difference.missing]
    rows += [("built", *row) for row in difference.unexpected]
    rows.sort(key=lambda row: [cell or "" for cell in row[1:]])
    say_table(["", *difference.columns], rows[:_MOST_ROWS], indent=4)
    more = f"{len(rows) - _MOST_ROWS:,} more differ; " if len(rows) > _MOST_ROWS else ""
    say(f"    {more}{counted(difference.matching, 'other row')} as expected")
