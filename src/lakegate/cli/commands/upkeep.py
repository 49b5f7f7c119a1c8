"""Commands that check the lake and free its space."""

from typing import TYPE_CHECKING, Annotated

import typer

from lakegate.cli.app import DryRun, call, command, finish, opened
from lakegate.cli.output import say
from lakegate.errors import counted

if TYPE_CHECKING:
    from lakegate.maintenance.gc import Collected
    from lakegate.maintenance.verify import Verification

_MOST_LISTED = 20


@command
def verify(
    rebuild: Annotated[
        bool, typer.Option("--rebuild", help="Also compare every table with a build from scratch.")
    ] = False,
) -> None:
    """Check every stored file against the catalog."""
    with opened() as lake:
        result = lake.verify(rebuild=rebuild)
    finish(result, _render_verification, 0 if result.ok else 1)


@command
def gc(dry_run: DryRun = False) -> None:
    """Delete the files that nothing needs any longer."""
    with opened() as lake:
        result = lake.gc(dry_run=dry_run)
    finish(result, _render_collected)


def _render_verification(result: "Verification") -> None:
    for label, style, remarks in (("problem", "bold red", result.problems), ("note", "yellow", result.notes)):
        for remark in remarks[:_MOST_LISTED]:
            say((f"{label}: ", style), (remark.subject, "bold"), f": {remark.message}")
        _say_rest(len(remarks))
    verdict = ("all is sound", "green") if result.ok else (counted(len(result.problems), "problem"), "red")
    say(f"Checked {counted(result.files, 'file')} at commit {result.commit}: ", verdict, ".")
    if result.tables:
        say(f"A build from scratch gives the same rows for {counted(len(result.tables), 'table')}.")
    if result.collectable:
        say(f"`{call.spell('gc')}` would delete {counted(result.collectable, 'file')} that nothing names.")


def _render_collected(result: "Collected") -> None:
    if result.files:
        verb = "Would delete" if result.dry_run else "Deleted"
        say(f"{verb} {counted(len(result.files), 'file')} ({_size(result.size)}).")
    else:
        say("Nothing to delete.")
    if result.unknown:
        say(
            f"Left alone {counted(len(result.unknown), 'file')} that the catalog does not name. "
            "They may be from a lost or newer catalog; ingest or remove those under raw/ and files/ yourself:"
        )
        for location in result.unknown[::-1][:_MOST_LISTED]:
            say(f"  {location}")
        _say_rest(len(result.unknown))


def _say_rest(total: int) -> None:
    if total > _MOST_LISTED:
        say(f"... and {total - _MOST_LISTED:,} more; --json lists them all.")


def _size(size: int) -> str:
    for unit, scale in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if size >= scale:
            return f"{size / scale:,.1f} {unit}"
    return counted(size, "byte")
