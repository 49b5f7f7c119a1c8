"""Commands that only read."""

from typing import Annotated, Literal

import typer

from lakegate.cli.app import NEEDS_DECISION, Ref, call, command, finish, opened
from lakegate.cli.render import details, history, overview, rows
from lakegate.errors import UsageError

Format = Annotated[Literal["table", "csv", "json"], typer.Option("--format", help="How to print the rows.")]


@command
def status() -> None:
    """Show what is held, waiting, dirty or late."""
    with opened() as lake:
        result = lake.status()
    finish(result, overview.render_status, NEEDS_DECISION if result.needs_decision else 0)


@command
def show(
    ref: Ref,
    check: Annotated[
        str | None, typer.Option(metavar="NAME", help="List the rows that fail this check.")
    ] = None,
    quarantine: Annotated[
        bool, typer.Option("--quarantine", help="List the quarantined records; as CSV, to send back.")
    ] = False,
    format: Format = "table",
    html: Annotated[
        bool, typer.Option("--html", help="Print one self-contained page for the producer.")
    ] = False,
) -> None:
    """Describe a delivery, table, partition or unit."""
    if sum(map(bool, (check, quarantine, html))) > 1:
        raise UsageError("Give only one of --check, --quarantine and --html.")
    with opened() as lake:
        if html:
            from lakegate.ui.report import report_page

            print(report_page(lake, ref))
        elif check or quarantine:
            found = lake.failing_rows(ref, check) if check else lake.quarantine(ref)
            rows.render_rows(found, "json" if call.as_json else format)
        else:
            finish(lake.show(ref), details.render_details)


@command
def sql(
    query: Annotated[str, typer.Argument(metavar="QUERY", help="One SELECT, in DuckDB's SQL.")],
    at: Annotated[
        str | None, typer.Option(metavar="COMMIT|TIME", help="Read the tables as they were.")
    ] = None,
    format: Format = "table",
) -> None:
    """Query the published tables, raw, quarantine and meta."""
    with opened() as lake:
        found = lake.sql(query, at=at)
    rows.render_rows(found, "json" if call.as_json else format)


@command
def log(
    limit: Annotated[int, typer.Option("--limit", "-n", min=0, help="How many entries; 0 for all.")] = 50,
) -> None:
    """Show who did what, when and why."""
    with opened() as lake:
        entries = lake.log(limit=limit or None)
    finish(entries, history.render_log)


@command
def diff(
    old: Annotated[
        str | None, typer.Argument(metavar="[FROM]", help="A commit or time; the one before TO.")
    ] = None,
    new: Annotated[str | None, typer.Argument(metavar="[TO]", help="A commit or time; the latest.")] = None,
    table: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only this table; repeatable.")
    ] = None,
) -> None:
    """Show the rows added, removed and changed between two commits."""
    with opened() as lake:
        diffs = lake.diff(old, new, tables=table or ())
    finish(diffs, history.render_diffs)


@command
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
        found = lake.lineage(ref, direction=direction)
    finish(found, history.render_mermaid if format == "mermaid" else history.render_tree)
