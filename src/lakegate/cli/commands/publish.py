"""`lakegate publish`."""

from pathlib import Path
from typing import Annotated

import typer

from lakegate.cli.app import Labels, command, finish, opened, parse_labels
from lakegate.cli.render import details


@command
def publish(
    dataset: Annotated[str, typer.Argument(metavar="DATASET")],
    file: Annotated[Path, typer.Argument(metavar="FILE")],
    source: Annotated[
        list[str] | None, typer.Option(metavar="REF", help="What it was made from; repeatable.")
    ] = None,
    label: Labels = None,
    publisher: Annotated[str | None, typer.Option(help="Whom to contact if it must be made again.")] = None,
) -> None:
    """Keep any file, such as a chart, as a unit with sources."""
    with opened() as lake:
        unit = lake.publish(
            dataset, file, sources=source or (), labels=parse_labels(label), publisher=publisher
        )
    finish(unit, details.render_unit)
