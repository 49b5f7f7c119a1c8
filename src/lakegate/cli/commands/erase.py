"""`lakegate erase`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lakegate.cli.app import NEEDS_DECISION, DryRun, ReasonOption, command, finish, opened
from lakegate.cli.output import say, when
from lakegate.cli.render import verdicts
from lakegate.cli.render.layout import INDENT, MOST_LINES, headline
from lakegate.cli.render.runs import render_edits
from lakegate.errors import UsageError, counted
from lakegate.lake.display import abridged

if TYPE_CHECKING:
    from lakegate import Receipt

_FORMS = {
    "in place": "",
    "as JSON Lines": "; the others are now kept as JSON Lines",
    "emptied": "; it could not be read, so nothing of it is kept",
}


@command
def erase(
    what: Annotated[str, typer.Argument(metavar="COLUMN=VALUE", help="With --values, only the column.")],
    reason: ReasonOption,
    values: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A file with one value on each line.")
    ] = None,
    feed: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Needed if several have the column; repeatable.")
    ] = None,
    dry_run: DryRun = False,
) -> None:
    """Remove the records that have a value from every file, for good, and keep them out."""
    from lakegate.lake.erase import read_values

    column, equals, value = what.partition("=")
    if bool(equals) == bool(values):
        raise UsageError("Give either COLUMN=VALUE, or COLUMN and --values FILE.")
    with opened() as lake:
        listed = read_values(values) if values else [value]
        receipt = lake.erase(column, listed, reason, feeds=feed or (), dry_run=dry_run)
    to_see = (*receipt.withdrawn, *receipt.reverted, *receipt.unsearched)
    is_open = receipt.result.needs_decision or receipt.is_unfinished or to_see
    finish(receipt, _render, NEEDS_DECISION if is_open else 0)


def _render(receipt: "Receipt") -> None:
    result = receipt.result
    if receipt.dry_run:
        say(("Dry run: this is what would happen. Nothing has changed.", "bold"))
    deliveries = counted(len(receipt.deliveries), "delivery", "deliveries")
    found = f"{counted(receipt.records, 'record')} in {deliveries}"
    headline("erased", f"{counted(receipt.values, 'value')} of {', '.join(receipt.columns)}", found)
    say(" " * INDENT, f"By {receipt.actor}, {when(receipt.time)}: {receipt.reason}")
    for delivery in receipt.deliveries[:MOST_LINES]:
        headline(
            "from",
            delivery.ref,
            f"({delivery.state}) {counted(delivery.records, 'record')}{_FORMS[delivery.form]}",
        )
    if more := receipt.deliveries[MOST_LINES:]:
        headline("from", f"{len(more):,} more", "--json lists them all")
    if result.edits:
        render_edits(result)
    if result.published:
        headline("published", abridged(delivery.ref for delivery in result.published))
    verdicts.render_held(result.held)
    verdicts.render_refusals(result.refused, "it is not published")
    _list("withdrawn", receipt.withdrawn, "could not be rebuilt")
    _list(
        "reverted",
        receipt.reverted,
        "rows that the records had replaced are back; erase by the key to remove them",
    )
    if result.tables:
        headline(
            "commit" if result.commit else "changes",
            str(result.commit or ""),
            abridged(change.table for change in result.tables),
        )
    if receipt.files_deleted:
        headline("deleted", counted(receipt.files_deleted, "file"))
    _list("left", receipt.unsearched, "could not be opened or is not on record, and so not searched")
    _list("left", receipt.inbox_files, "in an inbox; delete it there")
    _list("left", receipt.file_names, "the file's name has a value")
    _list("left", receipt.reasons, "the reason that was given has a value")
    if receipt.is_unfinished:
        headline("waiting", "an export or replica", "still has the records; each run tries again")


def _list(word: str, names: Sequence[str], why: str) -> None:
    if names:
        headline(word, abridged(names, 20), why)
