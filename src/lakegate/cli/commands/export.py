"""`lakegate export`."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lakegate.cli.app import call, command, finish
from lakegate.cli.output import say
from lakegate.errors import UsageError, counted

if TYPE_CHECKING:
    from lakegate.sinks.exports import Exported


class Format(StrEnum):
    delta = "delta"
    iceberg = "iceberg"
    duckdb = "duckdb"
    odcs = "odcs"


@command
def export(
    format: Annotated[Format, typer.Argument(metavar="FORMAT", help="delta, iceberg, duckdb or odcs.")],
    tables: Annotated[list[str] | None, typer.Argument(metavar="[TABLE]...", help="By default, all.")] = None,
    to: Annotated[
        Path | None, typer.Option(metavar="FILE", help="For duckdb and odcs: where to write.")
    ] = None,
) -> None:
    """Let other engines read the tables, or write their data contract."""
    from lakegate.pipeline.context import open_context
    from lakegate.sinks import exports

    if to and format in (Format.delta, Format.iceberg):
        raise UsageError(f"A {format} export stays with the lake's files, so it takes no --to.")
    with open_context(call.root) as context:
        if format == Format.odcs:
            from lakegate.odcs.to_contract import export_contract

            exported = export_contract(context, tables or (), to)
        else:
            exported = exports.export(context, format.value, tables or (), to)
    finish(exported, _render)


def _render(exported: "Exported") -> None:
    summary = f"Exported {counted(len(exported.tables), 'table')}"
    say(f"{summary} to {exported.location}" if exported.location else f"{summary}.")
    if not exported.location:
        for name, location in exported.tables.items():
            say(f"  {name.ljust(max(map(len, exported.tables)))}  {location}")
