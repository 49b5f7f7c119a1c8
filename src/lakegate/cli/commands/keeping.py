"""Commands that keep files and copies."""

from pathlib import Path
from typing import Annotated

import typer

from lakegate.cli.app import Ref, command, finish, opened, parse_labels
from lakegate.cli.output import say
from lakegate.cli.render import details
from lakegate.errors import counted, redact

Labels = Annotated[list[str] | None, typer.Option("--label", metavar="NAME=VALUE", help="Repeatable.")]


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


@command
def replicate(
    ref: Ref,
    url: Annotated[str, typer.Argument(metavar="URL", help="A folder, or a bucket's URL.")],
    label: Labels = None,
) -> None:
    """Copy units to a further location, proved by checksum."""
    with opened() as lake:
        units = lake.replicate(ref, url, labels=parse_labels(label))
    finish(
        units, lambda _: say(f"Copied {counted(len(units), 'unit')} to {redact(url)}; the checksums match.")
    )
