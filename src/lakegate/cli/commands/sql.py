"""`lakegate sql`."""

from typing import Annotated

import typer

from lakegate.cli.app import RowFormat, call, command, on_a_branch, opened
from lakegate.cli.render import rows


@command
@on_a_branch
def sql(
    query: Annotated[str, typer.Argument(metavar="QUERY", help="One SELECT, in DuckDB's SQL.")],
    at: Annotated[
        str | None, typer.Option(metavar="COMMIT|TIME", help="Read the tables as they were.")
    ] = None,
    format: RowFormat = "table",
) -> None:
    """Query the published tables, raw, quarantine and meta."""
    with opened() as lake:
        result_rows = lake.sql(query, at=at)
    rows.render_rows(result_rows, "json" if call.as_json else format)
