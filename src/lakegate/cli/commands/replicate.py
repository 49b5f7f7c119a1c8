"""`lakegate replicate`."""

from typing import Annotated

import typer

from lakegate.cli.app import Labels, Ref, command, finish, opened, parse_labels
from lakegate.cli.output import say
from lakegate.errors import counted, redact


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
