"""`lakegate compact`."""

from typing import TYPE_CHECKING

from lakegate.cli.app import DryRun, command, finish, opened
from lakegate.cli.output import MOST_LISTED, say, say_unlisted
from lakegate.errors import counted
from lakegate.lake.display import size_text

if TYPE_CHECKING:
    from lakegate.maintenance.compact import Compacted


@command
def compact(dry_run: DryRun = False) -> None:
    """Join small files and compress deliveries' bytes."""
    with opened() as lake:
        result = lake.compact(dry_run=dry_run)
    finish(result, _render, 1 if result.damaged else 0)


def _render(result: "Compacted") -> None:
    files = f"{counted(result.files, 'file')} ({size_text(result.size)})"
    if not result.packs:
        say("Nothing to compact.")
    elif result.packed_size is None:
        say(f"Would compact {files} into {result.packs:,}.")
    else:
        say(f"Compacted {files} into {result.packs:,} ({size_text(result.packed_size)}).")
        say("`lakegate gc` deletes the old files once `retain` has passed.")
    if result.damaged:
        lost = counted(len(result.damaged), "missing or damaged file")
        say(f"Left out {lost}. `lakegate verify` tells what to do:")
        for location in result.damaged[:MOST_LISTED]:
            say(f"  {location}")
        say_unlisted(len(result.damaged))
