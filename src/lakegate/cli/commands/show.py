"""`lakegate show`."""

from typing import Annotated

import typer

from lakegate.cli.app import RowFormat, call, command, finish, on_a_branch, opened
from lakegate.cli.output import complain
from lakegate.cli.render import details, rows
from lakegate.errors import UsageError


@command
@on_a_branch
def show(
    ref: Annotated[
        str | None,
        typer.Argument(metavar="[REF]", help="feed/name, layer.table[@partition] or a unit's id."),
    ] = None,
    check: Annotated[
        str | None, typer.Option(metavar="NAME", help="List the rows that fail this check.")
    ] = None,
    quarantine: Annotated[
        bool, typer.Option("--quarantine", help="List the quarantined records; as CSV, to send back.")
    ] = False,
    format: RowFormat = "table",
    html: Annotated[
        bool, typer.Option("--html", help="Print one self-contained page for the producer.")
    ] = False,
    since: Annotated[
        str | None,
        typer.Option(
            metavar="WHEN", help="Where scorecards start: a date, or how long ago, such as '30 days'."
        ),
    ] = None,
    until: Annotated[
        str | None, typer.Option(metavar="WHEN", help="Where they end; a date counts whole.")
    ] = None,
) -> None:
    """Describe a delivery, table, partition, unit or sender; or list the tables."""
    if format != "table" and not (check or quarantine or call.as_json):
        complain("warning", "--format applies only to --check and --quarantine; --json prints this as data.")
    if ref is None:
        if check or quarantine or html or since or until:
            raise UsageError("Name what to show, such as a delivery or a table.")
        with opened() as lake:
            finish(lake.summaries(), details.render_summaries)
        return
    if (check or quarantine) and (since or until):
        raise UsageError("--since and --until choose a scorecard's span, so they go with no list of rows.")
    if sum(map(bool, (check, quarantine, html))) > 1:
        raise UsageError("Give only one of --check, --quarantine and --html.")
    with opened() as lake:
        if html:
            from lakegate.ui.report import report_page

            print(report_page(lake, ref, since, until))
        elif check or quarantine:
            result_rows = lake.failing_rows(ref, check) if check else lake.quarantine(ref)
            rows.render_rows(result_rows, "json" if call.as_json else format)
        else:
            finish(lake.show(ref, since=since, until=until), details.render_details)
