"""`lakegate copy`."""

from typing import TYPE_CHECKING, Annotated

import typer

from lakegate.cli.app import command, finish, opened
from lakegate.cli.output import say
from lakegate.errors import counted
from lakegate.lake.arguments import absolute_location

if TYPE_CHECKING:
    from lakegate.maintenance.copy import Copied


@command
def copy(
    catalog: Annotated[str | None, typer.Option(metavar="URL", help="An empty PostgreSQL database.")] = None,
    storage: Annotated[str | None, typer.Option(metavar="URL", help="A bucket's URL, or a folder.")] = None,
) -> None:
    """Copy the lake and its history to another catalog and storage, and verify the copy."""
    storage = storage and absolute_location(storage)
    with opened() as lake:
        copied = lake.copy(catalog=catalog, storage=storage)

    def render(copied: "Copied") -> None:
        if storage:
            say(f"Copied {counted(copied.files, 'file')} ({counted(copied.size, 'byte')}); checksums match.")
        if catalog:
            say(f"Copied the catalog up to commit {copied.commit}; every row matches.")
        keys = " and ".join(f"`{key}:`" for key, url in (("catalog", catalog), ("storage", storage)) if url)
        say(f"To switch, set {keys} in lakegate.yaml before the next run. The original is as it was.")

    finish(copied, render)
