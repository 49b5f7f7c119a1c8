"""`lakegate gc`."""

from typing import TYPE_CHECKING

from lakegate.cli.app import DryRun, command, finish, opened
from lakegate.cli.output import MOST_LISTED, say, say_unlisted
from lakegate.errors import counted
from lakegate.lake.display import size_text

if TYPE_CHECKING:
    from lakegate.maintenance.gc import Collected


@command
def gc(dry_run: DryRun = False) -> None:
    """Delete the files that nothing needs any longer."""
    with opened() as lake:
        result = lake.gc(dry_run=dry_run)
    finish(result, _render)


def _render(result: "Collected") -> None:
    if result.files:
        verb = "Would delete" if result.dry_run else "Deleted"
        say(f"{verb} {counted(len(result.files), 'file')} ({size_text(result.size)}).")
    else:
        say("Nothing to delete.")
    if result.unknown:
        say(
            f"Left alone {counted(len(result.unknown), 'file')} that the catalog does not name. "
            "They may be from a lost or newer catalog; ingest or remove those under raw/ and files/ yourself:"
        )
        for location in result.unknown[::-1][:MOST_LISTED]:
            say(f"  {location}")
        say_unlisted(len(result.unknown))
