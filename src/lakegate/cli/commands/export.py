"""`lakegate export`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from lakegate.cli.app import call, command, finish, opened
from lakegate.cli.output import say
from lakegate.errors import counted
from lakegate.lake.arguments import refuse_postgres_options

if TYPE_CHECKING:
    from lakegate import Exported


Format = Literal["postgres", "delta", "iceberg", "duckdb", "odcs"]


@command
def export(
    format: Annotated[
        Format, typer.Argument(metavar="FORMAT", help="postgres, delta, iceberg, duckdb or odcs.")
    ],
    tables: Annotated[list[str] | None, typer.Argument(metavar="[TABLE]...", help="By default, all.")] = None,
    to: Annotated[
        str | None,
        typer.Option(metavar="URL|FILE", help="For postgres, the database; for duckdb and odcs, the file."),
    ] = None,
    schema: Annotated[
        str | None, typer.Option(metavar="NAME", help="For postgres: one schema, not one for each layer.")
    ] = None,
    reload: Annotated[bool, typer.Option("--reload", help="For postgres: send every row again.")] = False,
    take_over: Annotated[
        bool, typer.Option("--take-over", help="For postgres: replace the rows that another lake put there.")
    ] = False,
) -> None:
    """Publish the tables to a database or other engines, or write their data contract."""
    if format != "odcs":
        with opened() as lake:
            exported = lake.export(
                format, tables or (), to=to, schema=schema, reload=reload, take_over=take_over
            )
    else:
        from lakegate.odcs.to_contract import export_contract
        from lakegate.pipeline.context import open_context

        refuse_postgres_options(schema, reload, take_over)
        with open_context(call.root) as context:
            exported = export_contract(context, tables or (), Path(to) if to else None)
    finish(exported, _render)


def _render(exported: "Exported") -> None:
    summary = f"Exported {counted(len(exported.tables), 'table')}"
    say(f"{summary} to {exported.location}" if exported.location else f"{summary}.")
    for name, location in exported.tables.items():
        if location not in (exported.location, name):
            say(f"  {name.ljust(max(map(len, exported.tables)))}  {location}")
